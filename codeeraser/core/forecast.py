"""A job's many tasks as one bar that never goes back, with the time that is left."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from codeeraser.core.progress import Advance, Progress

# Only the job's end fills the bar.
_MOST_PERCENT = 95
# A task's pace says nothing before this.
_SECONDS_TO_SETTLE = 3


@dataclass
class _Task:
    title: str
    began: float
    share: float = 0.0


class Forecast(Progress):
    """`changed` is called at each new task or message. Another thread may call `now`."""

    def __init__(
        self,
        changed: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._changed, self._clock = changed, clock
        self.begin()

    def begin(self) -> None:
        """A new job, whose length is not known yet."""
        self._task = _Task("Starting", self._clock())
        self._expected: tuple[float, float] | None = None
        self._percent = 0

    def expect(self, seconds: float) -> None:
        """The rest of the job should take this long."""
        self._expected = self._clock(), self._clock() + seconds

    @contextmanager
    def task(self, title: str, total: float | None = None) -> Iterator[Advance]:
        task = self._task = _Task(title, self._clock())
        self._changed()

        def advance(amount: float) -> None:
            task.share += amount / total if total else 0
            self._task = task

        yield advance
        task.share = 0

    def say(self, message: str) -> None:
        self._task = _Task(message.removesuffix("."), self._clock())
        self._changed()

    def now(self) -> tuple[str, int | None]:
        """What goes on, and how much of the whole job is done if that is known."""
        task, expected, now = self._task, self._expected, self._clock()
        spent, share = now - task.began, min(task.share, 1)
        own = spent * (1 - share) / share if share and spent >= _SECONDS_TO_SETTLE else 0
        if expected is None:
            return task.title + (f", {roughly(own)} for this step" if own else ""), None
        began, end = expected
        left = max(end - now, own)
        percent = int(100 * (now - began) / max(now - began + left, 1e-9))
        self._percent = max(self._percent, min(percent, _MOST_PERCENT))
        outlook = f"{roughly(left)} left" if now < end else "longer than estimated"
        return f"{outlook}. {task.title}", self._percent


def roughly(seconds: float) -> str:
    if seconds <= 50:
        return f"about {10 * math.ceil(seconds / 10)} s"
    minutes = math.ceil(seconds / 60)
    return f"about {minutes} min" if minutes < 100 else f"about {minutes / 60:.1f} h"
