"""A job's many tasks as one bar that never goes back, with the time that is left."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from codeeraser.core.progress import Advance, Progress

# A task's pace says nothing before this.
_SECONDS_TO_SETTLE = 3
# What a task that names no stage takes of the rest of the stage that it comes in.
_MINOR_SHARE = 0.15


class Stage(NamedTuple):
    """A part of the bar. It begins with the first task whose title begins with `title`."""

    title: str
    end_percent: int
    # What each such task takes of the rest of the stage. Nobody knows how many there will be.
    share: float


@dataclass
class _Task:
    title: str
    began: float
    # Its part of the bar.
    start: float
    width: float = 0.0
    share: float = 0.0

    @property
    def percent(self) -> float:
        return self.start + self.width * min(self.share, 1)


class Forecast(Progress):
    """The bar moves only when work is done, and the clock bears only on the words.

    `changed` is called at each new task or message. Another thread may call `now`.
    """

    def __init__(
        self,
        changed: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._changed, self._clock = changed, clock
        self.begin()

    def begin(self, stages: Sequence[Stage] = ()) -> None:
        """A new job. Without stages it has no bar."""
        self._task, self._stages = _Task("Starting", self._clock(), 0), stages
        self._end: float | None = None

    def expect(self, seconds: float) -> None:
        """The rest of the job should take this long."""
        self._end = self._clock() + seconds

    @contextmanager
    def task(self, title: str, total: float | None = None) -> Iterator[Advance]:
        task, stages = _Task(title, self._clock(), self._task.percent), self._stages
        named = next((n for n, s in enumerate(stages) if title.startswith(s.title)), None)
        if named:
            task.start, self._stages = (
                max(task.start, stages[named - 1].end_percent),
                stages[named:],
            )
        if total and (stage := next(iter(self._stages), None)):
            share = _MINOR_SHARE if named is None else stage.share
            task.width = share * (stage.end_percent - task.start)
        self._task = task
        self._changed()

        def advance(amount: float) -> None:
            task.share += amount / total if total else 0
            if task.percent >= self._task.percent:
                self._task = task

        yield advance

    def say(self, message: str) -> None:
        self._task = _Task(message.removesuffix("."), self._clock(), self._task.percent)
        self._changed()

    def now(self) -> tuple[str, int | None]:
        """What goes on, and how much of the whole job is done if that is known."""
        task, end, now = self._task, self._end, self._clock()
        spent, share = now - task.began, min(task.share, 1)
        own = spent * (1 - share) / share if share and spent >= _SECONDS_TO_SETTLE else 0
        percent = int(task.percent) if self._stages else None
        if end and now + own < end:
            return f"{roughly(end - now)} left. {task.title}", percent
        return task.title + (f", {roughly(own)} for this step" if own else ""), percent


def roughly(seconds: float) -> str:
    if seconds <= 50:
        return f"about {10 * math.ceil(seconds / 10)} s"
    minutes = math.ceil(seconds / 60)
    return f"about {minutes} min" if minutes < 100 else f"about {minutes / 60:.1f} h"
