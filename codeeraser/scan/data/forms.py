"""Reading and writing a data file, in whichever form it has."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require
from codeeraser.scan.data.chunks import (
    BOM,
    CHUNK_BYTES,
    Changes,
    Chunk,
    Fault,
    RawRow,
    Write,
    unread,
)
from codeeraser.scan.data.csv_rows import rewrite_csv, split_csv
from codeeraser.scan.data.json_rows import rewrite_json, split_json
from codeeraser.scan.files.contents import opened
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.files.git import GitError
from codeeraser.scan.records import Keys
from codeeraser.scan.text.filetypes import CSV_ENDINGS, TABLE_ENDINGS

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# Each writes a byte order mark back as the character that it was read as.
UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")

# Each row of a text, with the stretch of that text that it is written as.
Split = Callable[[TextIO], Iterator[tuple[RawRow, str]]]
# A row as it is written, with some of its values new.
Rewrite = Callable[[Any, str, Mapping[Keys, str]], str]


def read_chunks(entry: Entry, data: bytes | None = None) -> Iterator[Chunk]:
    """At least one chunk, with a fault in place of what cannot be read.

    `data` is the entry's contents, if they are at hand. A file of any other name is taken for JSON.
    """
    name = entry.path.lower()
    try:
        if name.endswith(TABLE_ENDINGS):
            require("Reading Parquet or Arrow", "data", "pyarrow")
            from codeeraser.scan.data.tables import read_table

            yield from read_table(entry, data)
        else:
            split = split_csv if name.endswith(CSV_ENDINGS) else split_json
            yield from read_stream(split, entry, data)
    except GitError:
        raise
    except CodeEraserError as error:  # an extra is missing
        yield Chunk(entry, 1, [Fault(str(error).removesuffix("."), binary=True)], entry.size)


def writing(source: Entry, out: Path) -> AbstractContextManager[Write]:
    """In the form of a file that was read."""
    if (name := source.path.lower()).endswith(TABLE_ENDINGS):
        from codeeraser.scan.data.tables import writing_table

        return writing_table(source, out)
    return writing_stream(rewrite_csv if name.endswith(CSV_ENDINGS) else rewrite_json, source, out)


def read_stream(split: Split, entry: Entry, data: bytes | None) -> Iterator[Chunk]:
    rows, stored, first, size, done = list[RawRow](), list[str](), 1, 0, 0
    try:
        with opened(entry, data) as file:
            for row, written in split(_text_of(file)):
                rows.append(row)
                stored.append(written)
                # A short row costs more than its length.
                if (size := size + len(written) + 256) >= CHUNK_BYTES:
                    position = min(file.tell(), entry.size) if file.seekable() else 0
                    yield Chunk(entry, first, rows, position - done, stored)
                    rows, stored, first, size, done = [], [], first + len(rows), 0, position
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        rows.append(unread(error))
    yield Chunk(entry, first, rows, entry.size - done, stored)


@contextmanager
def writing_stream(rewrite: Rewrite, source: Entry, out: Path) -> Iterator[Write]:
    """With the compression and the encoding of `source`."""
    with opened(source) as given:
        magic, encoding = given.peek(4), _text_of(given).encoding
    with ExitStack() as stack:
        file: Any = stack.enter_context(out.open("xb"))
        if magic.startswith(_GZIP):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        elif magic.startswith(_ZSTD):
            import pyarrow

            file = stack.enter_context(pyarrow.CompressedOutputStream(file, "zstd"))

        def write(chunk: Chunk, changes: Changes) -> None:
            for index, written in enumerate(chunk.stored):
                if new := changes.get(index):
                    written = new[()] if () in new else rewrite(chunk.rows[index], written, new)
                file.write(written.encode(encoding, "surrogateescape"))

        yield write


def _text_of(file: Any) -> TextIO:
    if (magic := file.peek(4)).startswith(_GZIP):
        file = gzip.GzipFile(fileobj=file)
    elif magic.startswith(_ZSTD):
        require("Reading zstd", "data", "pyarrow")
        import pyarrow

        file = io.BufferedReader(pyarrow.CompressedInputStream(file, "zstd"))
    head = file.peek(4)
    marked = (name for name in UNICODE if head.startswith(BOM.encode(name)))
    encoding = next(marked, json.detect_encoding(head))
    return io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
