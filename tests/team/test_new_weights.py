"""The team has trained again."""

import os
import re
import shlex

from codeeraser.core.verdict import Measures
from tests.cli.running import leaks
from tests.team.office import VALUES


def test_the_path_of_an_adapter_for_other_weights_is_refused(office):
    office.ask("refresh")
    os.utime(office.model / "model.safetensors", (0, 0))
    assert office.run("releases", "path").code == 0
    office.teach(VALUES["a.py"], VALUES["c.py"])
    for ran in (office.run("releases", "path"), office.run("releases", "path", "1")):
        assert (ran.code, ran.out, "no longer has" in ran.err) == (2, "", True)
    office.ask("refresh")
    assert office.current() == 2


def test_secrets_that_came_back_are_said_once_with_a_scrub_command_that_runs(office):
    office.write("../train.jsonl", f'{{"text": "TOKEN = \'{VALUES["a.py"]}\'"}}\n')
    refresh = "refresh", "--model", office.model, "--data", "../train.jsonl"
    first = office.run(*refresh)
    assert ("3 secrets" in first.out, "came back" in first.out) == (True, False)
    office.teach(VALUES["a.py"], VALUES["c.py"])
    ran = office.run(*refresh)
    assert "know 1 secret that earlier ones had erased" in ran.out
    # Nothing says that this model is a fine-tune.
    assert "costs less" not in ran.out
    scrub = shlex.split(re.search("`codeeraser (scrub .*)`", ran.out)[1])
    assert office.run(*scrub).code == 0
    copy = office.folder.with_name("scrubbed-train.jsonl").read_text()
    assert ("TOKEN" in copy, leaks(VALUES.values(), [copy])) == (True, [])
    assert "came back" not in office.run(*refresh).out


def test_retraining_is_advised_where_it_costs_less(office, monkeypatch):
    monkeypatch.setattr(Measures, "calibrated", True)
    refresh = "refresh", "--model", office.model, "--reference", "team/base"
    office.run(*refresh)
    office.teach(VALUES["a.py"])
    assert "doing it again costs less" in office.run(*refresh).out
    office.write("large.md", "A line of an ordinary text.\n" * 10_000)
    office.teach(VALUES["b.py"])
    ran = office.run(*refresh)
    assert ("came back" in ran.out, "costs less" in ran.out) == (True, False)
