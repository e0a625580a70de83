"""The findings of a project's files on disk, brought up to date in the background."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from codeeraser.scan.decoding import HEAD_BYTES, decode, is_binary
from codeeraser.scan.entries import Entry, unreadable
from codeeraser.scan.files import list_files
from codeeraser_lsp.project import Project, Stamp, file_stamp
from codeeraser_lsp.spots import LARGEST_TEXT, TOO_LARGE, Scanned, Spotter

_FILES_AT_ONCE = 32


class Sweep:
    """Holds for one version of the project's settings and baselines."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._spotter = project.spotter
        self._stamps: dict[Path, Stamp] = {}

    async def changes(self, shown: set[Path]) -> AsyncIterator[tuple[Path, Scanned]]:
        """Each file that changed since the last call, and each of `shown` that no longer counts."""
        stamps, gaps = await asyncio.to_thread(self._list)
        for path in shown - stamps.keys() - gaps.keys():
            yield path, Scanned()
        for path, gap in gaps.items():
            yield path, gap
        changed = [path for path, stamp in stamps.items() if self._stamps.get(path) != stamp]
        for start in range(0, len(changed), _FILES_AT_ONCE):
            batch = changed[start : start + _FILES_AT_ONCE]
            for result in await asyncio.to_thread(self._scan, batch):
                yield result
        self._stamps = stamps

    def _list(self) -> tuple[dict[Path, Stamp], dict[Path, Scanned]]:
        project, stamps, gaps = self._project, {}, {}
        for item in list_files([project.real], project.settings.root, self._spotter.excluded):
            inside = os.path.relpath(item.path, project.real)
            if isinstance(item, Entry):
                stamps[project.folder / inside] = file_stamp(project.real / inside)
            elif item.failed:
                gaps[project.folder / inside] = _not_scanned(item.reason)
        return stamps, gaps

    def _scan(self, paths: list[Path]) -> list[tuple[Path, Scanned]]:
        return [(path, _scan_file(self._project.locate(path), self._spotter)) for path in paths]


def _scan_file(path: Path, spotter: Spotter) -> Scanned:
    try:
        with path.open("rb") as file:
            if is_binary(head := file.read(HEAD_BYTES)):
                return Scanned()
            data = head + file.read(LARGEST_TEXT)
    except FileNotFoundError:
        return Scanned()
    except OSError as error:
        return _not_scanned(unreadable(str(path), error).reason)
    return TOO_LARGE if len(data) > LARGEST_TEXT else spotter.scan(decode(data) or "", str(path))


def _not_scanned(reason: str) -> Scanned:
    return Scanned(
        gap=f"Not scanned ({reason}). Mend that, or add it to `exclude` in the settings."
    )
