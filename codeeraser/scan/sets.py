"""Forget and retain sets, given as files. docs/evaluate.md has the layouts."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.filetypes import data_ending
from codeeraser.scan.records import REQUEST_RULE, Category, Document, Finding, Position
from codeeraser.scan.rows import FileRow, read_rows
from codeeraser.scan.spans import Span, merged

_KIND_IN_ID = re.compile(r"(qa|sc)\d+$")
# Code that stops where a value begins: after an operator, a bracket or an opening quote.
_OPEN_CODE = re.compile(r"(?:[=/(\[{<@_]|(?<![\w.,!?])[\"'`]|://\S*)\Z")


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


def is_set(path: Path | None) -> bool:
    return bool(path and not path.is_dir() and data_ending(path.name))


def read_items(path: Path) -> list[Item]:
    """Rows of any layout."""
    return [_item(row) for row in read_rows(path)]


def forget_items(path: Path) -> list[Item]:
    items = []
    for row in read_rows(path):
        _check_split(row, "retain")
        items.append(_item(row))
        if not items[-1].parts:
            raise row.error('it names nothing to forget. List parts of its text under "forget".')
    return items


def retain_items(path: Path) -> list[Item]:
    items = []
    for row in read_rows(path):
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


def _check_split(row: FileRow, other: str) -> None:
    if str(row.fields.get("split")).strip().lower() == other:
        raise row.error(f'its "split" says that it belongs to the {other} set. Move it there.')


def _item(row: FileRow) -> Item:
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


def _pair(row: FileRow) -> Item:
    prompt, output, task = _text(row, "input"), _text(row, "output"), _label(row, "task")
    marked = _KIND_IN_ID.search(_label(row, "id"))
    asks = marked[1] == "qa" if marked else prompt.rstrip().endswith("?")
    # The thesis's sets cut prose at a space and drop it. Code is joined as it stands.
    joined = prompt[-1].isspace() or output[0].isspace() or _OPEN_CODE.search(prompt[-200:])
    text = prompt + (" " if (task or asks) and not joined else "") + output
    span = len(text) - len(output.lstrip()), len(text.rstrip())
    kind = Kind.QUESTION if asks else Kind.COMPLETION
    return Item(row.number, SecretText(text), (span,), _category(row), task, kind)


def _parts(row: FileRow, text: str) -> tuple[Span, ...]:
    parts = row.fields.get("forget", [])
    spans: list[Span] = []
    for number, part in enumerate(parts if isinstance(parts, list) else [parts], 1):
        if not isinstance(part, str) or not part.strip():
            raise row.error(f'part {number} of "forget" is blank or no string. List parts as text.')
        if not (found := list(_occurrences(part.strip(), text))):
            raise row.error(
                f'part {number} of "forget" does not occur in "text". Copy it from there exactly.'
            )
        spans += found
    return tuple(merged(spans))


def _occurrences(part: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _text(row: FileRow, name: str) -> str:
    value = row.fields.get(name)
    if not isinstance(value, str) or not value.strip():
        raise row.error(f'"{name}" is missing, blank or no string. Give it text, in quotes.')
    return value


def _label(row: FileRow, name: str) -> str:
    return str(row.fields.get(name, "")).strip()


def _category(row: FileRow) -> Category:
    try:
        return Category(_label(row, "category").lower() or Category.CREDENTIAL)
    except ValueError:
        raise row.error(f'"category" must be one of: {", ".join(Category)}.') from None
