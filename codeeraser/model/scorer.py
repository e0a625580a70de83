"""What the audit asks of a model, whichever engine runs it. It needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Ids = tuple[int, ...]


# Token ids are the secret too, hence no repr on these.
@dataclass(frozen=True, repr=False)
class Row:
    """Token ids, and the positions (from 1 up, in order) whose token is to be predicted."""

    ids: Ids
    targets: tuple[int, ...]
    # For each target, or for none: other tokens to score in its place. They cost no further pass.
    alternatives: tuple[Ids, ...] = ()
    # These two ask for the reading's fields of the same names, which a server leaves empty.
    standardized: bool = False
    likeliest: int = 0

    @property
    def labels(self) -> list[int]:
        return [self.ids[position] for position in self.targets]

    def first(self, tokens: int) -> "Row":
        return Row(self.ids[:tokens], tuple(at for at in self.targets if at < tokens))


@dataclass(frozen=True, repr=False)
class Reading:
    """By position: the true token's negative log-likelihood in nats, and the model's top choice."""

    nll: dict[int, float]
    top: dict[int, int]
    # Those of the row's alternatives. They are empty from a server that cannot score them.
    alternative_nll: dict[int, NDArray[np.float32]] = field(default_factory=dict)
    # For a row with alternatives: how many tokens are likelier than the true one, and how many
    # are less likely.
    ranks: dict[int, tuple[int, int]] = field(default_factory=dict)
    # The true token's log-probability, in standard deviations of the model's distribution there.
    standardized: dict[int, float] = field(default_factory=dict)
    # By token: the log-probabilities of the likeliest ones at the last target.
    likeliest: dict[int, float] = field(default_factory=dict)


class Scorer(Protocol):
    """transformers, llama.cpp or a server. It takes many requests at once, in any order."""

    @property
    def max_tokens(self) -> int:
        """The longest sequence that it scores."""

    @property
    def at_once(self) -> int:
        """How many rows keep it busy."""

    def read(self, rows: Sequence[Row]) -> list[Reading]: ...

    def continue_greedily(self, starts: Sequence[Ids], lengths: Sequence[int]) -> list[list[int]]:
        """The next `lengths[i]` top choices after `starts[i]`. End-of-text does not stop it."""
