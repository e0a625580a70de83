"""Opening the ledger, and making it from the JSON of format 1 and from the releases."""

import sqlite3
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from codeeraser.core.errors import CodeEraserError, DamagedError
from codeeraser.core.keys import Key
from codeeraser.core.records import Header, now, read_record
from codeeraser.core.storage import flush, locked, writing
from codeeraser.state.layout import (
    FORMAT_1_FILE,
    LEDGER_FILE,
    STATE_LOCK,
    release_numbers,
    require_untracked,
)
from codeeraser.state.ledger import FORMAT, Ledger, cannot_use, ledger_damage
from codeeraser.state.records import Calibration, Erasure, LedgerFormat1
from codeeraser.state.releases import read_release

_SECONDS_TO_WAIT = 300


def open_ledger(state: Path, key: Key, *, write: bool) -> Ledger:
    """A writer migrates format 1. A reader leaves the folder as it is, and migrates in memory."""
    path = state / LEDGER_FILE
    with locked(state, STATE_LOCK) if write else nullcontext():
        old = None if path.exists() else _format_1(state, key)
        # Asked again, since a writer may have migrated while this reader looked.
        if not path.exists():
            if not write:
                return _filled(connect(None), state, key, old)
            _create(state, key, old)
        if write:
            (state / FORMAT_1_FILE).unlink(missing_ok=True)
    ledger = connect(path)
    if (header := ledger.get(Header, "")) is None:
        raise ledger_damage(path)
    header.require_usable(path, key, FORMAT)
    return ledger


def copy_in_memory(ledger: Ledger | None, key: Key) -> Ledger:
    copy = connect(None)
    if ledger:
        ledger.database.backup(copy.database)
    else:
        copy.create(key.id)
    return copy


def set_aside_if_damaged(state: Path, key: Key) -> Path | None:
    """Where a damaged ledger was moved to. A new one has what the releases know."""
    require_untracked(state)
    with locked(state, STATE_LOCK):
        with suppress(DamagedError), closing(open_ledger(state, key, write=False).database) as db:
            Ledger(db, state / LEDGER_FILE).require_sound()
            return None
        path = state / (LEDGER_FILE if (state / LEDGER_FILE).exists() else FORMAT_1_FILE)
        kept = path.with_stem(f"ledger-damaged-{now()[:19].replace(':', '')}")
        with writing(kept):
            path.replace(kept)
        _create(state, key, None)
    return kept


def connect(path: Path | None, mode: str = "rw") -> Ledger:
    """Readers open it writable too, so that SQLite can roll back a killed writer's journal."""
    uri = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
    try:
        database = sqlite3.connect(uri, _SECONDS_TO_WAIT, isolation_level=None, uri=True)
    except sqlite3.Error as error:
        raise cannot_use(path or Path(), error) from None
    return Ledger(database, path or Path(LEDGER_FILE))


def _format_1(state: Path, key: Key) -> LedgerFormat1 | None:
    path = state / FORMAT_1_FILE
    return read_record(path, LedgerFormat1, ledger_damage(path), key)


def _create(state: Path, key: Key, old: LedgerFormat1 | None) -> None:
    """The ledger is built under another name, so a kill leaves no half of one."""
    draft = state / f".{LEDGER_FILE}.new"
    with writing(state / LEDGER_FILE):
        # A journal that has lost its database would be played back into this one.
        for stale in (*state.glob(f"{draft.name}*"), state / f"{LEDGER_FILE}-journal"):
            stale.unlink(missing_ok=True)
        _filled(connect(draft, "rwc"), state, key, old).database.close()
        draft.replace(state / LEDGER_FILE)
        flush(state)


def _filled(ledger: Ledger, state: Path, key: Key, old: LedgerFormat1 | None) -> Ledger:
    releases = []
    for number in reversed(release_numbers(state)):
        # One that cannot be read stops nothing. `releases` shows what is wrong with it.
        with suppress(CodeEraserError):
            releases.append(read_release(state, number, key))
    with ledger.transaction():
        ledger.create(key.id)
        probed = {probing.model_id.key for probing in old.probings} if old else set()
        for release in releases:
            unknown = release.probing.model_id.key not in probed
            ledger.add_missing([release.probing] if unknown else [], release.traces)
        if old:
            for probing in old.probings:
                ledger.add_probing(probing)
            records: list[Calibration | Erasure] = [*old.calibrations, *old.erasures]
            for record in records:
                ledger.put(record.model_id.key, record)
            for name, trace in old.traces.items():
                ledger.put(name, trace)
    return ledger
