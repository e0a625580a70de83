"""What the command line uses besides the public API. It may change between releases."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeeraser import results
from codeeraser.api.arguments import Paths, as_adapter, as_paths, running, scope_of
from codeeraser.core.advice import ADVICE, RISKS, level, next_step
from codeeraser.core.bugs import describe_bug
from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.extras import require, require_ml
from codeeraser.core.forecast import roughly
from codeeraser.core.gate_result import FINE_TUNE_STEPS
from codeeraser.core.output_folder import require_vacant
from codeeraser.core.printable import printable
from codeeraser.core.progress import Advance, Progress
from codeeraser.core.records import to_json
from codeeraser.core.settings import Settings, choices
from codeeraser.core.storage import writing
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.contexts import LEFT_OUT
from codeeraser.jobs import baseline, releases
from codeeraser.jobs.scan import STANDARD_INPUT, scan
from codeeraser.scan.files.entries import shown_path
from codeeraser.scan.files.pushes import read_push
from codeeraser.scan.masks import MASK
from codeeraser.state.manifest import Manifest

if TYPE_CHECKING:
    from codeeraser.evaluate.results import Evaluation
    from codeeraser.jobs import init, key, rotation
    from codeeraser.jobs.doctor import doctor
    from codeeraser.jobs.export import Exported
    from codeeraser.jobs.forget import Forgotten
    from codeeraser.jobs.status import StatusResult, team_status
else:

    def __getattr__(name: str) -> Any:
        """The jobs that a hook's scan does without."""
        if name in ("init", "key", "rotation"):
            return import_module(f"codeeraser.jobs.{name}")
        if job := {"doctor": "doctor", "team_status": "status", "StatusResult": "status"}.get(name):
            return getattr(import_module(f"codeeraser.jobs.{job}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def write_current_report(
    settings: Settings, number: int | None, out: Path, progress: Progress
) -> int:
    require("The report", "ml", "jinja2")
    from codeeraser.jobs.report import write_current_report

    return write_current_report(settings, number, out, progress)


def forget(
    values: bytes, paths: Paths, settings: Settings, progress: Progress, **options: Any
) -> "Forgotten":
    require_ml()
    from codeeraser.jobs.forget import forget
    from codeeraser.scan.requested.values import read_request

    return forget(read_request(values), as_paths(paths), settings, progress, **options)


def calibrate(settings: Settings, progress: Progress) -> results.Metrics:
    """Measure afresh. Later runs use the result, until they name other unseen code."""
    with running(None, None, None, settings, progress) as run:
        return run.calibrate().thresholds


def probe_canaries(paths: Paths, settings: Settings, progress: Progress) -> results.CanaryResult:
    with running(None, None, None, settings, progress) as run:
        from codeeraser.jobs.canaries import probe_canaries

        return probe_canaries(run, as_paths(paths))


def check_endpoint(
    paths: Paths, settings: Settings, progress: Progress, scope: Scope, whole: bool, **options: Any
) -> results.EndpointResult:
    require("--endpoint", "ml", "httpx", "tenacity", "zxcvbn")
    if options.get("tokenizer"):
        require_ml()
    from codeeraser.jobs.endpoint import check_endpoint
    from codeeraser.serve.endpoint.survey import Options

    asked = as_paths(paths), settings, progress, scope, Options(**options)
    return check_endpoint(*asked, whole=whole)


def export(
    adapter: Path,
    out: Path,
    form: str,
    settings: Settings,
    progress: Progress,
    paths: Paths,
    history: bool,
) -> "Exported":
    from codeeraser.serve.instructions import require_servable

    require_servable(out, form)
    require_vacant(out)
    merged = form in ("merged", "ollama")
    scanned, scope = paths if merged else None, scope_of(history)
    with running(
        scanned, None, None, settings, progress, scope, whole=merged, dry_run=not merged
    ) as run:
        from codeeraser.jobs.export import export

        return export(run, adapter, out, form)


def evaluate(
    folder: Path,
    is_adapter: bool,
    paths: Paths,
    settings: Settings,
    progress: Progress,
    history: bool,
    **wanted: Any,
) -> "Evaluation":
    require_ml()
    # The job imports torch, which takes seconds, so its files are tried first.
    if is_adapter:
        as_adapter(folder)
    elif not (folder / "config.json").is_file():
        raise CodeEraserError(
            f"{folder} holds no model, since it has no config.json. If it holds an adapter, "
            "name it with --adapter."
        )
    from codeeraser.scan.data.sets import is_set, read_items

    retain = settings.retain if is_set(settings.retain) else None
    for file in filter(None, (settings.forget, retain, wanted.get("non_members"))):
        read_items(file)
    from codeeraser.jobs.evaluate import Measurements, evaluate_adapter, evaluate_model

    job = evaluate_adapter if is_adapter else evaluate_model
    return job(
        as_paths(paths), settings, folder, Measurements(**wanted), progress, scope_of(history)
    )


def guard(
    paths: Paths, settings: Settings, progress: Progress, log: Callable[[str], None], **options: Any
) -> None:
    require("This command", "guard", "aiohttp", "httpx", "prometheus_client")
    from codeeraser.jobs.guard import Options, guard

    guard(as_paths(paths), settings, Options(**options), progress, log)


def stage_demo(out: Path, seed: int | None, progress: Progress) -> Settings:
    require_ml()
    from codeeraser.demo.stage import stage_demo

    return stage_demo(out, seed, progress)


def process_group() -> AbstractContextManager[int]:
    """Under torchrun: the number of processes in the first one, and 0 in those that assist it."""
    from codeeraser.model.distributed.process_group import process_group

    return process_group()
