r"""Offsets, lines and columns. Lines end at `\n`, `\r\n` or `\r`, and nowhere else."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.records import Category, Finding, Position
from codeeraser.scan.text.spans import Span


class LineIndex:
    def __init__(self, text: str) -> None:
        self._text = text
        # Splitting is several times as fast as a search for each line's end.
        lines = text.replace("\r\n", " \n").replace("\r", "\n").split("\n")[:-1]
        self.starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def position(self, offset: int) -> Position:
        line = bisect_right(self.starts, offset)
        return Position(line, offset - self.starts[line - 1] + 1)

    def finding(self, path: str, span: Span, rule: str, category: Category, **more: Any) -> Finding:
        (start, end), value = map(self.position, span), SecretText(self._text[slice(*span)])
        return Finding(path, start, end, span, rule, category, value, **more)

    def offset(self, position: Position) -> int:
        return self.starts[position.line - 1] + position.column - 1

    def line(self, number: int) -> str:
        """The line of that number, without its line end."""
        end = self.starts[number] if number < len(self.starts) else len(self._text)
        return self._text[self.starts[number - 1] : end].rstrip("\r\n")


def line_start(text: str, offset: int, floor: int = 0) -> int:
    """Where the line that holds `offset` starts, looking back no further than `floor`."""
    start = max(floor, 0, text.rfind("\n", max(floor, 0), offset) + 1)
    return max(start, text.rfind("\r", start, offset) + 1)


def line_end(text: str, offset: int) -> int:
    # In growing steps: a file may have only one of the two, and `find` is far faster than `re`.
    step = 256
    while offset < len(text):
        feed = text.find("\n", offset, offset + step)
        carriage = text.find("\r", offset, feed if feed >= 0 else offset + step)
        if carriage >= 0 or feed >= 0:
            return carriage if carriage >= 0 else feed
        offset, step = offset + step, step * 4
    return len(text)


def lines_holding(text: str, offsets: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The span of each line that holds one of these ascending offsets, once."""
    end = -1
    for offset in offsets:
        if offset > end:
            start = line_start(text, offset, end)
            end = line_end(text, offset)
            yield start, end
