"""Which form a data file has."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require
from codeeraser.scan.data.chunks import Chunk, Fault, Write
from codeeraser.scan.data.csv_rows import rewrite_csv, split_csv
from codeeraser.scan.data.json_rows import rewrite_json, split_json
from codeeraser.scan.data.streams import read_stream, writing_stream
from codeeraser.scan.entries import Entry
from codeeraser.scan.filetypes import CSV_ENDINGS, TABLE_ENDINGS
from codeeraser.scan.git import GitError


class Form(NamedTuple):
    # It gives at least one chunk, and raises nothing for a file that it cannot read.
    read: Callable[[Entry, bytes | None], Iterator[Chunk]]
    # From the file that was read, and the one to write.
    writing: Callable[[Entry, Path], AbstractContextManager[Write]]


def form_of(path: str) -> Form:
    """A file of any other name is taken for JSON."""
    name = path.lower()
    if name.endswith(CSV_ENDINGS):
        return Form(partial(read_stream, split_csv), partial(writing_stream, rewrite_csv))
    if not name.endswith(TABLE_ENDINGS):
        return Form(partial(read_stream, split_json), partial(writing_stream, rewrite_json))
    require("Reading Parquet or Arrow", "data", "pyarrow")
    from codeeraser.scan.data import tables

    if name.endswith(".arrow"):
        return Form(tables.read_arrow, tables.writing_arrow)
    return Form(tables.read_parquet, tables.writing_parquet)


def read_chunks(entry: Entry, data: bytes | None = None) -> Iterator[Chunk]:
    """`data` is the entry's contents, if they are at hand."""
    try:
        yield from form_of(entry.path).read(entry, data)
    except GitError:
        raise
    except CodeEraserError as error:  # an extra is missing
        yield Chunk(entry, 1, [Fault(str(error).removesuffix("."), binary=True)], entry.size)
