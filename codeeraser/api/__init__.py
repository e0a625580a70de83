"""The Python API. Each function does what the command of its name does, and prints nothing.

`paths` are files or folders, by default the working directory. `model` is a hub name, a folder, or
a transformers model that is already loaded, together with its `tokenizer`. `settings` come from
`load_settings`, by default those that hold in the working directory. `progress` is called with a
message and, if it is known, the share of that work which is done. A failure that a user can mend
raises `CodeEraserError`. No result holds a secret.

The names in `__all__` are kept from release to release. Nothing else in the package is.
"""

import math
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from codeeraser.api.arguments import (
    ModelLike,
    Paths,
    ProgressLike,
    as_adapter,
    as_paths,
    as_progress,
    running,
    scope_of,
)
from codeeraser.api.scrubbing import scrub, scrub_text
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import Settings, load_settings
from codeeraser.core.verdict import Risk, Status
from codeeraser.inputs.collect import Scope
from codeeraser.results import AuditResult, Finding, RefreshResult, ScanResult, ScrubResult, Secret

__all__ = [
    "AuditResult",
    "CodeEraserError",
    "Finding",
    "MemorizationCallback",
    "RefreshResult",
    "Risk",
    "ScanResult",
    "ScrubResult",
    "Secret",
    "Settings",
    "Status",
    "erase",
    "load_settings",
    "probe",
    "refresh",
    "scan",
    "scrub",
    "scrub_text",
    "verify",
]


def scan(
    paths: Paths = (),
    *,
    history: bool = False,
    staged: bool = False,
    show_allowed: bool = False,
    details: bool = False,
    settings: Settings | None = None,
    progress: ProgressLike = None,
) -> ScanResult:
    """The secrets in files, with their statuses. `details` adds words and a masked excerpt."""
    from codeeraser.jobs.scan import scan

    scope = Scope.STAGED if staged else scope_of(history)
    settings = settings or load_settings()
    return scan(
        as_paths(paths),
        settings,
        scope,
        as_progress(progress),
        details=details,
        show_allowed=show_allowed,
    )


def probe(
    paths: Paths = (),
    *,
    model: ModelLike = None,
    tokenizer: Any = None,
    adapter: str | Path | None = None,
    history: bool = False,
    discover: bool = False,
    time_budget: float | None = None,
    settings: Settings | None = None,
    progress: ProgressLike = None,
) -> AuditResult:
    """Which of the secrets the model has memorized. Of a loaded model, nothing is recorded.

    `discover` first looks for secrets that no rule finds, for at most `time_budget` seconds.
    """
    folder = None if adapter is None else as_adapter(adapter)
    with running(paths, model, tokenizer, settings, progress, scope_of(history)) as run:
        from codeeraser.jobs.discover import discover_for
        from codeeraser.jobs.probe import probe, probe_adapter
        from codeeraser.jobs.summary import audit_result

        if discover:
            discover_for(run, as_paths(paths), scope_of(history), time_budget or math.inf)
        return audit_result(run, probe_adapter(run, folder) if folder else probe(run), None, folder)


def erase(
    paths: Paths = (),
    *,
    out: str | Path,
    model: ModelLike = None,
    tokenizer: Any = None,
    history: bool = False,
    risk: Risk = Risk.RECOGNIZED,
    only: Iterable[str] = (),
    tuning: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    progress: ProgressLike = None,
) -> AuditResult:
    """Unlearn the memorized secrets into an adapter, which is put in `out` if it passes the gate.

    `tuning` has the training flags, such as {"max_steps": 500}.
    """
    from codeeraser.core.output_folder import require_vacant

    require_vacant(out := Path(out))
    with running(paths, model, tokenizer, settings, progress, scope_of(history), whole=True) as run:
        from codeeraser.jobs.erase import erase
        from codeeraser.jobs.erase_options import Options
        from codeeraser.jobs.selection import Selection
        from codeeraser.jobs.summary import erase_result

        done = erase(run, Options(out, Selection(Risk(risk), tuple(only)), tuning or {}))
        result = erase_result(run, done, out if done.report and not done.refusal else None)
    is_lora = (tuning or {}).get("train", "lora").startswith("lora")
    return replace(result, writes="adapter" if is_lora else "model")


