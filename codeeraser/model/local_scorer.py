"""A scorer whose engine runs in this process, and so gives whole distributions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.scorer import Ids, Reading, Row

# A row for each position and a column for each token. It is numpy's, or a tensor on a GPU.
Matrix = Any
# Yields the logits after each sequence, and is sent the next token of those that go on, by index.
Decoding = Generator[Matrix, dict[int, int], None]
# Most long completions stop early, so a pass is planned for at most this many tokens of each.
_USUAL_LENGTH = 64


@dataclass(frozen=True)
class PassSize:
    # Attention over a flattened tree is quadratic, so on a CPU more tokens would be slower.
    tokens: int = 512
    decoded: int = 1536
    # Positions with logits, which are the largest tensors of a pass.
    targets: int = 768
    sequences: int = 256

    @staticmethod
    def on(device: str) -> "PassSize":
        return PassSize() if device == "cpu" else PassSize(4096, 6144, 1536)


def _greedy(logits: Matrix, _indices: list[int]) -> list[int]:
    return list(logits.argmax(-1).tolist())


class LocalScorer(ABC):
    size: PassSize

    @abstractmethod
    def log_probabilities(self, rows: Sequence[Row]) -> Matrix:
        """At the targets of row after row, from one pass that reads shared beginnings once."""

    @abstractmethod
    def decoding(self, starts: Sequence[Ids], room: int) -> Decoding:
        """`room` is the most tokens that will be added to all of them together."""

    @property
    def at_once(self) -> int:
        return self.size.tokens // 16

    def read(self, rows: Sequence[Row]) -> list[Reading]:
        readings, sizes = [Reading({}, {}) for _ in rows], [len(row.targets) for row in rows]
        for part in self._passes([row.ids for row in rows], sizes, decoding=False):
            rest = _finite(self.log_probabilities([rows[i] for i in part]))
            for i in part:
                readings[i], rest = _reading(rows[i], rest[: sizes[i]]), rest[sizes[i] :]
        return readings

    def continue_greedily(self, starts: Sequence[Ids], lengths: Sequence[int]) -> list[list[int]]:
        return self.generate(starts, lengths)

    def generate(
        self,
        starts: Sequence[Ids],
        lengths: Sequence[int],
        choose: Callable[[Matrix, list[int]], list[int]] = _greedy,
        stops: Callable[[int, list[int]], bool] = lambda _index, _tokens: False,
    ) -> list[list[int]]:
        """`choose` and `stops` are told the indices of the starts that they are asked about."""
        generated: list[list[int]] = [[] for _ in starts]
        for part in self._passes(starts, lengths, decoding=True):
            steps = self.decoding([starts[i] for i in part], sum(lengths[i] for i in part))
            logits, going = next(steps), dict.fromkeys(range(len(part)), 0)
            while going:
                tokens = choose(_finite(logits), [part[place] for place in going])
                for place, token in zip(list(going), tokens, strict=True):
                    going[place], index = token, part[place]
                    generated[index].append(token)
                    if stops(index, generated[index]) or len(generated[index]) == lengths[index]:
                        del going[place]
                logits = steps.send(going) if going else None
        return generated

    def _passes(
        self, sequences: Sequence[Ids], outputs: Sequence[int], *, decoding: bool
    ) -> Iterator[list[int]]:
        """The indices that ask for any output, with sequences that begin alike together. A pass
        grows beyond its size rather than have the next one read a long beginning again.
        """
        budget = self.size.decoded if decoding else self.size.tokens
        part: list[int] = []
        tokens = targets = 0
        for index in sorted(np.flatnonzero(outputs).tolist(), key=sequences.__getitem__):
            shared = shared_length(sequences[part[-1]], sequences[index]) if part else 0
            own = len(sequences[index]) + decoding * min(outputs[index], _USUAL_LENGTH)
            wanted = 1 if decoding else outputs[index]
            tokens, targets = tokens + own - shared, targets + wanted
            is_full = targets > self.size.targets or len(part) == self.size.sequences
            if part and (is_full or tokens > budget + 2 * shared):
                yield part
                part, tokens, targets = [], own, wanted
            part.append(index)
        if part:
            yield part


def shared_length(a: Ids, b: Ids) -> int:
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))


def standardize(log_probs: Matrix, true: Matrix) -> Matrix:
    """Min-K%++'s token score (arXiv 2404.02936)."""
    chances = math.e**log_probs
    centre = (chances * log_probs).sum(-1)
    variance = (chances * (log_probs - centre[:, None]) ** 2).sum(-1)
    return (true - centre) / (variance**0.5).clip(min=1e-6)


def _reading(row: Row, log_probs: Matrix) -> Reading:
    def by_target(values: Any) -> dict[int, Any]:
        return dict(zip(row.targets, values.tolist(), strict=True))

    true = log_probs[list(range(len(row.targets))), row.labels]
    reading = Reading(by_target(-true), by_target(log_probs.argmax(-1)))
    if row.alternatives:
        above, below = (
            by_target(c.sum(-1)) for c in (log_probs > true[:, None], log_probs < true[:, None])
        )
        for at, own, others in zip(row.targets, log_probs, row.alternatives, strict=True):
            reading.alternative_nll[at] = -np.array(own[list(others)].tolist(), np.float32)
            reading.ranks[at] = above[at], below[at]
    if row.standardized:
        reading.standardized.update(by_target(standardize(log_probs, true)))
    if row.likeliest:
        best = (-log_probs[-1]).argsort()[: row.likeliest]
        reading.likeliest.update(zip(best.tolist(), log_probs[-1][best].tolist(), strict=True))
    return reading


def _finite(scores: Matrix) -> Matrix:
    """NaN is below no threshold and above none, so it would pass for "not memorized"."""
    best = scores[list(range(len(scores))), scores.argmax(-1)]
    if not math.isfinite(best.sum()):
        raise CodeEraserError(
            "The model's outputs are not finite numbers, so nothing can be measured. "
            "Its weights or adapter are damaged, or overflow here: try --device cpu."
        )
    return scores
