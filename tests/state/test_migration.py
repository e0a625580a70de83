"""Migrating the ledger of format 1."""

import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.records import from_json
from codeeraser.state.records import Calibration, Erasure, LedgerFormat1, Probing, Trace
from tests.state.records import opened

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("CODEERASER_KEY", "the key of the fixtures")


def assert_whole(state, fixture, mode):
    old = from_json(fixture.read_bytes(), LedgerFormat1)
    with opened(state, mode) as store:
        ledger = store.ledger
        assert list(ledger.all(Calibration).values()) == old.calibrations
        assert (list(ledger.all(Erasure).values()), ledger.all(Trace)) == (old.erasures, old.traces)
        assert [p.model_id for p in ledger.all(Probing).values()] == [
            p.model_id for p in old.probings
        ]
        for probing in old.probings:
            names = ledger.fingerprints(probing.model_id)
            assert {n: ledger.verdicts(probing.model_id, n) for n in names} == probing.verdicts


@pytest.mark.parametrize("name", ["ledger-1.json", "ledger-1-traces.json"])
def test_a_reader_writes_nothing_and_a_writer_migrates_it_whole(tmp_path, name):
    shutil.copy(FIXTURES / name, tmp_path / "ledger.json")
    assert_whole(tmp_path, FIXTURES / name, "read")
    assert [path.name for path in tmp_path.iterdir()] == ["ledger.json"]
    assert_whole(tmp_path, FIXTURES / name, "write")
    assert [path.name for path in tmp_path.glob("ledger*")] == ["ledger.sqlite"]
    assert_whole(tmp_path, FIXTURES / name, "read")


def test_format_2_is_still_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as database:
        database.executescript((FIXTURES / "ledger-2.sql").read_text())
    assert_whole(tmp_path, FIXTURES / "ledger-1-traces.json", "read")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_of_the_migration_loses_nothing(tmp_path):
    fixture, outcomes = FIXTURES / "ledger-1.json", set()
    for last_call in range(0, 10_000, 7):
        (state := tmp_path / str(last_call)).mkdir()
        shutil.copy(fixture, state / "ledger.json")
        if not (child := os.fork()):
            migrate_until(state, last_call)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcomes.add(tuple(sorted(path.name for path in state.glob("*sqlite*"))))
        assert_whole(state, fixture, "read")
        assert_whole(state, fixture, "write")
        if code != -signal.SIGKILL:
            break
    assert code == 0
    assert outcomes >= {
        (),
        (".ledger.sqlite.new", ".ledger.sqlite.new-journal"),
        ("ledger.sqlite",),
    }


def migrate_until(state, last_call):
    calls = iter(range(last_call))

    def count(frame, event, _argument):
        ours = event == "c_call" and "codeeraser/state/" in frame.f_code.co_filename
        if ours and next(calls, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.setprofile(count)
        with opened(state):
            os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:50], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"memorized"', '"fine"'), "is damaged"),
        (lambda text: text.replace('"ma": 1.0', f'"ma": {10**400}'), "is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "newer codeeraser"),
        (lambda text: text.replace('"key_id": "', '"key_id": "x'), "another fingerprint key"),
    ],
)
def test_one_that_cannot_be_trusted_is_not_migrated(tmp_path, spoil, message):
    (tmp_path / "ledger.json").write_text(spoil((FIXTURES / "ledger-1.json").read_text()))
    with pytest.raises(CodeEraserError, match=message):
        opened(tmp_path)
    assert not (tmp_path / "ledger.sqlite").exists()
