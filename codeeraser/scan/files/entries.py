"""The things to scan, wherever they are kept, and reading them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.decoding import HEAD_BYTES, is_binary
from codeeraser.scan.text.spans import Span

LARGEST_FILE = 64 * 1024 * 1024
BINARY = "binary"
EXCLUDED = "excluded by the settings"
LINK_OUT = "symbolic link that leads out of the tree"
LINK_LOOP = "symbolic link that leads back to itself"


class Entry(NamedTuple):
    """A file on disk, or a blob or a commit's message in the git repository at `repository`."""

    path: str
    size: int
    repository: str | None = None
    blob: str | None = None
    commit: str | None = None
    # Its text is wanted even if it has no finding.
    keep: bool = False
    # Where another scanner found secrets in its text.
    imported: tuple[Span, ...] = ()
    # In a result: it has no finding, and another scan would find none.
    clean: bool = False
    # Set for a data set, which is read by rows: those fields, or with none all of them.
    fields: tuple[str, ...] | None = None
    # It is meant to be a data set, so a broken row is an error and not just more text.
    strict: bool = False


def file_entry(path: Path) -> Entry | None:
    with suppress(OSError):
        return Entry(shown_path(path), path.stat().st_size) if path.is_file() else None
    return None


def shown_path(path: str | Path) -> str:
    """Relative to the working directory, with forward slashes."""
    try:
        return os.path.relpath(path).replace(os.sep, "/")
    except ValueError:  # on another drive
        return Path(path).as_posix()


def real_path(path: str | Path) -> Path:
    """`Path.resolve` raises on a loop of links."""
    return Path(os.path.realpath(path))


def exclusion(patterns: Sequence[str], root: Path) -> Callable[[str], bool]:
    """Whether a path is excluded. The patterns are gitignore's, and start at `root`."""
    if not patterns:
        return lambda _path: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise CodeEraserError(
            f"Bad 'exclude' setting: {error}. Write it as in .gitignore."
        ) from None

    def excluded(path: str) -> bool:
        inside = path_in(root, path)
        return not inside.startswith("../") and spec.match_file(inside + "/" * path.endswith("/"))

    return excluded


def path_in(root: Path, path: str) -> str:
    try:
        return os.path.relpath(path, root).replace(os.sep, "/")
    except ValueError:  # on another drive
        return f"../{path}"


def read_files(entries: Sequence[Entry]) -> Iterator[bytes | Skipped]:
    for entry in entries:
        try:
            with open(entry.path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more)
                if entry.size > 8 * HEAD_BYTES:
                    if is_binary(file.read(HEAD_BYTES)):
                        yield Skipped(entry.path, BINARY)
                        continue
                    file.seek(0)
                yield too_large(entry.path) if entry.size > LARGEST_FILE else file.readall()
        except OSError as error:
            yield unreadable(entry.path, error)


def no_such_path(path: str) -> CodeEraserError:
    return CodeEraserError(f"There is no file or folder {path}. Check the path.")


def too_large(path: str) -> Skipped:
    return Skipped(path, f"larger than {LARGEST_FILE >> 20} MB", failed=True)


def unreadable(path: str, error: OSError) -> Skipped:
    return Skipped(path, f"unreadable: {error.strerror}", failed=True)
