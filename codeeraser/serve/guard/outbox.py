"""Messages that are written by a thread of their own, so that no reply waits for their reader."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Full, Queue

MOST_WAITING = 10_000
_SECONDS_AT_THE_END = 1


@contextmanager
def outbox(write: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """While too many messages are waiting, new ones are dropped."""
    waiting: Queue[str | None] = Queue(MOST_WAITING)

    def deliver() -> None:
        for message in iter(waiting.get, None):
            with suppress(OSError):
                write(message)

    def post(message: str | None) -> None:
        with suppress(Full):
            waiting.put_nowait(message)

    (thread := threading.Thread(target=deliver, daemon=True)).start()
    try:
        yield post
    finally:
        post(None)
        thread.join(_SECONDS_AT_THE_END)
