"""Progress on standard error: bars with time left in a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from codeeraser.api.commands import Advance, Progress, printable
from codeeraser_cli.render.lines import warn

_SECONDS_BETWEEN_LINES = 20


def terminal_progress() -> Progress:
    return _Bars() if sys.stderr.isatty() else _Lines()


class _Lines(Progress):
    _last = ""

    @contextmanager
    def task(self, title: str, total: float | None = None) -> Iterator[Advance]:
        self.say(f"{title}...")
        began = shown = time.monotonic()
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done, shown
            done += amount
            clock = time.monotonic()
            if total and 0 < done < total and clock - shown >= _SECONDS_BETWEEN_LINES:
                shown = clock
                minutes, seconds = divmod(round((clock - began) * (total - done) / done), 60)
                self.say(f"{title}: {done / total:.0%}, about {minutes}:{seconds:02} left")

        yield advance

    def say(self, message: str) -> None:
        if message != self._last:
            warn(message)
        self._last = message


class _Bars(Progress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._console = Console(stderr=True, highlight=False)
        self._bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=300,
            refresh_per_second=4,
        )

    @contextmanager
    def task(self, title: str, total: float | None = None) -> Iterator[Advance]:
        self._bars.start()
        task = self._bars.add_task(printable(title), total=total)
        try:
            yield lambda amount: self._bars.advance(task, amount)
        finally:
            self._bars.remove_task(task)
            if not self._bars.tasks:
                self._bars.stop()

    def say(self, message: str) -> None:
        self._console.print(printable(message), markup=False, emoji=False, soft_wrap=True)
