"""The examples' command lines, and the GitHub Action's."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from codeeraser.core.settings import load_settings
from codeeraser_cli.main import cli
from tests.scan.fakes import Fakes, git, write

EXAMPLES = Path(__file__).parents[1] / "examples"
# It goes on after a backslash, and in YAML's folded text on a line that starts with a flag.
_REFRESH = re.compile(r"codeeraser refresh (--(?:\\\n|\n +(?=--)|[^|\n])*)")


@pytest.mark.parametrize(
    "example",
    [
        "github-nightly-refresh.yml",
        "gitlab-ci.yml",
        "kubernetes-cronjob.yml",
        "codeeraser-refresh.service",
    ],
)
def test_each_nightly_example_is_accepted_and_goes_on_to_deploy_and_check(example):
    (line,) = _REFRESH.findall((EXAMPLES / example).read_text())
    arguments = shlex.split(line.replace("\\\n", " "))
    given = cli.get_command(click.Context(cli), "refresh").make_context("refresh", arguments).params
    assert (given["paths"], given["to"]) == ((), "ollama")
    assert given["deploy"] and given["endpoint"]


def test_the_action_fails_on_a_finding_and_names_the_sarif_file(tmp_path):
    step = yaml.safe_load((EXAMPLES.parent / "action.yml").read_text())["runs"]["steps"][-1]
    write(tmp_path / "checkout", {"-a.md": (token := Fakes().github())})
    (tmp_path / "codeeraser").symlink_to(sys.prefix)
    env = {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "outputs", "SCANNED": "-a.md"}
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    ran = subprocess.run(
        command, cwd=tmp_path / "checkout", env=os.environ | env, capture_output=True, text=True
    )
    assert (ran.returncode, "-a.md:1" in ran.stdout, token in ran.stdout) == (1, True, False)
    sarif = Path((tmp_path / "outputs").read_text().strip().removeprefix("sarif="))
    assert len(json.loads(sarif.read_text())["runs"][0]["results"]) == 1


def test_the_workflow_uploads_the_shared_verdicts_and_nothing_else(tmp_path):
    workflow = (EXAMPLES / "github-nightly-refresh.yml").read_text()
    assert re.findall(r"(?m)^\s*path: (.*)", workflow) == [load_settings(tmp_path).verdicts.name]


def test_no_action_runs_on_a_node_that_github_has_retired():
    first_on_node_24 = {
        "actions/checkout": 5,
        "actions/setup-python": 6,
        "actions/upload-artifact": 6,
        "actions/download-artifact": 7,
        "github/codeql-action/upload-sarif": 4,
    }
    files = *EXAMPLES.glob("*.yml"), EXAMPLES.parent / "action.yml"
    workflows = "".join(file.read_text() for file in files)
    used = re.findall(r"uses: (\S+)@v(\d+)", workflows)
    assert {action for action, _ in used} == first_on_node_24.keys()
    assert [(a, version) for a, version in used if int(version) < first_on_node_24[a]] == []


def test_the_service_follows_a_rewritten_history(tmp_path):
    (origin := tmp_path / "origin").mkdir()
    git(origin, "init")
    git(origin, "commit", "--allow-empty", "-m", "Leak")
    git(tmp_path, "clone", "origin", "clone")
    git(origin, "commit", "--allow-empty", "--amend", "-m", "Rewritten")
    unit = (EXAMPLES / "codeeraser-refresh.service").read_text()
    for line in re.findall(r"(?m)^ExecStartPre=git (.*)", unit):
        git(tmp_path / "clone", *shlex.split(line))
    assert git(tmp_path / "clone", "rev-parse", "HEAD") == git(origin, "rev-parse", "HEAD")
