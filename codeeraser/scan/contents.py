"""What a file or a blob holds. For a Git LFS pointer, that is the object it points to."""

import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any

from codeeraser.scan.entries import Entry, read_files
from codeeraser.scan.git import blob_size, read_blobs, repository_of, streamed_blob
from codeeraser.scan.lfs import LONGEST_POINTER, LfsObjects
from codeeraser.scan.records import Skipped

_BATCH_BYTES = 2 << 20
# Opening a file costs about as much as scanning this many bytes.
BYTES_PER_FILE = 4096


def in_batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Runs of entries that can be read at once."""
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if batch and (size + entry.size > _BATCH_BYTES or entry.repository != batch[0].repository):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += entry.size + BYTES_PER_FILE
    if batch:
        yield batch


def read_entries(entries: Sequence[Entry]) -> Iterator[bytes | Skipped]:
    """The entries are all files, or all blobs of one repository."""
    lfs = LfsObjects()
    stored = read_blobs(entries) if entries[0].blob else read_files(entries)
    for entry, data in zip(entries, stored, strict=True):
        yield data if isinstance(data, Skipped) else lfs.follow(entry, data)


@contextmanager
def opened(entry: Entry, data: bytes | None = None) -> Iterator[Any]:
    """A buffered stream of its contents, of any size. `data` is those, if they are at hand."""
    if data is None and entry.size < LONGEST_POINTER:
        small = next((read_blobs if entry.blob else read_files)([entry]))
        found = small if isinstance(small, Skipped) else LfsObjects().locate(entry, small)
        if isinstance(found, Skipped):
            raise OSError(errno.EIO, found.reason)
        entry, data = found or entry, small if isinstance(small, bytes) and not found else None
    if data is not None:
        yield BufferedReader(BytesIO(data))
    elif entry.blob:
        with streamed_blob(str(entry.repository), entry.blob) as stream:
            yield stream
    else:
        with Path(entry.path).open("rb") as file:
            yield file


def blob_entry(top: Path, blob: str, path: str = "") -> Entry | None:
    """For as long as the repository has it, on a branch or not."""
    if repository_of(top) != top or not re.fullmatch(r"[0-9a-f]{40,64}", blob):
        return None
    return (
        None if (size := blob_size(str(top), blob)) is None else Entry(path, size, str(top), blob)
    )


def find_blob(top: Path, blob: str) -> bytes | None:
    data = next(read_entries([entry])) if (entry := blob_entry(top, blob)) else None
    return data if isinstance(data, bytes) else None
