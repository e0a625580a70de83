"""What a detector is given, and what it gives back."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from codeeraser.scan.syntax.parsers import MOST_CPU_SECONDS, can_parse, parse
from codeeraser.scan.text.filetypes import file_type
from codeeraser.scan.text.lines import line_end

if TYPE_CHECKING:
    from tree_sitter import Tree

# How many places one detector examines in each megabyte of one line.
MOST_CANDIDATES = 10_000
_CROWDED = 500
_STRETCH = 1 << 20

# These know where a value ends, whatever its format.
_READ_THE_WHOLE_VALUE = ("password", "named-secret", "authorization-header", "url-password")
_BETWEEN_VALUES = frozenset(" \t\r\n,;&:@\"'\\")


class Match(NamedTuple):
    start: int
    end: int
    rule: str
    # Where its name or header starts, if that may be on an earlier line.
    lead: int | None = None
    # False gives a finding of low confidence.
    sure: bool = True
    # Found in a decoded copy of the text.
    decoded: bool = False


class Source:
    """One text, for the length of one scan."""

    def __init__(self, text: str, path: str) -> None:
        # Code that is pasted from a web page has no-break spaces.
        self.text, self.path = text.replace("\xa0", " "), path
        self.type = file_type(path, text)
        # Set when a line was past the limits, so that findings may be missing.
        self.overflowed = False
        # Set when a detector had to do without the tree for lack of time.
        self.hurried = False
        self.given_up_until = -1
        self._matches = 0

    @cached_property
    def lowered(self) -> str:
        return self.text.lower()

    @property
    def tree(self) -> "Tree | None":
        """None again once it has had its time: in a very deep tree, every question is slow."""
        tree, deadline = self._parsed
        if tree is not None and time.thread_time() < deadline:
            return tree
        self.hurried |= can_parse(self.text, self.type.grammar)
        return None

    @cached_property
    def _parsed(self) -> "tuple[Tree | None, float]":
        return parse(self.text, self.type.grammar), time.thread_time() + MOST_CPU_SECONDS

    def run(self, matches: Iterable[Match], most: int) -> Iterator[Match]:
        """One detector's matches. It is told to leave a line that has more than `most`."""
        self.given_up_until = end = -1
        count = 0
        for match in matches:
            if match.start > end:
                end, count = line_end(self.text, match.start), 0
            count += 1
            self._matches += 1
            if count <= most:
                yield match
            else:
                self.overflowed, self.given_up_until = True, end

    def rationed(self, offsets: Sequence[int]) -> Iterable[int]:
        """These ascending offsets, as far as the limits on a line allow."""
        return offsets if len(offsets) <= _CROWDED else self._rationed(offsets)

    def _rationed(self, offsets: Sequence[int]) -> Iterator[int]:
        text = self.text
        end = until = -1
        count = 0
        seen: set[int] = set()
        for offset in offsets:
            if offset > until:
                end = end if offset <= end else line_end(text, offset)
                until, count, seen = min(end, offset + _STRETCH), 0, set()
            if count >= MOST_CANDIDATES or offset <= self.given_up_until:
                self.overflowed = True
                continue
            # On a crowded line, surroundings that gave nothing need not be examined again.
            surroundings = hash(text[offset - 100 : offset + 300]) if count >= _CROWDED else 0
            if surroundings in seen:
                continue
            count += 1
            matches = self._matches
            yield offset
            if surroundings and matches == self._matches:
                seen.add(surroundings)


def apart(text: str, matches: Iterable[Match], rank: Callable[[Match], Any]) -> list[Match]:
    """In order of place. Of two that overlap, the one of lower rank stays.

    It takes the other's end if that shows the value to go on.
    """
    kept: list[Match] = []
    starts: list[int] = []
    for match in sorted(matches, key=rank):
        index = bisect_right(starts, match.start)
        if index < len(kept) and starts[index] < match.end:
            continue
        if index == 0 or kept[index - 1].end <= match.start:
            kept.insert(index, match)
            starts.insert(index, match.start)
        elif _goes_on(text, kept[index - 1], match):
            kept[index - 1] = kept[index - 1]._replace(end=match.end)
    return kept


def _goes_on(text: str, kept: Match, other: Match) -> bool:
    rest = text[kept.end : other.end]
    knows_better = other.rule in _READ_THE_WHOLE_VALUE and kept.rule not in _READ_THE_WHOLE_VALUE
    is_more = any(map(str.isalnum, rest)) and _BETWEEN_VALUES.isdisjoint(rest)
    return knows_better and other.start == kept.start and is_more
