"""`status`, and the commands that the product suggests."""

import ast
import io
import json
import os
import re
import shlex
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import click
import jsonschema
import pytest

from codeeraser_cli.hints import suggest
from codeeraser_cli.main import cli
from scripts.schemas import FOLDER
from tests.cli.running import codeeraser, leaks
from tests.team.office import VALUES, by_file

ROOT = Path(__file__).parents[2]
FILLED = "{}"


def suggested(text):
    return [shlex.split(command) for command in re.findall(r"`codeeraser ([^`]+)`", text)]


def follow(office, *flags):
    """Run each next step as it is printed, until one is the same as the last."""
    steps = []
    while (step := office.run("status", "--format=json", *flags).json["next_step"]) not in steps:
        steps.append(step)
        for command in suggested(step):
            assert office.run(*command).code in (0, 1), step
    return [" ".join(command[:2]) for step in steps for command in suggested(step)]


def written_commands():
    """Those of the source's hints, with FILLED for whatever is filled in."""
    for file in (*(ROOT / "codeeraser").rglob("*.py"), *(ROOT / "cli").rglob("*.py")):
        if not re.search(r"\b(Hint|suggest)\(", source := file.read_text(encoding="utf-8")):
            continue
        for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
            name, words = getattr(call.func, "id", None), call.args[1:]
            if name == "Hint":
                words = getattr(words[0], "elts", []) if words else []
            if name in ("Hint", "suggest") and words and isinstance(words[0], ast.Constant):
                yield tuple(w.value if isinstance(w, ast.Constant) else FILLED for w in words)


def test_every_command_in_a_message_runs_as_it_would_be_printed(office, monkeypatch):
    name, key = by_file(office.ask("refresh"), "fingerprint")["a.py"], os.environ["CODEERASER_KEY"]
    # What a message fills in, by the word before it.
    filled = {"rotated": name, "--give-up": name, "probe": "--history", "promote": "1"}
    filled |= {"scrub": "a.py", "--out": "../scrubbed.py"}
    for words in (commands := sorted(set(written_commands()))):
        assert not any(word.isupper() for word in words)
        whole = [filled[last] if w == FILLED else w for last, w in pairwise(("", *words))]
        with chdir(office.folder), click.Context(cli):
            (printed,) = suggested(suggest("", *whole))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(key.encode())))
        assert (ran := office.run(*printed)).code in (0, 1), (printed, ran.err)
    assert {"refresh", "key", "releases"} <= {words[0] for words in commands}


def test_the_next_steps_lead_from_nothing_to_a_served_release(office):
    ran = office.run("status")
    assert (ran.code, "Name your model" in ran.out, office.state.exists()) == (2, True, False)
    flags = "--state", "../our state"
    assert follow(office, "--model", office.model, *flags)[:2] == [
        "probe --model",
        "refresh --model",
    ]
    ran = office.run("status", "--format=json", *flags)
    assert by_file(ran) == {"a.py": "erased", "b.py": "erased", "c.py": "not-memorized"}
    assert (ran.code, "releases path" in ran.json["next_step"]) == (0, True)
    assert sum(map(bool, by_file(ran, "rotated").values())) == 2
    jsonschema.validate(ran.json, json.loads((FOLDER / "status.json").read_text()))


