"""An open document: a file, an untitled text, a notebook's cell, or the rest of that notebook."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types as lsp
from pygls.uris import to_fs_path

from codeeraser.api.editor import SecretText, language_of
from codeeraser_lsp.findings import Located, Scanned
from codeeraser_lsp.positions import Positions
from codeeraser_lsp.quick_scan import patched

if TYPE_CHECKING:
    from codeeraser_lsp.open_project import OpenProject

# A text that is longer is scanned whole only after such a pause in typing.
_SHORT_TEXT, _SETTLE_SECONDS = 3200, 0.4
# The protocol's language ids that are not their files' ending too.
_ENDINGS = {
    "python": "py",
    "javascript": "js",
    "javascriptreact": "jsx",
    "typescript": "ts",
    "typescriptreact": "tsx",
    "kotlin": "kt",
    "csharp": "cs",
    "ruby": "rb",
    "rust": "rs",
    "shellscript": "sh",
    "powershell": "ps1",
    "perl": "pl",
    "markdown": "md",
    "dotenv": "env",
    "terraform": "tf",
}


def path_of(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(path) if path else None


@dataclass(eq=False)
class Buffer:
    uri: str
    # None for one that was never saved. A cell has its notebook's.
    path: Path | None
    text: SecretText
    version: int | None
    language_id: str = ""
    # Of a cell.
    notebook: "Notebook | None" = None
    project: "OpenProject" = field(init=False)
    scanned: Scanned = field(default_factory=Scanned)
    # The whole scan that is due. Until then, `scanned` is only good for marks.
    pending: asyncio.TimerHandle | None = None
    # The text that `scanned` is of.
    marked: SecretText = field(init=False)

    @property
    def name(self) -> str:
        return str(self.project.locate(self.path)) if self.path else "untitled"

    @property
    def language(self) -> str:
        """The name of a file in its language."""
        if self.path and not self.notebook:
            return self.name
        name = f"text.{_ENDINGS.get(self.language_id, self.language_id)}"
        return language_of(self.text.reveal(), name) if self.notebook else name

    def join(self, project: "OpenProject") -> None:
        self.project = project
        project.buffers.append(self)
        self.show_whole()

    def leave(self) -> None:
        self._cancel_pending()
        self.project.buffers.remove(self)
        self.project.show_all()

    def change(self, changes: Iterable[lsp.TextDocumentContentChangeEvent], version: int) -> None:
        text = self.text.reveal()
        for change in changes:
            text = Positions(text, self.project.editor.encoding).changed(change)
        self.text, self.version = SecretText(text), version
        if len(text) <= _SHORT_TEXT:
            self.show_whole()
            return
        if scanned := patched(self.marked.reveal(), self.scanned, text, self.find):
            self.scanned, self.marked = scanned, self.text
            self.project.show(self)
        self._cancel_pending()
        self.pending = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self.show_whole)

    def show_whole(self) -> None:
        self._cancel_pending()
        self.scanned, self.marked = self.find(self.text.reveal()), self.text
        self.project.show(self)

    def find(self, text: str) -> Scanned:
        scanned = self.project.document_scanner.scan(text, self.name, self.language)
        if self.notebook is None:
            return scanned
        found = tuple(map(self.notebook.as_saved, scanned.findings))
        return Scanned(found, scanned.gap, tuple(map(self.notebook.as_saved, scanned.dismissed)))

    def _cancel_pending(self) -> None:
        if self.pending:
            self.pending.cancel()
        self.pending = None


@dataclass(eq=False)
class Notebook(Buffer):
    """Its file, for the outputs and metadata, which the protocol does not send."""

    # What the file has in its cells' sources, by the value as a cell shows it.
    saved: dict[SecretText, Located] = field(default_factory=dict)

    @property
    def cells(self) -> list[Buffer]:
        return [buffer for buffer in self.project.buffers if buffer.notebook is self]

    def show_whole(self) -> None:
        found = self.project.document_scanner.scan_file(Path(self.name)) if self.path else Scanned()
        every = *found.findings, *found.dismissed
        self.saved = {_unescaped(f.finding.value): f for f in every if f.in_source}
        self.scanned = found._replace(findings=tuple(f for f in found.findings if not f.in_source))
        self.project.show_all()

    def as_saved(self, located: Located) -> Located:
        """A model learns the file, so verdicts and baselines are about the value as JSON has it."""
        if saved := self.saved.get(located.finding.value):
            finding = replace(located.finding, allowed=saved.finding.allowed)
            return Located(finding, located.range, saved.fingerprint, saved.context)
        return located


def _unescaped(written: SecretText) -> SecretText:
    """A value of several lines runs through as many strings of a list."""
    with suppress(ValueError):
        return SecretText("".join(json.loads(f'["{written.reveal()}"]')))
    return written
