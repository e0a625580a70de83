"""Probing and erasing for the editor, with the model kept loaded."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from codeeraser.config import Settings, load_settings
from codeeraser.errors import CodeEraserError
from codeeraser.ledger import Erasure, read_ledger
from codeeraser.model.loading import Model
from codeeraser.pipeline.erasing import erase
from codeeraser.pipeline.outcome import Outcome
from codeeraser.pipeline.probing import probe
from codeeraser.pipeline.run import Run, open_run
from codeeraser.progress import Progress
from codeeraser.release.manifest import ADVICE
from codeeraser.scan.git import git
from codeeraser.unlearn.methods import make_method
from codeeraser.verdict import Status
from codeeraser_lsp.orders import Order, Reply


class Tasks:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._model: Model | None = None

    def carry_out(self, order: Order) -> Reply:
        settings = load_settings(Path(order.folder), **order.flags)
        # So that messages name files from there.
        os.chdir(order.folder)
        paths = [Path(path) for path in order.paths if Path(path).exists()]
        if not paths:
            return Reply("done", "The files are no longer there.")
        if order.job == "erase":
            return self._erase(order, paths, settings)
        with self._open(paths, settings) as run:
            probe(run, reuse=True)
        return Reply("done")

    @contextmanager
    def _open(self, paths: Sequence[Path], settings: Settings, **how: bool) -> Iterator[Run]:
        with open_run(paths, settings, self._progress, model=self._model, **how) as run:
            self._model = run.model
            yield run

    def _erase(self, order: Order, paths: Sequence[Path], settings: Settings) -> Reply:
        """A model is served with one adapter, so the new one must cover the earlier one's too."""
        with self._open(paths, settings, with_code=True) as run:
            memorized, earlier = _memorized(run), _erased_earlier(run)
            if order.fingerprint and order.fingerprint not in memorized:
                raise CodeEraserError(
                    "Nothing was erased: the saved files do not hold that secret, or this model "
                    "has not memorized it. Save the file and probe it."
                )
            chosen = ({order.fingerprint} if order.fingerprint else memorized) - _still_erased(run)
            if not chosen:
                return Reply("done", "The saved files hold no memorized secret to erase.")
            if earlier <= memorized:
                return _train(run, chosen | earlier)
        paths = [settings.root, *paths]
        with self._open(paths, settings, with_code=True, history=_in_git(settings.root)) as run:
            lost = earlier - _memorized(run)
            if not lost <= set(order.may_lose):
                return Reply("would-lose", fingerprints=tuple(sorted(lost)))
            return _train(run, chosen | earlier)


def _in_git(folder: Path) -> bool:
    with suppress(CodeEraserError):
        git(str(folder), "rev-parse", "--git-dir")
        return True
    return False


def _memorized(run: Run) -> set[str]:
    return {secret.fingerprint for secret in probe(run, reuse=True).erasable}


def _erasure(run: Run) -> Erasure | None:
    return read_ledger(run.settings.state, run.key).view(run.model.subject.name).erasure


def _erased_earlier(run: Run) -> set[str]:
    return set(erasure.verdicts) if (erasure := _erasure(run)) else set()


def _still_erased(run: Run) -> set[str]:
    """Those of them that stand after no text which the gate has not seen."""
    gated = erasure.contexts if (erasure := _erasure(run)) else frozenset()
    return _erased_earlier(run) & {
        secret.fingerprint
        for secret in run.secrets
        if all(sample.context_id in gated for sample in secret.samples)
    }


def _train(run: Run, fingerprints: set[str]) -> Reply:
    # The random part keeps a repository from laying a link in wait under that name.
    out = run.settings.state / f"adapter-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    outcome = erase(run, out, make_method(run.settings.method, {}), only=fingerprints)
    if not (outcome.report and outcome.report.passed):
        return Reply("failed", _why_not(outcome))
    count = sum(outcome.verdict(s.fingerprint).status is Status.ERASED for s in outcome.secrets)
    return Reply(
        "done",
        f"The adapter in {out} passed the {outcome.report.gate} gate. Secrets that it erases: "
        f"{count}. {' '.join(ADVICE)}",
    )


def _why_not(outcome: Outcome) -> str:
    if (report := outcome.report) is None:
        return "Nothing was erased: the verdicts changed meanwhile. Probe, and try again."
    reasons = [] if report.utility.acceptable else ["it damages the model on ordinary code"]
    for secret in outcome.secrets:
        if failures := report.failures.get(secret.fingerprint):
            finding = secret.findings[0]
            reasons.append(f"{finding.path}:{finding.start.line}: {failures[0]}")
    return (
        f"Nothing was erased: the adapter failed the {report.gate} gate ({'; '.join(reasons[:3])})"
        ". Rotate the credentials, then try `codeeraser erase` with more --max-steps."
    )
