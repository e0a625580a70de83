"""The rows of CSV, as programs and spreadsheets save it."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple, TextIO

from codeeraser.scan.data.chunks import BOM, LARGEST_ROW, OVERSIZED, Fault, Heading, RawRow
from codeeraser.scan.data.layouts import TEXT_FIELDS
from codeeraser.scan.records import Keys
from codeeraser.scan.text.expressions import expression

_DELIMITERS = ",;\t|"
# The header is looked for among so many rows, in so many characters.
_FIRST_ROWS, _FIRST_CHARS = 24, 1 << 16
_DECLARED = expression(rf'(?i){BOM}?"?sep=([^\w\s"]|\t)"?\W*')
_COLUMN_NAME = expression(r"(?!.*(?=[A-Za-z]*\d)[A-Za-z\d]{12})[^\r\n\"=@]{1,64}")


class _Header(NamedTuple):
    # Of two ways to read a file, the one that is greater in these three is taken.
    names_a_text: bool
    rows_as_wide: int
    width: int
    row: int


def split_csv(text: TextIO) -> Iterator[tuple[RawRow, str]]:
    csv.field_size_limit(max(LARGEST_ROW, csv.field_size_limit()))
    lines, head, size = iter(lambda: text.readline(LARGEST_ROW + 1), ""), list[str](), 0
    for line in lines:
        head.append(line)
        if (size := size + len(line)) > _FIRST_CHARS:
            break
    declared = _DECLARED.fullmatch(head[0]) if head else None
    headers = {one: _header(head, one) for one in (declared[1] if declared else _DELIMITERS)}
    delimiter = max(headers, key=lambda one: headers[one][:3])
    names: list[str] = []
    for number, (cells, written) in enumerate(_rows(chain(head, lines), delimiter)):
        if len(written) > LARGEST_ROW:
            yield OVERSIZED, ""
            return
        if number <= headers[delimiter].row:
            names = _names(cells or [])
            yield Heading(written), written
        elif cells is None:
            yield Fault("a quote is misplaced or never closed; mend it", written), written
        elif not any(map(str.strip, cells)):
            yield None, written
        elif any(map(str.strip, cells[len(names) :])):
            count = f"it has {len(cells)} cells where the header has {len(names)}"
            yield Fault(f"{count}; check its quotes", written), written
        else:
            yield dict(zip(names, cells, strict=False)), written


def rewrite_csv(row: Mapping[str, str], written: str, new: Mapping[Keys, str]) -> str:
    """A cell keeps its quotes, and gets them for a new line."""
    pieces, done, end = list[str](), 0, -1
    for name, cell in row.items():
        start = end + 1
        while written.startswith(" ", start):
            start += 1
        is_quoted = written.startswith('"', start)
        end = start + len(cell) + is_quoted * (cell.count('"') + 2)
        if (value := new.get((name,))) is not None:
            if is_quoted or "\n" in value or value.startswith('"'):
                value = '"' + value.replace('"', '""') + '"'
            pieces += written[done:start], value
            done = end
    return "".join(pieces) + written[done:]


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[list[str] | None, str]]:
    """The cells of each row, unless it is broken, and its text."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for number, line in enumerate(lines):
            taken.append(line)
            yield line if number else line.removeprefix(BOM)

    reader = csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        cells = None
        with suppress(csv.Error):
            cells = next(reader, None)
        if not taken:
            return
        yield cells, "".join(taken)
        taken.clear()


def _header(head: list[str], delimiter: str) -> _Header:
    """The first row that names a text, or else the first that is as wide as most are."""
    rows = [cells or [] for cells, _ in islice(_rows(head, delimiter), _FIRST_ROWS)]
    widths = [max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0) for row in rows]
    later = sorted(filter(None, widths[len(rows) // 2 :])) or [0]
    usual = later[(len(later) - 1) // 2]
    wide = [number for number, width in enumerate(widths) if width >= usual]
    named = [n for n, row in enumerate(rows) if any(c.strip().lower() in TEXT_FIELDS for c in row)]
    # Below a row of several names, such a word is a value.
    named = [n for n in named if not any(1 < widths[n] <= width for width in widths[:n])]
    named = [n for n in named if widths[n] > 1 or not any(widths[:n]) or usual == 1]
    if not (found := named or wide):
        return _Header(False, 0, 0, 0)
    number = found[0]
    # Titles that each span several columns may stand above the columns' own names.
    if not named and number + 1 < len(rows) and not all(rows[number][1 : widths[number]]):
        below = rows[number + 1][: widths[number]]
        number += bool(below) and all(_COLUMN_NAME.fullmatch(c) and not c.isdigit() for c in below)
    width = len(rows[number])
    as_wide = sum(len(row) == width for row in rows) if named or width > 1 else 0
    return _Header(bool(named), as_wide, width, number)


def _names(cells: list[str]) -> list[str]:
    """A file may have no header, and then the first row's text names nothing."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell if _COLUMN_NAME.fullmatch(cell) else f"column{number}"
        while name in names:
            name = f"{name}.{number}"
        names[name] = None
    return list(names)
