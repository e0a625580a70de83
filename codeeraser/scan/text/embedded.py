"""Text inside text: what JSON's strings, CSV's quoted cells and a notebook's cells stand for."""

import json
from collections.abc import Iterator
from functools import lru_cache

from codeeraser.core.secret_text import encodable
from codeeraser.scan.detectors.source import Source
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect
from codeeraser.scan.text.spans import Mapped, Span

_BYTE = "[0-9a-fA-F]{2}"
JSON_ESCAPE = expression(rf'\\u(?:[dD][89abAB]{_BYTE}\\u[dD][c-fC-F]|{_BYTE}){_BYTE}|\\["\\/bfnrt]')
# A string that is cut short ends with its line.
_STRING = r'"((?:[^"\\\r\n]++|\\.)*+)"?'
# The strings before it hold nothing that `_WRAPS` could match.
_NEXT_STRING = expression(rf'(?:[^"]++|"(?:[^"\\\r\n(=]++|[(=](?!\s?\x27))*+")*+(?:{_STRING})?')
# JSON may stand anywhere, as in a reply's code block, and may lack its beginning or its end.
_JSON = expression(rf'[{{\[\n][ \t]*+(?=")(?:{_STRING}|[][{{}}\s\d,:.+-]++|true|false|null|e)++')
_CELL = expression(r'(?<![^,;\t|\r\n\ufeff]) *+"((?:[^"]++|"")*+)')
# The header of what a spreadsheet saves as text.
_TABS = expression(r'[^\t\r\n"]++\t')
_DOUBLED = expression('""')
# Without an escape or a literal of its own, a string reads the same where it stands.
_WRAPS = expression(r"""\\|""|[(=]\s?'""")


def embedded_texts(source: Source) -> Iterator[tuple[Span, Mapped]]:
    """Each with the span between its quotes, in order. The name "-" may be that of CSV."""
    text, name, kind = source.text, source.path.lower(), source.type
    if '"' not in text or name.endswith(".ipynb") or kind.lock_file:
        return
    is_table = name.endswith((".csv", ".tsv", "-")) or (name.endswith(".txt") and _TABS.match(text))
    if is_table and not text.startswith(("{", "[")):
        for span in (cell.span(1) for cell in _CELL.finditer(text) if _WRAPS.search(cell[1])):
            yield span, Mapped().add_unescaped(text, span, _DOUBLED, lambda _quotes: '"')
    elif kind.dialect is Dialect.PROSE or kind.grammar == "json":
        for run in _JSON.finditer(f"\n{text}"):
            for string in _NEXT_STRING.finditer(text, run.start(), run.end() - 1):
                if string[1] and _WRAPS.search(string[1]):
                    span = string.span(1)
                    yield span, Mapped().add_unescaped(text, span, JSON_ESCAPE, unescaped)


@lru_cache(maxsize=1024)
def unescaped(escape: str) -> str:
    """The character of one JSON escape. A lone surrogate becomes a question mark."""
    return encodable(json.loads(f'"{escape}"'))
