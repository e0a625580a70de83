"""Parquet, and the Arrow streams of a saved `datasets` folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow
from pyarrow import ipc, parquet, types

from codeeraser.scan.data.chunks import CHUNK_BYTES, Changes, Chunk, Fault, Write, unread
from codeeraser.scan.files.contents import opened
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.personal.labelled import kinds_named
from codeeraser.scan.records import Keys

# A Parquet file tells only the mean size of its rows, after its own encodings.
_MOST_PARQUET_ROWS = 1024
_MOST_ROWS = 8192


@contextmanager
def writing_table(source: Entry, out: Path) -> Iterator[Write]:
    with opened(source) as given, out.open("xb") as file:
        if _is_arrow(source):
            writer = ipc.new_stream(file, ipc.open_stream(given).schema)
        else:
            table = parquet.ParquetFile(given)
            groups = table.metadata.num_row_groups
            codec = table.metadata.row_group(0).column(0).compression if groups else "snappy"
            compression = codec.replace("UNCOMPRESSED", "none")
            writer = parquet.ParquetWriter(file, table.schema_arrow, compression=compression)
        with writer:
            yield partial(_write, writer)


def _is_arrow(entry: Entry) -> bool:
    return entry.path.lower().endswith(".arrow")


def _parquet_batches(file: Any) -> Iterator[Any]:
    table = parquet.ParquetFile(file, buffer_size=CHUNK_BYTES, pre_buffer=False)
    for index in range(table.num_row_groups):
        group = table.metadata.row_group(index)
        rows = min(_MOST_PARQUET_ROWS, _rows_in_a_chunk(group.num_rows, group.total_byte_size))
        yield from table.iter_batches(rows, [index], use_threads=False)


def _arrow_batches(file: Any) -> Iterator[Any]:
    for batch in ipc.open_stream(file):
        rows = _rows_in_a_chunk(batch.num_rows, batch.nbytes)
        yield from (batch.slice(first, rows) for first in range(0, batch.num_rows, rows))


def _rows_in_a_chunk(rows: int, size: int) -> int:
    return min(_MOST_ROWS, 1 + rows * CHUNK_BYTES // (size + 1))


def read_table(entry: Entry, data: bytes | None) -> Iterator[Chunk]:
    first, done, last = 1, 0, list[Any]()
    try:
        with opened(entry, data) as stream:
            # A Parquet file is read from its end, which git cannot hand over first.
            file = stream if stream.seekable() else BytesIO(stream.read())
            for batch in (_arrow_batches if _is_arrow(entry) else _parquet_batches)(file):
                rows, read = _records(batch), max(done, min(file.tell(), done + batch.nbytes))
                yield Chunk(entry, first, rows, read - done, batch)
                first, done = first + len(rows), read
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        last.append(unread(error))
    yield Chunk(entry, first, last, entry.size - done)


def _records(batch: Any) -> list[Any]:
    """Floats and dates are converted only under a name such as `phone` or `dob`."""
    names = batch.schema.names
    if len(set(names)) < len(names):
        return [Fault("a field is given twice; keep one")] * int(batch.num_rows)
    columns = [
        column.to_pylist()
        if types.is_integer(column.type) or _has_text(column.type) or kinds_named(name)
        else [object] * batch.num_rows
        for name, column in zip(names, batch.columns, strict=True)
    ]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _has_text(kind: Any) -> bool:
    """A struct has it in its keys."""
    written = str(getattr(kind, "storage_type", kind))
    words = ("string", "binary", "struct", "arrow.uuid", "arrow.json")
    return any(word in written for word in words) or types.is_null(kind)


def _alone(column: Any) -> Any:
    """Without the text of other rows, which a dictionary, a view or a slice's padding still has."""
    kind = str(column.type)
    if "string_view" in kind or (
        "dictionary<" in kind and "ordered=0" in kind and "string" in kind
    ):
        return pyarrow.array(column.to_pylist(), column.type)
    return pyarrow.concat_arrays([column])


def _with(value: Any, keys: Keys, text: str) -> Any:
    """`value` with `text` at that place, as the type that stood there."""
    if isinstance(value, tuple):  # an entry of a map
        return tuple(_with(list(value), keys, text))
    if keys:
        value[keys[0]] = _with(value[keys[0]], keys[1:], text)
        return value
    if isinstance(value, date):
        return value.replace(1970, 1, 1)
    if isinstance(value, int | float):
        return type(value)(text if text.isdecimal() and int(text) <= abs(value) else 0)
    if isinstance(value, UUID):
        return bytes(16)
    return text.encode() if isinstance(value, bytes) else text


def _write(writer: Any, chunk: Chunk, changes: Changes) -> None:
    if (batch := chunk.stored) is None:
        return
    columns: dict[Any, list[Any]] = {}
    for index, new in changes.items():
        for keys, text in new.items():
            if (name := keys[0]) not in columns:
                columns[name] = batch.column(name).to_pylist()
            columns[name][index] = _with(columns[name][index], keys[1:], text)
    arrays = [
        pyarrow.array(columns[field.name], field.type) if field.name in columns else _alone(column)
        for field, column in zip(batch.schema, batch.columns, strict=True)
    ]
    writer.write_batch(pyarrow.RecordBatch.from_arrays(arrays, schema=batch.schema))
