"""The rows of a forget or retain set. A row may hold a secret, so no error quotes one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.printable import printable
from codeeraser.scan.data.chunks import Fault
from codeeraser.scan.data.forms import read_chunks
from codeeraser.scan.data.texts import records_of
from codeeraser.scan.entries import Entry
from codeeraser.scan.filetypes import TABLE_ENDINGS
from codeeraser.scan.text import decode

_PACKED = (*TABLE_ENDINGS, ".gz", ".zst", ".zstd")
_VALUES_ALONE = " For a person's values alone, use the forget command."


@dataclass(frozen=True)
class FileRow:
    # From 1. In JSON Lines it is the line.
    number: int
    place: str
    # Names are in lower case, and a null counts as absent.
    fields: dict[str, Any] = field(repr=False)

    def error(self, what: str) -> CodeEraserError:
        return CodeEraserError(f"{self.place}: {what}")


def read_rows(path: Path) -> list[FileRow]:
    name = printable(str(path))
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {name}: {error.strerror}. Name a JSON Lines or Parquet file."
        ) from None
    # A pipe's name says nothing of its form.
    entry = Entry(f"{path}.parquet" if data.startswith(b"PAR1") else str(path), len(data))
    text, rows = None if entry.path.lower().endswith(_PACKED) else decode(data), list[FileRow]()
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


def _row(number: int, place: str, record: dict[str, Any]) -> FileRow:
    given = [(name.strip().lower(), value) for name, value in record.items() if value is not None]
    row = FileRow(number, place, dict(given))
    if len(row.fields) < len(given):
        raise row.error("a field is given twice, and one would be lost. Keep one.")
    return row
