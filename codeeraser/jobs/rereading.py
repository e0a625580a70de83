"""The overview and the report for an editor, which asks again after every change."""

from dataclasses import replace
from pathlib import Path

from codeeraser.core.extras import require
from codeeraser.core.model_id import FileStamp, file_stamp
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.jobs.status import StatusResult, team_status
from codeeraser.scan.files.entries import Entry
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.keys import state_key

# The files and versions in which this process has found nothing. A version has no stamp.
_clean: dict[bytes, FileStamp] = {}


class _CleanEntries(CleanBlobs):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, state_key(settings))
        # Taken before a file is read, so that a change in between is not missed.
        self._stamps: dict[bytes, FileStamp] = {}

    def __contains__(self, entry: Entry) -> bool:
        name = self._name(entry)
        stamp = self._stamps[name] = None if entry.commit else file_stamp(Path(entry.path))
        is_unchanged = name in _clean and _clean[name] == stamp and not entry.imported
        return is_unchanged or super().__contains__(entry)

    def add(self, entry: Entry) -> None:
        if entry.clean and (name := self._name(entry)) in self._stamps:
            _clean[name] = self._stamps[name]


def read_overview(settings: Settings) -> StatusResult:
    """What `status` gives in the working directory."""
    return team_status((), replace(settings, jobs=1), Progress(), _CleanEntries(settings))


def read_report(settings: Settings, number: int) -> str:
    require("The report", "ml", "jinja2")
    from codeeraser.jobs.report import current_report

    asked = replace(settings, jobs=1), number, Progress(), _CleanEntries(settings)
    return current_report(*asked, paths=())
