import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key, load_key
from codeeraser.ledger import Erasure, Ledger, edit_ledger, read_ledger
from codeeraser.plain import Plain
from codeeraser.subject import Subject, folder_stamp
from codeeraser.verdict import Recall, Status, Verdict

MODEL = Subject("team/coder", "1a2b", "weights-1", "none")
LIMITS = Recall(0.5, {3: 0.2, 5: 0.1, 10: 0.05})
KNOWN, UNKNOWN, ERASED = map(Verdict, (Status.MEMORIZED, Status.NOT_MEMORIZED, Status.ERASED))


def probed(subject=MODEL):
    ledger = Ledger()
    ledger.add_probing(subject, LIMITS, {"a": {"1": KNOWN, "2": UNKNOWN}, "b": {"3": UNKNOWN}})
    return ledger


def erasure(adapter, *secrets, subject=MODEL):
    verdicts = dict.fromkeys(secrets, ERASED)
    return Erasure(replace(subject, adapter=adapter), "out", "full", "", verdicts, frozenset("13"))


def status(ledger, secret, context, model=None):
    return ledger.view(model).standing(secret, context).verdict.status


def test_the_worst_context_decides_and_good_news_needs_the_same_context():
    ledger = probed()
    assert status(ledger, "a", "2") == status(ledger, "a", "new") == Status.MEMORIZED
    assert status(ledger, "b", "3") == Status.NOT_MEMORIZED
    assert status(ledger, "b", "new") == status(ledger, "c", "1") == Status.UNPROBED


def test_a_kinder_quantization_or_threshold_hides_nothing():
    ledger = probed()
    ledger.add_probing(replace(MODEL, quantize="nf4"), LIMITS, {"a": {"1": UNKNOWN}})
    ledger.add_probing(MODEL, replace(LIMITS, ma=0.1), {})
    assert status(ledger, "a", "1") == Status.MEMORIZED
    assert status(ledger, "b", "3") == Status.UNPROBED


def test_verdicts_belong_to_one_set_of_weights():
    ledger = probed()
    ledger.add_erasure(erasure("first", "a"))
    ledger.add_probing(Subject("other", None, "weights-2", "none"), LIMITS, {"a": {"1": KNOWN}})
    assert (status(ledger, "a", "1"), status(ledger, "b", "3")) == ("memorized", "unprobed")
    assert status(ledger, "a", "1", model="team/coder") == Status.ERASED
    assert status(ledger, "a", "1", model="never/probed") == Status.UNPROBED


def test_erased_follows_the_newest_adapter_and_any_later_probe_of_it():
    ledger = probed()
    ledger.add_erasure(erasure("first", "a"))
    ledger.add_erasure(erasure("second", "b"))
    assert status(ledger, "a", "1") == Status.MEMORIZED
    ledger.add_erasure(erasure("third", "a"))
    assert status(ledger, "a", "1") == Status.ERASED
    ledger.add_probing(replace(MODEL, adapter="third"), LIMITS, {"a": {"1": KNOWN}})
    assert status(ledger, "a", "1") == Status.MEMORIZED


def test_erased_holds_only_in_the_contexts_that_a_gate_checked():
    ledger = probed()
    ledger.add_erasure(first := erasure("first", "a"))
    assert [status(ledger, "a", context) for context in "129"] == [
        "erased",
        "memorized",
        "unprobed",
    ]
    ledger.confirm(replace(first, contexts=frozenset("2"), gate="thresholds"))
    ledger.confirm(replace(erasure("another", "a"), contexts=frozenset("2")))
    assert status(ledger, "a", "2") == Status.MEMORIZED
    ledger.confirm(replace(first, contexts=frozenset("2")))
    assert status(ledger, "a", "1") == status(ledger, "a", "2") == Status.ERASED


