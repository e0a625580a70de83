"""Names in running text, found by the model that `--names` downloads."""

import json

import pytest

from codeeraser import CodeEraserError
from codeeraser.core import extras
from codeeraser.core.settings import NAMES_MODEL, load_settings
from tests.cli.running import codeeraser
from tests.scan.fakes import found, write

pytest_plugins = ["tests.scan.folders"]

SENTENCE = "Yesterday Marta Lindholm showed Osei's notes on testing to the team in Lisbon."


@pytest.mark.slow
def test_names_are_found_in_sentences_and_comments_but_not_in_code(folder):
    rules = load_settings(names_model="dslim/bert-base-NER").rules
    # A repository's folder of that name must not stand in for the model.
    write(folder, {"dslim/bert-base-NER/config.json": "{}"})
    assert found(SENTENCE, "a.txt") == []
    assert found("📚 é " + SENTENCE, "a.txt", rules) == ["Marta Lindholm", "Osei"]
    assert found("It rained all day. " * 150 + SENTENCE, "a.txt", rules)[0] == "Marta Lindholm"
    code = "from people import Marta, Peter\n# Ask Daniel Okoro before you change it.\n"
    assert found(code, "a.py", rules) == ["Daniel Okoro"]


@pytest.mark.slow
def test_scrub_replaces_them(folder):
    write(folder, {"a.jsonl": json.dumps({"text": f"Notes:\n{SENTENCE}"}) + "\n"})
    assert codeeraser(folder, "scrub", "a.jsonl", "--out", "b.jsonl", "--names").code == 0
    text = json.loads((folder / "b.jsonl").read_text())["text"]
    assert ("Lindholm" in text, "Osei" in text, "Lisbon" in text) == (False, False, True)


def test_a_repository_cannot_name_a_model(folder):
    write(folder, {"codeeraser.toml": 'names-model = "their/model"\n', "a.txt": SENTENCE})
    ran = codeeraser(folder, "scan")
    assert (ran.code, "a repository may not" in ran.err) == (2, True)

    rule = f'[[rules]]\nid = "a"\npattern = "zq"\n{NAMES_MODEL} = "their/model"\n'
    write(folder, {"codeeraser.toml": rule})
    assert load_settings().rules == ({"id": "a", "pattern": "zq"},)


@pytest.mark.slow
def test_a_models_own_code_is_not_run(folder):
    config = {"model_type": "theirs", "auto_map": {"AutoConfig": "theirs.Config"}}
    code = f"open({str(folder / 'ran')!r}, 'w')"
    write(folder, {"m/config.json": json.dumps(config), "m/theirs.py": code})
    with pytest.raises(CodeEraserError, match="Cannot load the model for names"):
        found(SENTENCE, "a.txt", [{NAMES_MODEL: str(folder / "m")}])
    assert not (folder / "ran").exists()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(CodeEraserError, match=r"\[names\]"):
        found(SENTENCE, "a.txt", [{NAMES_MODEL: "some/model"}])
