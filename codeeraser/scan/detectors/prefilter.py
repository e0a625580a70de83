"""One pass over a whole text that says where each detector has to look."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import hyperscan

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.storage import cache_folder, write_atomically


class Prefilter:
    def __init__(self, triggers: Sequence[str]) -> None:
        self.triggers = triggers
        self._database = _database(triggers)
        self._threads = threading.local()

    def hits(self, text: str) -> dict[int, list[int]]:
        """For each trigger that matches, by its index, the last offset of each match, in order."""
        found: dict[int, list[int]] = defaultdict(list)

        def note(trigger: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found[trigger].append(end - 1)

        if not hasattr(self._threads, "scratch"):
            self._threads.scratch = hyperscan.Scratch(self._database)
        # One byte for each code point, so that no offset needs converting. A trigger may
        # ask for a character after a word, so the last word gets one too.
        data = text.encode("ascii", errors="replace") + b"\n"
        self._database.scan(data, note, scratch=self._threads.scratch)
        return found


def _database(triggers: Sequence[str]) -> hyperscan.Database:
    """Compiling takes longer than most scans, so the result is kept in the user's cache."""
    name = hashlib.sha256("\n".join(triggers).encode()).hexdigest()
    file = folder / f"prefilter-{name[:32]}" if (folder := cache_folder()) else None
    # Hyperscan refuses a database that is damaged, or was made for another version or processor.
    with suppress(OSError, hyperscan.error):
        if file:
            database = hyperscan.loadb(file.read_bytes(), hyperscan.HS_MODE_BLOCK)
            hyperscan.Scratch(database)
            return database
    database = hyperscan.Database()
    database.compile(expressions=[one.encode() for one in triggers], ids=[*range(len(triggers))])
    with suppress(OSError, CodeEraserError):
        if file:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(file, hyperscan.dumpb(database))
    return database
