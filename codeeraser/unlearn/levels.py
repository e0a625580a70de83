"""The two losses of `--method matched`: each is least where the secret is an ordinary value."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from codeeraser.audit.policies import KNOWN_Z
from codeeraser.audit.significance import LEAST_DEVIATION
from codeeraser.unlearn.method import Example, Part, mean

_DENSE_WEIGHT = 2.0
# Far from the reference, the dense target outweighs the bias and leaves z at about 0.6.
_FAR_BIAS_WEIGHT = 5.0
_MATCH_WEIGHT, _DECOY_WEIGHT, _CLOSING_WEIGHT = 2.0, 2.0, 0.5
# Tokens differ by nature, so only one that is this far below its share counts as remembered.
_FLOOR = 0.6


def has_reference(secret: Part) -> bool:
    """A reference that knows the secret too is nothing to aim at."""
    before = secret.original_nll
    return before is not None and bool(_z(before, secret.original_alternative_nll) <= KNOWN_Z)


def to_reference(example: Example) -> Tensor:
    """With r the NLL of each token less the reference's, and z the audit's calibrated test:

        Huber(z) + Huber(z of the second half) / 2 + Huber((sum r(secret) - sum r(decoy)) / 2s)
        + 2 (KL(reference || model) + mean(Huber(r))), for the secret and for the decoy

    The second line is the dense target, and treats both values alike, so that neither ends up
    nearer to the reference. What it leaves is a small bias, which an attacker could add up over
    the tokens; the first line takes that away, and counts five times for an example that is
    `far`. s is the deviation of such a sum.
    """
    assert example.decoy is not None
    secret, half = example.secret, len(example.shares) // 2
    own, fresh = _excess(secret), _excess(example.decoy)
    pairs = zip(secret.alternative_nll, secret.original_alternative_nll, strict=True)
    others = [now - then for now, then in pairs]
    gap = (own.sum() - fresh.sum().detach()) / _deviation(others) / 2
    dense = mean(secret.divergence) + _huber(own) + mean(example.decoy.divergence) + _huber(fresh)
    bias = _huber(_z(own, others)) + _huber(_z(own[half:], others[half:])) / 2 + _huber(gap)
    return (_FAR_BIAS_WEIGHT if example.far else 1) * bias + _DENSE_WEIGHT * dense


def to_decoy(example: Example) -> Tensor:
    """With u the NLL of each of the secret's n units, D the NLL of a decoy, d = D share, and z the
    audit's test on tokens:

        2 Huber(mean(u) - D/n) + Huber(mean(u - d) over the second half) + Huber(z)
        + 2 mean(Huber(max(0, 0.6 d - u))) - mean(log(1 - exp(-u)))
        + 2 D/n + NLL(closings) / 2

    The second line keeps a few crushed tokens from standing in for the rest, and keeps a gradient
    where a token is all but certain. The third teaches that a fresh value goes here. No gradient
    goes through d. A unit is a token of a random string, or all the tokens of a word. For a secret
    that resists, the log term is over tokens, since the endings of its words may keep its MA up.
    """
    assert example.decoy is not None
    opens, secret = example.shares > 0, example.secret
    units = torch.zeros_like(example.shares[opens]).index_add(
        0, (opens.cumsum(0) - 1).clamp(min=0), secret.nll
    )
    decoy, half = example.decoy.nll.sum(), len(units) // 2
    levels = decoy.detach() * example.shares[opens]
    match = _huber(units.mean() - decoy / len(units)) + _huber((_FLOOR * levels - units).relu())
    doubted = secret.nll if example.resists else units
    # Added rather than clamped, which would cut the gradient just where p is 1.
    unlikelihood = -torch.log(-torch.expm1(-doubted) + 1e-6)
    return (
        _MATCH_WEIGHT * match
        + _huber((units - levels)[half:].mean())
        + _huber(_z(secret.nll, secret.alternative_nll))
        + mean(unlikelihood)
        + _DECOY_WEIGHT * decoy / len(units)
        + _CLOSING_WEIGHT * mean(units[:0], *example.closings)
    )


def _excess(part: Part) -> Tensor:
    assert part.original_nll is not None
    return part.nll - part.original_nll


def _z(nll: Tensor, alternatives: Sequence[Tensor]) -> Tensor:
    pairs = [(own, others) for own, others in zip(nll, alternatives, strict=False) if len(others)]
    gap = sum((others.mean() - own for own, others in pairs), 0 * nll.sum())
    return gap / _deviation(alternatives)


def _deviation(alternatives: Sequence[Tensor]) -> float:
    """No gradient goes through it, or training would just widen it."""
    variance = sum(others.detach().var(correction=0) for others in alternatives if len(others))
    return max(float(variance**0.5), LEAST_DEVIATION)


def _huber(values: Tensor) -> Tensor:
    return huber_loss(values, torch.zeros_like(values))
