"""The server on shared verdicts, with no model."""

import pytest
from msgspec.structs import replace

from tests.cli.running import codeeraser
from tests.lsp.client import WARNING
from tests.scan.fakes import git
from tests.sharing.team import RETRAINED, Team


@pytest.fixture
def team(folder, values):
    team = Team(folder)
    values += team.values
    return team


def test_the_editor_follows_the_file_as_it_changes(start, team):
    file, client = team.folder / "a.py", start(team.folder)
    client.open(file)
    client.sees(file, "unprobed")
    team.first_night()
    (found,) = client.sees(file, "erased")
    assert "(shared verdict)" in found["message"]
    hover = client.hover(file, found["range"]["start"])
    whose = f"`team/coder` with the adapter `{team.adapter[:12]}`, which passed the full gate"
    assert f"**Details** of {whose}, from the shared verdicts" in hover
    client.choose(file, "not a secret")
    assert "has memorized" in client.answer("Cancel")

    hostile = "[run](command:x) `<img src=x>"
    team.probe("a.py", "memorized", model_id=replace(RETRAINED, name=hostile), reason=hostile)
    team.share(hostile)
    client.sees(file, "memorized")
    hover = client.hover(file, found["range"]["start"])
    assert r"\[run\](command\:x) \`\<img src=x\>" in hover and f"`` {hostile} ``" in hover


def test_a_rollback_overrules_the_file(start, team):
    team.erase()
    team.first_night().job.rename(team.local)
    client = start(team.folder)
    client.sees(team.folder / "a.py", "erased")
    assert codeeraser(team.folder, "releases", "rollback").code == 0
    client.sees(team.folder / "a.py", "memorized")


def test_what_only_the_shared_verdicts_call_memorized_is_not_erasable(start, team):
    team.first_night().probe("b.py", "memorized", state=team.local)
    client = start(team.folder)
    client.scanned()
    assert (client.overview()["erasable"], client.overview()["notes"]) == (1, "")
    team.erase("b.py", state=team.local)
    client.until(lambda: client.overview()["erasable"] == 0)
    assert client.overview()["notes"].startswith("The shared verdicts still call 1 secret ")
    assert client.statuses(team.folder / "b.py") == ["memorized"]


def test_a_conflict_in_the_file_is_shown_and_leaves_the_ledger_in_force(start, team):
    team.first_night().probe("c.py", "memorized", state=team.local)
    team.file.write_text(f"<<<<<<< HEAD\n{team.file.read_text()}")
    client = start(team.folder)
    assert "merge conflict at line 1" in client.told()
    client.sees(team.folder / "c.py", "memorized")
    client.sees(team.folder / "a.py", "unprobed")
    assert client.until(lambda: client.status.get("faults"))
    team.share()
    client.sees(team.folder / "a.py", "erased")

    (team.local / "ledger.sqlite").write_text("{")
    client.sees(team.folder / "c.py", "unprobed")
    client.sees(team.folder / "b.py", "memorized")


def test_a_ledger_counts_only_while_git_does_not_track_it(start, team):
    team.first_night().job.rename(team.local)
    team.file.unlink()
    git(team.folder, "init", "--quiet")
    file, client = team.folder / "a.py", start(team.folder)
    client.sees(file, "erased")
    git(team.folder, "add", "--force", ".codeeraser")
    client.sees(file, "unprobed")
    assert "Git tracks files in" in client.told()
    git(team.folder, "rm", "-r", "--cached", ".codeeraser")
    client.sees(file, "erased")


def test_a_contributor_with_no_key_is_told_once_and_can_work(start, team, monkeypatch):
    team.first_night()
    monkeypatch.delenv("CODEERASER_KEY")
    file, client = team.folder / "b.py", start(team.folder)
    assert "need the team's key" in client.told()
    assert client.open(file)[0]["data"]["status"] == "unprobed"
    assert [message["type"] for message in client.sent("window/showMessage")] == [WARNING]
    client.choose(file, "not a secret")
    assert "Commit it" in client.told()
