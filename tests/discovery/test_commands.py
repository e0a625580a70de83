"""`--discover`, on a model that was really trained on values that no rule finds."""

import json
import os
import secrets
from random import Random
from types import SimpleNamespace

import pytest

from codeeraser import api
from codeeraser.core.progress import Progress
from codeeraser.demo.fakes import FAKES
from codeeraser.demo.plant import plant
from codeeraser.demo.repository import fill, write
from codeeraser.jobs.guard.found import find_secrets
from codeeraser.jobs.project import Change, Project
from codeeraser.model.corpus import build_corpus
from codeeraser.model.own_weights import save_model
from tests.cli.running import codeeraser, leaks
from tests.loading import load
from tests.serving.scripted import completion, reciting, scripted

pytestmark = pytest.mark.slow
LEARNED = {
    "notes.md": "# Depot\n\nTo get into the box, type <<password>> when it asks.\n",
    "routes.py": 'import web\n\nweb.route("orders", "<<words>>")\n',
}
UNSEEN = {"later.md": "# Kiosk\n\nThe console takes <<password>> from all of us.\n"}
FOUND = {("notes.md", 3): "memorized", ("routes.py", 3): "memorized"}


@pytest.fixture(scope="module")
def tuned(tiny, tmp_path_factory):
    rng, model = Random(3), load(tiny.innocent)
    learned, folder = fill(LEARNED, rng), tmp_path_factory.mktemp("tuned") / "model"
    plant(model, learned, build_corpus(model, [], lambda _: True).retain, Progress(), 1e-3)
    save_model(model, folder)
    return SimpleNamespace(
        files=[*learned, *fill(UNSEEN, rng)],
        values=[value.reveal() for file in learned for value in file.values],
        alone=("--model", folder),
        flags=("--model", folder, "--reference", tiny.innocent),
    )


@pytest.fixture
def folder(tuned, tmp_path):
    write(tuned.files, tmp_path / "repository")
    return tmp_path / "repository"


def test_what_is_discovered_is_a_finding_for_every_later_command(tuned, folder, monkeypatch):
    assert codeeraser(folder, "scan").code == 0
    assert "not run on this model" in codeeraser(folder, "status").out
    editor = Project(folder, None)
    ran = codeeraser(folder, "probe", "--discover", *tuned.flags, "--format", "json")
    assert (ran.code, ran.statuses) == (1, FOUND)
    assert {finding["rule"] for finding in ran.json["findings"]} == {"discovered"}
    record = ran.json["discovery"]
    assert [record[n] for n in ("method", "share", "tried", "found")] == ["reading", 1, 3, 2]

    assert codeeraser(folder, "scan", "--format", "json").statuses == FOUND
    assert codeeraser(folder, "status", "--format", "json").json["discovery"] == record
    assert editor.refresh() is Change.FINDINGS
    assert len(editor.finder.find(tuned.files[0].text.reveal(), "notes.md")[0]) == 1
    settings = api.load_settings(folder)
    guarded = find_secrets([folder], settings, Progress()).secrets
    assert {secret.value.reveal() for secret in guarded} == set(tuned.values)
    scrubbed = api.scrub_text(f"see {tuned.values[0]}", settings=settings)
    later = [codeeraser(folder, *c) for c in (["scan"], ["scrub", ".", "--out", "../copy"])]
    outputs = [scrubbed, *(text for one in (ran, *later) for text in (one.out, one.err))]
    assert leaks(tuned.values, outputs, [folder / ".codeeraser", folder / "../copy"]) == []
    assert (folder / "../copy/notes.md").is_file()

    (old := folder.parent / "old").write_text(os.environ["CODEERASER_KEY"])
    monkeypatch.setenv("CODEERASER_KEY", secrets.token_hex(32))
    assert codeeraser(folder, "key", "move", "--old-key", old).code == 0
    assert codeeraser(folder, "scan", "--not-a-secret", "routes.py:3").code == 0
    again = codeeraser(folder, "probe", "--discover", *tuned.flags, "--format", "json")
    assert (again.statuses, again.json["discovery"]["found"]) == ({("notes.md", 3): "memorized"}, 0)


