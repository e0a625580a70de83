"""Marks for an edit of a long text at once, from the lines around it. A whole scan follows."""

from collections.abc import Callable

from lsprotocol import types as lsp

from codeeraser.api.editor import line_end, line_start
from codeeraser_lsp.findings import Located, Scanned

# What is read on either side of the edit: enough for a statement, or else for a private key.
_MARGIN, _KEY_MARGIN = 300, 3400
LARGEST_WINDOW = 16_000


def patched(old: str, scanned: Scanned, new: str, scan: Callable[[str], Scanned]) -> Scanned | None:
    """The findings of `new`, given those of `old`. Of their places, only the ranges are right.

    None if the edit is too large for that.
    """
    head = _shared(min(len(old), len(new)), lambda a, b: old[a:b] == new[a:b])
    tail = _shared(
        min(len(old), len(new)) - head,
        lambda a, b: old[len(old) - b : len(old) - a] == new[len(new) - b : len(new) - a],
    )
    has_key = any(f.range.start.line < f.range.end.line for f in scanned.findings)
    margin = _KEY_MARGIN if has_key else _MARGIN
    start = line_start(new, max(0, head - margin))
    end = line_end(new, min(len(new), len(new) - tail + margin))
    if end - start > LARGEST_WINDOW:
        return None
    top = _breaks(new, 0, start)
    first = top + _breaks(new, start, head)
    last = top + _breaks(new, start, len(new) - tail)
    old_last = top + _breaks(old, start, len(old) - tail)
    above = [f for f in scanned.findings if f.range.end.line < first]
    below = [_moved(f, last - old_last) for f in scanned.findings if f.range.start.line > old_last]
    near = (_moved(f, top) for f in scan(new[start:end]).findings)
    edited = [f for f in near if f.range.start.line <= last and first <= f.range.end.line]
    return scanned._replace(findings=(*above, *edited, *below))


def _shared(most: int, same: Callable[[int, int], bool]) -> int:
    """The longest length up to which all is the `same`. Slices compare far faster than a loop."""
    low, high = 0, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if same(low, middle) else (low, middle - 1)
    return low


def _breaks(text: str, start: int, end: int) -> int:
    """The line of `end`, counted from that of `start`."""
    count = text.count("\n", start, end)
    if text.find("\r", start, end) >= 0:
        count += text.count("\r", start, end) - text.count("\r\n", start, end + 1)
    return count


def _moved(located: Located, lines: int) -> Located:
    ends = (
        lsp.Position(p.line + lines, p.character) for p in (located.range.start, located.range.end)
    )
    return located._replace(range=lsp.Range(*ends)) if lines else located
