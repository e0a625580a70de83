"""A folder's settings, baselines and verdicts, kept current. A bad one never stops the scanning."""

import os
import re
import secrets
from collections.abc import Callable, Iterable
from enum import Enum, auto
from pathlib import Path
from typing import TypeVar

from codeeraser.config import SETTINGS_FILE, Settings, default_paths, load_settings
from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key, load_key
from codeeraser.ledger import LEDGER_FILE, Erasure, Ledger, Standing
from codeeraser.ledger.shelf import CURRENT_LINK, RECORD_FILE
from codeeraser.pipeline.reporting import is_wanted, read_own_ledger
from codeeraser.plain import Plain
from codeeraser.scan import detect_secrets_baseline
from codeeraser.scan.allowlist import Allowlist
from codeeraser.scan.engine import Scanner
from codeeraser.scan.entries import exclusion
from codeeraser.scan.git import repository_of
from codeeraser.sharing.combining import Verdicts
from codeeraser.sharing.reading import Shared, read_shared
from codeeraser.verdict import Status
from codeeraser_lsp.options import Options
from codeeraser_lsp.spots import Scanned, Spot, Spotter

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None


class Change(Enum):
    VERDICTS = auto()
    FINDINGS = auto()


def file_stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    # `cp -p` keeps the time of modification, and `chmod` changes only the other one.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Project:
    """`folder` is spelled as the editor spells it, which may be through a link."""

    def __init__(self, folder: Path, options: Options, encoding: str, *, in_workspace: bool):
        self.folder, self.real = folder, folder.resolve()
        self.options, self.in_workspace = options, in_workspace
        self._encoding = encoding
        self._load_settings()

    @property
    def faults(self) -> list[str]:
        """Those that stand in the way of a probe, which a bad shared file does not."""
        return self._settings_faults + self._ledger_faults

    @property
    def all_faults(self) -> list[str]:
        return self.faults + self._shared_faults

    @property
    def notice(self) -> str:
        return self._verdicts.notice

    def locate(self, path: Path) -> Path:
        """The path as the settings and the baselines know it."""
        return self.real / path.relative_to(self.folder)

    def shortened(self, text: str) -> str:
        """With the paths that lie inside the folder given from there."""
        return re.sub(rf"(?<!\S){re.escape(f'{self.real}{os.sep}')}", "", text)

    def standing(self, spot: Spot) -> Standing:
        return self._verdicts.standing(spot.fingerprint, spot.context)

    def erasure(self, spot: Spot) -> Erasure | None:
        """The one that covers this value, even if not after the text that it stands after here."""
        view = self._verdicts.view
        erasure = None if view.stale else view.erasure
        return erasure if erasure and spot.fingerprint in erasure.verdicts else None

    def erased_somewhere(self, spot: Spot) -> bool:
        return bool(self.erasure(spot)) or self._verdicts.erased_by_team(spot.fingerprint)

    def listed(self, scanned: Scanned) -> list[tuple[Spot, Standing]]:
        """What `scan` would list."""
        judged = ((s, self.standing(s)) for s in scanned.spots if not s.finding.allowed)
        return [
            (s, at) for s, at in judged if is_wanted(s.finding, at.verdict.status, self.settings)
        ]

    def refresh(self) -> Change | None:
        """Read again whatever has changed on disk, and say what that bears on."""
        if any(file_stamp(path) != stamp for path, stamp in self._sources.items()):
            self._load_settings()
            return Change.FINDINGS
        if (self._store_stamps(), self._model_stamps()) != self._verdict_stamps:
            self._load_verdicts()
            return Change.VERDICTS
        return None

    def _load_settings(self) -> None:
        faults: list[str] = []
        self._sources: dict[Path, Stamp] = {}
        names = SETTINGS_FILE, "pyproject.toml"
        self._watch(folder / name for folder in (self.real, *self.real.parents) for name in names)
        loaded = _attempt(
            lambda: load_settings(self.real, model=self.options.model or None), faults
        )
        key = _attempt(lambda: load_key(must_last=False), faults)
        # Without its settings, nobody can say which ledger and which model are meant.
        self._ledger_key = key if loaded else None
        settings = loaded or Settings(self.real, **default_paths(self.real))
        self._watch([settings.baseline, settings.root / detect_secrets_baseline.FILE_NAME])
        self.spotter = Spotter(
            _attempt(lambda: Scanner(settings.rules), faults) or Scanner(),
            _attempt(lambda: Allowlist(settings.root, settings.baseline), faults),
            _attempt(lambda: exclusion(settings.exclude, settings.root), faults)
            or exclusion((), settings.root),
            key or Key(Plain(secrets.token_hex(32))),
            self._encoding,
        )
        self.settings, self._settings_faults = settings, faults
        self._load_verdicts()

    def _watch(self, paths: Iterable[Path]) -> None:
        """Called before they are read, so that a change in between is not missed."""
        self._sources |= {path: file_stamp(path) for path in paths}

    def _load_verdicts(self) -> None:
        settings, stamps = self.settings, self._store_stamps()
        self._ledger_faults: list[str] = []
        self._shared_faults: list[str] = []
        ledger, shared = None, None
        if key := self._ledger_key:
            ledger = _attempt(lambda: read_own_ledger(settings.state, key), self._ledger_faults)
            shared = _attempt(
                lambda: read_shared(settings.verdicts, key, settings.model), self._shared_faults
            )
        if shared and not ledger:
            # The ledger that cannot be read may contradict the file's good news.
            shared = Shared(
                tuple(r for r in shared.records if r.verdict.status is Status.MEMORIZED)
            )
        self._verdicts = Verdicts((ledger or Ledger()).view(settings.model), shared or Shared())
        self._verdict_stamps = stamps, self._model_stamps()

    def _store_stamps(self) -> list[Stamp]:
        """A rollback moves the link to the current release, and may leave the ledger as it is."""
        state = self.settings.state
        current = state / CURRENT_LINK
        files = state / LEDGER_FILE, current, current / ".." / RECORD_FILE, self.settings.verdicts
        # Git's index says whether the ledger is tracked, and a checkout writes it last.
        index = [top / ".git" / "index"] if (top := repository_of(state)) else []
        return [file_stamp(file) for file in (*files, *index)]

    def _model_stamps(self) -> list[str | None]:
        """Good news lapses when the model's files change, though the ledger does not."""
        return [probing.subject.stamp_now() for probing in self._verdicts.view.probings]


def _attempt(load: Callable[[], T], faults: list[str]) -> T | None:
    try:
        return load()
    except CodeEraserError as error:
        faults.append(str(error))
        return None
