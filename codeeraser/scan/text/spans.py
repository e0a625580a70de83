"""Stretches of text, by offset."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

Span = tuple[int, int]


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart


def overlapping(spans: Sequence[Span], span: Span) -> Span | None:
    """The first that shares a character with `span`. They are in order and apart."""
    at = bisect_right(spans, span[0], key=lambda one: one[1])
    return spans[at] if at < len(spans) and spans[at][0] < span[1] else None


class Mapped:
    """A text put together from decoded pieces of another, and the way back to its offsets."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._pieces: list[tuple[Span, tuple[int, int]]] = []
        self._starts: list[int] = []
        self.length = 0

    @property
    def text(self) -> str:
        return "".join(self._texts)

    def add(self, decoded: str, span: Span, ratio: tuple[int, int] | None = None) -> None:
        """Without a `ratio` of decoded to written characters, any part stands for all of `span`."""
        if decoded:
            self._texts.append(decoded)
            self._pieces.append((span, ratio or (len(decoded), span[1] - span[0])))
            self._starts.append(self.length)
            self.length += len(decoded)

    def add_unescaped(
        self, text: str, span: Span, escapes: re.Pattern[str], meaning: Callable[[str], str]
    ) -> "Mapped":
        done, end = span
        for escape in escapes.finditer(text, done, end):
            self.add(text[done : escape.start()], (done, escape.start()), (1, 1))
            self.add(meaning(escape[0]), escape.span())
            done = escape.end()
        self.add(text[done:end], (done, end), (1, 1))
        return self

    def written(self, start: int, end: int) -> Span:
        """The shortest stretch of the written text that `text[start:end]` comes from."""
        return self._unit(start)[0], self._unit(end - 1)[1]

    def _unit(self, offset: int) -> Span:
        index = bisect_right(self._starts, offset) - 1
        (start, end), (decoded, written) = self._pieces[index]
        start += (offset - self._starts[index]) // decoded * written
        return start, min(end, start + written)
