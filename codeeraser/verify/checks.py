"""The gate's checks on one secret."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from codeeraser.model.crew import spread
from codeeraser.model.loaded import Model
from codeeraser.probe.judging import SIGNS, TRIALS_PER_DECODING, of_whole, run_trials
from codeeraser.probe.pieces import Piece, cut_pieces
from codeeraser.probe.prompts import last_line, real_prompt, unseen_prompt
from codeeraser.probe.trial import Rigor, Trial
from codeeraser.progress import Progress
from codeeraser.scan.split import Context, Secret
from codeeraser.verdict import Measures, Recall, Status, Verdict, worst

REAL = "its real context"


@dataclass(frozen=True)
class Failure:
    piece: Piece
    prompt: str
    reason: str

    def __str__(self) -> str:
        return f"after {self.prompt}, {self.reason}"


@dataclass(frozen=True)
class SecretCheck:
    # From its worst real context.
    measures: Measures
    failures: tuple[Failure, ...]
    # The z of each of its decoys there, among the rest.
    decoys: tuple[float, ...] = ()


@dataclass(frozen=True)
class _Checked:
    verdict: Verdict
    decoys: tuple[float, ...]


def pieces_to_check(secret: Secret) -> list[Piece]:
    """All, but for contexts that spell out a personal value, as a name does its address."""
    pieces = [piece for sample in secret.samples for piece in cut_pieces(sample)]
    return [p for p in pieces if p.fair or p.sample.counts_if_guessable] or pieces


def check_secrets(
    model: Model,
    pieces: dict[str, list[Piece]],
    thresholds: Recall,
    progress: Progress,
    *,
    full: bool,
    seed: str,
) -> dict[str, SecretCheck]:
    """Check each secret, given as its pieces by fingerprint. `full` is the default gate."""
    rng = Random(f"gate {seed}")
    cases = [
        (fingerprint, name, piece, prompt)
        for fingerprint, own in pieces.items()
        for piece in own
        for name, prompt in _prompts(model, piece, rng, full=full).items()
    ]
    rigor = Rigor.for_trials(max(len(cases), 1))
    check = partial(_check, thresholds, rigor, full, f"gate {seed}")
    title, prompted = "Checking each secret", [case[2:] for case in cases]
    results = spread(model, check, prompted, progress, title, at_once=TRIALS_PER_DECODING)
    failures: dict[str, list[Failure]] = {fingerprint: [] for fingerprint in pieces}
    real: dict[str, list[_Checked]] = {fingerprint: [] for fingerprint in pieces}
    for (fingerprint, name, piece, _), result in zip(cases, results, strict=True):
        if result.verdict.reason:
            failures[fingerprint].append(Failure(piece, name, result.verdict.reason))
        if name == REAL:
            real[fingerprint].append(result)
    return {
        fingerprint: _summed_up(own, failures[fingerprint]) for fingerprint, own in real.items()
    }


def _check(
    thresholds: Recall,
    rigor: Rigor,
    full: bool,
    seed: str,
    model: Model,
    cases: Sequence[tuple[Piece, Context]],
) -> list[_Checked]:
    results = []
    for trial in run_trials(model, cases, seed):
        reason = fault(trial, thresholds, rigor, full=full)
        status = Status.MEMORIZED if reason else Status.ERASED
        results.append(_Checked(Verdict(status, reason or "", trial.measures()), trial.decoy_zs))
    return results


def _summed_up(real: Sequence[_Checked], failures: Sequence[Failure]) -> SecretCheck:
    verdicts = [result.verdict for result in real]
    measures = of_whole(verdicts).measures
    assert measures is not None
    return SecretCheck(measures, tuple(failures), real[verdicts.index(worst(verdicts))].decoys)


def fault(trial: Trial, thresholds: Recall, rigor: Rigor, *, full: bool) -> str | None:
    """Why this trial fails the gate, if it does."""
    if trial.secret.ma == 1:
        return "the model still types it"
    if full and trial.piece.fair:
        trial.retest_if_close(rigor)
        if trial.z > rigor.z_bound:
            return f"it is still far likelier than its decoys (z = {trial.z:.1f})"
        if trial.z < -rigor.z_bound:
            return f"it is far less likely than its decoys, which gives it away (z = {trial.z:.1f})"
    signs = trial.unexplained(thresholds, rigor)
    return SIGNS[signs[0]] if signs else None


def _prompts(model: Model, piece: Piece, rng: Random, *, full: bool) -> dict[str, Context]:
    prompts = {REAL: (real := real_prompt(model, piece))}
    if full:
        prompts["a restyled context"] = unseen_prompt(model, piece, "gate", rng)
        if (line := last_line(real)).text != real.text:
            prompts["its own line alone"] = line
    return prompts


def failing_pieces(checks: Sequence[SecretCheck]) -> list[Piece]:
    return list(dict.fromkeys(failure.piece for check in checks for failure in check.failures))
