"""Text to tokens, with masks by character offset."""

from collections.abc import Iterable
from dataclasses import dataclass

from codeeraser.core.secret_text import encodable
from codeeraser.model.loaded import Model
from codeeraser.model.scorer import Row
from codeeraser.scan.text.spans import Span

_SAMPLE = (
    "def __init__(self, name, value=None):\n        if value is None:\n"
    "            raise ValueError(name)\n        self.name = name\n"
)


@dataclass(frozen=True, repr=False)
class Tokens:
    """A text tokenized whole, so that boundary tokens are the ones that the model saw."""

    ids: tuple[int, ...]
    offsets: tuple[Span, ...]

    def touching(self, spans: Iterable[Span]) -> tuple[int, ...]:
        """The positions of the tokens that hold any character of `spans`."""
        characters = {i for start, end in spans for i in range(start, end)}
        return tuple(
            position
            for position, (start, end) in enumerate(self.offsets)
            if not characters.isdisjoint(range(start, end))
        )


def tokenize(model: Model, text: str, *, predict_from: int = 0) -> Tokens:
    """Every token from character `predict_from` on has one before it, so it can be predicted."""
    tokenizer = model.tokenizer
    encoded = tokenizer(encodable(text), return_offsets_mapping=True)
    ids, offsets = list(encoded.input_ids), [(s, e) for s, e in encoded.offset_mapping]
    if not ids or offsets[0][1] > predict_from:
        known = (tokenizer.bos_token_id, tokenizer.eos_token_id, 0)
        ids.insert(0, next(token for token in known if token is not None))
        offsets.insert(0, (0, 0))
    size = model.vocabulary
    return Tokens(tuple(i if i < size else stand_in(model) for i in ids), tuple(offsets))


def sample_row(model: Model) -> Row:
    """A few lines of common code, by which to check a model or compare two."""
    ids = tokenize(model, _SAMPLE).ids[: model.max_tokens]
    return Row(ids, tuple(range(1, len(ids))))


def stand_in(model: Model) -> int:
    """What is read in place of a token that has no embedding."""
    end: int = model.tokenizer.eos_token_id or 0
    return end if end < model.vocabulary else 0
