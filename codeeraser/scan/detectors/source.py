"""What a detector is given, and what it gives back."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from codeeraser.scan.filetypes import FileType, file_type
from codeeraser.scan.lines import line_end
from codeeraser.scan.syntax.parsing import parse

if TYPE_CHECKING:
    from tree_sitter import Tree

# Limits for each megabyte of one line. The densest real bundles stay under a fifth of them.
MOST_CANDIDATES = 20_000
_CROWDED = 2_000
_STRETCH = 1 << 20


class Match(NamedTuple):
    start: int
    end: int
    rule: str
    # Where its name or header starts, if that may be on an earlier line.
    lead: int | None = None


class Source:
    """One text, for the length of one scan."""

    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self._path = path
        # Set when a line was past the limits, so that findings may be missing.
        self.overflowed = False

    @cached_property
    def type(self) -> FileType:
        return file_type(self._path, self.text)

    @cached_property
    def tree(self) -> "Tree | None":
        return parse(self.text, self.type.grammar)

    def rationed(self, offsets: Iterable[int]) -> Iterator[int]:
        """These ascending offsets, but on a crowded line only those in new surroundings."""
        text = self.text
        end = until = -1
        count = 0
        seen: set[int] = set()
        for offset in offsets:
            if offset > until:
                end = end if offset <= end else line_end(text, offset)
                until, count, seen = min(end, offset + _STRETCH), 0, set()
            if count >= MOST_CANDIDATES:
                self.overflowed = True
                continue
            if count >= _CROWDED:
                surroundings = hash(text[offset - 100 : offset + 400])
                if surroundings in seen:
                    continue
                seen.add(surroundings)
            count += 1
            yield offset
