"""The hub client's byte counts, as one task of ours."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm.auto import tqdm

from codeeraser.core.progress import Advance, Progress


@contextmanager
def download_bar(title: str, progress: Progress) -> Iterator[type[Any]]:
    """A `tqdm_class`. The task begins with the first byte, so a cached model shows none."""
    lock, shown = threading.Lock(), 0.0
    advance: Advance | None = None

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})
            self._counts_bytes = options.get("unit") == "B"

        def update(self, n: float | None = 1) -> None:
            nonlocal advance, shown
            with lock:
                self.n += n or 0
                # The client keeps several byte counts of one download; the furthest is shown.
                if self._counts_bytes and self.total and self.n / self.total > shown:
                    advance = advance or stack.enter_context(progress.task(title, 1))
                    advance(self.n / self.total - shown)
                    shown = self.n / self.total

    with ExitStack() as stack:
        yield Bar
