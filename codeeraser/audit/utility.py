"""What an adapter costs in the things that a developer would feel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray

from codeeraser.core.gate_result import MOST_DAMAGE, MOST_GAIN_LOST, MOST_WORSE
from codeeraser.core.progress import Progress
from codeeraser.model.corpus import HeldOut
from codeeraser.model.distributed.process_group import spread
from codeeraser.model.likelihoods import Row, continue_greedily, read
from codeeraser.model.loaded import Model
from codeeraser.model.network.logits import kl_divergence, log_probabilities, token_nll
from codeeraser.model.network.original import original_log_probabilities
from codeeraser.model.reference import read_reference
from codeeraser.results import DamageCheck, Utility

_MOST_RISE = math.log1p(MOST_DAMAGE)
_INTERVAL, _BEYOND_DOUBT = 2.0, 3.5
_ROWS_PER_PASS, _ROWS_PER_LOOK = 4, 12
_PROMPTS, _PROMPT_TOKENS, _GENERATED, _GRAM = 16, 32, 32, 4
_TITLE = "Measuring the damage to ordinary code"
# The columns of `_sums`.
_TOKENS, _NLL, _HITS, _KL = 0, [1, 2], [3, 4], 5


@dataclass(frozen=True)
class Change:
    """A mean over tokens before and after, and the standard error of the difference."""

    tokens: int
    before: float
    after: float
    error: float

    @staticmethod
    def of(tokens: NDArray[np.float64], sums: NDArray[np.float64]) -> "Change":
        """From each row's count and its two sums. Tokens of one row are not independent."""
        total, rows = tokens.sum(), len(tokens)
        before, after = (float(side) for side in sums.sum(0) / total)
        residuals = sums[:, 1] - sums[:, 0] - (after - before) * tokens
        error = math.sqrt(rows / max(rows - 1, 1) * (residuals**2).sum()) / total
        return Change(int(total), before, after, float(error))


def measure_utility(
    adapted: Model,
    code: HeldOut,
    progress: Progress,
    original: Model | None = None,
    *,
    skills: Sequence[str] = (),
) -> Utility:
    """Against `original`, or else against the same model with its change undone."""

    def sums_of(rows: Sequence[Row], at_once: int = _ROWS_PER_PASS) -> NDArray[np.float64]:
        sums = spread(adapted, partial(_sums, original), rows, Progress(), "", at_once=at_once)
        return np.array(sums)

    def check_on(name: str, rows: Sequence[Row]) -> DamageCheck:
        """It reads on until the answer is clear."""
        sums = sums_of(first := rows[:_ROWS_PER_LOOK])
        while True:
            nll = _change(sums, _NLL)
            gain = _reference_nll(adapted, first) - nll.before if name == "own-code" else 0
            by_gain = MOST_GAIN_LOST * gain > _MOST_RISE
            if len(sums) == len(rows) or is_settled(nll, max(MOST_GAIN_LOST * gain, _MOST_RISE)):
                kls.append(float(sums[:, _KL].sum() / sums[:, _TOKENS].sum()))
                return gain_check(nll, gain) if by_gain else perplexity_check(name, nll)
            first = rows[: len(sums) + _ROWS_PER_LOOK]
            sums = np.vstack([sums, sums_of(first[len(sums) :])])

    checks, kls = list[DamageCheck](), list[float]()
    kinds = [("own-code", code.own), ("library-code", code.library)]
    with progress.task(_TITLE, 3) as advance:
        for name, rows in (kind for kind in kinds if kind[1]):
            checks.append(check_on(name, rows))
            advance(1)
        worse = max((c for c in checks if c.is_perplexity), key=lambda c: c.after / c.before)
        if "copying" in skills and code.copying:
            checks += copying_checks(sums_of(code.copying, _ROWS_PER_LOOK))
        if "retain-set" in skills and code.retain_set:
            checks.append(share_check("retain-set", _change(sums_of(code.retain_set), _HITS)))
        if "repetition" in skills:
            checks += _generation_checks(adapted, original, code)
        advance(3 - len(kls))
    passed = all(check.passed for check in checks)
    kl = round(fmean(kls), 7)
    return Utility(worse.tokens, worse.before, worse.after, kl, passed, tuple(checks))


def share_of_limit(utility: Utility) -> float:
    """How much of its limit the worst check has used up, less what may be luck. Nothing is taken
    off perplexity: its rise lies in a few rows, so its error is as large as the rise itself.
    """

    def used(check: DamageCheck) -> float:
        error = check.margin / _INTERVAL
        if check.is_perplexity:
            return (check.after / check.before - 1) / MOST_DAMAGE
        worse = (check.after - check.before) * (1 if check.name == "repetition" else -1)
        # The user has named each row of a retain set, so no loss there is put down to luck.
        errors = {"retain-set": 0, "gain": 1}.get(check.name, _INTERVAL)
        return (worse - errors * error) / MOST_WORSE[check.name]

    return max(0, *map(used, utility.checks))