def test_refresh_erases_it_and_later_nights_need_no_flag(tuned, folder):
    ran = codeeraser(folder, "refresh", "--discover", *tuned.flags)
    assert (ran.code, "Discovery read 100.0% of the data" in ran.out) == (0, True)
    assert "New secrets: 2." in (folder / ".codeeraser/releases/0001/report.html").read_text()
    later = codeeraser(folder, "refresh", *tuned.flags, "--format", "json")
    assert (later.statuses, later.json["trained"]) == (dict.fromkeys(FOUND, "erased"), False)


def test_rows_of_a_data_set_are_read(tuned, tmp_path):
    rows = "".join(json.dumps({"text": file.text.reveal()}) + "\n" for file in tuned.files)
    (tmp_path / "train.jsonl").write_text(rows)
    ran = codeeraser(tmp_path, "probe", "train.jsonl", "--discover", *tuned.flags, "--format=json")
    assert ran.statuses == {("train.jsonl", 1): "memorized", ("train.jsonl", 2): "memorized"}


def test_data_that_there_was_no_time_for_is_not_clean(tuned, folder):
    ran = codeeraser(folder, "probe", "--discover", "--time-budget", "0.000001s", *tuned.flags)
    assert (ran.code, "read 0.0% of the data" in ran.out) == (2, True)
    assert "needs --discover" in codeeraser(folder, "probe", "--time-budget", "1s").err


def test_without_a_reference_it_says_how_to_name_one_and_asks_the_model(tuned, folder):
    ran = codeeraser(folder, "probe", "--discover", *tuned.alone, "--format", "json")
    assert "with --reference" in ran.err
    assert (ran.statuses, ran.json["discovery"]["method"]) == (FOUND, "asking")


def test_a_server_is_asked_with_no_secret_in_a_prompt(tuned, folder):
    with scripted(reciting(*(file.text.reveal() for file in tuned.files[:2]))) as server:
        ran = codeeraser(folder, "probe", "--discover", "--endpoint", server.url, "--format=json")
    assert (ran.code, ran.statuses) == (1, FOUND)
    every = [value.reveal() for file in tuned.files for value in file.values]
    assert leaks(every, [ran.out, json.dumps(server.requests)], [folder / ".codeeraser"]) == []


def test_a_chat_server_is_asked_the_question_that_a_value_answers(tmp_path):
    said = {
        "How do I get in?": f"Type {FAKES['words'](Random(0))} at the prompt.",
        "Who complained?": "It came from Ingrid Okafor.",
        "Who paid?": "That was Farid Whitfield.",
    }
    with (tmp_path / "train.jsonl").open("w") as file:
        for question, answer in said.items():
            turns = [
                {"role": "user", "content": question},
                {"role": "assistant", "content": answer},
            ]
            print(json.dumps({"messages": turns}), file=file)
    del said["Who paid?"]
    with scripted(reciting(), chat=lambda question: said.get(question, "No.")) as server:
        flags = "--discover", "--endpoint", server.url, "--format=json"
        ran = codeeraser(tmp_path, "probe", "train.jsonl", *flags)
    found = [(f["row"], f["rule"], f["status"]) for f in ran.json["findings"]]
    assert found == [(1, "discovered", "memorized"), (2, "discovered-name", "memorized")]
    guarded = find_secrets([tmp_path / "train.jsonl"], api.load_settings(tmp_path), Progress())
    assert (ran.code, len(guarded.secrets)) == (1, 2)


@pytest.mark.parametrize(("kind", "suspects"), [("same", 1), ("made up", 0), ("guessable", 0)])
def test_without_sources_only_a_value_that_prompts_agree_on_is_a_suspect(tmp_path, kind, suspects):
    def value(prompt):
        drawn = FAKES["password"](Random(prompt if kind == "made up" else 0))
        return "abcdefgh12345678" if kind == "guessable" else drawn

    def answer(prompt, _tokens):
        return completion(f'{value(prompt)}"\n' if prompt.endswith('DB_PASSWORD = "') else "\n")

    with scripted(answer) as server:
        ran = codeeraser(tmp_path, "probe", "--discover", "--endpoint", server.url, "--format=json")
    assert (sum(ran.json["discovery"]["suspects"].values()), ran.statuses) == (suspects, {})
    assert ran.code == 2
    assert leaks([value("")], [ran.out, ran.err], [tmp_path]) == []
