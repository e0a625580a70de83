"""Counting what a scan read, for whoever must judge a release by it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.files.entries import Entry, real_path, shown_path
from codeeraser.scan.files.versions import find_commit
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.text.filetypes import PLAIN_DATA_ENDINGS, data_ending
from codeeraser.scan.workers import Result
from codeeraser.state.manifest import Coverage, Repository

MISSING = "`expect` lists it, and nothing of it was read; restore it, or name it as a PATH"
# About how many times smaller a compressed data set is than its text.
_PACKING = 4


class Tally:
    def __init__(self, root: Path, expected: Sequence[Path] = ()) -> None:
        self.repositories: set[str] = set()
        self.coverage = Coverage()
        self._root, self._listed, self._expected = root, expected, list(map(real_path, expected))
        # The size of each of today's files, and the values in any version of each path.
        self._sizes: dict[str, int] = {}
        self._values = defaultdict[str, set[SecretText]](set)
        self._versions = 0
        self._skipped = Counter[str]()

    def add(self, result: Result) -> None:
        if isinstance(result, Skipped):
            self._skipped[result.reason] += 1
            return
        if isinstance(result, Document) and result.findings:
            self._values[result.path].update(finding.value for finding in result.findings)
        if result.repository:
            self.repositories.add(result.repository)
            self._versions += isinstance(result, Entry) or not result.row
        elif isinstance(result, Entry):
            is_packed = data_ending(result.path) not in ("", *PLAIN_DATA_ENDINGS)
            self._sizes[result.path] = result.size * (_PACKING if is_packed else 1)
        else:
            self._sizes.setdefault(result.path, len(result.text.reveal()))

    def close(self, masker: Masker) -> list[Skipped]:
        """Gives what is expected and missing. Call it right after the scan: by the end of a
        night's training, HEAD may have moved.
        """
        commits = {real_path(top): find_commit(top, "HEAD") for top in self.repositories}
        rows = {*commits, *self._expected}

        @cache
        def rows_of(path: str) -> set[Path]:
            real = real_path(path)
            return rows.intersection([real, *real.parents])

        def holders(path: str) -> set[Path]:
            folder, _, name = path.rpartition("/")
            return rows_of(path if name in names else folder)

        names = {path.name for path in (*self._listed, *self._expected)}
        files = Counter(row for name in self._sizes for row in holders(name))
        values = defaultdict[Path, set[SecretText]](set)
        for name, own in self._values.items():
            for row in holders(name):
                values[row] |= own
        missing = [row for row in self._expected if not files[row]]
        self._skipped.update([MISSING] * len(missing))
        shown = {row: masker.path(self._name(row)) for row in sorted(rows)}
        listed = tuple(
            Repository(name, commits.get(row), files[row], len(values[row]), row in missing)
            for row, name in shown.items()
        )
        skipped = dict(self._skipped.most_common())
        counts = len(self._sizes), self._versions, skipped, sum(self._sizes.values())
        self.coverage = Coverage(listed, *counts)
        return [Skipped(shown_path(row), MISSING, failed=True) for row in missing]

    def _name(self, row: Path) -> str:
        return row.relative_to(self._root).as_posix() if self._root in row.parents else row.name
