from contextlib import contextmanager

import pytest

from codeeraser.core.progress import Progress
from codeeraser.model.loading.download_progress import download_bar


class Recorded(Progress):
    def __init__(self):
        self.tasks = []

    @contextmanager
    def task(self, title, total=None):
        self.tasks.append(amounts := [])
        yield amounts.append


def test_bytes_that_are_counted_twice_are_shown_once_and_files_not_at_all():
    progress = Recorded()
    with download_bar("Downloading", progress) as bar:
        files, received, written = bar(total=2), bar(total=80, unit="B"), bar(total=80, unit="B")
        files.update(2)
        assert not progress.tasks
        for counter, amount in ((received, 20), (written, 20), (written, 60), (received, 60)):
            counter.update(amount)
    assert progress.tasks == [pytest.approx([0.25, 0.75])]
