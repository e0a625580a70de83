"""The blobs and commit messages in git's history that held no finding at the last scan.

Each is stored as a keyed hash of the scanner's identity, the blob's id and its path. So the file
says nothing of any text, and a line that is damaged, stale or written without the key matches
nothing, which costs one more reading. A blob's id fixes its text, however history is rewritten.
"""

from contextlib import suppress
from pathlib import Path

from codeeraser.core.keys import Key
from codeeraser.core.settings import Settings
from codeeraser.core.storage import prepare_state, write_atomically
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.identity import rules_identity, scanner_identity
from codeeraser.scan.trees import Trees
from codeeraser.state.discovered import with_discovered
from codeeraser.state.layout import CLEAN_BLOBS_FILE

_HEADER = b"format 1"


class CleanBlobs:
    """For scans that look for personal data too."""

    def __init__(self, settings: Settings, key: Key) -> None:
        self._file, self._key = settings.state / CLEAN_BLOBS_FILE, key
        # Paths start at the working directory, and some rules read them.
        self._scanner = f"{scanner_identity()}\0{Path.cwd()}"
        self._scanner += f"\0{settings.data!a}\0{settings.field!a}"
        self._trees, self._rules = Trees(with_discovered(settings, key)), dict[Scanner, str]()
        self._stored: set[bytes] = set()
        self._seen: set[bytes] = set()
        with suppress(OSError):
            if self._file.is_file():
                header, _, rest = self._file.read_bytes().partition(b"\n")
                self._stored = set(rest.split()) if header == _HEADER else set()

    def __contains__(self, entry: Entry) -> bool:
        return bool(entry.commit) and not entry.imported and self._name(entry) in self._stored

    def add(self, entry: Entry) -> None:
        if entry.commit and entry.clean:
            self._seen.add(self._name(entry))

    def save(self) -> None:
        """Only those of this scan, so that the file does not grow with each upgrade."""
        if self._seen != self._stored:
            prepare_state(self._file.parent)
            write_atomically(self._file, b"\n".join([_HEADER, *sorted(self._seen), b""]))

    def _name(self, entry: Entry) -> bytes:
        if (scanner := self._trees.scanner(entry.path)) not in self._rules:
            self._rules[scanner] = rules_identity(self._trees.rules(entry.path))
        text = f"{self._scanner}\0{self._rules[scanner]}\0{entry.blob}\0{entry.path}"
        return self._key.digest("clean blob", text).encode()
