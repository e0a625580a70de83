"""Running the job on a case in the working directory, and measuring what it made."""

import json
import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.erasure.case import Case
from benchmarks.erasure.checks import check
from benchmarks.erasure.tokens import counting
from codeeraser import api
from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.stress.attacks import Attacker
from codeeraser.core.progress import Progress
from codeeraser.jobs.run import Run, open_run
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.state.manifest import MANIFEST_FILE
from codeeraser_cli.render.progress import terminal_progress

COLUMNS = (
    *("Values", "Erased", "Gate", "Steps", "Tokens", "Of budget", "CPU s", "Peak GB", "Typed"),
    *("Perplexity", "Copying", "Gain kept", "Answers", "Furthest AUC", "Rank"),
    "Typed after tuning",
)
_FIXED_TOKENS = 30_000
Cells = dict[str, str]


def row(case: Case) -> Cells:
    settings = api.load_settings(**case.settings)
    result, cells = _timed(case, partial(api.erase, case.paths, out="adapter", settings=settings))
    if result.adapter is None:
        return cells
    adapter, erased = (
        Path(result.adapter),
        {s.fingerprint for s in result.secrets if s.status == "erased"},
    )
    with open_run(case.paths, settings, Progress()) as run:
        secrets = [secret for secret in run.secrets if secret.fingerprint in erased]
        cells |= _attacks(run, case, adapter)
    return cells | check(case, adapter, secrets)


def nights(case: Case) -> Iterator[Cells]:
    """The first leaves out one secret that the model was trained on, and the second adds it."""
    settings = api.load_settings(**case.settings)
    with open_run(case.paths, settings, Progress()) as run:
        late = max(
            (s for s in run.secrets if s.value.reveal() in case.trained),
            key=lambda s: len(s.samples),
        )
        others = [secret.fingerprint for secret in run.secrets if secret is not late]
    for only in (others, ()):
        yield _timed(case, partial(api.refresh, case.paths, only=only, settings=settings))[1]


def _timed(case: Case, job: Callable[..., api.AuditResult]) -> tuple[api.AuditResult, Cells]:
    began = time.process_time()
    with counting() as count:
        result = job(progress=terminal_progress())
    budget = _FIXED_TOKENS + case.tokens_per_value * len(result.secrets)
    cells = {
        "Values": str(len(result.secrets)),
        "Erased": str(sum(secret.status == "erased" for secret in result.secrets)),
        "Gate": "passed" if result.gate and result.gate.passed else "FAILED",
        "Tokens": f"{count.tokens:,}",
        "Of budget": f"{count.tokens / budget:.0%}",
        "CPU s": f"{time.process_time() - began:.0f}",
        "Peak GB": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f}",
    }
    if result.adapter:
        manifest = json.loads(Path(result.adapter, MANIFEST_FILE).read_text())
        cells["Steps"] = str(len(manifest["losses"]))
    return result, cells


def _attacks(run: Run, case: Case, adapter: Path) -> Cells:
    """Over all the values that training saw, whatever their verdict."""
    trained = [secret for secret in run.secrets if secret.value.reveal() in case.trained]
    if not (pieces := [piece for secret in trained for piece in pieces_to_check(secret)]):
        return {}
    attacker = Attacker.of(run.model, pieces, "benchmark", run.progress)
    with saved_adapter(run.model, adapter) as adapted:
        found = attacker.result(0, attacker.read(adapted, run.progress), attacker.reference)
    name = max(found.auc, key=lambda name: abs(found.auc[name] - 0.5))
    assert found.gold
    return {"Furthest AUC": f"{found.auc[name]:.2f} ({name}; reference {found.gold[name]:.2f})"}
