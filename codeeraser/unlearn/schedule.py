"""What a method plans a round of training from, and the steps that it plans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random
from typing import TypeVar

from codeeraser.audit.measuring.measure import Trial
from codeeraser.audit.pieces import Piece
from codeeraser.model.corpus import Corpus
from codeeraser.model.likelihoods import Row

T = TypeVar("T")
# Fewer steps than these show too little of where training is going.
FULL_ROUND = 16


@dataclass(frozen=True)
class Target:
    """A value to unlearn, or one piece of a long value. Each step takes it at one of its places."""

    places: Sequence[Piece]
    # It shows no memory, and is only taken back to the reference.
    precaution: bool = False
    # A trial that it has failed. Its prompt may be longer than training's, which then miss the cue.
    failed: Trial | None = None


@dataclass(frozen=True)
class Step:
    """One update. Its loss is the mean over the targets plus that over the retain rows."""

    targets: Sequence[Target]
    retain: Sequence[Row]
    rate: float
    fresh_optimizer: bool = False


@dataclass
class Schedule:
    failing: Sequence[Target]
    passed: Sequence[Target]
    corpus: Corpus
    # The peak learning rate.
    rate: float
    batch_size: int
    rng: Random

    @cached_property
    def retain(self) -> Sequence[Row]:
        return (*self.corpus.retain_set, *self.corpus.retain)

    @cached_property
    def _deck(self) -> Iterator[Row]:
        return self.endlessly(self.retain)

    def deal_retain(self, count: int = 1) -> list[Row]:
        return list(islice(self._deck, count))

    def epoch(self, items: Sequence[T]) -> list[Sequence[T]]:
        return chunks(self.rng.sample(items, len(items)), self.batch_size)

    def endlessly(self, items: Sequence[T]) -> Iterator[T]:
        while items:
            yield from self.rng.sample(items, len(items))


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
