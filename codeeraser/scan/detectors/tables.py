"""Values that are named by a column: in CSV, in Markdown and in SQL."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, tee

from codeeraser.scan.detectors.extents import Value
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import line_end, line_start, lines_holding
from codeeraser.scan.text.spans import Span

TRIGGER = (
    r"(?i)(?:insert|replace)(?: [a-z]+){0,2} into |copy \S+ \(|[\r\n][ \t|:]*-[ :-]*\|[ :|-]*-"
)
# Standard input, and a notebook's output, have the name "-".
ENDINGS = (".csv", ".tsv", ".psv", ".tab", ".txt", ".dat", "-")

# A title may stand above a header.
_MOST_LINES_ABOVE = 5
_LONGEST_HEADER = 20_000
_LINE = expression(r"[^\r\n]++")
_HEADING = expression(r"[\w #/().?'-]{0,60}")
_RULE = expression(r"[ \t]*+\|?(?: *+:?-++:? *+\|)++(?: *+:?-++:?)?[ \t]*+")
_NEXT_ROW = expression(r"(?:\r\n?|\n)([^\r\n|]*+\|[^\r\n]*+)")
_MARKDOWN_CELL = expression(r"((?:[^|\\]++|\\.?)*+)\|?")
_NAME = r"""([\w.`"\[\]]{1,200}+)"""
_INSERT = expression(
    rf"(?i)(?:insert|replace)(?: [a-z]+){{0,2}} into {_NAME}\s*+"
    r"(?:\(([^()]{1,4000}+)\)\s*+)?values?"
    rf"|copy {_NAME} \(([^()]{{1,4000}}+)\) from stdin;"
)
_CREATE = expression(rf"(?i)create table (?:if not exists )?{_NAME}\s*+\(")
_NEXT_TUPLE = expression(r"\s*+,?\s*+\(")
_SQL_STRING = r"""'(?:[^'\\]++|\\.|'')*+'|"(?:[^"\\]++|\\.)*+\""""
_SQL_VALUE = expression(
    rf"""\s*+((?:[^,()'"]++|{_SQL_STRING}|\((?:[^()']++|{_SQL_STRING}|\([^()]*+\))*+\))*+)([,)])"""
)
_SQL_LITERAL = expression(r"""(?:[NE]|\w+\()?(['"])(.*?)\1(?:\)|,.*\)|::\w+)?\s*|(\d+)\s*""")

# None stands for a cell that holds no literal.
_Row = list[Value | None]
# The columns' names, and the rows.
_Table = tuple[list[str], Iterator[_Row]]


def find_in_tables(
    is_wanted: Callable[[str], object],
    judge: Callable[[Source, str, Value], Match | None],
    source: Source,
    hits: Sequence[int],
) -> Iterator[Match]:
    for names, rows in _tables(source, hits):
        if "value" in (lowered := list(map(str.lower, names))):
            rows, settings = tee(rows)
            for name, value in _settings(source.text, settings, lowered.index("value"), is_wanted):
                yield from filter(None, [judge(source, name, value)])
        # Beside these, a column of bare names is one of people.
        wanted = {at: name for at, name in enumerate(names) if is_wanted(name)}
        if list(map(str.lower, wanted.values())) == ["name"]:
            continue
        for row in rows if wanted else ():
            for at, name in wanted.items():
                cell = row[at] if at < len(row) else None
                if cell and cell.start < cell.end and (match := judge(source, name, cell)):
                    yield match


def _settings(
    text: str, rows: Iterator[_Row], column: int, is_wanted: Callable[[str], object]
) -> Iterator[tuple[str, Value]]:
    """Beside a column called `value`, another cell of the row is the name."""
    for row in rows:
        if column < len(row) and (cell := row[column]) and cell.start < cell.end:
            others = (text[key.start : key.end] for key in row if key and key != cell)
            names = (name for name in others if _HEADING.fullmatch(name) and name.lower() != "name")
            yield from ((name, cell) for name in islice(filter(is_wanted, names), 1))


def _tables(source: Source, hits: Sequence[int]) -> Iterator[_Table]:
    text = source.text
    if source.path.lower().endswith(ENDINGS):
        yield from _delimited(text)
    declared = None
    for start, end in lines_holding(text, hits):
        if start and _RULE.fullmatch(text, start, end):
            above = start - 1 - text.endswith("\r\n", 0, start)
            header = _markdown_row(text, (line_start(text, above), above))
            names = [text[cell.start : cell.end] if cell else "" for cell in header]
            yield names, _markdown_rows(text, end)
            continue
        for insert in _INSERT.finditer(text, start, end + 4400):
            if insert.start() > end:
                break
            if columns := insert[2] or insert[4]:
                names = [_unquoted(name) for name in columns.split(",")]
            else:
                declared = _declared(text) if declared is None else declared
                names = declared.get(_unquoted(insert[1]), [])
            yield names, (_copied if insert[4] else _tuples)(text, insert.end())


def _delimited(text: str) -> Iterator[_Table]:
    for line in islice(_LINE.finditer(text, 0, _LONGEST_HEADER), _MOST_LINES_ABOVE + 1):
        separator = max(",;\t|", key=line[0].count)
        rows = _separated(text, line.start(), separator)
        names = [text[cell.start : cell.end] if cell else "" for cell in next(rows)]
        if sum(map(bool, names)) > 1 and all(map(_HEADING.fullmatch, names)):
            # Prose has commas too, but not as many on each line.
            yield names, (row for row in rows if len(row) == len(names))
            return


def _separated(text: str, at: int, separator: str) -> Iterator[_Row]:
    stop = re.escape(separator)
    field = re.compile(rf""" *+(?:"((?:[^"]++|"")*+)" *+|([^{stop}\r\n]*+))({stop}|\r\n?|\n|)""")
    row: _Row = []
    for cell in field.finditer(text, at):
        quoted = cell[1] is not None
        start = cell.start(1 if quoted else 2)
        row.append(Value(start, start + len(cell[1] if quoted else cell[2].rstrip()), quoted, True))
        if cell[3] != separator:
            yield row
            row = []


def _markdown_rows(text: str, at: int) -> Iterator[_Row]:
    while (row := _NEXT_ROW.match(text, at)) and not _RULE.fullmatch(row[1]):
        yield _markdown_row(text, row.span(1))
        at = row.end()


def _markdown_row(text: str, line: Span) -> _Row:
    row: _Row = []
    start = line[1] - len(text[line[0] : line[1]].lstrip().removeprefix("|"))
    for cell in _MARKDOWN_CELL.finditer(text, start, line[1]):
        value = cell[1].strip()
        for mark in ("**", "`"):
            value = value.removeprefix(mark).removesuffix(mark) if value[:1] == mark[0] else value
        first = cell.start() + cell[1].find(value)
        row.append(Value(first, first + len(value), quoted=False, certain=False))
    return row


def _tuples(text: str, at: int) -> Iterator[_Row]:
    while opening := _NEXT_TUPLE.match(text, at):
        items, at = _items(text, opening.end())
        literals = (_SQL_LITERAL.fullmatch(text, *item) for item in items)
        yield [one and Value(*one.span(3 if one[3] else 2), not one[3], True) for one in literals]


def _items(text: str, at: int) -> tuple[list[Span], int]:
    """What stands between the commas of a bracket that opens before `at`, and where that ends."""
    items = []
    while item := _SQL_VALUE.match(text, at, at + _LONGEST_HEADER):
        items.append(item.span(1))
        at = item.end()
        if item[2] == ")":
            break
    return items, at


def _copied(text: str, at: int) -> Iterator[_Row]:
    """The rows of a PostgreSQL dump."""
    for row in _separated(text, line_end(text, at), "\t"):
        if len(row) > 1:
            yield row
        elif row[0] and row[0].start < row[0].end:
            return


def _declared(text: str) -> dict[str, list[str]]:
    """The columns of each table that the file creates, for a dump whose inserts name none."""
    declared = {}
    for table in _CREATE.finditer(text):
        columns = (text[start:end].split()[:1] for start, end in _items(text, table.end())[0])
        declared[_unquoted(table[1])] = [_unquoted("".join(name)) for name in columns]
    return declared


def _unquoted(name: str) -> str:
    return re.sub(r"""[\s`"'\[\]\\]""", "", name)
