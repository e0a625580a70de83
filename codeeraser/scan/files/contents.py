"""What a file or a blob holds. For a Git LFS pointer, that is the object it points to."""

import errno
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any

from codeeraser.scan.files.entries import BINARY, LARGEST_FILE, Entry, read_files, real_path
from codeeraser.scan.files.git import GitError, git_text, read_blobs, repository_of, streamed_blob
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.decoding import HEAD_BYTES, decode, is_binary
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import holds_no_text

_BATCH_BYTES = 2 << 20
# Opening a file costs about as much as scanning this many bytes.
BYTES_PER_FILE = 4096

_LONGEST_POINTER = 1024
_POINTER = expression(
    r"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n"
    r"(?:ext-\d-\w+ sha256:[0-9a-f]{64}\r?\n)*"
    r"oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,19})\s*"
)
_MISSING = "its Git LFS object is missing or damaged; run `git lfs fetch --all`"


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
    stored = read_blobs(entries) if entries[0].blob else read_files(entries)
    for entry, data in zip(entries, stored, strict=True):
        yield data if isinstance(data, Skipped) else _followed(entry, data)


@contextmanager
def opened(entry: Entry, data: bytes | None = None) -> Iterator[Any]:
    """A buffered stream of its contents, of any size. `data` is those, if they are at hand."""
    if data is None and entry.size < _LONGEST_POINTER:
        small = next((read_blobs if entry.blob else read_files)([entry]))
        found = small if isinstance(small, Skipped) else _located(entry, small)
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


def text_of(entry: Entry | None) -> str:
    """Empty if there is none."""
    data = entry and next(read_entries([entry]))
    return (decode(data) or "") if isinstance(data, bytes) else ""


def _followed(entry: Entry, data: bytes) -> bytes | Skipped:
    """What `data` points to, or `data` itself if it is no pointer."""
    if isinstance(found := _located(entry, data), Entry):
        read = next(read_files([found]))
        return replace(read, path=entry.path) if isinstance(read, Skipped) else read
    return found or data


def _located(entry: Entry, data: bytes) -> Entry | Skipped | None:
    """The file in the repository's own LFS store that `data` points to. It takes no git-lfs."""
    if len(data) >= _LONGEST_POINTER or not (pointer := _POINTER.fullmatch(data.decode("latin-1"))):
        return None
    oid, size, reason = pointer[1], int(pointer[2]), _MISSING
    top = Path(entry.repository) if entry.repository else repository_of(real_path(entry.path))
    try:
        if top and _is_whole(file := _store(top) / oid[:2] / oid[2:4] / oid, size, oid):
            return Entry(str(file), size)
    except GitError as error:
        reason = error.reason
    if holds_no_text(entry.path):
        return Skipped(entry.path, BINARY)
    return Skipped(entry.path, reason, failed=True)


@lru_cache
def _store(top: Path) -> Path:
    common = git_text(str(top), "rev-parse", "--git-common-dir")
    storage = git_text(str(top), "config", "--default", "lfs", "--get", "lfs.storage")
    return top / common / storage / "objects"


def _is_whole(file: Path, size: int, oid: str) -> bool:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size == size:
            with file.open("rb") as stream:
                # Weights can have many gigabytes, and are never read.
                if size > LARGEST_FILE and is_binary(stream.peek(HEAD_BYTES)):
                    return True
                return hashlib.file_digest(stream, "sha256").hexdigest() == oid
    return False
