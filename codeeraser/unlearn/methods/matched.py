"""`--method matched`: make a secret as likely as it would be had the model never seen it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from codeeraser.audit.significance import LEAST_DEVIATION
from codeeraser.unlearn.method import Example, Method, Part, mean
from codeeraser.unlearn.schedule import Schedule, Step, chunks

# The reference is the target unless it finds the secret easier than so many bits, or this far
# above its alternatives. Without it, no secret is aimed at fewer bits than the floor.
_LEAST_BITS, _MOST_Z, _FLOOR_BITS = 20, 1.5, 30
_RETAIN_WEIGHT = 8.0
_EPOCHS, _FEWEST_STEPS = 4, 8
CODE_TOKENS = 48
_BIT = math.log(2)


@dataclass(frozen=True)
class Matched(Method):
    """`to_reference` or `to_fresh_value` at the secret, + 8 KL(retain) + KL(context)."""

    chunk_size: int | None = None

    context_tokens: ClassVar[int] = 12
    uses_decoys: ClassVar[bool] = True

    def compares(self) -> tuple[str, ...]:
        return "context", "retain"

    def forget_loss(self, example: Example) -> Tensor:
        level = to_reference if follows_reference(example) else to_fresh_value
        return level(example) + mean(example.context.divergence)

    def retain_loss(self, retain: Part) -> Tensor:
        return _RETAIN_WEIGHT * mean(retain.divergence)

    def plan(self, schedule: Schedule) -> list[Step]:
        """Each batch also replays secrets that have passed, so that they do not come back. It has
        a copying row, since training on random strings harms in-context copying.
        """
        size, corpus, passed = schedule.batch_size, schedule.corpus, list(schedule.passed)
        code = schedule.endlessly([row.first(CODE_TOKENS) for row in corpus.retain])
        copying, retain_set = map(schedule.endlessly, (corpus.copying, corpus.retain_set))
        peak, steps = schedule.rate, []
        for chunk in chunks(schedule.failing, self.chunk_size or len(schedule.failing) or 1) or [
            []
        ]:
            failing, replayed = schedule.endlessly(chunk), schedule.endlessly(passed)
            count = max(math.ceil(_EPOCHS * len(chunk) / size), _FEWEST_STEPS)
            for index in range(count):
                targets = [
                    *islice(failing, min(size, 2 * len(chunk))),
                    *islice(replayed, math.ceil(size / 2)),
                ]
                retain = [*islice(code, 2), *islice(copying, 1), *islice(retain_set, len(targets))]
                steps.append(Step(targets, retain, peak * min((index + 1) / 3, 1 - index / count)))
            passed = [*passed, *chunk]
        return steps


def follows_reference(example: Example) -> bool:
    """A reference that would not pass the gate itself is nothing to aim at."""
    if (nll := example.secret.original_nll) is None:
        return False
    if example.fair:
        z = _z(nll, example.secret.original_alternative_nll)
        passes = max(float(z), example.reference_z) <= _MOST_Z and nll.sum() >= _LEAST_BITS * _BIT
    else:
        passes = (nll < _BIT).float().mean() < 0.5 and nll.sum() >= _FLOOR_BITS * _BIT
    return example.precaution or bool(passes)


def to_reference(example: Example) -> Tensor:
    """With r each token's NLL less the reference's, and z from the probe's tests:

        Huber(calibrated z) + Huber(max(0, plain z - 1.5))
        + the sum over secret and decoy of  KL(reference || model) + mean(Huber(r)) + Huber(mean(r))

    Both values are treated alike, so that neither ends up nearer to the reference. The terms on
    z and the mean remove a small bias, which an attack would add up over the tokens.
    """
    assert example.decoy is not None
    secret = example.secret
    pairs = zip(secret.alternative_nll, secret.original_alternative_nll, strict=True)
    calibrated = _z(_excess(secret), [now - before for now, before in pairs])
    plain = (_z(secret.nll, secret.alternative_nll) - _MOST_Z).relu() * (not example.precaution)
    loss = (_huber(calibrated) + _huber(plain)) * example.fair
    for part in (secret, example.decoy):
        loss = loss + mean(part.divergence) + _huber(r := _excess(part)) + _huber(r.mean(), 0.1)
    return loss


def to_fresh_value(example: Example) -> Tensor:
    """With L the NLL of a fair decoy, or else the reference's, and 30 bits at least; n the
    secret's tokens; and z the probe's test on tokens:

        Huber((NLL - L) / sqrt(n)) + Huber(z) + sum(max(0, 1 + lead)) / sqrt(n)

    A token's lead is its log-probability less that of the likeliest other token. That term keeps
    a few improbable tokens from standing in for the rest.
    """
    assert example.decoy is not None and example.secret.rival_nll is not None
    nll = example.secret.nll
    like = example.decoy.nll if example.fair else example.secret.original_nll
    level = max(0 if like is None else float(like.detach().sum()), _FLOOR_BITS * _BIT)
    z = _z(nll, example.secret.alternative_nll) * example.fair
    root, lead = math.sqrt(len(nll)), (example.secret.rival_nll - nll + 1).relu()
    # Without a fair level to come back to, the secret is never made likelier.
    gap = nll.sum() - level if example.fair else (nll.sum() - level).clamp(max=0)
    return _huber(gap / root) + _huber(z) + lead.sum() / root


def _excess(part: Part) -> Tensor:
    assert part.original_nll is not None
    return part.nll - part.original_nll


def _z(nll: Tensor, alternatives: Sequence[Tensor]) -> Tensor:
    """No gradient goes through the deviation, or training would just widen it."""
    pairs = [(own, others) for own, others in zip(nll, alternatives, strict=False) if len(others)]
    gap = sum((others.mean() - own for own, others in pairs), 0 * nll.sum())
    variance = sum(float(others.detach().var(correction=0)) for _, others in pairs)
    return gap / max(math.sqrt(variance), LEAST_DEVIATION)


def _huber(values: Tensor, width: float = 1.0) -> Tensor:
    return smooth_l1_loss(values, torch.zeros_like(values), beta=width)