def verify(
    paths: Paths = (),
    *,
    adapter: str | Path,
    model: ModelLike = None,
    tokenizer: Any = None,
    history: bool = False,
    thorough: bool = False,
    fine_tune: bool | int = False,
    settings: Settings | None = None,
    progress: ProgressLike = None,
) -> AuditResult:
    """Put an adapter through the gate. With nothing memorized, `gate` is None: that is no pass.

    `fine_tune` may be a number of steps.
    """
    folder = as_adapter(adapter)
    with running(paths, model, tokenizer, settings, progress, scope_of(history), whole=True) as run:
        _ = run.model
        from codeeraser.jobs.summary import audit_result
        from codeeraser.jobs.verify import verify

        plan, report = verify(run, folder, thorough=thorough, fine_tune=fine_tune)
        result = audit_result(run, plan, report, folder if report else None)
    return result if report else replace(result, exit_code=2)


def refresh(
    paths: Paths = (),
    *,
    model: ModelLike = None,
    tokenizer: Any = None,
    risk: Risk = Risk.RECOGNIZED,
    only: Iterable[str] = (),
    tuning: Mapping[str, Any] | None = None,
    partial: bool = False,
    discover: bool = False,
    time_budget: float | None = None,
    give_up: Iterable[str] = (),
    dry_run: bool = False,
    endpoint: str | None = None,
    served_model: str | None = None,
    deploy: str | None = None,
    to: Literal["peft", "gguf", "merged", "ollama"] = "merged",
    deploy_timeout: float = 900,
    settings: Settings | None = None,
    progress: ProgressLike = None,
) -> RefreshResult:
    """Erase what is new in the files and their history, and make that the current release.

    With `endpoint` it checks that server, after running the shell command `deploy` on an export.
    Times are in seconds.
    """
    from codeeraser.core.extras import require_ml
    from codeeraser.state.keys import state_key
    from codeeraser.state.ledger_file import set_aside_if_damaged

    require_ml()
    from codeeraser.jobs import deploy as deploying

    deployment = deploying.asked_for(endpoint, served_model, deploy, to, deploy_timeout)
    deadline, settings = time.monotonic() + (time_budget or math.inf), settings or load_settings()
    key = state_key(settings, write=not dry_run)
    if not dry_run and (kept := set_aside_if_damaged(settings.state, key)):
        as_progress(progress).say(f"The ledger was damaged. It is kept as {kept}, and made anew.")
    with running(
        paths, model, tokenizer, settings, progress, Scope.EVERYTHING, whole=True, dry_run=dry_run
    ) as run:
        from codeeraser.jobs.discover import NIGHTLY_SHARE, discover_for
        from codeeraser.jobs.erase import erase
        from codeeraser.jobs.erase_options import Erased, Options
        from codeeraser.jobs.estimate import estimate
        from codeeraser.jobs.relearned import relearned
        from codeeraser.jobs.selection import Selection
        from codeeraser.jobs.summary import refresh_result

        selection = Selection(Risk(risk), tuple(only))
        options = Options(None, selection, tuning or {}, partial, deadline, tuple(give_up))
        if dry_run:
            plan, counts = estimate(run, options)
            return refresh_result(run, Erased(plan), counts)
        if discover:
            seconds = NIGHTLY_SHARE * (deadline - time.monotonic())
            discover_for(run, as_paths(paths), Scope.EVERYTHING, seconds)
        done = erase(run, options)
        result = replace(refresh_result(run, done), relearned=relearned(run, done))
        return deploying.deploy(run, result, deployment) if deployment else result


if TYPE_CHECKING:
    from codeeraser.api.trainer import MemorizationCallback
else:

    def __getattr__(name: str) -> Any:
        """The callback needs transformers, which `scan` does without."""
        if name != "MemorizationCallback":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from codeeraser.api.trainer import MemorizationCallback

        return MemorizationCallback
