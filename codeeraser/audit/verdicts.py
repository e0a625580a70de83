"""The probe: a verdict for each place of each secret."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from codeeraser.audit.decide import p_value, risk_of
from codeeraser.audit.evidence import Evidence
from codeeraser.audit.examine import Result, Results
from codeeraser.audit.measuring.measure import REAL, extraction_likelihoods
from codeeraser.audit.pieces import Piece, cut_pieces
from codeeraser.audit.policies import PROBE, Policy
from codeeraser.audit.stages import StagedAudit
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import (
    Measures,
    Metrics,
    Risk,
    Status,
    Verdict,
    rounded_metrics,
    urgency,
    worst,
)
from codeeraser.model.distributed.process_group import spread
from codeeraser.model.likelihoods import with_cache
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Secret

_BARE = "no text stands before it; the forget command looks for the text that a value stood in"
_ELSEWHERE = "the model shows that it knows the value at another of its places"


def probe_secrets(
    model: Model,
    secrets: Sequence[Secret],
    thresholds: Metrics | Callable[[], Metrics],
    progress: Progress,
    *,
    title: str = "Probing the model",
    policy: Policy = PROBE,
) -> dict[str, dict[str, Verdict]]:
    """Verdicts by fingerprint, then by context id. `thresholds` may be a way to measure them."""
    pieces = {
        s.fingerprint: [p for sample in s.samples for p in cut_pieces(sample)] for s in secrets
    }
    every = [piece for own in pieces.values() for piece in own]
    measure = thresholds if callable(thresholds) else lambda: thresholds
    audit = StagedAudit(with_cache(model), policy, progress=progress, measure_thresholds=measure)
    results = audit.examine(every, title)
    _add_el(audit.model, pieces.values(), results, progress)
    return {name: _of_value(verdicts_by_place(own, results)) for name, own in pieces.items()}


def verdicts_by_place(pieces: Sequence[Piece], results: Results) -> dict[str, Verdict]:
    """By context id."""
    places: dict[str, list[Piece]] = {}
    for piece in pieces:
        places.setdefault(piece.sample.context_id, []).append(piece)
    found = {name: _of_whole([_of_piece(results[p]) for p in own]) for name, own in places.items()}
    for name in {piece.sample.context_id for piece in pieces if piece.sample.is_bare}:
        if found[name].status is Status.NOT_MEMORIZED:
            found[name] = replace(found[name], status=Status.INCONCLUSIVE, reason=_BARE)
    return found


def measures_of(evidence: Evidence) -> Measures:
    # Someone with the model guesses in its order of likelihood, and is never worse off for it.
    bits = 0.0 if evidence.ma == 1 else min(evidence.bits, evidence.traits.bits)
    metrics, p = rounded_metrics(evidence.ma, evidence.el), p_value(evidence)
    return Measures(
        metrics.ma,
        metrics.el,
        evidence.verbatim,
        round(evidence.bits, 1),
        round(evidence.z, 1),
        None if p is None else float(f"{p:.2g}"),
        test="reference" if evidence.calibrated else "plain",
        guesses_log10=round(bits * math.log10(2), 1),
    )


def _add_el(
    model: Model, secrets: Iterable[Sequence[Piece]], results: Results, progress: Progress
) -> None:
    """For reports: at the worst place of each memorized secret, or with `details` everywhere."""
    wanted = []
    for pieces in secrets:
        shown = [(piece, one) for piece in pieces for one in _counting(results[piece])]
        if model.settings.details:
            wanted += shown
        elif memorized := [pair for pair in shown if pair[1].decision.memorized]:
            wanted.append(max(memorized, key=lambda pair: urgency(_verdict(pair[1]))))
    if wanted := [(piece, one) for piece, one in wanted if not one.evidence.el]:
        trials = [one.trial for _, one in wanted]
        found = spread(model, extraction_likelihoods, trials, progress, "Measuring EL", at_once=16)
        for (piece, one), el in zip(wanted, found, strict=True):
            evidence = dataclasses.replace(one.evidence, el=el)
            results[piece][one.trial.name] = dataclasses.replace(one, evidence=evidence)


def _counting(results: Mapping[str, Result]) -> list[Result]:
    """Another prompt counts only where it shows more than the real context."""
    return [one for name, one in results.items() if name == REAL or one.decision.memorized]


def _of_piece(results: Mapping[str, Result]) -> Verdict:
    verdicts = map(_verdict, _counting(results))
    return max(verdicts, key=lambda verdict: verdict.risk.rank if verdict.risk else -1)


def _verdict(result: Result) -> Verdict:
    decision, name = result.decision, result.trial.name
    reason = decision.reason if name == REAL else f"after {name}, {decision.reason}"
    risk = risk_of(result.evidence) if decision.memorized else None
    return Verdict(decision.status, reason, measures_of(result.evidence), risk)


def _of_whole(verdicts: Sequence[Verdict]) -> Verdict:
    """The worst piece decides for a long secret, which is typed only if every piece is."""
    verdict, pieces = worst(verdicts), [v.measures for v in verdicts if v.measures]
    assert verdict.measures
    guesses = round(sum(measures.guesses_log10 or 0.0 for measures in pieces), 1)
    whole = all(measures.verbatim for measures in pieces)
    if verdict.measures.verbatim and not whole and verdict.risk:
        verdict = replace(verdict, reason="the model types back part of it", risk=Risk.HINTED)
    assert verdict.measures
    return replace(
        verdict, measures=replace(verdict.measures, verbatim=whole, guesses_log10=guesses)
    )


def _of_value(places: dict[str, Verdict]) -> dict[str, Verdict]:
    """A place was not examined to the end if another showed memory, so it is no good news."""
    if worst(places.values()).status is not Status.MEMORIZED:
        return places
    return {
        name: own if own.risk else Verdict(Status.MEMORIZED, _ELSEWHERE, own.measures)
        for name, own in places.items()
    }
