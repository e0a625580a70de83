"""Counting what a scan read, for whoever must judge a release by it."""

from collections import Counter
from pathlib import Path

from codeeraser.scan.entries import Entry
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Skipped
from codeeraser.scan.versions import find_commit
from codeeraser.scan.workers import Result
from codeeraser.state.manifest import Coverage, Repository


class Tally:
    def __init__(self) -> None:
        self.repositories: set[str] = set()
        self.coverage = Coverage()
        self._files: set[str] = set()
        self._versions = 0
        self._skipped = Counter[str]()

    def add(self, result: Result) -> None:
        if isinstance(result, Skipped):
            self._skipped[result.reason] += 1
        elif result.repository:
            self.repositories.add(result.repository)
            self._versions += isinstance(result, Entry) or not result.row
        else:
            self._files.add(result.path)

    def close(self, masker: Masker) -> None:
        """Right after the scan: by the end of a night's training, HEAD may have moved."""
        repositories = tuple(
            Repository(masker.path(Path(top).resolve().name), find_commit(top, "HEAD"))
            for top in sorted(self.repositories)
        )
        skipped = dict(self._skipped.most_common())
        self.coverage = Coverage(repositories, len(self._files), self._versions, skipped)
