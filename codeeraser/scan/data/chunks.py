"""A run of rows, which is what is read, sent to a worker and written at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from codeeraser.scan.files.entries import LARGEST_FILE, Entry
from codeeraser.scan.records import Keys

BOM = "\ufeff"
CHUNK_BYTES = 2 << 20
LARGEST_ROW = LARGEST_FILE


@dataclass(frozen=True, repr=False)
class Fault:
    """In place of a row that cannot be read. `text` is what there is of it."""

    reason: str
    text: str = ""
    # As with any binary file, this fails a scan only of a file that was asked for.
    binary: bool = False


@dataclass(frozen=True, repr=False)
class Heading:
    """A CSV file's header, or a line above it. It is read as it is written."""

    text: str


OVERSIZED = Fault(f"it is larger than {LARGEST_ROW >> 20} MB; split it or remove it")
_DAMAGED = "the file is damaged or cut short from here on; write or download it again"
# A row of JSON is parsed by whoever works on it. None is a blank row.
RawRow = str | dict[str, Any] | Heading | Fault | None
# After the keys of a value, this stands for the value's name.
NAME = -1


def unread(error: Exception) -> Fault:
    cause = getattr(error, "strerror", None)
    return Fault(f"the file cannot be read: {cause}") if cause else Fault(_DAMAGED, binary=True)


@dataclass(frozen=True, repr=False)
class Chunk:
    entry: Entry
    # The number of its first row.
    first: int
    rows: list[RawRow]
    # About how much of the file it is.
    size: int
    # The rows as the file has them, for its writer. It stays in the process that read them.
    stored: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunk, (self.entry, self.first, self.rows, self.size)


# New text, by the row's index in its chunk and its place in that row. No keys mean the whole row.
Changes = Mapping[int, Mapping[Keys, str]]
Write = Callable[[Chunk, Changes], None]
