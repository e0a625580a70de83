"""Steps that move a LoRA's A little in the directions that ordinary code uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.utils import clip_grad_norm_, get_total_norm

# Added to each eigenvalue, as a share of their mean.
_DAMPING = 0.1
# The other directions are treated alike, so that memory grows only with a layer's width.
_DIRECTIONS = 192


@dataclass(frozen=True, repr=False)
class Whitening:
    """Multiplication by (K / mean(diag K) + 0.1 I)^(-1/2), for the second moment K of an input."""

    directions: Tensor
    scales: Tensor
    other_scale: float

    @staticmethod
    def of(moment: Tensor) -> "Whitening":
        moment, width = moment / moment.diagonal().mean().clamp(min=1e-30), len(moment)
        directions, values, _ = torch.svd_lowrank(moment, min(_DIRECTIONS, width), niter=1)
        other = max(width - float(values.sum()), 0) / max(width - len(values), 1)
        return Whitening(directions, (values + _DAMPING).rsqrt(), (other + _DAMPING) ** -0.5)

    def __call__(self, rows: Tensor) -> Tensor:
        directions = self.directions.to(rows.device)
        along = rows @ directions * (self.scales.to(rows.device) - self.other_scale)
        return self.other_scale * rows + along @ directions.T


# The weights to train, each with its whitening if it has one.
Trained = Mapping[Parameter, Whitening | None]


class WhitenedAdam:
    """Adam on X, where a whitened weight is its first value + X W."""

    def __init__(self, trained: Trained) -> None:
        self._whitened = {
            weight: (torch.zeros_like(weight), whiten)
            for weight, whiten in trained.items()
            if whiten
        }
        self._variables: Sequence[Tensor] = [
            self._whitened[weight][0] if whiten else weight for weight, whiten in trained.items()
        ]
        self._adam = torch.optim.Adam(self._variables, betas=(0.8, 0.99), foreach=True)

    @torch.no_grad()
    def step(self, rate: float, *, by: float | None = None) -> float:
        """Returns the norm of the gradient, which is clipped to 1. A first step may be sized to
        lower the loss `by` so much, to first order, if `rate` allows that.
        """
        for weight, (variable, whiten) in self._whitened.items():
            variable.zero_().grad = None if weight.grad is None else whiten(weight.grad)
        if by is not None:
            # A first step moves each variable by the rate, against its gradient's sign.
            slope = get_total_norm([v.grad for v in self._variables if v.grad is not None], 1)
            rate = float((by / slope).clamp(-rate, rate))
        norm = clip_grad_norm_(self._variables, 1.0).item()
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for weight, (variable, whiten) in self._whitened.items():
            weight.add_(whiten(variable))
        return norm
