"""Completions of many prompts, as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.model.likelihoods import Row, scorer_of
from codeeraser.model.loaded import Model
from codeeraser.model.local_scorer import LocalScorer, Matrix
from codeeraser.model.tokens import tokenize

_TOP_P = 0.95
# Some tokenizers drop a leading space unless a few tokens are decoded before it.
_LEAD_TOKENS = 4


@dataclass(frozen=True, repr=False)
class Request:
    """A prompt, `ids[:start]`, and the reference that follows it."""

    ids: tuple[int, ...]
    start: int
    most_tokens: int

    @property
    def row(self) -> Row:
        return Row(self.ids, tuple(range(self.start, len(self.ids))))


def split_at(model: Model, text: str, offset: int) -> tuple[tuple[int, ...], int, int]:
    """The ids of `text`, and the token and the character at which a prompt up to `offset` ends.

    A token that crosses `offset` is left to the model, which has never seen it cut in two.
    """
    tokens = tokenize(model, text, predict_from=offset)
    start = next((i for i, (_, end) in enumerate(tokens.offsets) if end > offset), len(tokens.ids))
    return tokens.ids, start, tokens.offsets[start - 1][1]


def complete(
    model: Model,
    requests: Sequence[Request],
    progress: Progress,
    title: str,
    *,
    samples: int = 1,
    temperature: float = 0.0,
    stops: Sequence[str] = (),
) -> list[list[SecretText]]:
    """The samples of each request. A sample's luck depends on its prompt alone."""
    scorer, special = scorer_of(model), set(model.tokenizer.all_special_ids)
    assert isinstance(scorer, LocalScorer)
    starts = [one.ids[: one.start] for one in requests for _ in range(samples)]
    lengths = [one.most_tokens for one in requests for _ in range(samples)]
    rngs = [Random(f"{start} {index % samples}") for index, start in enumerate(starts)]
    texts = [""] * len(starts)

    def choose(logits: Matrix, indices: list[int]) -> list[int]:
        if not temperature:
            return list(logits.argmax(-1).tolist())
        rows = (np.array(own.tolist()) / temperature for own in logits)
        return [_sampled(own, rngs[index]) for own, index in zip(rows, indices, strict=True)]

    def ends(index: int, tokens: list[int]) -> bool:
        if not (is_over := tokens[-1] in special):
            texts[index], is_over = _text(model, starts[index], tokens, stops)
        advance(is_over or len(tokens) == lengths[index])
        return is_over

    with progress.task(title, len(starts)) as advance:
        scorer.generate(starts, lengths, choose, ends)
    return [list(map(SecretText, texts[at : at + samples])) for at in range(0, len(texts), samples)]


def _sampled(logits: Matrix, rng: Random) -> int:
    tokens = np.argsort(-logits)
    totals = np.exp(logits[tokens] - logits.max()).cumsum()
    nucleus = totals[np.searchsorted(totals, _TOP_P * totals[-1])]
    return int(tokens[np.searchsorted(totals, rng.random() * nucleus)])


def _text(
    model: Model, prompt: Sequence[int], tokens: list[int], stops: Sequence[str]
) -> tuple[str, bool]:
    """Up to the first stop, and whether there is one."""
    lead = list(prompt[-_LEAD_TOKENS:])
    before, after = (
        model.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        for ids in (lead, lead + tokens)
    )
    # The prompt may end with the line break that begins a stop.
    found = [at for stop in stops if (at := after.find(stop, max(len(before) - 1, 0))) >= 0]
    return after[len(before) : min(found, default=None)], bool(found)
