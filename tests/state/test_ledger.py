import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ADAPTER_WEIGHTS, ModelId
from codeeraser.core.settings import load_settings
from codeeraser.model.loading import files
from codeeraser.state.ledger_file import set_aside_if_damaged
from codeeraser.state.status import status
from tests.state.records import KNOWN, LIMITS, MODEL, UNKNOWN, erasure, opened, serve

VERDICTS = {"a": {"1": KNOWN, "2": UNKNOWN}, "b": {"3": UNKNOWN}}


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path / "state") as store:
        store.ledger.add_verdicts(MODEL, LIMITS, VERDICTS)
        yield store


def statuses(store, secrets="ab", model=None):
    return [status(store.served_by_name(model).records(secret)).status for secret in secrets]


def test_a_kinder_quantization_or_threshold_hides_nothing(store):
    store.ledger.add_verdicts(replace(MODEL, quantize="nf4"), LIMITS, {"a": {"1": UNKNOWN}})
    assert statuses(store) == ["memorized", "not-memorized"]
    store.ledger.add_verdicts(MODEL, replace(LIMITS, ma=0.1), {})
    assert statuses(store) == ["memorized", "unprobed"]


def test_verdicts_belong_to_one_set_of_weights(store, tmp_path):
    serve(store, erasure(tmp_path / "first", "a"))
    store.ledger.add_verdicts(ModelId("other", None, "w2", "none"), LIMITS, {"a": {"1": KNOWN}})
    assert statuses(store) == ["memorized", "unprobed"]
    assert statuses(store, model="team/coder") == ["erased", "not-memorized"]
    assert statuses(store, model="never/probed") == ["unprobed", "unprobed"]


def test_erased_follows_the_newest_adapter_and_a_check_changes_no_order(store, tmp_path):
    serve(store, first := erasure(tmp_path / "first", "a"))
    serve(store, erasure(tmp_path / "second", "b"))
    store.add_check(first)
    assert statuses(store) == ["memorized", "erased"]


def test_no_later_pass_of_the_same_adapter_undoes_a_failure(store, tmp_path):
    serve(store, first := erasure(tmp_path / "first", "a"))
    store.add_check(replace(first, model_id=replace(first.model_id, quantize="nf4")).failing("a"))
    for passes_again in (store.add_check, lambda made: serve(store, made)):
        passes_again(first)
        assert statuses(store, "a") == ["memorized"]
    serve(store, erasure(tmp_path / "second", "a"))
    assert statuses(store, "a") == ["erased"]


def test_a_check_adds_no_secret_to_what_an_adapter_covers(store, tmp_path):
    serve(store, erasure(tmp_path / "first", "b"))
    store.add_check(erasure(tmp_path / "first", "ab"))
    assert statuses(store, "a") == ["memorized"]


def test_the_base_adapter_that_is_named_chooses_the_verdicts(store, tmp_path):
    tuned = replace(MODEL, weights="w2", base_adapter=str(tmp_path.resolve()))
    store.ledger.add_verdicts(tuned, LIMITS, {"c": {"1": KNOWN}})
    store.ledger.add_verdicts(MODEL, LIMITS, {"c": {"1": UNKNOWN}})
    assert status(store.served_by_name(MODEL.name, tmp_path).records("c")).status == "memorized"
    assert not store.served_by_name(MODEL.name, tmp_path / "other").probings


def test_the_revision_that_is_named_chooses_the_verdicts(tmp_path):
    with opened(tmp_path / "state") as store:
        for tag, verdict in [("v1", KNOWN), ("v2", UNKNOWN)]:
            fetched = {"revision": f"commit-{tag}", "revision_file": str(tmp_path / "refs" / tag)}
            model = replace(MODEL, weights=tag, **fetched)
            store.ledger.add_verdicts(model, LIMITS, {"c": {"1": verdict}})
        served = (store.served_by_name(MODEL.name, None, r) for r in ("v1", "commit-v2", "v3"))
        found = [status(one.records("c")).status for one in served]
    assert found == ["memorized", "not-memorized", "unprobed"]


