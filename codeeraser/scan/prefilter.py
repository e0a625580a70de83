"""One pass over a whole text that says where each detector has to look."""

import threading
from collections import defaultdict
from collections.abc import Sequence

import hyperscan


class Prefilter:
    def __init__(self, triggers: Sequence[str]) -> None:
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[trigger.encode() for trigger in triggers], ids=list(range(len(triggers)))
        )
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