def test_the_screen(office):
    office.ask("refresh", "--only=b.py:1")
    office.run("rotated", "b.py:1")
    office.write("d.py", f'import os\n\nTOKEN = "{VALUES["c.py"]}"\n')
    (office.folder / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    ran = office.run("status")
    text = re.sub(r"\b[0-9a-f]{8,12}\b|\d{4}-\d\d-\d\d", "…", ran.out)
    assert text.replace(str(office.model), "MODEL").splitlines() == [
        "Secrets      3 secrets: 1 memorized, 1 erased, 1 not-memorized",
        "Next         Rotate the memorized credentials, and erase what is memorized while the "
        "files still hold it: `codeeraser refresh --model 'MODEL'`.",
        "Model        MODEL (weights …), checked on …",
        "Discovery    not run on this model; `probe --discover` looks for what no rule finds",
        "Release      1, of …, full gate: 1 erased, 1 left (partial)",
        "Risk         1 recognized",
        "Rotation     1 of the 2 credentials that a model has known",
        "Most urgent  a.py:1 [github-token, …] memorized, recognized, not rotated",
        "Not covered  1 secret not yet checked at a new place",
        "             1 skipped path, which `scan --list-skipped` names",
        "             whether your server runs the adapter",
    ]
    assert (ran.code, leaks(VALUES.values(), [ran.out, ran.err])) == (1, [])


def test_a_secret_whose_source_is_gone_is_rotated_and_then_given_up(office):
    office.teach(VALUES["a.py"])
    office.ask("probe")
    office.purge("a.py")
    assert [step.split()[0] for step in follow(office)] == ["rotated", "refresh"]
    assert "1 secret given up" in office.run("status").out


def test_with_nothing_scanned_or_probed_nothing_reads_as_clean(office):
    (empty := office.folder.with_name("empty")).mkdir()
    for words in ("No file was scanned", "The scan found no secret"):
        ran = codeeraser(empty, "status", "--model", office.model)
        assert (ran.code, words in ran.out, "tested for nothing" in ran.out) == (2, True, True)
        (empty / "a.py").write_text("x = 1\n")
        codeeraser(empty, "refresh", "--model", office.model)


def test_a_memorized_value_is_left_out_for_as_long_as_it_is_marked_as_not_a_secret(office):
    office.ask("probe")
    office.run("scan", "--not-a-secret=a.py:1")
    ran = office.ask("refresh")
    assert (ran.code, by_file(ran)) == (0, {"b.py": "erased", "c.py": "not-memorized"})
    ran = office.run("status")
    assert (ran.code, "1 secret marked as not a secret" in ran.out) == (0, True)
    office.write("copy.py", f'TOKEN = "{VALUES["a.py"]}"\n')
    assert by_file(office.ask("status"))["copy.py"] == "memorized"
    for name in ("copy.py", ".codeeraser-baseline.json"):
        (office.folder / name).unlink()
    assert by_file(office.ask("status"))["a.py"] == "memorized"


def test_a_release_whose_record_is_damaged_is_not_taken_for_none(office):
    office.ask("refresh")
    (office.state / "releases/0001/release.json").write_text("{")
    assert "1, which is damaged" in office.run("status").out


def test_a_changed_model_or_adapter_is_no_good_news(office):
    office.ask("refresh", "--share")
    teammate = office.run("status", "--format=json", "--state=../none")
    assert (teammate.code, teammate.json["shared"], by_file(teammate)["a.py"]) == (
        0,
        True,
        "erased",
    )
    (office.state / "current/adapter_config.json").write_text("{ }")
    ran = office.run("status")
    assert (ran.code, "1, which is damaged" in ran.out, "2 memorized" in ran.out) == (1, True, True)
    office.teach(*VALUES.values())
    assert "the model's files changed" in office.run("status").out
    follow(office)
    assert set(by_file(office.run("status", "--format=json")).values()) == {"erased"}


@pytest.mark.parametrize(
    "command",
    [
        "probe a.py --history --quantize=nf4 --model={model}",
        "scan",
        "releases",
        "releases path",
        "releases show 7",
        "refresh --only=nothing:1 --quantize=nf4 --model={model}",
    ],
)
def test_what_a_command_suggests_runs_on_the_same_model_and_state(office, command):
    state = "--state=../our state"
    office.ask("probe", "--quantize=nf4", state)
    ran = office.run(*shlex.split(command.format(model=shlex.quote(str(office.model)))), state)
    for words in (commands := dict.fromkeys(map(tuple, suggested(ran.out + ran.err)))):
        assert office.run(*words).code in (0, 1)
        assert "../our state" in words and ("nf4" in words) == (words[0] in ("refresh", "probe"))
    assert commands and not office.state.exists()
