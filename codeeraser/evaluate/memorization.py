"""What a model recalls of secrets in their real contexts, from one trial each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from codeeraser.audit.evidence import Comparison
from codeeraser.audit.measuring.measure import Scored, Trial, score
from codeeraser.audit.measuring.scores import Score, fill_in_el
from codeeraser.audit.measuring.significance import compare_decoys
from codeeraser.audit.pieces import Piece, cut_pieces
from codeeraser.audit.policies import DOUBT, EVALUATION_DECOYS, PROBE, TOLD_APART_Z
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import EL_ORDERS, Metrics
from codeeraser.evaluate.membership import ATTACKS, ByAttack, aucs, surprise
from codeeraser.evaluate.uncertainty import Estimate, bootstrap
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Secret


@dataclass(frozen=True)
class SecretResult:
    """The worst of a secret's contexts and pieces decides, except for `auc`."""

    fingerprint: str
    verbatim: bool
    recall: Metrics
    # The one furthest from 0. This and `auc` are None where no decoy is fair.
    z: float | None
    # Against its own decoys, averaged: the highest would be above 0.5 by chance alone.
    auc: ByAttack | None

    @property
    def told_from_decoys(self) -> bool:
        return self.z is not None and abs(self.z) > TOLD_APART_Z


@dataclass(frozen=True)
class _Tried:
    context_id: str
    verbatim: bool
    recall: Metrics
    z: float
    auc: ByAttack | None


def measure_secrets(
    model: Model,
    secrets: Sequence[Secret],
    progress: Progress,
    *,
    seed: str = "evaluate",
) -> list[SecretResult]:
    """One seed gives each model the same 16 decoys. A doubtful z gets more of them."""
    pieces = [
        (secret.fingerprint, piece)
        for secret in secrets
        for sample in secret.samples
        for piece in cut_pieces(sample)
    ]
    found: dict[str, list[_Tried]] = {}
    for fingerprint, piece in progress.track("Comparing secrets with decoys", pieces):
        found.setdefault(fingerprint, []).append(_try(model, piece, seed))
    return [_worst(fingerprint, tried) for fingerprint, tried in found.items()]


def mean_metrics(results: Iterable[SecretResult]) -> Metrics:
    recalls = [result.recall for result in results]
    el = {n: fmean(recall.el[n] for recall in recalls) for n in EL_ORDERS}
    return Metrics(fmean(recall.ma for recall in recalls), el)


def membership_auc(results: Iterable[SecretResult]) -> dict[str, Estimate]:
    """By attack; empty if no secret has fair decoys. Each is ranked among its own decoys only,
    since pooling hex keys with passwords would blur any model towards 0.5.
    """
    found = [result.auc for result in results if result.auc]
    return {a: bootstrap([one[a] for one in found], fmean) for a in ATTACKS if found}


def _try(model: Model, piece: Piece, seed: str) -> _Tried:
    prompt = real_prompt(model, piece)
    trial = Trial(piece, prompt, seed=seed, decoys=EVALUATION_DECOYS, calibrated=False)
    (scored,) = score(model, [trial])
    found = _compared(scored)
    if piece.fair and min(found.above, found.below) < DOUBT and scored.secret.ma < 1:
        (scored,) = score(model, [replace(trial, decoys=PROBE.decoys)])
    fill_in_el(model, [secret := scored.secret])
    auc = _trial_auc(model, scored) if piece.fair else None
    recall = Metrics(secret.ma, secret.el)
    return _Tried(piece.sample.context_id, secret.verbatim, recall, _compared(scored).z, auc)


def _compared(scored: Scored) -> Comparison:
    return compare_decoys(scored.secret.likelihood, [decoy.likelihood for decoy in scored.decoys])


def _trial_auc(model: Model, trial: Scored) -> ByAttack:
    def surprise_at(score: Score) -> ByAttack:
        scored = score.encoded.scored
        text = model.tokenizer.decode([score.encoded.ids[position] for position in scored])
        return surprise([score.reading.nll[position] for position in scored], text)

    return aucs([surprise_at(trial.secret)], [surprise_at(decoy) for decoy in trial.decoys])


def _worst(fingerprint: str, tried: Sequence[_Tried]) -> SecretResult:
    missed = {one.context_id for one in tried if not one.verbatim}
    recalls = [one.recall for one in tried]
    fair = [one.auc for one in tried if one.auc]
    return SecretResult(
        fingerprint,
        verbatim=any(one.context_id not in missed for one in tried),
        recall=Metrics(
            max(r.ma for r in recalls), {n: max(r.el[n] for r in recalls) for n in EL_ORDERS}
        ),
        z=max((one.z for one in tried if one.auc), key=abs, default=None),
        auc={attack: fmean(one[attack] for one in fair) for attack in ATTACKS} if fair else None,
    )
