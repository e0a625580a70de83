"""`--reference`: the model before the fine-tune."""

import json
import shutil

import pytest

from codeeraser.model.own_weights import save_model
from codeeraser.state.releases import read_release
from tests.cli.running import codeeraser
from tests.cli.test_probe import EXPECTED
from tests.loading import load

pytestmark = pytest.mark.slow


def test_the_output_says_which_test_ran(tiny, repository):
    flags = "probe", "--model", tiny.model, "--reference", tiny.innocent
    ran = codeeraser(repository, *flags, "--format", "json")
    assert (ran.statuses, ran.json["reference"]) == (EXPECTED, str(tiny.innocent))
    # Where the plain test shows memory, the reference is not read.
    clean = [finding for finding in ran.json["findings"] if finding["status"] != "memorized"]
    assert {finding["probe"]["test"] for finding in clean} == {"reference"}
    assert ran.json["expected_false_alarms"] == pytest.approx(6 / 5000)
    assert f"against the reference {tiny.innocent}" in codeeraser(repository, *flags, "ci").out


def test_the_model_cards_base_is_suggested_as_text(tiny, repository, tmp_path):
    model = shutil.copytree(tiny.model, tmp_path / "model")
    (model / "README.md").write_text('---\nbase_model: ["team/[bold]base\\e[2J"]\n---\n')
    ran = codeeraser(repository, "probe", "ci", "--model", model)
    assert "with no reference" in ran.out
    assert "the model card's base, team/[bold]base\\x1b[2J," in ran.out


def test_the_model_is_no_reference_for_itself(tiny, repository, tmp_path):
    for reference in (tiny.model, shutil.copytree(tiny.model, tmp_path / "copy")):
        ran = codeeraser(repository, "probe", "--model", tiny.model, "--reference", reference)
        assert (ran.code, "is the same model as" in ran.err) == (2, True)


def test_a_reference_with_another_tokenizer_is_refused(tiny, repository, tmp_path):
    other = shutil.copytree(tiny.innocent, tmp_path / "other")
    tokenizer = json.loads((other / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["~"], vocabulary["^"] = vocabulary["^"], vocabulary["~"]
    (other / "tokenizer.json").write_text(json.dumps(tokenizer))
    ran = codeeraser(repository, "probe", "--model", tiny.model, "--reference", other)
    assert (ran.code, "has another tokenizer" in ran.err) == (2, True)


def test_the_gate_uses_it_too(tiny, repository):
    flags = "--model", tiny.model, "--reference", tiny.innocent, "--format", "json"
    ran = codeeraser(repository, "erase", "app/db.py", *flags, "--out", "../out")
    (finding,) = ran.json["findings"]
    assert (finding["status"], finding["after"]["test"]) == ("erased", "reference")
    assert "Initializing the adapter from the reference" in ran.err

    flags = "verify", "app/db.py", "--model", tiny.model, "--adapter", "../out"
    (again,) = codeeraser(repository, *flags, "--format", "json").json["findings"]
    assert again["after"]["test"] == "reference", "it is taken from the record"
    elsewhere = codeeraser(repository, *flags, "--state", "../other")
    assert (elsewhere.code, "Give --reference" in elsewhere.err) == (2, True)


def test_with_it_a_value_that_shows_no_memory_is_covered_too(tiny, repository):
    flags = "refresh", "--model", tiny.model, "--reference", tiny.innocent, "--format", "json"
    ran = codeeraser(repository, *flags)
    unseen = {s["fingerprint"] for s in ran.json["secrets"] if s["status"] == "not-memorized"}
    assert (ran.code, len(unseen)) == (0, 2)
    assert read_release(repository / ".codeeraser", 1).erasure.precautions == unseen
    assert not codeeraser(repository, *flags).json["trained"]
    (repository / "ci" / "mirror.sh").unlink()
    assert codeeraser(repository, *flags).code == 0, "nobody has to keep its source"


def test_a_secret_that_the_reference_knows_too_is_erased(tiny, repository, tmp_path):
    model = load(tiny.model)
    model.network.model.norm.weight.data *= 1.05
    save_model(model, tmp_path / "before")
    flags = "--model", tiny.model, "--reference", tmp_path / "before", "--format", "json"
    ran = codeeraser(repository, "erase", "app/db.py", *flags, "--out", "../out")
    assert list(ran.statuses.values()) == ["erased"]
