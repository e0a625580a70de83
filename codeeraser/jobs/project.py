"""A folder's settings, baselines and verdicts, kept current for an editor.

A bad one never stops the scanning.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import TypeVar

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.model_id import ADAPTER_CONFIG, ADAPTER_WEIGHTS, FileStamp, file_stamp
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import GITLEAKS, SETTINGS_FILE, Settings, default_paths, load_settings
from codeeraser.core.storage import write_atomically
from codeeraser.core.verdict import Status, Verdict
from codeeraser.jobs.finder import Finder
from codeeraser.jobs.status import StatusResult
from codeeraser.scan.allowing import detect_secrets_baseline
from codeeraser.scan.files.git import repository_of
from codeeraser.scan.trees import Trees
from codeeraser.state import layout
from codeeraser.state.discovered import with_discovered
from codeeraser.state.keys import key_sources, state_key
from codeeraser.state.records import Release, Source, Trace
from codeeraser.state.shared_file import SharedVerdicts, read_shared
from codeeraser.state.status import Standing
from codeeraser.state.statuses import Statuses
from codeeraser.state.store import Store

T = TypeVar("T")


class Change(Enum):
    VERDICTS = auto()
    FINDINGS = auto()


class Project:
    # What `status` last gave for the folder. None until then, and after a fault.
    overview: StatusResult | None
    _statuses: Statuses

    def __init__(self, folder: Path, model: str | None) -> None:
        """`folder` is spelled as the editor spells it, which may be through a link."""
        self.folder, self.real, self._model = folder, folder.resolve(), model
        self._store: Store | None = None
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
        return self._statuses.shared.notice

    @property
    def release(self) -> Release | None:
        """The current one, unless the model's files have changed since it was made."""
        served = self._statuses.served
        return served.release if served and not served.model_doubt else None

    @property
    def probed(self) -> str:
        """When a job last used the model."""
        served = self._statuses.served
        return served.probings[-1].at if served and served.probings else ""

    @property
    def missing(self) -> frozenset[str]:
        return self._statuses.missing

    @property
    def gone(self) -> frozenset[str]:
        return self._statuses.gone

    def follow(self, overview: StatusResult | None) -> bool:
        """A status depends on the sources that the overview found. True if those have changed."""
        self.overview, served, shared = overview, self._statuses.served, self._statuses.shared
        missing, gone = map(frozenset, (overview.missing, overview.gone) if overview else ((), ()))
        if changed := (missing, gone) != (self.missing, self.gone):
            self._statuses = Statuses(served, shared, missing, gone)
        return changed

    def choose(self, model: str | None) -> None:
        """In place of the model that the settings name, from the next `refresh` on."""
        self._model, self._is_outdated = model, True

    def save_model(self) -> Path:
        """Write the chosen model to the file that the command line reads too."""
        import tomlkit

        root, model = self.settings.root, Path(self.settings.model_name)
        file, project = root / SETTINGS_FILE, root / "pyproject.toml"
        try:
            if not file.exists() and project.is_file() and b"codeeraser" in project.read_bytes():
                tools = tomlkit.parse(project.read_bytes().decode("utf-8-sig")).get("tool", {})
                file = project if "codeeraser" in tools else file
            text = file.read_bytes().decode("utf-8-sig") if file.exists() else ""
            table = document = tomlkit.parse(text)
        except (OSError, ValueError):
            raise CodeEraserError(f"Cannot edit {file}. Set `model` there by hand.") from None
        table = document["tool"]["codeeraser"] if file == project else table
        inside = model.relative_to(root) if model.is_relative_to(root) else model
        table["model"] = inside.as_posix()
        write_atomically(file, tomlkit.dumps(document))
        self.choose(None)
        return file

    def deciding_places(self, fingerprint: str) -> tuple[set[str], list[Source]]:
        """The contexts in which the model gave a secret away most easily, and their sources."""
        served, worst = self._statuses.served, self.standing(fingerprint).verdict
        if not (served and worst.memorized):
            return set(), []
        contexts = {
            context
            for _, verdicts in served.records(fingerprint).probed
            for context, verdict in verdicts.items()
            if verdict.memorized and verdict.risk == worst.risk
        }
        trace = served.ledger.get(Trace, fingerprint)
        return contexts, [s for s in (trace.sources if trace else ()) if s.context in contexts]

    def touch(self, path: Path) -> None:
        """That file has changed. It may hold the settings of a repository inside this one."""
        names = SETTINGS_FILE, GITLEAKS, self.settings.baseline.name
        self._is_outdated |= path.name in names and self.locate(path) not in self._sources

    def locate(self, path: Path) -> Path:
        """The path as the settings and the baselines know it."""
        return self.real / path.relative_to(self.folder)

    def shortened(self, text: str) -> str:
        """With the paths that lie inside the folder given from there."""
        return re.sub(rf"(?<!\S){re.escape(f'{self.real}{os.sep}')}", "", text)

    def standing(self, fingerprint: str) -> Standing:
        found = _attempt(lambda: self._statuses.standing(fingerprint), self._shared_faults)
        return found or Standing(Verdict(Status.UNPROBED, "its verdict cannot be read"))

    def own_status(self, fingerprint: str) -> Status:
        """Without the shared verdicts, as erasing sees it."""
        found = _attempt(lambda: self._statuses.own(fingerprint), self._shared_faults)
        return found.status if found else Status.UNPROBED

    def refresh(self) -> Change | None:
        """Read again whatever has changed on disk, and say what that bears on."""
        if self._is_outdated or any(
            file_stamp(path) != stamp for path, stamp in self._sources.items()
        ):
            self._load_settings()
            return Change.FINDINGS
        if (self._state_stamps(), self._served_stamps()) != self._verdict_stamps:
            self._load_verdicts()
            return Change.VERDICTS
        return None

    def _load_settings(self) -> None:
        faults: list[str] = []
        self._is_outdated = False
        self._sources: dict[Path, FileStamp] = {}
        names = SETTINGS_FILE, "pyproject.toml"
        self._watch(folder / name for folder in (self.real, *self.real.parents) for name in names)
        loaded = _attempt(lambda: load_settings(self.real, model=self._model), faults)
        settings = loaded or Settings(self.real, **default_paths(self.real))
        self._watch(key_sources(settings))
        key = _attempt(lambda: state_key(settings, must_last=False), faults)
        self._watch([settings.state / layout.DISCOVERED_FILE])
        settings = (key and _attempt(lambda: with_discovered(settings, key), faults)) or settings
        # Without its settings, nobody can say which ledger and which model are meant.
        self._has_ledger = bool(key and loaded)
        self._watch([settings.baseline, settings.root / detect_secrets_baseline.FILE_NAME])
        self._watch([settings.root / GITLEAKS])
        # What cannot be used is left out. No file has this path, so it holds no baseline.
        nowhere = self.real / secrets.token_hex(16)
        bare = Settings(nowhere, **default_paths(nowhere))
        lesser = replace(settings, baseline=nowhere), replace(bare, rules=settings.rules), bare
        tried = (_attempt(partial(Trees, one), faults) for one in (settings, *lesser))
        trees = next(filter(None, tried))
        self.finder = Finder(trees, key or Key(SecretText(secrets.token_hex(32))))
        own = _attempt(lambda: load_settings(self.real), []) if self._model else loaded
        # The command line would use another model than this one.
        self.model_is_unsaved = bool(loaded and own and own.model != loaded.model)
        self.settings, self._settings_faults = settings, faults
        self.overview = None
        self._load_verdicts()

    def _watch(self, paths: Iterable[Path]) -> None:
        """Called before they are read, so that a change in between is not missed."""
        self._sources |= {path: file_stamp(path) for path in paths}

    def _load_verdicts(self) -> None:
        settings, key, stamps = self.settings, self.finder.key, self._state_stamps()
        self._ledger_faults: list[str] = []
        self._shared_faults: list[str] = []
        if self._store:
            self._store.close()
        self._store = served = shared = None
        if self._has_ledger:
            store = self._store = _attempt(lambda: Store(settings.state, key), self._ledger_faults)
            if store:
                served = _attempt(
                    lambda: store.served_as(settings),
                    self._ledger_faults,
                )
            shared = _attempt(
                lambda: read_shared(settings.verdicts, key, settings.model), self._shared_faults
            )
        self._statuses = Statuses(served, shared or SharedVerdicts(settings.verdicts, key))
        self.follow(self.overview)
        self._verdict_stamps = stamps, self._served_stamps()

    def _state_stamps(self) -> list[FileStamp]:
        state = self.settings.state
        names = [layout.LEDGER_FILE, layout.FORMAT_1_FILE, layout.ROTATIONS_FILE]
        names += layout.CURRENT_FILE, layout.CURRENT_LINK, f"{layout.CURRENT_LINK}/../release.json"
        # Git's index says whether the ledger is tracked, and a checkout writes it last.
        index = [top / ".git" / "index"] if (top := repository_of(state)) else []
        return list(map(file_stamp, (*(state / n for n in names), self.settings.verdicts, *index)))

    def _served_stamps(self) -> list[object]:
        """Good news lapses when the model's or the adapter's files change."""
        served, names = self._statuses.served, (ADAPTER_CONFIG, ADAPTER_WEIGHTS, "../release.json")
        if served is None:
            return []
        files = [Path(served.erasure.folder, name) for name in names] if served.erasure else []
        return [*map(file_stamp, files), *(p.model_id.signs_now() for p in served.probings[-1:])]


def _attempt(load: Callable[[], T], faults: list[str]) -> T | None:
    try:
        return load()
    except CodeEraserError as error:
        faults += [] if str(error) in faults else [str(error)]
        return None
