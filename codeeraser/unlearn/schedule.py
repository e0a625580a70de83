"""What a method plans a round of training from, and the steps that it plans."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from codeeraser.audit.pieces import Piece
from codeeraser.model.likelihoods import Row

T = TypeVar("T")
USUAL_BATCH = 4


@dataclass(frozen=True)
class Step:
    """One update. Its loss is the mean over the pieces plus that over the retain rows."""

    pieces: Sequence[Piece]
    retain: Sequence[Row]
    rate: float
    fresh_optimizer: bool = False
    # The share of its effect that the adapter has on the pieces, by turns.
    strengths: Sequence[float] = (1.0,)
    # Pieces that have failed in spite of an earlier round.
    resisting: Sequence[Piece] = ()
    # Of each retain row, if they are not to count alike.
    retain_weights: Sequence[float] = ()
    # Its round began far from the target, and holds no earlier secrets in place.
    far: bool = False


@dataclass
class Schedule:
    failing: Sequence[Piece]
    # Those that were trained on before and pass.
    passed: Sequence[Piece]
    retain: Sequence[Row]
    # The peak learning rate.
    rate: float
    batch_size: int
    rng: Random
    # Whether nothing has been trained yet.
    first: bool = True
    # How many retain rows have been dealt, in all rounds.
    dealt: int = 0
    # Only the thresholds are to be reached, so the stopping rule is worth asking early.
    brief: bool = False
    # Retain rows that ask for a copy.
    copying: Sequence[Row] = ()
    # Retain rows that come from a retain set.
    listed: Sequence[Row] = ()
    # What the method's `distance` gave before the round.
    distance: float | None = None
    # How many rounds have had only damage to mend.
    mended: int = 0

    def deal_retain(self, count: int | None = None) -> list[Row]:
        """The next rows, round and round. By default one for each four pieces of a batch."""
        first = self.dealt
        self.dealt += math.ceil(self.batch_size / USUAL_BATCH) if count is None else count
        return [self.retain[index % len(self.retain)] for index in range(first, self.dealt)]

    def epoch(self, items: Sequence[T]) -> list[Sequence[T]]:
        return chunks(self.rng.sample(items, len(items)), self.batch_size)

    def endlessly(self, items: Sequence[T]) -> Iterator[T]:
        while items:
            yield from self.rng.sample(items, len(items))


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
