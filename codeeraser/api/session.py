"""The editor's jobs on one model, which stays loaded between them.

Each imports its job when it is called, since the language server imports this and never torch.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from codeeraser import results
from codeeraser.api.commands import check_endpoint
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require_engine, require_ml
from codeeraser.core.forecast import Forecast, Stage
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.storage import cache_folder
from codeeraser.inputs.collect import Scope

if TYPE_CHECKING:
    from codeeraser.jobs.completion import Completion
    from codeeraser.jobs.erase_options import Options
    from codeeraser.jobs.run import Run
    from codeeraser.model.loaded import Model

_SECONDS_FOR_AN_ANSWER = 120.0
_PROBE = "Probing the model"
_GATE = Stage("Checking each secret", 92, 0.4), Stage("Checking that no other", 99, 0.6)
_PROBING = (Stage(_PROBE, 99, 0.8),)
_VERIFYING = Stage(_PROBE, 25, 0.7), *_GATE
_ERASING = (
    Stage(_PROBE, 15, 0.8),
    Stage("Initializing", 25, 0.8),
    Stage("Unlearning", 70, 0.4),
    *_GATE,
)


class Outlook(NamedTuple):
    """What erasing would do."""

    result: results.AuditResult
    only: Sequence[str]
    # The fingerprints that call for a new adapter.
    to_erase: set[str]
    # How many more that adapter would cover, and how many would be probed first.
    held: int
    unprobed: int


class Export(NamedTuple):
    form: str
    # The file that says how to serve it, and its text.
    file: Path
    script: str


class Session:
    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self._model: Model | None = None

    def load(self, settings: Settings) -> None:
        with self._run(None, settings) as run:
            _ = run.model

    def probe(self, settings: Settings, paths: Sequence[Path]) -> None:
        """Only what is new. With the working directory, it takes in all that `status` counts."""
        whole = Path.cwd() in paths
        scope = Scope.EVERYTHING if whole else Scope.FILES
        with self._run(paths, settings, scope) as run:
            # Unlike a job that trains, it goes on if a file cannot be read.
            run.whole = whole
            self._probe(run)

    def ask(
        self, settings: Settings, paths: Sequence[Path], address: str, served_model: str | None
    ) -> results.EndpointResult:
        server = {"address": address, "served_model": served_model, "tokenizer": None}
        options = server | {"timeout": _SECONDS_FOR_AN_ANSWER}
        return check_endpoint(paths, settings, self._forecast, Scope.FILES, False, **options)

    def plan(self, settings: Settings, paths: Sequence[Path], only: Sequence[str]) -> Outlook:
        """It needs the model only to make sure that there is nothing to erase."""
        require_ml()
        from codeeraser.jobs.erase import to_gate
        from codeeraser.jobs.probe import make_plan
        from codeeraser.jobs.summary import audit_result

        options = _options(only)
        with self._run(paths, settings, whole=True) as run:
            plan = make_plan(run, options.selection)
            if not plan.fresh and (plan.unprobed or plan.unchecked):
                self._probe(run)
                plan = make_plan(run, options.selection)
            wanted = {secret.fingerprint for secret in plan.fresh} or to_gate(plan, options)
            held = sum(secret.fingerprint not in wanted for secret in plan.held)
            return Outlook(audit_result(run, plan), only, wanted, held, len(plan.unprobed))

    def erase(
        self, settings: Settings, paths: Sequence[Path], only: Sequence[str]
    ) -> results.RefreshResult:
        """Into the next release."""
        from codeeraser.jobs.erase import erase
        from codeeraser.jobs.estimate import estimate
        from codeeraser.jobs.summary import refresh_result

        options = _options(only)
        with self._run(paths, settings, whole=True) as run:
            _, began = run.model, time.monotonic()
            seconds = estimate(run, options)[1].seconds
            self._forecast.begin(_ERASING)
            self._forecast.expect(seconds - (time.monotonic() - began))
            return refresh_result(run, erase(run, options))

    def verify(
        self, settings: Settings, paths: Sequence[Path], adapter: Path
    ) -> results.AuditResult:
        from codeeraser.jobs.summary import audit_result
        from codeeraser.jobs.verify import verify

        with self._run(paths, settings, whole=True) as run:
            self._forecast.begin(_VERIFYING)
            return audit_result(run, *verify(run, adapter), adapter)

    def export(self, settings: Settings, release: results.Release) -> Export:
        """The release is exported the first time."""
        from codeeraser.core.ollama import is_gguf
        from codeeraser.serve.instructions import SERVING_FILE

        name = f"release-{release.number}-{(release.adapter_sha256 or '')[:8]}"
        form = "gguf" if is_gguf(settings.model_name) else "peft"
        out = _export_folder(settings.state, name, form)
        file = out / SERVING_FILE
        # Its lines name the folder, which may have moved since.
        if not (file.is_file() and str(out) in file.read_text(encoding="utf-8")):
            from codeeraser.jobs.export import export_adapter

            shutil.rmtree(out, ignore_errors=True)
            with self._run(None, settings) as run:
                export_adapter(run, Path(release.adapter), out, form)
        return Export(form, file, file.read_text(encoding="utf-8"))

    def complete(
        self, settings: Settings, text: SecretText, name: str, offset: int
    ) -> "Completion":
        from codeeraser.jobs.completion import complete

        with self._run(None, settings) as run:
            return complete(run, text, name, offset)

    def _probe(self, run: "Run") -> None:
        from codeeraser.jobs.probe import probe

        self._forecast.begin(_PROBING)
        probe(run, reuse=True)

    @contextmanager
    def _run(
        self,
        paths: Sequence[Path] | None,
        settings: Settings,
        scope: Scope = Scope.FILES,
        *,
        whole: bool = False,
    ) -> Iterator["Run"]:
        require_engine(settings.model)
        from codeeraser.jobs.run import open_run

        kept = self._model and replace(self._model, settings=settings)
        scope = Scope.EVERYTHING if whole else scope
        with open_run(paths, settings, self._forecast, scope, whole=whole, model=kept) as run:
            if run.loaded and not run.loaded.reference and run.reference:
                # It was loaded for a job that needed no reference.
                run.loaded = self._model = kept = None
            yield run
        self._model = run.loaded


def _export_folder(state: Path, name: str, form: str) -> Path:
    """In the user's cache, if a server cannot take the state folder's path."""
    from codeeraser.serve.instructions import require_servable
    from codeeraser.state.layout import own_folder

    places = [(state, name)]
    if cache := cache_folder():
        places.append((cache, f"{hashlib.sha256(os.fsencode(state)).hexdigest()[:12]}-{name}"))
    for parent, own_name in places:
        out = own_folder(own_folder(parent, "exports"), own_name)
        with suppress(CodeEraserError):
            require_servable(out, form)
            return out
    raise CodeEraserError(
        "A server's command line can take neither the path of this repository nor that of your "
        "cache folder. Start the editor with XDG_CACHE_HOME set to a path without @ , or = in it."
    )


def _options(only: Sequence[str]) -> "Options":
    from codeeraser.jobs.erase_options import Options
    from codeeraser.jobs.selection import Selection

    return Options(selection=Selection(only=tuple(only)))
