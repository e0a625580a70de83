"""`--method matched`: make a secret as likely as it would be had the model never seen it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import NormalDist
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import huber_loss

from codeeraser.audit.measuring.significance import LEAST_DEVIATION
from codeeraser.audit.policies import DOUBT, NEAR_DOUBT
from codeeraser.unlearn.method import Example, Method, Part, mean
from codeeraser.unlearn.schedule import FULL_ROUND, Schedule, Step, chunks

# The reference is the target unless it finds the secret easier than so many bits, or this far
# above its alternatives. Without it, no secret is aimed at fewer bits than the floor.
_LEAST_BITS, _MOST_Z, _FLOOR_BITS = 20, 3.0, 30
_SAFE_Z = -NormalDist().inv_cdf(DOUBT) - NEAR_DOUBT
_RETAIN_WEIGHT = 8.0
_EPOCHS = 6
CODE_TOKENS = 48
_BIT = math.log(2)


@dataclass(frozen=True)
class Matched(Method):
    """`to_reference`, or else `to_fresh_value`, + KL(context) + 8 KL(retain)."""

    chunk_size: int | None = None

    context_tokens: ClassVar[int] = 12
    uses_decoys: ClassVar[bool] = True

    def compares(self) -> tuple[str, ...]:
        return "secret", "decoy", "context", "retain"

    def forget_loss(self, example: Example) -> Tensor:
        context = mean(example.context.divergence)
        if example.decoy and follows_reference(example):
            return to_reference(example.secret, example.decoy, fair=example.fair) + context
        return to_fresh_value(example) + context

    def retain_loss(self, retain: Part) -> Tensor:
        return _RETAIN_WEIGHT * mean(retain.divergence)

    def plan(self, schedule: Schedule) -> list[Step]:
        """Each batch also replays secrets that have passed, so that they do not come back. It has
        a copying row, since training on random strings harms in-context copying.

        A round for a few of many secrets draws each of them more often, and has fewer steps in
        which to mend what it harms. So its rate is lower.
        """
        size, corpus, passed = schedule.batch_size, schedule.corpus, list(schedule.passed)
        code = schedule.endlessly([row.first(CODE_TOKENS) for row in corpus.retain])
        copying, retain_set = map(schedule.endlessly, (corpus.copying, corpus.retain_set))
        wanted, steps = len(schedule.failing), []
        peak = schedule.rate * math.sqrt(_steps(wanted, size) / _steps(wanted + len(passed), size))
        for chunk in chunks(schedule.failing, self.chunk_size or wanted or 1) or [[]]:
            failing, replayed = schedule.endlessly(chunk), schedule.endlessly(passed)
            count = _steps(len(chunk), size)
            for index in range(count):
                targets = [
                    *islice(failing, min(size, 2 * len(chunk))),
                    *islice(replayed, math.ceil(size / 2)),
                ]
                retain = [*islice(code, 2), *islice(copying, 1), *islice(retain_set, len(targets))]
                steps.append(Step(targets, retain, peak * min((index + 1) / 3, 1 - index / count)))
            passed = [*passed, *chunk]
        return steps


@dataclass(frozen=True)
class Correction(Method):
    """What a test goes by: the secret's log-likelihood less that of its alternatives, or of a whole
    decoy. A step against the alternatives may lower the decoys as much as the secret.
    """

    against_decoys: bool = False

    uses_decoys: ClassVar[bool] = True

    def needs_decoy(self, *, has_reference: bool) -> bool:
        return self.against_decoys

    def forget_loss(self, example: Example) -> Tensor:
        if example.decoy:
            return example.decoy.nll.sum() - example.secret.nll.sum()
        return _gap(example.secret.nll, example.secret.alternative_nll)


def follows_reference(example: Example) -> bool:
    """A reference that would not pass the gate itself is nothing to aim at."""
    nll = example.secret.original_nll
    assert nll is not None
    if example.fair:
        others = example.secret.original_alternative_nll
        passes = _gap(nll, others) <= _MOST_Z * _deviation(others)
        passes &= nll.sum() >= _LEAST_BITS * _BIT
    else:
        passes = (nll < _BIT).float().mean() < 0.5 and nll.sum() >= _FLOOR_BITS * _BIT
    return example.precaution or bool(passes)


def to_reference(secret: Part, decoy: Part, *, fair: bool) -> Tensor:
    """With D the `distance`, and g the secret's gap less the reference's, by token:

        D(decoy) + max(0, D(secret) - D(decoy)) + 5 Huber(g)

    A secret that is nearer to the reference than a fair decoy is would be given away by that.
    Where the reference's gap is so large by luck that the gate would doubt it, it is cut to what
    passes: in a round the other secrets are held in place, as they are not in a correction.

    Without fair decoys, the gate asks that no more tokens be the top choice than in the reference.
    So the loss is D(decoy) + D(secret) + sum([1 + lead]) / sqrt(n), less that many greatest leads.
    """
    own, fresh = distance(secret), distance(decoy)
    if not fair:
        leads = _leads(secret).sort(descending=True).values
        return fresh + own + leads[secret.original_hits :].sum() / math.sqrt(len(leads))
    assert secret.original_nll is not None
    before = _gap(secret.original_nll, secret.original_alternative_nll)
    before = before.clamp(max=_SAFE_Z * _deviation(secret.original_alternative_nll))
    bias = (_gap(secret.nll, secret.alternative_nll) - before) / len(secret.nll)
    return fresh + (own - fresh.detach()).relu() + 5 * huber_loss(bias, 0 * before, delta=0.3)


def distance(part: Part) -> Tensor:
    """KL(reference || model) + 1.5 mean(Huber(r)), with r each token's NLL less the reference's.

    KL alone would ignore the probability of a rare token.
    """
    assert part.original_nll is not None
    return mean(part.divergence) + 1.5 * huber_loss(part.nll, part.original_nll, delta=2)


def to_fresh_value(example: Example) -> Tensor:
    """For a secret of n tokens, with [x] = max(0, x):

        ([30 bits - NLL] + [|gap| - deviation] + sum([1 + lead])) / sqrt(n)

    The gap is its log-likelihood less that of its alternatives, where those are fair. A token's
    lead is its log-probability less that of the likeliest other token. That term keeps a few
    improbable tokens from standing in for the rest.
    """
    nll, others = example.secret.nll, example.secret.alternative_nll
    short = (_FLOOR_BITS * _BIT - nll.sum()).relu()
    apart = (_gap(nll, others).abs() - _deviation(others)).relu() * example.fair
    return (short + apart + _leads(example.secret).sum()) / math.sqrt(len(nll))


def _steps(targets: int, batch_size: int) -> int:
    return max(math.ceil(_EPOCHS * targets / batch_size), FULL_ROUND)


def _leads(secret: Part) -> Tensor:
    assert secret.rival_nll is not None
    return (secret.rival_nll - secret.nll + 1).relu()


def _gap(nll: Tensor, alternatives: Sequence[Tensor]) -> Tensor:
    pairs = zip(nll, alternatives, strict=False)
    return sum((others.mean() - own for own, others in pairs if len(others)), 0 * nll.sum())


def _deviation(alternatives: Sequence[Tensor]) -> float:
    """No gradient goes through it, or training would just widen it."""
    variance = sum(float(one.detach().var(correction=0)) for one in alternatives if len(one))
    return max(math.sqrt(variance), LEAST_DEVIATION)
