"""A Jupyter notebook's cells, each as the text that its author or reader sees."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from codeeraser.scan.text.embedded import JSON_ESCAPE, unescaped
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Mapped, Span

_TOKEN = expression(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?|[\[\]{}]')
_LANGUAGE = expression(r'"file_extension":\s*"(\.\w{1,10})"')
_MAGIC = expression(r"%%(bash|sh|sql|javascript)\b|%%writefile (?:-a )?(\S+)")
_OUTPUTS = ("text", "traceback", "evalue", "text/plain", "text/html", "text/markdown")


class Cell(NamedTuple):
    span: Span
    # Its source and its outputs, each with the name of a file in the same language.
    parts: list[tuple[str, Mapped]]
    # Where its source is written.
    source: Span


def cells(text: str) -> Iterator[Cell]:
    """JSON's parser gives no offsets, so only the nesting and the strings are read here."""
    code = "cell" + (found[1] if (found := _LANGUAGE.search(text)) else ".py")
    # For each open bracket: the key that it belongs to, and where that key stands.
    keys: list[tuple[str, int]] = []
    key, start, kind = ("", 0), 0, "code"
    texts: dict[tuple[str, int], Mapped] = defaultdict(Mapped)
    for token in _TOKEN.finditer(text):
        in_cells = len(keys) >= 2 and keys[1][0] == "cells"
        if token[2]:
            key = token[1], token.start()
        elif token[1] is not None:
            if in_cells and key[0] == "cell_type":
                kind = token[1]
            elif in_cells and key[0] in ("source", *_OUTPUTS):
                texts[key].add_unescaped(text, token.span(1), JSON_ESCAPE, unescaped)
        elif token[0] in "[{":
            keys.append(key)
            start = token.start() if in_cells and len(keys) == 3 else start
        elif keys:
            key = keys.pop()
            if in_cells and len(keys) == 2:
                parts = [
                    (language_of(m.text, code) if (own, kind) == ("source", "code") else "-", m)
                    for (own, _), m in texts.items()
                ]
                sources = (m for (own, _), m in texts.items() if own == "source" and m.length)
                source = next((m.written(0, m.length) for m in sources), (start, start))
                yield Cell((start, token.end()), parts, source)
                texts.clear()


def language_of(source: str, code: str) -> str:
    """The name of a file in a code cell's language. `code` is that of the notebook's."""
    if not (magic := _MAGIC.match(source)):
        return code
    return magic[2] or f"cell.{magic[1].replace('javascript', 'js')}"
