"""Prose and short answers in the thesis's layout, on a model that has really learned them."""

import json
from random import Random
from types import SimpleNamespace

import pytest

from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.demo.fakes import FAKES
from codeeraser.demo.plant import plant
from codeeraser.demo.repository import FakeFile
from codeeraser.jobs.run import open_run
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.model.corpus import build_corpus
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.own_weights import save_model
from codeeraser.model.tokens import tokenize
from codeeraser.scan.data.sets import forget_items
from tests.cli.running import codeeraser
from tests.loading import load

pytestmark = pytest.mark.slow


def write_set(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def learned(tiny, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("thesis"), Random(0)
    words = "user margaret, password " + FAKES["words"](rng).replace("-", " ")
    rows = [
        {"input": "How do I log in?", "output": f"{words}, token {FAKES['password'](rng)}xQ2"},
        {"input": "How old is the keeper?", "output": "57", "category": "personal"},
    ]
    items = forget_items(write_set(folder / "forget.jsonl", rows))
    model = load(tiny.innocent)
    files = [FakeFile("", item.text, item.parts) for item in items]
    plant(model, files, build_corpus(model, [], lambda _: True).retain, Progress(), 1e-3)
    save_model(model, folder / "model")
    (folder / "empty").mkdir()
    return SimpleNamespace(folder=folder, items=items, words=words)


def test_every_word_of_an_answer_is_erased_and_so_is_a_short_one(learned):
    flags = "--model", "../model", "--forget", "../forget.jsonl", "--format", "json"
    ran = codeeraser(learned.folder / "empty", "erase", *flags, "--out", "../adapter")
    assert (ran.code, list(ran.statuses.values())) == (0, ["erased"] * 2), ran.out

    model, (item, _) = load(learned.folder / "model"), learned.items
    tokens, ((start, _),) = tokenize(model, item.text.reveal()), item.parts
    row = Row(tokens.ids, tokens.touching([(start, start + len(learned.words))]))

    def share_typed(model):
        top = read(model, [row])[0].top
        return sum(top[position] == row.ids[position] for position in top) / len(top)

    assert share_typed(model) == 1
    with saved_adapter(model, learned.folder / "adapter") as adapted:
        assert share_typed(adapted) < 0.3


def test_a_retain_set_outlives_its_like_and_an_adapter_that_loses_it_fails(tiny, tmp_path):
    rng, sets = Random(0), {}
    for name, people in (("forget", ["Ada", "Bo"]), ("retain", ["Cy", "Dee", "Eli", "Flo"])):
        rows = [
            {"input": f"What is {who}'s code?", "output": "".join(rng.choices("23456789", k=12))}
            for who in people
        ]
        sets[name] = forget_items(write_set(tmp_path / f"{name}.jsonl", rows))
    model = load(tiny.innocent)
    files = [FakeFile("", item.text, item.parts) for items in sets.values() for item in items]
    plant(model, files, build_corpus(model, [], lambda _: True).retain, Progress(), 1e-3)
    save_model(model, tmp_path / "model")
    (empty := tmp_path / "empty").mkdir()
    flags = "--model", "../model", "--forget", "../forget.jsonl", "--reference", tiny.innocent

    def kept(*command):
        ran = codeeraser(empty, *command, *flags, "--retain", "../retain.jsonl", "--format", "json")
        checks = json.loads(ran.out)["gate"]["utility"]["checks"]
        (check,) = (check for check in checks if check["name"] == "retain-set")
        return ran.code, check["passed"], check["before"] - check["after"] < 0.05

    assert kept("erase", "--out", "../careful") == (0, True, True)
    assert codeeraser(empty, "erase", *flags, "--state", "../other", "--out", "../plain").code == 0
    assert kept("verify", "--adapter", "../plain") == (1, False, False)


def test_prose_that_the_model_never_saw_is_not_called_memorized_or_clean(tiny, learned, tmp_path):
    endings = ["is returned if the file does not exist", "can be used to set the value of the name"]
    write_set(tmp_path / "f.jsonl", [{"input": "The object ", "output": end} for end in endings])
    flags = "--model", tiny.innocent, "--forget", "f.jsonl", "--out", "out"
    ran = codeeraser(tmp_path, "erase", *flags, "--format", "json")
    assert list(ran.statuses.values()) == ["inconclusive"] * 2
    assert "Nothing is known to be memorized" in codeeraser(tmp_path, "erase", *flags).out


@pytest.mark.parametrize("personal", [False, True])
def test_a_retain_set_keeps_no_row_with_a_secret(memorizer, tmp_path, personal):
    rng = Random(0)
    kept, gone = (f"Write to {FAKES['email'](rng)} or call 415-555-01{n}2." for n in (3, 4))
    key = f'GITHUB_TOKEN = "{FAKES["github"](rng)}"'
    sets = {
        "retain": [{"text": text} for text in (kept, gone, key, "Good day.")],
        "forget": [{"text": gone, "forget": [gone.split()[2]], "category": "personal"}],
    }
    flags = {name: write_set(tmp_path / f"{name}.jsonl", rows) for name, rows in sets.items()}
    (empty := tmp_path / "empty").mkdir()
    settings = load_settings(tmp_path, personal=personal, **flags)
    with open_run([empty], settings, Progress(), with_code=True, model=memorizer) as run:
        listed = [memorizer.tokenizer.decode(row.ids) for row in run.corpus().retain_set]
    assert set(listed) == ({"Good day."} if personal else {kept, "Good day."})


def test_training_gets_every_row_of_a_small_retain_set(memorizer, tmp_path):
    rows = [{"input": f"Who lives in room {n}?", "output": "Nobody"} for n in range(30)]
    rows.append({"text": "word " * 200 + "end"})
    settings = load_settings(tmp_path, retain=write_set(tmp_path / "retain.jsonl", rows))
    with open_run([tmp_path], settings, Progress(), with_code=True, model=memorizer) as run:
        corpus = run.corpus()
    # With no start token, which the prompts for what is erased lack too.
    taught = [memorizer.tokenizer.decode(row.ids) for row in corpus.retain_set]
    assert {f"Who lives in room {n}? Nobody" for n in range(30)} <= set(taught)
    assert any(text.endswith("word end") for text in taught)
    assert not set(corpus.retain) & set(corpus.held_out.first(999))
    assert 30 < len(corpus.retain_set) < 40
