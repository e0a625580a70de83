"""Stretches of text, by offset."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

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