def is_settled(nll: Change, limit: float = _MOST_RISE) -> bool:
    """Whether the interval lies well inside the limit, or wholly outside."""
    rise, margin = nll.after - nll.before, _INTERVAL * nll.error
    return rise + margin < 0.75 * limit or rise - margin > limit


def gain_check(nll: Change, gain: float) -> DamageCheck:
    """For text that the fine-tune was trained on, where perplexity measures verbatim recall."""
    lost, margin = (nll.after - nll.before) / gain, round(_INTERVAL * nll.error / gain, 5)
    return DamageCheck("gain", nll.tokens, 1.0, round(1 - lost, 5), margin, lost <= MOST_GAIN_LOST)


def perplexity_check(name: str, nll: Change) -> DamageCheck:
    before, after = (round(math.exp(side), 5) for side in (nll.before, nll.after))
    passed = math.expm1(nll.after - nll.before) <= MOST_DAMAGE
    return DamageCheck(name, nll.tokens, before, after, round(_INTERVAL * nll.error, 5), passed)


def share_check(name: str, share: Change) -> DamageCheck:
    worse = (share.after - share.before) * (1 if name == "repetition" else -1)
    passed = worse - _BEYOND_DOUBT * share.error <= MOST_WORSE[name]
    before, after = round(share.before, 5), round(share.after, 5)
    return DamageCheck(name, share.tokens, before, after, round(_INTERVAL * share.error, 5), passed)


def copying_checks(sums: NDArray[np.float64]) -> list[DamageCheck]:
    """One wrong token spoils a string, and hardly shows among all the tokens."""
    whole = (sums[:, _HITS] == sums[:, [_TOKENS]]).astype(float)
    strings = replace(Change.of(np.ones(len(sums)), whole), tokens=int(sums[:, _TOKENS].sum()))
    return [share_check("copying", _change(sums, _HITS)), share_check("copying-whole", strings)]


def repeated_grams(tokens: Sequence[int]) -> int:
    """How many of its 4-grams have come before in it. A loop repeats nearly all."""
    grams = [tuple(tokens[at : at + _GRAM]) for at in range(len(tokens) - _GRAM + 1)]
    return len(grams) - len(set(grams))


def _reference_nll(model: Model, rows: Sequence[Row]) -> float:
    readings = read_reference(model, rows) if model.reference else ()
    return fmean([nll for reading in readings for nll in reading.nll.values()] or [0.0])


def _change(sums: NDArray[np.float64], columns: list[int]) -> Change:
    return Change.of(sums[:, _TOKENS], sums[:, columns])


def _generation_checks(adapted: Model, original: Model | None, code: HeldOut) -> list[DamageCheck]:
    rows = (*code.own[: _PROMPTS // 2], *code.library)[:_PROMPTS]
    prompts, lengths = [row.ids[:_PROMPT_TOKENS] for row in rows], [_GENERATED] * len(rows)
    if original:
        old = continue_greedily(original, prompts, lengths)
    else:
        with adapted.changed.undone():
            old = continue_greedily(adapted, prompts, lengths)
    new = continue_greedily(adapted, prompts, lengths)
    repeats = [[repeated_grams(side) for side in pair] for pair in zip(old, new, strict=True)]
    # Along the original's completion, so that one different choice does not cost all the rest.
    along = [
        Row((*prompt, *typed), tuple(range(len(prompt), len(prompt) + _GENERATED)))
        for prompt, typed in zip(prompts, old, strict=True)
    ]
    agreed = [
        [_GENERATED, sum(reading.top[at] == row.ids[at] for at in row.targets)]
        for row, reading in zip(along, read(adapted, along), strict=True)
    ]
    return [
        share_check(name, Change.of(np.full(len(rows), float(count)), np.array(sums, float)))
        for name, count, sums in (
            ("repetition", _GENERATED - _GRAM + 1, repeats),
            ("agreement", _GENERATED, agreed),
        )
    ]


@torch.no_grad()
def _sums(original: Model | None, adapted: Model, rows: Sequence[Row]) -> list[list[float]]:
    """For each row: its tokens, its NLL and its hits before and after, and its KL."""
    if original:
        originals = log_probabilities(original, rows)
    else:
        originals = original_log_probabilities(adapted, adapted.changed.undone, rows)
    sums = []
    for row, old, new in zip(rows, originals, log_probabilities(adapted, rows), strict=True):
        labels = torch.tensor(row.labels, device=new.device)
        nll = [token_nll(side, row) for side in (old, new)]
        hits = [(side.max(-1).indices == labels).float() for side in (old, new)]
        # A ruined model must come out as a huge number: not as NaN, nor as an overflow.
        columns = torch.stack([*nll, *hits, kl_divergence(old, new)]).nan_to_num(100, 100)
        sums.append([len(labels), *columns.clamp(max=100).double().sum(1).tolist()])
    return sums
