"""From the API's arguments to what the jobs take."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from codeeraser.core.extras import require_engine
from codeeraser.core.model_id import adapter_hash
from codeeraser.core.progress import Callback, Progress
from codeeraser.core.settings import Settings, checked, load_settings, with_base_of_adapter
from codeeraser.inputs.collect import Scope
from codeeraser.state.manifest import read_manifest
from codeeraser.state.store import Mode

if TYPE_CHECKING:
    from torch.nn import Module

    from codeeraser.jobs.run import Run

Paths = str | Path | Iterable[str | Path]
ModelLike: TypeAlias = "str | Path | Module | None"
ProgressLike = Callable[[str, float | None], object] | Progress | None


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def as_adapter(folder: str | Path) -> Path:
    """An adapter whose files or manifest cannot be read is refused before any long work."""
    adapter_hash(Path(folder))
    read_manifest(Path(folder))
    return Path(folder)


def scope_of(history: bool) -> Scope:
    return Scope.HISTORY if history else Scope.FILES


def as_progress(progress: ProgressLike) -> Progress:
    return Callback(progress) if callable(progress) else progress or Progress()


@contextmanager
def running(
    paths: Paths | None,
    model: ModelLike,
    tokenizer: Any,
    settings: Settings | None,
    progress: ProgressLike,
    scope: Scope = Scope.FILES,
    *,
    whole: bool = False,
    dry_run: bool = False,
) -> Iterator["Run"]:
    settings, told, loaded = settings or load_settings(), as_progress(progress), None
    mode: Mode = "copy" if dry_run else "write"
    with ExitStack() as stack:
        if isinstance(model, str | Path):
            settings = replace(settings, model=checked("model", model, "`model`", Path.cwd()))
            settings = with_base_of_adapter(settings)
            model = None
        # Only a probe can do without torch.
        require_engine(settings.model if model is None and not whole else None)
        from codeeraser.jobs.run import open_run

        if model is not None:
            from codeeraser.model.in_memory import borrowed

            loaded = stack.enter_context(borrowed(model, tokenizer, settings, told, saved=whole))
            settings, mode = loaded.settings, mode if whole else "empty"
        named = None if paths is None else as_paths(paths)
        yield stack.enter_context(
            open_run(named, settings, told, scope, whole=whole, mode=mode, model=loaded)
        )
