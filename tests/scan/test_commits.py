"""Commit messages, and the commits of a push."""

import io
import shlex
import subprocess

import pytest

from codeeraser.scan.files.contents import text_of
from codeeraser.scan.files.git import find_object
from tests.cli.running import PROGRAM, codeeraser
from tests.scan.fakes import commit, git, write

pytest_plugins = ["tests.scan.folders"]


@pytest.fixture
def remote(repo):
    git(repo, "init", "--quiet", "--bare", "../remote.git")
    git(repo, "remote", "add", "origin", "../remote.git")
    return repo.parent / "remote.git"


def listed(repo, *flags):
    findings = codeeraser(repo, "scan", "--format", "json", *flags).json["findings"]
    return [(f["path"], f["start"]["line"], f.get("commit")) for f in findings]


def test_history_has_the_messages_but_not_the_authors(repo, fakes):
    commit(repo, {"a.md": "text"})
    message = f"Deploy\n\nWith {fakes.github()}\n"
    git(repo, "commit", "--allow-empty", "--author", "A <kim@northwind.io>", "--message", message)
    head = git(repo, "rev-parse", "HEAD").strip()
    assert listed(repo, "--history", "--personal") == [("COMMIT_MSG", 3, head)]
    assert listed(repo, "--history", "a.md") == listed(repo) == []
    assert text_of(find_object(repo, head)) == message


def test_the_hook_blocks_a_secret_that_the_push_adds_and_removes(repo, remote, fakes):
    commit(repo, {"old.md": fakes.github()})
    git(repo, "push", "--quiet", "origin", "main")
    write(repo, {".git/hooks/pre-push": f"#!/bin/sh\nexec {shlex.join(PROGRAM)} scan --pushed\n"})
    (repo / ".git/hooks/pre-push").chmod(0o755)
    clean = commit(repo, {"a.md": "text"})
    git(repo, "push", "--quiet", "origin", "main", "main:new-branch")

    added = commit(repo, {"a.md": fakes.github()})
    commit(repo, {"a.md": "gone"})
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        git(repo, "push", "origin", "main")

    assert f"a.md:1:1: warning: GitHub token [github-token], in commit {added[:12]}" in (
        refusal.value.stdout
    )
    assert git(remote, "rev-parse", "main").strip() == clean
    git(repo, "push", "--quiet", "origin", ":new-branch")


def test_under_pre_commit_a_merge_brings_no_old_findings(repo, remote, fakes, monkeypatch):
    base = commit(repo, {"a.md": "text"})
    commit(repo, {"old.md": fakes.github()})
    git(repo, "push", "--quiet", "origin", "main")
    git(repo, "switch", "--quiet", "--create", "side", base)
    added = commit(repo, {"b.md": fakes.github()})
    git(repo, "merge", "--quiet", "--no-edit", "main")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "f" * 40)  # not fetched yet
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "side")
    assert listed(repo, "--pushed") == [("b.md", 1, added)]


def test_other_input_than_a_hooks_is_refused(repo, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("main\n"))
    ran = codeeraser(repo, "scan", "--pushed")
    assert (ran.code, "pre-push hook" in ran.err) == (2, True)
