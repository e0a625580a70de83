"""Writing to disk so that a reader, or a crash, never meets half a file."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from codeeraser.core.errors import CodeEraserError


def cache_folder() -> Path | None:
    """None where it would be relative: a scanned repository could then supply its files."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (Path's can raise)
    return folder / "codeeraser" if folder.is_absolute() else None


def write_atomically(path: Path, text: str | bytes, mode: int = 0o644) -> None:
    """Replace `path` with `text`, whole or not at all. A link at `path` is not followed."""
    with writing(path):
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(text.encode() if isinstance(text, str) else text)
                file.flush()
                os.fsync(file.fileno())
            Path(draft).chmod(mode)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)


def prepare_state(state: Path) -> None:
    """Create the state folder, which ignores itself in git."""
    with writing(state):
        state.mkdir(parents=True, exist_ok=True)
    if not (state / ".gitignore").exists():
        write_atomically(state / ".gitignore", "*\n")


@contextmanager
def locked(state: Path, name: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock in the state folder. The system frees it if the process is killed."""
    from filelock import FileLock, Timeout

    prepare_state(state)
    lock = FileLock(state / name)
    with writing(state):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def flush(path: Path) -> None:
    """Have a file's contents, or a folder's names, outlast a power cut."""
    if os.name == "nt" and path.is_dir():
        return
    handle = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def let_group_read(folder: Path) -> None:
    """safetensors writes for the owner alone, and a model server is often another user."""
    for file in folder.glob("*.safetensors"):
        file.chmod(0o640)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from None


def read_bytes(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise CodeEraserError(f"Cannot read {path}: {error.strerror}. Check the file.") from None


def cannot_write(path: Path, error: OSError) -> CodeEraserError:
    return CodeEraserError(
        f"Cannot write {path}: {error.strerror}. Check the folder's permissions and free space."
    )