def test_good_news_lapses_when_the_hub_cache_has_a_newer_revision(store, tmp_path, monkeypatch):
    for name in ("snapshots/1a2b/config.json", "refs/main"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("1a2b")
    monkeypatch.setattr(files, "locate", lambda _: tmp_path / "snapshots/1a2b")
    model_id = files.identify(load_settings(tmp_path, model=MODEL.name))
    store.ledger.add_verdicts(model_id, LIMITS, {"c": {"1": UNKNOWN}})
    assert statuses(store, "c") == ["not-memorized"]
    (tmp_path / "refs/main").write_text("3c4d")
    assert statuses(store, "c") == ["unprobed"]


@pytest.mark.parametrize("harm", [lambda f: f.write_text("fir"), lambda f: f.unlink()])
def test_an_adapter_that_is_not_what_passed_erases_nothing(store, tmp_path, harm):
    serve(store, erasure(tmp_path / "first", "a"))
    harm(store.folder / "current" / ADAPTER_WEIGHTS)
    verdict = status(store.served_by_name(None).records("a")).verdict
    assert verdict.memorized and "missing or changed" in verdict.reason


def test_what_erase_wrote_is_on_record_and_is_not_served(store, tmp_path):
    store.add_erasure(made := erasure(tmp_path / "trial", "a"))
    assert store.erasures_of(made.model_id) == [made]
    assert statuses(store) == ["memorized", "not-memorized"]


@pytest.mark.parametrize("other", ["other weights", "two"])
def test_other_weights_void_good_news_even_at_the_same_size_and_time(store, tmp_path, other):
    (file := tmp_path / "model.safetensors").write_text("one")
    model_id, times = replace(MODEL, name=str(tmp_path)), (0, file.stat().st_mtime_ns)
    store.ledger.add_verdicts(replace(model_id, **model_id.signs_now()), LIMITS, {})
    serve(store, erasure(tmp_path / "first", "a"))
    assert statuses(store) == ["erased", "not-memorized"]
    file.write_text(other)
    os.utime(file, ns=times)
    assert statuses(store) == ["memorized", "unprobed"]


def test_writers_and_readers_at_once_lose_nothing(tmp_path):
    def write(number):
        with opened(tmp_path) as store, store.ledger.transaction():
            store.ledger.add_verdicts(MODEL, LIMITS, {str(number): {"1": KNOWN}})
        with opened(tmp_path, "read") as store:
            return statuses(store, [str(number)])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write, range(12))) == [["memorized"]] * 12
    with opened(tmp_path, "read") as store:
        assert len(store.ledger.fingerprints(MODEL)) == 12
    assert (tmp_path / ".gitignore").read_text() == "*\n"


def test_a_transaction_that_fails_leaves_nothing(store):
    with pytest.raises(KeyboardInterrupt), store.ledger.transaction():
        store.ledger.add_verdicts(MODEL, LIMITS, {"c": {"1": KNOWN}})
        raise KeyboardInterrupt
    assert statuses(store, "c") == ["unprobed"]


def executing(statement):
    def spoil(file):
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.execute(statement)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:5000]), "is damaged"),
        (lambda file: file.write_bytes(b""), "is damaged"),
        (lambda file: file.write_text("{}" * 999), "is damaged"),
        (executing('UPDATE verdicts SET record = \'{"status": "fine"}\''), "is damaged"),
        (executing("UPDATE probings SET record = replace(record, '0.5', '1e999')"), "is damaged"),
        (executing("UPDATE header SET record = '{\"format\": 99}'"), "newer codeeraser"),
        (executing("UPDATE header SET record = '{\"format\": 2}'"), "another fingerprint key"),
    ],
)
def test_a_ledger_that_cannot_be_trusted_is_an_error_and_is_kept(store, spoil, message):
    spoil(file := store.folder / "ledger.sqlite")
    spoiled = file.read_bytes()
    with pytest.raises(CodeEraserError, match=message), opened(store.folder) as again:
        statuses(again)
    assert file.read_bytes() == spoiled
    if message == "is damaged":
        assert set_aside_if_damaged(store.folder, load_key()).read_bytes() == spoiled
        with opened(store.folder) as again:
            assert statuses(again, "a") == ["unprobed"]
