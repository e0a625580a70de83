"""A project's documents, open or on disk, their diagnostics, and when to read them again."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from lsprotocol import types as lsp

from codeeraser.api import CodeEraserError
from codeeraser.api.editor import Change, FileStamp, read_overview
from codeeraser_lsp.buffers import Buffer
from codeeraser_lsp.diagnostics import diagnostics
from codeeraser_lsp.findings import Scanned
from codeeraser_lsp.messages import Request
from codeeraser_lsp.overview import Account
from codeeraser_lsp.project import Project

if TYPE_CHECKING:
    from codeeraser_lsp.workspace import Workspace

T = TypeVar("T")
_FILES_AT_ONCE = 64
# A build that writes files without pause may keep the reader busy for this share of the time.
_MOST_READING = 0.2
_LONGEST_REST = 30


class OpenProject(Project):
    # Something has changed that no finished pass has seen.
    behind: bool

    def __init__(self, folder: Path, workspace: "Workspace", *, in_workspace: bool) -> None:
        super().__init__(folder, workspace.editor, in_workspace=in_workspace)
        self.workspace, self.run = workspace, partial(workspace.jobs.run, self)
        # A notebook comes before its cells.
        self.buffers: list[Buffer] = []
        # By the path inside the folder. Only those that have something to show.
        self._files: dict[str, Scanned] = {}
        self._shown: dict[str, list[lsp.Diagnostic]] = {}
        self._said: set[str] = set()
        self._account: Account | None = None
        self._reading: asyncio.Future[None] = asyncio.Future()
        self._urgent = asyncio.Event()
        self._start_over()

    @property
    def account(self) -> Account:
        self._account = self._account or Account(self, self.documents())
        return self._account

    def documents(self) -> dict[str, Scanned]:
        """By URI. Each file once, as the editor has it if it is open."""
        files = ((self._uri_if_closed(name), scanned) for name, scanned in self._files.items())
        # Where a notebook's file is open as text too, that text has all of it.
        buffers = sorted(self.buffers, key=lambda buffer: buffer.version is not None)
        return {b.uri: b.scanned for b in buffers} | {uri: s for uri, s in files if uri}

    def all_paths(self) -> list[Path]:
        """An open file counts even where git ignores it, as it does for the diagnostics."""
        opened = {Path(b.name) for b in self.buffers if b.path and b.scanned.findings}
        return [self.real, *sorted(filter(Path.is_file, opened))]

    def show(self, buffer: Buffer) -> None:
        if buffer.path and not buffer.notebook:
            # The editor may spell the file's URI in another way.
            self._shown.pop(buffer.path.as_uri(), None)
        self._shown[buffer.uri], self._account = diagnostics(buffer.scanned, self), None
        self.editor.publish(buffer.uri, self._shown[buffer.uri], buffer.version)

    def show_all(self) -> None:
        """Its verdicts have changed, or which documents it has."""
        documents, self._account = self.documents(), None
        for uri in (*(self._shown.keys() - documents.keys()), *documents):
            self._show_if_changed(uri, documents.get(uri, Scanned()))

    def update(self) -> None:
        """Follow the settings, the baselines and the ledger."""
        if (change := self.refresh()) is Change.FINDINGS:
            self._start_over()
            for buffer in self.buffers:
                buffer.show_whole()
        if change:
            self.read_again(urgent=True)
            self.show_all()
        problems = dict.fromkeys(self.all_faults, lsp.MessageType.Error)
        problems |= {self.notice: lsp.MessageType.Warning} if self.notice else {}
        for text in sorted(problems.keys() - self._said):
            self.editor.say(self.named(text), kind=problems[text])
        self._said = set(problems)

    def close(self) -> None:
        self._reading.cancel()
        self._files.clear()
        self.show_all()

    def read_again(self, *, urgent: bool = False) -> None:
        """A file, the history or a verdict may have changed."""
        self._due = True
        if urgent:
            self._urgent.set()
        if self.in_workspace and not self.behind:
            self.behind, self._reading = True, self.editor.spawn(self._follow_files())

    async def latest(self) -> Account:
        """After a whole pass that began after the call: for a count that must miss none."""
        self.read_again(urgent=True)
        # Starting over replaces the task.
        while not self._reading.done():
            await asyncio.wait([self._reading])
        if self.read_fault or self.behind:
            raise CodeEraserError(self.read_fault or f"{self.folder.name} is no longer open.")
        return self.account

    async def read(self, function: Callable[..., T], *arguments: object) -> T:
        """Call `function` in the process that reads files, so that no edit waits for it."""
        reader = self.workspace.reader
        if (reply := await reader.run(Request(self.real, function, arguments))).kind != "done":
            raise CodeEraserError((reply if reply.is_bad else reader.stopped).message)
        return cast(T, reply.data)

    def _start_over(self) -> None:
        self._reading.cancel()
        self._stamps: dict[str, FileStamp | str] = {}
        # Until then, finding nothing does not mean that nothing is there.
        self.scanned = not self.in_workspace
        self.behind = False
        # Why the last pass gave no overview.
        self.read_fault = ""
        self._rest_until = 0.0
        self.read_again()

    async def _follow_files(self) -> None:
        while self._due:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._urgent.wait(), self._rest_until - time.monotonic())
            self._urgent.clear()
            self._due, began, overview, fault = False, time.monotonic(), None, ""
            try:
                await self._scan_changed_files()
                overview = None if self.faults else await self.read(read_overview, self.settings)
            except CodeEraserError as error:
                fault = str(error)
            rest = min((time.monotonic() - began) / _MOST_READING, _LONGEST_REST)
            self._rest_until = time.monotonic() + rest if self.scanned else 0
            self.scanned, self.behind, self.read_fault, self._account = True, self._due, fault, None
            if self.follow(overview):
                self.show_all()
            self.workspace.show_status()

    async def _scan_changed_files(self) -> None:
        scanner = self.document_scanner
        stamps = await self.read(scanner.stamps)
        self._keep(dict.fromkeys(self._files.keys() - stamps.keys(), Scanned()))
        changed = [item for item in stamps.items() if self._stamps.get(item[0]) != item[1]]
        for start in range(0, len(changed), _FILES_AT_ONCE):
            self._keep(await self.read(scanner.scan_files, changed[start : start + _FILES_AT_ONCE]))
        self._stamps = stamps

    def _keep(self, files: dict[str, Scanned]) -> None:
        for name, scanned in files.items():
            if scanned != self._files.pop(name, Scanned()) and (uri := self._uri_if_closed(name)):
                self._show_if_changed(uri, scanned)
            if any(scanned):
                self._files[name] = scanned

    def _uri_if_closed(self, name: str) -> str | None:
        """None too if the file is another workspace folder's, inside this one."""
        path = self.folder / name
        is_open = any(buffer.path == path for buffer in self.buffers)
        return None if is_open or self.workspace.owner(path) is not self else path.as_uri()

    def _show_if_changed(self, uri: str, scanned: Scanned) -> None:
        found, self._account = diagnostics(scanned, self), None
        if found != self._shown.pop(uri, []):
            self.editor.publish(uri, found)
        if found:
            self._shown[uri] = found
