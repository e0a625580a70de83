"""A file's findings as the editor keeps them: enough to judge them again without the text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from lsprotocol import types as lsp

from codeeraser.bugs import describe_bug
from codeeraser.keys import Key
from codeeraser.ledger import context_id
from codeeraser.scan.allowlist import Allowlist
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Finding
from codeeraser_lsp.positions import Positions

# Far below the command line's limit: every pause in typing scans the whole text again.
LARGEST_TEXT = 4 << 20


class Spot(NamedTuple):
    finding: Finding
    range: lsp.Range
    fingerprint: str
    context: str


class Scanned(NamedTuple):
    spots: tuple[Spot, ...] = ()
    # Why the file may hold secrets that are not in `spots`.
    gap: str = ""


TOO_LARGE = Scanned(
    gap=f"Not scanned: the editor's limit is {LARGEST_TEXT >> 20} MB. "
    "Run `codeeraser scan` on this file, or add it to `exclude` in the settings."
)
_CROWDED = (
    "Scanned in part: a line has too many possible secrets. "
    "Break it up, or add this file to `exclude` in the settings."
)


@dataclass(frozen=True)
class Spotter:
    """Finds what `scan` finds. Safe to share between threads."""

    scanner: Scanner
    allowlist: Allowlist | None
    excluded: Callable[[str], bool]
    key: Key
    encoding: str

    def scan(self, text: str, path: str) -> Scanned:
        if self.excluded(path):
            return Scanned()
        if len(text) > LARGEST_TEXT:
            return TOO_LARGE
        try:
            return self._scan(text, path)
        except Exception as error:
            # One file must neither stop the others nor pass for clean.
            return Scanned(gap=f"Not scanned: {describe_bug(error)}")

    def _scan(self, text: str, path: str) -> Scanned:
        positions = Positions(text, self.encoding)
        document = self.scanner.scan_text(positions.text, path)
        if self.allowlist:
            document = self.allowlist.apply(document)
        spots = tuple(
            Spot(
                finding,
                positions.range(finding.span),
                self.key.fingerprint(finding.value),
                context_id(self.key, document.context(finding), finding.value),
            )
            for finding in document.findings
        )
        return Scanned(spots, _CROWDED if document.incomplete else "")
