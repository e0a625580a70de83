"""What the training loop gives a method, and what it asks of one."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from torch import Tensor


@dataclass(frozen=True, repr=False)
class Part:
    """One kind of token in an example. Each tensor has a value per token."""

    nll: Tensor
    # KL(original || updated), for the parts that a method names in `compares`.
    kl: Tensor | None = None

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


class Method(Protocol):
    """A forget term and a retain term. A step's loss is the mean of each, added."""

    # It is a dataclass, whose fields are its settings.
    __dataclass_fields__: ClassVar[dict[str, Any]]
    # The peak rate that suits SmolLM2-135M, which the loop scales to the model's width.
    usual_rate: ClassVar[float]
    # Of "secret" and "context": where the original model's predictions are needed.
    compares: ClassVar[tuple[str, ...]]
    # Whether it trains towards a level, with decoys and varied prompts, rather than just away
    # from the secret. Such a method can go on training on a secret that has passed.
    bounded: ClassVar[bool]

    @property
    def learning_rate(self) -> float | None:
        """The user's own peak rate, if they gave one."""
        ...

    def forget_loss(self, example: Example) -> Tensor: ...

    def retain_loss(self, retain: Part) -> Tensor: ...

    def schedule(self, steps_per_epoch: int, *, first: bool) -> list[float]:
        """The share of the peak rate for each step until the stopping rule is next asked."""
        ...


def mean(values: Tensor) -> Tensor:
    """0 for no values: a secret may open its file, and have no context."""
    return values.sum() / max(len(values), 1)
