"""Text inside text: what the strings of JSON, and the quoted cells of CSV, stand for."""

import json
from collections.abc import Iterator
from functools import lru_cache

from codeeraser.scan.detectors.source import Source
from codeeraser.scan.expressions import expression
from codeeraser.scan.filetypes import Dialect
from codeeraser.scan.mapped import Mapped
from codeeraser.scan.spans import Span

JSON_ESCAPE = expression(r'\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')
# A string that is cut short ends with its line.
_STRING = r'"((?:[^"\\\r\n]++|\\.)*+)"?'
_STRINGS = expression(_STRING)
# JSON may stand anywhere, as in a reply's code block, and may lack its beginning or its end.
_JSON = expression(rf'[{{\[\n][ \t]*+(?=")(?:{_STRING}|[][{{}}\s\d,:.+-]++|true|false|null|e)++')
_CELL = expression(r'(?<![^,;\t|\r\n\ufeff]) *+"((?:[^"]++|"")*+)')
_DOUBLED = expression('""')
# Without an escape or a literal of its own, a string reads the same where it stands.
_WRAPS = expression(r"""\\|""|[(=]\s?'""")


def embedded_texts(source: Source) -> Iterator[tuple[Span, Mapped]]:
    """Each with the span between its quotes, in order. The name "-" may be that of CSV."""
    text, name, kind = source.text, source.path.lower(), source.type
    if '"' not in text or name.endswith(".ipynb") or kind.lock_file:
        return
    if name.endswith((".csv", ".tsv", "-")) and not text.startswith(("{", "[")):
        cells = (cell.span(1) for cell in _CELL.finditer(text) if _WRAPS.search(cell[1]))
        for span in cells:
            (mapped := Mapped()).add_unescaped(text, span, _DOUBLED, lambda _quotes: '"')
            yield span, mapped
    elif kind.dialect is Dialect.PROSE or kind.grammar == "json":
        for run in _JSON.finditer(f"\n{text}"):
            if not _WRAPS.search(run[0]):
                continue
            for string in _STRINGS.finditer(text, run.start(), run.end() - 1):
                if _WRAPS.search(string[1]):
                    (mapped := Mapped()).add_unescaped(text, string.span(1), JSON_ESCAPE, unescaped)
                    yield string.span(1), mapped


@lru_cache(maxsize=1024)
def unescaped(escape: str) -> str:
    """The character of one JSON escape. A lone surrogate becomes a question mark."""
    try:
        character: str = json.loads(f'"{escape}"')
    except ValueError:
        return escape
    return character.encode(errors="replace").decode()
