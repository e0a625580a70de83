"""From offsets in a text to positions in the encoding that the editor chose."""

from bisect import bisect_right
from functools import cached_property

from lsprotocol import types as lsp

from codeeraser.api.editor import LineIndex

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    """Offsets start after a byte order mark, as the scanner's do. The editor's columns count it."""

    def __init__(self, text: str, encoding: str) -> None:
        self.text = text.removeprefix("\ufeff")
        self._mark = text[: len(text) - len(self.text)]
        self._codec, self._unit = _CODECS[encoding]
        self._indent = self._width(self._mark)
        # Measuring on from the last answer keeps one long line with many findings linear.
        self._last_offset, self._last_character = 0, self._indent

    def range(self, span: tuple[int, int]) -> lsp.Range:
        return lsp.Range(self._position(span[0]), self._position(span[1]))

    def offset(self, position: lsp.Position) -> int:
        """As the protocol has it, a position past a line's end stands for that end."""
        if position.line >= len(self._lines.starts):
            return len(self.text)
        units = max(0, position.character - (0 if position.line else self._indent))
        line = self._lines.line(position.line + 1)
        column = bisect_right(range(1, len(line) + 1), units, key=lambda n: self._width(line[:n]))
        return self._lines.starts[position.line] + column

    def changed(self, change: lsp.TextDocumentContentChangeEvent) -> str:
        """A cell's changes come as ranges, whatever the server has asked for."""
        if not isinstance(change, lsp.TextDocumentContentChangePartial):
            return change.text
        start, end = map(self.offset, (change.range.start, change.range.end))
        return self._mark + self.text[:start] + change.text + self.text[end:]

    @cached_property
    def _lines(self) -> LineIndex:
        return LineIndex(self.text)

    def _position(self, offset: int) -> lsp.Position:
        line, column = self._lines.position(offset)
        start, character = offset - column + 1, self._indent if line == 1 else 0
        if start <= self._last_offset <= offset:
            start, character = self._last_offset, self._last_character
        character += self._width(self.text[start:offset])
        self._last_offset, self._last_character = offset, character
        return lsp.Position(line - 1, character)

    def _width(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit
