"""What the training loop gives a method, and what it asks of one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from codeeraser.unlearn.schedule import Schedule, Step


@dataclass(frozen=True, repr=False)
class Part:
    """One kind of token in an example. Each tensor has a value per token."""

    nll: Tensor
    # For the parts that a method `compares`: KL(original || updated), and the original's NLL.
    kl: Tensor | None = None
    original_nll: Tensor | None = None
    # For the secret of a method that `uses_decoys`: at each token, the NLL of its alternatives.
    alternative_nll: Sequence[Tensor] = ()
    original_alternative_nll: Sequence[Tensor] = ()
    # And that of the likeliest token other than the true one.
    rival_nll: Tensor | None = None
    # And how many of the tokens are the original's top choice.
    original_hits: int = 0

    @property
    def divergence(self) -> Tensor:
        assert self.kl is not None, "the method does not name this part in `compares`"
        return self.kl


@dataclass(frozen=True, repr=False)
class Example:
    """A secret's unguessable tokens, and the tokens before it that belong to no secret."""

    secret: Part
    context: Part
    decoy: Part | None = None
    # The decoy is as hard to guess as the secret.
    fair: bool = True
    precaution: bool = False


@dataclass(frozen=True)
class Method(ABC):
    """A forget term, a retain term, and an order of steps. Its fields are its settings."""

    # The user's own peak rate, if they gave one.
    learning_rate: float | None = None

    # Logits are the largest tensors of a step, so at most this many context tokens are drawn.
    context_tokens: ClassVar[int] = 0
    # It trains towards a level, with decoys, varied prompts and whitened steps.
    uses_decoys: ClassVar[bool] = False
    retains: ClassVar[bool] = True

    def compares(self) -> tuple[str, ...]:
        """Of "secret", "decoy", "context" and "retain": where the original's predictions are
        needed. With "decoy", the reference stands for the original at the secret and the decoy.
        """
        return ()

    def needs_decoy(self, *, has_reference: bool) -> bool:
        return has_reference and "decoy" in self.compares()

    @abstractmethod
    def forget_loss(self, example: Example) -> Tensor: ...

    def retain_loss(self, retain: Part) -> Tensor:
        return mean(retain.nll)

    def plan(self, schedule: Schedule) -> list[Step]:
        """The steps of a round. Ascent has no floor, so it takes one epoch."""
        batches = schedule.epoch(schedule.failing)
        if not self.retains:
            return [Step(batch, (), schedule.rate) for batch in batches]
        mending = [()] * schedule.batch_size
        return [Step(batch, schedule.deal_retain(), schedule.rate) for batch in batches or mending]


def mean(*parts: Tensor) -> Tensor:
    """0 for no values: a secret may open its file, and have no context."""
    values = torch.cat(parts)
    return values.sum() / max(len(values), 1)
