"""The ledger: thresholds, verdicts, sources and the adapters of `erase`, in SQLite."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError, DamagedError, Hint
from codeeraser.core.model_id import ModelId
from codeeraser.core.records import Header, from_json, now, to_json
from codeeraser.core.verdict import PROBE_VERSION, Metrics, Verdict
from codeeraser.state.records import Calibration, Erasure, Probing, Trace, Verdicts

T = TypeVar("T")
FORMAT = 2
# Each record is JSON. A table of them is in the order of their last change.
_TABLES: dict[type, str] = {
    Header: "header",
    Calibration: "calibrations",
    Probing: "probings",
    Erasure: "erasures",
    Trace: "traces",
}
_SCHEMA = (
    *(f"CREATE TABLE {table} (name TEXT UNIQUE, record TEXT)" for table in _TABLES.values()),
    "CREATE TABLE verdicts (model TEXT, fingerprint TEXT, context TEXT, memorized INTEGER,"
    " record TEXT, PRIMARY KEY (model, fingerprint, context)) WITHOUT ROWID",
    "CREATE INDEX memorized ON verdicts (model, fingerprint) WHERE memorized",
)
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class Ledger:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self.database, self._path = database, path

    def create(self, key_id: str) -> None:
        for statement in _SCHEMA:
            self._run(statement)
        self.put("", Header(FORMAT, key_id))

    def require_sound(self) -> None:
        if self._run("PRAGMA quick_check") != [("ok",)]:
            raise ledger_damage(self._path)
        for kind in _TABLES:
            self.all(kind)
        for (record,) in self._run("SELECT record FROM verdicts"):
            self._decoded(record, Verdict)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Other writers wait for it. Readers wait only while it commits."""
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        finally:
            self.database.rollback()

    def all(self, kind: type[T]) -> dict[str, T]:
        rows = self._run(f"SELECT name, record FROM {_TABLES[kind]} ORDER BY rowid")
        return {name: self._decoded(record, kind) for name, record in rows}

    def get(self, kind: type[T], name: str) -> T | None:
        rows = self._run(f"SELECT record FROM {_TABLES[kind]} WHERE name = ?", name)
        return self._decoded(rows[0][0], kind) if rows else None

    def put(self, name: str, record: object) -> None:
        """A trace is named by its fingerprint, and any other record by its model's `key`."""
        table = _TABLES[type(record)]
        self._run(f"REPLACE INTO {table} VALUES (?, ?)", name, to_json(record, None))

    def verdicts(self, model_id: ModelId, fingerprint: str) -> dict[str, Verdict]:
        """By context id."""
        query = "SELECT context, record FROM verdicts WHERE model = ? AND fingerprint = ?"
        rows = self._run(query, model_id.key, fingerprint)
        return {context: self._decoded(record, Verdict) for context, record in rows}

    def fingerprints(self, model_id: ModelId, *, memorized: bool = False) -> set[str]:
        which = "INDEXED BY memorized WHERE memorized AND" if memorized else "WHERE"
        rows = self._run(f"SELECT fingerprint FROM verdicts {which} model = ?", model_id.key)
        return {name for (name,) in rows}

    def verdict_names(self) -> set[str]:
        """The fingerprints and context ids of every model's verdicts."""
        query = "SELECT fingerprint FROM verdicts UNION SELECT context FROM verdicts"
        return {name for (name,) in self._run(query)}

    def fill_from(self, other: "Ledger", edit: Callable[[str], str]) -> None:
        """Make this empty database a copy of `other`, with `edit` applied to its text."""
        for statement in other.database.iterdump():
            self._run(edit(statement))

    def add_verdicts(
        self,
        model_id: ModelId,
        thresholds: Metrics | None,
        verdicts: Verdicts,
        reference: str | None = None,
    ) -> None:
        """New thresholds or a new reference discard the stored verdicts, except `memorized`, which
        stands until the secret is probed again.
        """
        old = self.get(Probing, model_id.key)
        reference = reference or (old.reference if old else None)
        thresholds = thresholds or (old.thresholds if old else None)
        # No verdict depends on thresholds that had not been measured.
        asked = PROBE_VERSION, old and old.thresholds and thresholds, reference
        if old and (old.probe_version, old.thresholds, old.reference) != asked:
            self._run("DELETE FROM verdicts WHERE model = ? AND NOT memorized", model_id.key)
        kept = {}
        for name, found in verdicts.items():
            known = self.verdicts(model_id, name)
            kept[name] = {c: v for c, v in found.items() if not _outweighs(known.get(c), v)}
        self.add_probing(Probing(model_id, PROBE_VERSION, now(), thresholds, kept, reference))

    def add_probing(self, probing: Probing) -> None:
        model = probing.model_id.key
        self.put(model, replace(probing, verdicts={}))
        for name, found in probing.verdicts.items():
            for context, verdict in found.items():
                row = model, name, context, verdict.memorized, to_json(verdict, None)
                self._run("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", *row)

    def add_missing(self, probings: Iterable[Probing], traces: Mapping[str, Trace]) -> None:
        for probing in probings:
            if not self.get(Probing, probing.model_id.key):
                self.add_probing(probing)
        for name, trace in traces.items():
            self._run("INSERT OR IGNORE INTO traces VALUES (?, ?)", name, to_json(trace, None))

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self.database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE):
                raise ledger_damage(self._path) from None
            raise cannot_use(self._path, error) from None

    def _decoded(self, record: str, kind: type[T]) -> T:
        try:
            return from_json(record, kind)
        except (ValueError, TypeError):
            raise ledger_damage(self._path) from None


def ledger_damage(path: Path) -> DamagedError:
    return DamagedError(
        f"The ledger {path} is damaged. Restore it from a backup. No release is lost.",
        Hint("To set it aside and probe again", ("refresh",)),
    )


def cannot_use(path: Path, error: sqlite3.Error) -> CodeEraserError:
    return CodeEraserError(
        f"Cannot use {path}: {error}. Check the folder's permissions and free space, or name "
        "another with --state."
    )


def _outweighs(old: Verdict | None, new: Verdict) -> bool:
    """What a reference showed is not taken back by a probe without one."""
    if not (old and old.measures and new.measures) or new.memorized:
        return False
    return old.memorized and old.measures.calibrated > new.measures.calibrated
