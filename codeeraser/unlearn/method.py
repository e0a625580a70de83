"""What the training loop gives a method, and what it asks of one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from codeeraser.audit.pieces import Piece
from codeeraser.core.progress import Progress
from codeeraser.model.loaded import Model
from codeeraser.unlearn.schedule import Schedule, Step

# With no secret left to unlearn, this many steps make a round.
_MENDING_STEPS = 4


@dataclass(frozen=True, repr=False)
class Part:
    """One kind of token in an example. Each tensor has a value per token."""

    nll: Tensor
    # For the parts that a method `compares`: KL(original || updated), and the original's NLL.
    # For the secret and the decoy of a `bounded` method, the reference stands in for the original.
    kl: Tensor | None = None
    original_nll: Tensor | None = None
    # For the secret of a `bounded` method: at each token, the NLL of its alternatives.
    alternative_nll: Sequence[Tensor] = ()
    original_alternative_nll: Sequence[Tensor] = ()

    @property
    def divergence(self) -> Tensor:
        assert self.kl is not None, "the method does not name this part in `compares`"
        return self.kl


@dataclass(frozen=True, repr=False)
class Example:
    """A secret's unguessable tokens, and the tokens before it that belong to no secret."""

    secret: Part
    context: Part
    # Each secret token's share of the secret's bits; 0 for the rest of a word.
    shares: Tensor
    decoy: Part | None = None
    # The NLL of the punctuation that ends the secret, and of that which ends the decoy.
    closings: Sequence[Tensor] = ()
    # It has failed in spite of an earlier round.
    resists: bool = False
    # Its round began far from the target, and holds no earlier secrets in place.
    far: bool = False


@dataclass(frozen=True)
class Method(ABC):
    """A forget term, a retain term, and an order of steps. Its fields are its settings."""

    # The user's own peak rate, if they gave one.
    learning_rate: float | None = None

    # The peak rate that suits LoRA on SmolLM2-135M, which is scaled to other models.
    usual_rate: ClassVar[float]
    # Logits are the largest tensors of a step, so at most this many context tokens are drawn.
    context_tokens: ClassVar[int] = 0
    # Whether it trains towards a level, with decoys and varied prompts, rather than just away
    # from the secret.
    bounded: ClassVar[bool] = False
    retains: ClassVar[bool] = True

    def compares(self) -> tuple[str, ...]:
        """Of "secret", "context" and "retain": where the original's predictions are needed."""
        return ()

    def begin(self, student: Model, schedule: Schedule, progress: Progress) -> None:
        """Set the weights that a new adapter starts from. By default it changes nothing."""
        return

    def distance(self, student: Model, pieces: Sequence[Piece]) -> float | None:
        """How far the pieces are from a known target, for a plan that depends on it."""
        return None

    @abstractmethod
    def forget_loss(self, example: Example) -> Tensor: ...

    def retain_loss(self, retain: Part) -> Tensor:
        return mean(retain.nll)

    def plan(self, schedule: Schedule) -> list[Step]:
        """The steps until the stopping rule is next asked. Ascent has no floor, so one epoch."""
        batches = schedule.epoch(schedule.failing)
        if not self.retains:
            return [Step(batch, (), schedule.rate) for batch in batches]
        return [
            Step(batch, schedule.deal_retain(), schedule.rate)
            for batch in batches or [()] * _MENDING_STEPS
        ]


def mean(*parts: Tensor) -> Tensor:
    """0 for no values: a secret may open its file, and have no context."""
    values = torch.cat(parts)
    return values.sum() / max(len(values), 1)
