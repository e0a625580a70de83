"""The gate's checks on one secret."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from codeeraser.model.loaded import Model
from codeeraser.probe.judging import SIGNS, of_whole, run_trials
from codeeraser.probe.pieces import Piece, cut_pieces
from codeeraser.probe.prompts import last_line, real_prompt, unseen_prompt
from codeeraser.probe.trial import Rigor, Trial
from codeeraser.progress import Progress
from codeeraser.scan.records import Category
from codeeraser.scan.split import Context, Secret
from codeeraser.verdict import Measures, Recall, Status, Verdict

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


def pieces_to_check(secret: Secret) -> list[Piece]:
    """All, but for contexts that spell out a personal value, as a name does its address."""
    pieces = [piece for sample in secret.samples for piece in cut_pieces(sample)]
    return [p for p in pieces if p.fair or p.sample.category is Category.CREDENTIAL] or pieces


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
    trials = run_trials(model, [case[2:] for case in cases], f"gate {seed}")
    failures: dict[str, list[Failure]] = {fingerprint: [] for fingerprint in pieces}
    real: dict[str, list[Verdict]] = {fingerprint: [] for fingerprint in pieces}
    decoys: dict[float, tuple[float, ...]] = {}
    for fingerprint, name, piece, _ in progress.track("Checking each secret", cases):
        trial = next(trials)
        reason = fault(trial, thresholds, rigor, full=full)
        if reason:
            failures[fingerprint].append(Failure(piece, name, reason))
        if name == REAL:
            status = Status.MEMORIZED if reason else Status.ERASED
            real[fingerprint].append(Verdict(status, measures=trial.measures()))
            decoys[trial.z] = trial.decoy_zs
    return {
        fingerprint: SecretCheck(measures, tuple(failures[fingerprint]), decoys[measures.z])
        for fingerprint, verdicts in real.items()
        if (measures := of_whole(verdicts).measures)
    }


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
