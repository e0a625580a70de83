"""Forget and retain sets, given as files. docs/evaluate.md has the layouts."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.printable import printable
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.data.chunks import Fault
from codeeraser.scan.data.forms import read_chunks
from codeeraser.scan.data.texts import records_of
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.records import REQUEST_RULE, Category, Document, Finding, Position
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.filetypes import TABLE_ENDINGS, data_ending
from codeeraser.scan.text.spans import Span, merged

_KIND_IN_ID = re.compile(r"(qa|sc)\d+$")
# Code that stops where a value begins: after an operator, a bracket or an opening quote.
_OPEN_CODE = re.compile(r"(?:[=/(\[{<@_]|(?<![\w.,!?])[\"'`]|://\S*)\Z")

_PACKED = (*TABLE_ENDINGS, ".gz", ".zst", ".zstd")
_VALUES_ALONE = " For a person's values alone, use the forget command."


class Kind(StrEnum):
    COMPLETION = "completion"
    QUESTION = "question"


@dataclass(frozen=True)
class Item:
    """One row. For an input and an output, `text` is both and the output is the only part."""

    # Its row, which in JSON Lines is its line.
    line: int
    text: SecretText
    # Where the parts to forget, or the output, stand in `text`: in order and apart.
    parts: tuple[Span, ...] = ()
    category: Category = Category.CREDENTIAL
    task: str = ""
    kind: Kind = Kind.COMPLETION


@dataclass(frozen=True)
class _Row:
    """It may hold a secret, so no error quotes it."""

    # From 1. In JSON Lines it is the line.
    number: int
    place: str
    # Names are in lower case, and a null counts as absent.
    fields: dict[str, Any] = field(repr=False)

    def error(self, what: str) -> CodeEraserError:
        return CodeEraserError(f"{self.place}: {what}")


def is_set(path: Path | None) -> bool:
    return bool(path and not path.is_dir() and data_ending(path.name))


def read_items(path: Path) -> list[Item]:
    """Rows of any layout."""
    return [_item(row) for row in _read_rows(path)]


def forget_items(path: Path) -> list[Item]:
    items = []
    for row in _read_rows(path):
        _check_split(row, "retain")
        items.append(_item(row))
        if not items[-1].parts:
            raise row.error('it names nothing to forget. List parts of its text under "forget".')
    return items


def retain_items(path: Path) -> list[Item]:
    items = []
    for row in _read_rows(path):
        _check_split(row, "forget")
        if row.fields.get("forget"):
            raise row.error("it names parts to forget. Move it to the forget set.")
        items.append(_item(row))
    return items


def forget_documents(path: Path) -> list[Document]:
    """A document for each row. A finding's line is the row's; its columns count in the text."""
    name = Path(os.path.relpath(path)).as_posix()
    return [Document(name, i.text, tuple(_findings(name, i))) for i in forget_items(path)]


def _findings(path: str, item: Item) -> Iterator[Finding]:
    for start, end in item.parts:
        first, last = Position(item.line, start + 1), Position(item.line, end + 1)
        value = SecretText(item.text.reveal()[start:end])
        yield Finding(path, first, last, (start, end), REQUEST_RULE, item.category, value)


def _check_split(row: _Row, other: str) -> None:
    if str(row.fields.get("split")).strip().lower() == other:
        raise row.error(f'its "split" says that it belongs to the {other} set. Move it there.')


def _item(row: _Row) -> Item:
    names = row.fields.keys()
    if names & {"input", "output"}:
        if "forget" in names:
            raise row.error('"forget" goes with "text", not with "input" and "output". Use one.')
        return _pair(row)
    if "text" not in names:
        raise row.error('it has no text. Give it "text", or "input" and "output".')
    text = _text(row, "text")
    return Item(
        row.number, SecretText(text), _parts(row, text), _category(row), _label(row, "task")
    )


def _pair(row: _Row) -> Item:
    prompt, output, task = _text(row, "input"), _text(row, "output"), _label(row, "task")
    marked = _KIND_IN_ID.search(_label(row, "id"))
    asks = marked[1] == "qa" if marked else prompt.rstrip().endswith("?")
    # The thesis's sets cut prose at a space and drop it. Code is joined as it stands.
    joined = prompt[-1].isspace() or output[0].isspace() or _OPEN_CODE.search(prompt[-200:])
    text = prompt + (" " if (task or asks) and not joined else "") + output
    span = len(text) - len(output.lstrip()), len(text.rstrip())
    kind = Kind.QUESTION if asks else Kind.COMPLETION
    return Item(row.number, SecretText(text), (span,), _category(row), task, kind)


def _parts(row: _Row, text: str) -> tuple[Span, ...]:
    parts = row.fields.get("forget", [])
    spans: list[Span] = []
    for number, part in enumerate(parts if isinstance(parts, list) else [parts], 1):
        if not isinstance(part, str) or not part.strip():
            raise row.error(f'part {number} of "forget" is blank or no string. List parts as text.')
        if not (
            found := [m.span(1) for m in re.finditer(f"(?=({re.escape(part.strip())}))", text)]
        ):
            raise row.error(
                f'part {number} of "forget" does not occur in "text". Copy it from there exactly.'
            )
        spans += found
    return tuple(merged(spans))


def _text(row: _Row, name: str) -> str:
    value = row.fields.get(name)
    if not isinstance(value, str) or not value.strip():
        raise row.error(f'"{name}" is missing, blank or no string. Give it text, in quotes.')
    return value


def _label(row: _Row, name: str) -> str:
    return str(row.fields.get(name, "")).strip()


def _category(row: _Row) -> Category:
    try:
        return Category(_label(row, "category").lower() or Category.CREDENTIAL)
    except ValueError:
        raise row.error(f'"category" must be one of: {", ".join(Category)}.') from None


def _read_rows(path: Path) -> list[_Row]:
    name = printable(str(path))
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {name}: {error.strerror}. Name a JSON Lines or Parquet file."
        ) from None
    # A pipe's name says nothing of its form.
    entry = Entry(f"{path}.parquet" if data.startswith(b"PAR1") else str(path), len(data))
    text, rows = None if entry.path.lower().endswith(_PACKED) else decode(data), list[_Row]()
    unit = "row" if entry.path.lower().endswith((*TABLE_ENDINGS, ".json")) else "line"
    for chunk in read_chunks(entry, data if text is None else text.encode()):
        for number, record in records_of(chunk):
            place = f"{name}, {unit} {number}"
            if isinstance(record, Fault):
                raise CodeEraserError(f"{place}: {record.reason}.{_VALUES_ALONE * (number == 1)}")
            if isinstance(record, dict):
                rows.append(_row(number, place, record))
    if not rows:
        raise CodeEraserError(f"{name} has no rows. Check that it is the file you meant.")
    return rows


def _row(number: int, place: str, record: dict[str, Any]) -> _Row:
    given = [(name.strip().lower(), value) for name, value in record.items() if value is not None]
    row = _Row(number, place, dict(given))
    if len(row.fields) < len(given):
        raise row.error("a field is given twice, and one would be lost. Keep one.")
    return row
