"""What the server and its worker processes tell each other, pickled, or through a stored record."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from codeeraser.api import CodeEraserError
from codeeraser.api.editor import locked, read_record, write_record
from codeeraser_lsp.commands import Command, Obstacle


class Reply(NamedTuple):
    """Any number of the kind `progress`, then one of another kind. No message holds a secret."""

    # "unmet": the job ran to its end, and its news is bad. "failed": it broke off.
    kind: Literal["progress", "done", "unmet", "failed", "cancelled"]
    message: str = ""
    percent: int | None = None
    # The commands to offer next, and the release that they are for.
    steps: tuple[Command, ...] = ()
    release: int | None = None
    data: Any = None

    @property
    def is_bad(self) -> bool:
        return self.kind in ("unmet", "failed")


CANCELLED = Reply("cancelled", "Cancelled.")


class Stored(Struct):
    format: int
    job: Literal["erase", "verify"]
    reply: Reply


class JobRecord:
    """The files through which a later server follows a job that has outlasted its own.

    The worker holds the lock, and writes its last reply. Whoever tells that one removes it.
    """

    def __init__(self, state: Path) -> None:
        self._state = state
        self._reply, self.cancellation = state / "editor-job.json", state / "editor-job.cancel"

    def held(self) -> AbstractContextManager[None]:
        return locked(self._state, "editor-job.lock", on_wait=_refuse)

    @property
    def is_running(self) -> bool:
        with suppress(Obstacle), self.held():
            return False
        return True

    def write(self, job: Any, reply: Reply) -> None:
        # A full disk is the job's to report.
        with suppress(CodeEraserError):
            write_record(self._reply, Stored(1, job, reply))

    def read(self) -> Stored | None:
        """A damaged one says nothing. The releases still tell what the job achieved."""
        with suppress(CodeEraserError):
            return read_record(self._reply, Stored, "")
        return None

    def clear(self) -> None:
        """Unless a worker is at work on it."""
        with suppress(CodeEraserError, OSError), self.held():
            self._reply.unlink(missing_ok=True)
            self.cancellation.unlink(missing_ok=True)


class Request(NamedTuple):
    """A call with `folder` as the working directory. It is never stored: it can hold secrets."""

    folder: Path
    # A name is that of a method of the worker's `Session`, which holds the model.
    function: Callable[..., object] | str
    arguments: tuple[object, ...]
    # What to tell of the result.
    outcome: Callable[[Any], Reply] | None = None
    # Of a job that goes on when the editor goes away.
    record: JobRecord | None = None


def _refuse() -> None:
    raise Obstacle("Another window is erasing or verifying in this folder. Wait for it to end.")
