"""What a scan takes in: each thing to read, and each that is left out, with the reason."""

import os
from collections.abc import Callable, Sequence
from enum import Enum, auto
from pathlib import Path

from codeeraser.core.settings import Settings
from codeeraser.scan.data.marking import with_declared
from codeeraser.scan.files.entries import Entry, real_path, shown_path
from codeeraser.scan.files.git import list_history, list_pushed, list_staged, repository_of
from codeeraser.scan.files.listing import IGNORED, clones_below, list_absent, list_files
from codeeraser.scan.files.pushes import Push
from codeeraser.scan.records import Skipped
from codeeraser.scan.trees import Trees


class Scope(Enum):
    FILES = auto()
    STAGED = auto()
    HISTORY = auto()  # the files, then every earlier version in each repository that they are in
    EVERYTHING = auto()  # the same, with the clones that git ignores, and no repository is needed


def list_scope(
    paths: Sequence[Path], settings: Settings, trees: Trees, scope: Scope | Push, *, from_hook: bool
) -> list[Entry | Skipped]:
    excluded = trees.excluded
    if isinstance(scope, Push):
        return list(with_declared(list_pushed(paths, excluded, scope), (), settings))
    if scope is Scope.STAGED:
        return list(with_declared(list_staged(paths, excluded), (), settings))
    paths = paths or [Path()]
    items = _files_and_history(paths, settings, scope, excluded)
    if settings.findings is not None:
        from codeeraser.scan.imported import with_imported

        items = with_imported(items, settings.findings, paths, settings.root, excluded)
    return list(with_declared(items, () if from_hook else paths, settings))


def _files_and_history(
    paths: Sequence[Path], settings: Settings, scope: Scope, excluded: Callable[[str], bool]
) -> list[Entry | Skipped]:
    history: list[Entry | Skipped] = []
    if scope is not Scope.FILES:
        tracked = [p for p in paths if scope is Scope.HISTORY or repository_of(real_path(p))]
        history = list_history(tracked, excluded)
    # A path that only the history has is no mistake.
    present = [p for p in paths if os.path.lexists(p) or not _in_history(p, history)]
    listed, inner = list_files(present, settings.root, excluded)
    state = f"{shown_path(settings.state)}/"
    files = [item for item in listed if not (item.path.startswith(state) and _is_ignored(item))]
    folders = [real_path(p) for p in present if os.path.isdir(p)]  # noqa: PTH112 (is_dir can raise)
    files += list_absent([*filter(repository_of, folders), *sorted(inner)], excluded)
    if scope is Scope.FILES:
        return files
    if scope is Scope.EVERYTHING:
        inner |= {clone for folder in folders for clone in clones_below(folder, excluded)}
    return files + history + list_history(sorted(inner.difference(folders)), excluded)


def _is_ignored(item: Entry | Skipped) -> bool:
    return isinstance(item, Skipped) and item.reason == IGNORED


def _in_history(path: Path, history: Sequence[Entry | Skipped]) -> bool:
    return any(real_path(item.path).is_relative_to(real_path(path)) for item in history)