def test_no_later_pass_of_the_same_adapter_undoes_a_failure(tmp_path):
    first = erasure("first", "a")
    with edit_ledger(tmp_path, load_key()) as ledger:
        ledger.probings = probed().probings
        ledger.add_erasure(first)
        ledger.revoke(replace(first.subject, quantize="nf4"), ["a"])
    ledger = read_ledger(tmp_path, load_key())
    for passes_again in (ledger.confirm, ledger.add_erasure):
        passes_again(first)
        assert status(ledger, "a", "1") == Status.MEMORIZED
    ledger.add_erasure(erasure("second", "a"))
    assert status(ledger, "a", "1") == Status.ERASED


@pytest.mark.parametrize(("secret", "covered"), [("b", "ab"), ("b", "a"), ("never probed", "a")])
def test_what_only_the_adapter_gives_away_is_memorized(secret, covered):
    ledger = probed()
    ledger.add_erasure(first := erasure("first", *covered))
    ledger.add_probing(first.subject, LIMITS, {secret: {"3": KNOWN}})
    assert ledger.view().knows(secret)
    assert (status(ledger, secret, "3"), status(ledger, "a", "1")) == ("memorized", "erased")


def test_a_probe_of_the_original_says_nothing_of_a_model_that_erase_wrote():
    ledger, written = probed(), replace(MODEL, weights="weights-2")
    ledger.add_erasure(erasure(None, "a", subject=written))
    ledger.add_probing(MODEL, LIMITS, {"a": {"1": KNOWN}})
    ledger.add_probing(written, LIMITS, {"a": {"1": UNKNOWN}})
    assert status(ledger, "a", "1") == Status.ERASED


def test_an_overwritten_model_folder_voids_good_news(tmp_path):
    (tmp_path / "model.safetensors").write_text("one")
    subject = replace(MODEL, name=str(tmp_path), stamp=folder_stamp(tmp_path))
    ledger = probed(subject)
    ledger.add_erasure(erasure("first", "a", subject=subject))
    assert (status(ledger, "a", "1"), status(ledger, "b", "3")) == ("erased", "not-memorized")
    (tmp_path / "model.safetensors").write_text("another")
    assert (status(ledger, "a", "1"), status(ledger, "b", "3")) == ("memorized", "unprobed")


def test_writers_at_once_lose_nothing(tmp_path):
    def write(number):
        with edit_ledger(tmp_path, load_key()) as ledger:
            ledger.add_probing(MODEL, LIMITS, {str(number): {"1": KNOWN}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(12)))
    assert len(read_ledger(tmp_path, load_key()).verdicts(MODEL, LIMITS)) == 12
    assert (tmp_path / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:50], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"memorized"', '"fine"'), "is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "newer codeeraser"),
        (lambda text: text.replace(load_key().id, "other"), "another fingerprint key"),
    ],
)
def test_a_ledger_that_cannot_be_trusted_is_an_error_and_is_kept(tmp_path, spoil, message):
    with edit_ledger(tmp_path, load_key()) as ledger:
        ledger.add_probing(MODEL, LIMITS, {"a": {"1": KNOWN}})
    file = tmp_path / "ledger.json"
    file.write_text(spoiled := spoil(file.read_text()))
    with pytest.raises(CodeEraserError, match=message), edit_ledger(tmp_path, load_key()):
        pass
    assert file.read_text() == spoiled


def test_format_1_opens_whole(tmp_path):
    fixture = Path(__file__).parent / "fixtures" / "ledger-1.json"
    shutil.copy(fixture, tmp_path / "ledger.json")
    with edit_ledger(tmp_path, Key(Plain("the key of the fixtures"))) as ledger:
        view = ledger.view()
    secrets = view.probings[0].verdicts
    statuses = [view.standing(s, next(iter(secrets[s]))).verdict.status for s in secrets]
    assert sorted(statuses) == ["erased"] * 4 + ["not-memorized"] * 2
    assert json.loads((tmp_path / "ledger.json").read_text()) == json.loads(fixture.read_text())
