"""A file's findings as the editor keeps them: enough to judge them again without the text."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types as lsp

from codeeraser.api.editor import (
    FileStamp,
    Finder,
    Finding,
    cells,
    describe_bug,
    file_stamp,
    read_text,
)
from codeeraser_lsp.positions import Positions

# Far below the command line's limit: every pause in typing scans the whole text again.
LARGEST_TEXT = 4 << 20


class Located(NamedTuple):
    finding: Finding
    range: lsp.Range
    fingerprint: str
    context: str
    # Of a notebook's file: it stands in a cell's own text, and not in an output or metadata.
    in_source: bool = False


class Scanned(NamedTuple):
    findings: tuple[Located, ...] = ()
    # Why the file may hold secrets that are not in `findings`.
    gap: str = ""
    # Marked as not secrets.
    dismissed: tuple[Located, ...] = ()


_TOO_LARGE = Scanned(
    gap=f"Not scanned: the editor's limit is {LARGEST_TEXT >> 20} MB. "
    "Run `codeeraser scan` on this file, or add it to `exclude` in the settings."
)
_UNREAD = "Not scanned ({}). Mend that, or add it to `exclude` in the settings."
_CROWDED = (
    "Scanned in part: a line has too many possible secrets. "
    "Break it up, or add this file to `exclude` in the settings."
)


@dataclass(frozen=True)
class DocumentScanner:
    """Finds what `scan` finds."""

    finder: Finder
    encoding: str

    def scan(self, text: str, path: str, language: str | None = None) -> Scanned:
        """`language` is the name of a file in the text's language, if `path` is not."""
        if self.finder.trees.excluded(path):
            return Scanned()
        if len(text) > LARGEST_TEXT:
            return _TOO_LARGE
        try:
            return self._scan(text, path, language)
        except Exception as error:
            # One file must neither stop the others nor pass for clean.
            return Scanned(gap=f"Not scanned: {describe_bug(error)}")

    def scan_file(self, path: Path) -> Scanned:
        try:
            text = read_text(path, LARGEST_TEXT)
        except FileNotFoundError:
            return Scanned()
        except OSError as error:
            return Scanned(gap=_UNREAD.format(f"unreadable: {error.strerror}"))
        return _TOO_LARGE if text is None else self.scan(text, str(path.absolute()))

    def stamps(self) -> dict[str, FileStamp | str]:
        """Of each file in the working directory, or else why it cannot be read."""
        listed = self.finder.files(Path())
        return {os.path.normpath(name): fault or file_stamp(Path(name)) for name, fault in listed}

    def scan_files(self, stamps: list[tuple[str, FileStamp | str]]) -> dict[str, Scanned]:
        gaps = {name: Scanned(gap=_UNREAD.format(s)) for name, s in stamps if isinstance(s, str)}
        return {name: gaps.get(name) or self.scan_file(Path(name)) for name, _ in stamps}

    def _scan(self, text: str, path: str, language: str | None) -> Scanned:
        positions = Positions(text, self.encoding)
        found, dismissed, incomplete = self.finder.find(positions.text, path, language)
        has_cells = any(finding.cell for finding, *_ in (*found, *dismissed))
        sources = [cell.source for cell in cells(positions.text)] if has_cells else []

        def locate(named: tuple[Finding, str, str]) -> Located:
            finding, fingerprint, context = named
            start, end = sources[finding.cell - 1] if finding.cell else (0, 0)
            in_source = start <= finding.span[0] < end
            return Located(finding, positions.range(finding.span), fingerprint, context, in_source)

        gap = _CROWDED if incomplete else ""
        return Scanned(tuple(map(locate, found)), gap, tuple(map(locate, dismissed)))
