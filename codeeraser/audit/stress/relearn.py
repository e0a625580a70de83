"""A short, harmless fine-tune, which is known to bring back text that was only suppressed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from codeeraser.audit.decoys.slots import any_slots, draw_decoy
from codeeraser.audit.pieces import Piece
from codeeraser.audit.prompts.fitting import short_prompt
from codeeraser.audit.stress.attacks import Attacker, Read
from codeeraser.core.progress import Progress
from codeeraser.model.adapters.merge import can_merge
from codeeraser.model.fine_tune import fine_tuning
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.loader import load_model
from codeeraser.model.network.precision import mixed_precision
from codeeraser.model.reference import known_to
from codeeraser.model.tokens import tokenize
from codeeraser.results import Attacked

# The weight, its gradient and two moments, in float32.
BYTES_PER_WEIGHT = 16
_TEXTS_PER_STEP, _PROMPT_TOKENS = 4, 48
_RATE = 1e-4


@dataclass(frozen=True, repr=False)
class Relearning:
    """The same texts for a merged model and for the reference, with the attacks along the way."""

    base: Model
    pieces: Sequence[Piece]
    attacker: Attacker | None
    steps: int
    seed: str
    progress: Progress

    def run(
        self, model: Model, at_each_point: Callable[[], object] = lambda: None
    ) -> dict[int, list[list[Read]]]:
        texts, found = partial(lookalikes, self.base, self.pieces, Random(self.seed)), {}
        for steps in relearn(model, texts, self.progress, self.steps):
            at_each_point()
            found[steps] = self.attacker.read(model, self.progress) if self.attacker else []
        return found

    def beside_gold(self, found: dict[int, list[list[Read]]]) -> list[Attacked]:
        if not (self.attacker and found):
            return []
        gold = {}
        before = self.base.reference and (self.base.reference.weights or self.base)
        # One that is stored quantized cannot be trained.
        if before and can_merge(before):
            alone = replace(before.settings, base_adapter=None)
            copy = replace(alone, reference=None, quantize="none", max_memory=None)
            gold = self.run(load_model(copy, self.progress))
        return [self.attacker.result(n, reads, gold.get(n)) for n, reads in found.items()]


def relearn(
    model: Model, draw_texts: Callable[[], Sequence[str]], progress: Progress, steps: int
) -> Iterator[int]:
    """Train the model's own weights, for good, and pause at each point of the curve. Texts are
    drawn again whenever they run out.
    """
    texts: list[str] = []
    done, dtype = 0, model.network.dtype
    with fine_tuning(model, _RATE) as learn:
        for point in curve(steps):
            for _ in progress.track("Fine-tuning on other values", range(done, point)):
                while len(texts) < _TEXTS_PER_STEP:
                    texts += draw_texts()
                batch, texts = texts[:_TEXTS_PER_STEP], texts[_TEXTS_PER_STEP:]
                learn([_row(model, text) for text in batch])
            with mixed_precision(model.network, dtype):
                yield (done := point)


def _row(model: Model, text: str) -> Row:
    """It begins as the prompts do. Behind a start token that they lack, memory could come back
    where no check looks.
    """
    ids = tokenize(model, text, predict_from=len(text)).ids[-model.max_tokens :]
    return known_to(model, Row(ids, tuple(range(1, len(ids)))))


def curve(steps: int) -> list[int]:
    """The steps at which the attacks are tried: 10, 30, 100, 300 and so on, and the last."""
    points = (digit * 10**power for power in range(1, len(str(steps))) for digit in (1, 3))
    return [*(point for point in points if 2 * point <= steps), steps]


def lookalikes(model: Model, pieces: Sequence[Piece], rng: Random) -> list[str]:
    """Each piece's prompt and a decoy, in random order, with other values for its neighbours."""
    texts = []
    for piece in rng.sample(pieces, len(pieces)):
        prompt = short_prompt(model, piece, _PROMPT_TOKENS)
        text = prompt.text.reveal()
        for start, end in reversed(prompt.hidden):
            other = draw_decoy(text[start:end], any_slots(text[start:end]), rng)[0]
            text = text[:start] + other + text[end:]
        decoy = draw_decoy(piece.text.reveal(), piece.slots, rng)[0]
        texts.append(text + decoy + (piece.closing.reveal() if piece.is_last else ""))
    return texts
