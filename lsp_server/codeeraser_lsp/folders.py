"""A project while the editor has it open: its files on disk, and when to look at them again."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from codeeraser.errors import CodeEraserError
from codeeraser_lsp.editor import Editor
from codeeraser_lsp.project import Project
from codeeraser_lsp.spots import Scanned
from codeeraser_lsp.sweep import Sweep

# A build that writes files without pause may keep the server busy for this share of the time.
_MOST_SWEEPING = 0.2
_LONGEST_REST = 30


class Folder:
    def __init__(self, project: Project, editor: Editor, changed: Callable[[Path], None]) -> None:
        self.project = project
        # Only those that have something to show.
        self.files: dict[Path, Scanned] = {}
        self._editor, self._changed = editor, changed
        self._task: asyncio.Task[None] | None = None
        self.start_over()

    @property
    def sweeping(self) -> bool:
        return self._task is not None and not self._task.done()

    def start_over(self) -> None:
        self.close()
        self._sweep = Sweep(self.project)
        # Until then, finding nothing does not mean that nothing is there.
        self.swept = not self.project.in_workspace
        self._due = self.project.in_workspace
        self._rest_until = 0.0

    def touch(self) -> None:
        """Some file may have changed on disk."""
        self._due = self.project.in_workspace

    def sweep_if_due(self) -> None:
        if self._due and not self.sweeping and time.monotonic() >= self._rest_until:
            self._due = False
            self._task = self._editor.spawn(self._run_sweep())

    async def catch_up(self) -> None:
        """Returns after a whole sweep that began after the call."""
        await self._idle()
        self._due, self._rest_until = self.project.in_workspace, 0.0
        self.sweep_if_due()
        await self._idle()
        if not self.swept:
            raise CodeEraserError(f"{self.project.folder.name} was not scanned in full. Try again.")

    async def _idle(self) -> None:
        # Starting over replaces the task.
        while self._task and not self._task.done():
            await asyncio.wait([self._task])

    def close(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None

    async def _run_sweep(self) -> None:
        began = time.monotonic()
        async for path, scanned in self._sweep.changes(set(self.files)):
            before = self.files.pop(path, Scanned())
            if scanned.spots or scanned.gap:
                self.files[path] = scanned
            if scanned != before:
                self._changed(path)
        ended = time.monotonic()
        if self.swept:
            self._rest_until = ended + min((ended - began) / _MOST_SWEEPING, _LONGEST_REST)
        self.swept = True
