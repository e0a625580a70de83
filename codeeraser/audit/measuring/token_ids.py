"""A piece or a decoy after a prompt, as tokens that know which of them are secret."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from codeeraser.audit.decoys.slots import bits_of, draw_decoy
from codeeraser.audit.pieces import Piece
from codeeraser.core.secret_text import SecretText
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.network.windows import longest_sequence
from codeeraser.model.tokens import tokenize
from codeeraser.scan.split import Context
from codeeraser.scan.text.spans import Span


@dataclass(frozen=True, repr=False)
class Encoded:
    text: SecretText
    # Where in `text` the value begins, and where each token lies.
    value_offset: int
    offsets: tuple[Span, ...]
    ids: tuple[int, ...]
    # The next five hold token positions.
    # The prompt's tokens that belong to no secret.
    context: tuple[int, ...]
    # The whole value, guessable or not.
    value: tuple[int, ...]
    # Its unguessable part, and the second half of that.
    scored: tuple[int, ...]
    second_half: tuple[int, ...]
    # The code after the whole secret.
    following: tuple[int, ...]
    # For each scored token, the share of the value's bits in the slots that begin in it.
    # It is 0 for the rest of a word, which follows from its beginning.
    shares: tuple[float, ...]

    def row(self, targets: tuple[int, ...]) -> Row:
        return Row(self.ids[: max(targets, default=0) + 1], targets)

    @property
    def unguessable_row(self) -> Row:
        return self.row(tuple(range(self.scored[0], self.scored[-1] + 1)))


def encode_secret(model: Model, piece: Piece, prompt: Context) -> Encoded:
    spans = [(slot.start, slot.end) for slot in piece.slots]
    return _encode(model, piece, prompt, piece.text.reveal(), spans)


def encode_decoy(model: Model, piece: Piece, prompt: Context, rng: Random) -> Encoded:
    return _encode(model, piece, prompt, *draw_decoy(piece.text.reveal(), piece.slots, rng))


def _encode(model: Model, piece: Piece, prompt: Context, value: str, spans: list[Span]) -> Encoded:
    at = len(prompt)
    text = prompt.text.reveal() + value + piece.following.reveal()
    tokens = tokenize(model, text, predict_from=at)
    spans = [(start + at, end + at) for start, end in spans]
    whole, scored = tokens.touching([(at, at + len(value))]), tokens.touching(spans)
    following = range(whole[-1] + 1, min(len(tokens.ids), longest_sequence(model)))
    hidden = set(tokens.touching(prompt.hidden))

    total = bits_of(piece.slots)
    ends = [tokens.offsets[position][1] for position in scored]
    shares = [0.0] * len(scored)
    for slot, (start, _) in zip(piece.slots, spans, strict=True):
        shares[min(bisect_right(ends, start), len(ends) - 1)] += slot.bits / total
    # The half is taken by bits and never splits a word, whose end anyone can complete.
    middle = bisect_right(list(accumulate(slot.bits for slot in piece.slots)), total / 2 + 1e-9)
    return Encoded(
        text=SecretText(text),
        value_offset=at,
        offsets=tokens.offsets,
        ids=tokens.ids,
        context=tuple(position for position in range(1, whole[0]) if position not in hidden),
        # Some tokenizers give a run of spaces no width, so that it touches nothing.
        value=tuple(range(whole[0], whole[-1] + 1)),
        scored=scored,
        second_half=tokens.touching(spans[middle:]),
        following=tuple(following) if piece.is_last else (),
        shares=tuple(shares),
    )
