"""`scan --staged` and `scan --history`."""

import json
import subprocess

import pytest

from tests.cli.scan_command import PROGRAM, places
from tests.scan.fakes import commit, git, write

pytest_plugins = ["tests.scan.folders"]


def test_staged_takes_the_whole_index_from_a_folder_with_settings(repo, fakes, scan, monkeypatch):
    write(repo, {"a.md": fakes.github(), "app/codeeraser.toml": ""})
    git(repo, "add", ".")
    monkeypatch.chdir(repo / "app")
    assert places(scan("--staged", "--format", "json")[1]) == [("../a.md", 1)]


def test_staged_takes_a_deleted_file_a_link_and_a_huge_binary(repo, scan, monkeypatch):
    monkeypatch.setattr("codeeraser.scan.files.git.LARGEST_FILE", 1000)
    commit(repo, {"a.md": "old"})
    (repo / "a.md").unlink()
    (repo / "out").symlink_to(repo.parent)
    write(repo, {"b.bin": bytes(200_000)})
    git(repo, "add", "--all")
    code, output = scan("--staged", "a.md", "out", "b.bin")
    assert code == 0
    assert "1 symbolic link" in output
    assert "1 binary" in output


def test_history_reads_every_stash(repo, fakes, scan):
    commit(repo, {"a.md": "clean"})
    for text in (fakes.github(), "newer"):
        write(repo, {"a.md": text})
        git(repo, "stash")
    assert places(scan("--history", "--format", "json")[1]) == [("a.md", 1)]


def test_history_reads_a_blob_again_under_a_name_of_another_type(repo, fakes, scan):
    commit(repo, {"a.lock": f"password={fakes.password()}"})
    (repo / "a.lock").rename(repo / ".env")
    commit(repo, {})
    commit(repo, {".env": ""})
    assert places(scan("--history", "--format", "json")[1]) == [(".env", 1)]


def test_staged_reads_the_index_from_any_folder(repo, fakes, scan, monkeypatch):
    write(repo, {"a.md": fakes.github(), "app/b.md": "clean"})
    git(repo, "add", ".")
    write(repo, {"a.md": "clean", "app/b.md": fakes.github()})
    monkeypatch.chdir(repo / "app")
    assert places(scan("--staged", "--format", "json")[1]) == [("../a.md", 1)]
    git(repo, "commit", "--quiet", "--message", "Add")
    assert scan("--staged")[0] == 0


def test_staged_sees_the_index_that_git_commit_gives_its_hook(repo, fakes):
    commit(repo, {"a.md": "clean"})
    write(repo, {".git/hooks/pre-commit": f"#!/bin/sh\nexec {' '.join(PROGRAM)} --staged\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    write(repo, {"a.md": fakes.github()})
    with pytest.raises(subprocess.CalledProcessError) as blocked:
        git(repo, "commit", "--all", "--message", "Add")
    assert "[github-token]" in blocked.value.stderr


def test_history_names_the_commit_once_and_never_the_blob(repo, fakes, scan):
    token = fakes.github()
    first = commit(repo, {"a.md": token})
    commit(repo, {"a.md": f"moved\n{token}"})
    commit(repo, {"a.md": "gone"})
    code, output = scan("--history", "--format", "json")
    assert (scan()[0], code) == (0, 1)
    assert [finding["commit"] for finding in json.loads(output)["findings"]] == [first]
    assert git(repo, "rev-parse", f"{first}:a.md")[:8] not in output + scan("--history")[1]
    scan("--history", "--update-baseline")
    scan("--update-baseline")
    assert scan("--history")[0] == 0
