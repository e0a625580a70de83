"""Following a Git LFS pointer into the repository's own store. It takes no git-lfs."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from codeeraser.scan.entries import BINARY, LARGEST_FILE, Entry, read_files, real_path
from codeeraser.scan.expressions import expression
from codeeraser.scan.filetypes import holds_no_text
from codeeraser.scan.git import GitError, git_text, repository_of
from codeeraser.scan.records import Skipped
from codeeraser.scan.text import HEAD_BYTES, is_binary

LONGEST_POINTER = 1024
_POINTER = expression(
    r"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n"
    r"(?:ext-\d-\w+ sha256:[0-9a-f]{64}\r?\n)*"
    r"oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,19})\s*"
)
_MISSING = "its Git LFS object is missing or damaged; run `git lfs fetch --all`"


class LfsObjects:
    def __init__(self) -> None:
        self._stores: dict[Path, Path] = {}

    def follow(self, entry: Entry, data: bytes) -> bytes | Skipped:
        """What `data` points to, or `data` itself if it is no pointer."""
        found = self.locate(entry, data)
        if isinstance(found, Entry):
            read = next(read_files([found]))
            return replace(read, path=entry.path) if isinstance(read, Skipped) else read
        return found or data

    def locate(self, entry: Entry, data: bytes) -> Entry | Skipped | None:
        """The file that `data` points to, or None if it is no pointer."""
        pointer = (
            _POINTER.fullmatch(data.decode("latin-1")) if len(data) < LONGEST_POINTER else None
        )
        if pointer is None:
            return None
        oid, size = pointer[1], int(pointer[2])
        top = Path(entry.repository) if entry.repository else repository_of(real_path(entry.path))
        try:
            file = self._store(top) / oid[:2] / oid[2:4] / oid if top else None
            if file and _is_whole(file, size, oid):
                return Entry(str(file), size)
            reason = _MISSING
        except GitError as error:
            reason = error.reason
        if holds_no_text(entry.path):
            return Skipped(entry.path, BINARY)
        return Skipped(entry.path, reason, failed=True)

    def _store(self, top: Path) -> Path:
        if top not in self._stores:
            common = git_text(str(top), "rev-parse", "--git-common-dir")
            storage = git_text(str(top), "config", "--default", "lfs", "--get", "lfs.storage")
            self._stores[top] = top / common / storage / "objects"
        return self._stores[top]


def _is_whole(file: Path, size: int, oid: str) -> bool:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size == size:
            with file.open("rb") as stream:
                # Weights can have many gigabytes, and are never read.
                if size > LARGEST_FILE and is_binary(stream.peek(HEAD_BYTES)):
                    return True
                return hashlib.file_digest(stream, "sha256").hexdigest() == oid
    return False
