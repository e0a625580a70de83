"""Scanning again and again, in a process of its own, where it takes no time from the streams."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from codeeraser.core.bugs import describe_bug
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.jobs.guard.found import find_secrets
from codeeraser.serve.guard.mask.known import Found

# It rests at least this many times as long as a scan took.
_REST = 10


def keep_scanning(
    paths: Sequence[Path],
    settings: Settings,
    first: Found,
    rest: float,
    tell: Callable[[Found], None],
) -> None:
    """Until this process ends, another thread calls `tell` after each scan, with what is new."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    scan = partial(find_secrets, paths, replace(settings, jobs=1), Progress())
    context.Process(target=_scan_forever, args=(theirs, scan, first, rest), daemon=True).start()
    theirs.close()

    def listen() -> None:
        with suppress(EOFError, OSError), ours:
            while True:
                tell(ours.recv())
        tell(Found(problem="The scanning process has ended. Restart the guard."))

    threading.Thread(target=listen, daemon=True).start()


def _scan_forever(parent: Connection, scan: Callable[[], Found], first: Found, rest: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    seen, took = first.secrets, 0.0
    # The parent sends nothing, so there is something to read only once it has gone.
    with suppress(OSError):
        while not parent.poll(max(rest, _REST * took)):
            began = time.monotonic()
            try:
                found = scan()
            except Exception as error:
                expected = isinstance(error, CodeEraserError)
                found = Found(problem=str(error) if expected else describe_bug(error))
            parent.send(found._replace(secrets=found.secrets - seen))
            seen, took = seen | found.secrets, time.monotonic() - began
