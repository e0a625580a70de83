"""Many repositories and one model, from the folder that holds them."""

import json
import shutil

import pytest

from tests.cli.running import codeeraser, leaks
from tests.nightly.company import badge, company, repository, rule_for
from tests.scan.fakes import Fakes, commit, write


def scanned(folder, *flags):
    ran = codeeraser(folder, "scan", "--format", "json", *flags)
    return ran.code, {(finding["path"], finding["rule"]) for finding in ran.json["findings"]}


def test_a_repositorys_rules_exclusions_and_marks_hold_in_its_own_tree_alone(tmp_path):
    token = f"{Fakes().github()}\n"
    files = {"door.py": badge("one"), "vendor/a.md": token, "b.md": token}
    one = repository(tmp_path / "one", files)
    (one / "codeeraser.toml").write_text(f"exclude = ['vendor/', '../two']\n{rule_for('one')}")
    repository(tmp_path / "two", files)
    assert codeeraser(one, "scan", "--not-a-secret", "b.md:1").code == 0

    theirs = {("two/vendor/a.md", "github-token"), ("two/b.md", "github-token")}
    assert scanned(tmp_path) == (1, theirs | {("one/door.py", "one-badge")})
    assert "one-badge" in codeeraser(tmp_path, "scan").out
    assert ("../one/door.py", "one-badge") in scanned(tmp_path / "two", "../one")[1]

    commit(one, {"door.py": "pass\n"})
    assert scanned(tmp_path, "--history", "one") == (1, {("one/door.py", "one-badge")})


def test_scrub_takes_a_repositorys_rules_too(tmp_path):
    gitleaks = "[[rules]]\nid = 'two'\nregex = 'two/([a-z]{14})'\n"
    repository(tmp_path / "all/one", {"codeeraser.toml": rule_for("one"), "a.py": badge("one")})
    repository(tmp_path / "all/two", {".gitleaks.toml": gitleaks, "a.py": badge("two")})
    assert codeeraser(tmp_path, "scrub", "all", "--out", "clean").code == 0
    assert not leaks([badge(word)[6:20] for word in ("one", "two")], [], [tmp_path / "clean"])


def test_a_repository_cannot_undo_the_outer_settings_or_set_anything_else(tmp_path):
    (tmp_path / "codeeraser.toml").write_text(f"exclude = ['old.py']\n{rule_for('all')}")
    own = "trust-remote-code = true\nstate = '/'\nnewer = 1\nexclude = ['!old.py']\n"
    own += rule_for("one").replace("one-badge", "all-badge")
    files = {"a.py": badge("all"), "b.py": badge("one"), "old.py": badge("all")}
    repository(tmp_path / "one", files | {"codeeraser.toml": own})
    assert scanned(tmp_path) == (1, {("one/a.py", "all-badge"), ("one/b.py", "all-badge.inner")})


@pytest.mark.parametrize(
    "files",
    [
        {"codeeraser.toml": "rules = "},
        {"codeeraser.toml": "[[rules]]\nid = ['a']\npattern = '('"},
        {"codeeraser.toml": "baseline = '../baseline.json'"},
        {"pyproject.toml": "[tool.codeeraser]\nexclude = 1"},
        {".codeeraser-baseline.json": "<<<<<<<"},
    ],
)
def test_unusable_settings_are_no_clean_scan_and_stop_no_other_repository(tmp_path, files):
    repository(tmp_path / "bad", files)
    ran = codeeraser(tmp_path, "scan")
    assert (ran.code, "its own settings or baseline cannot be used" in ran.err) == (2, True)
    assert codeeraser(tmp_path, "scrub", "bad", "--out", tmp_path / "clean").code == 2
    company(tmp_path, 1, [])
    assert scanned(tmp_path) == (1, {("team00/door.py", "team00-badge")})


def test_a_repositorys_pattern_cannot_hang_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("codeeraser.scan.detectors.patterns._PATTERN_SECONDS", 0.05)
    rule = "[[rules]]\nid = 'slow'\npattern = '(a|aa)+b$'\n"
    repository(tmp_path / "one", {"codeeraser.toml": rule, "a.txt": f"{'a' * 80}bc"})
    ran = codeeraser(tmp_path, "scan")
    assert (ran.code, "the rule slow takes too long" in ran.err) == (2, True)


@pytest.mark.slow
def test_forty_repositories_give_one_release_and_a_missing_one_is_said(tiny, tmp_path):
    names = company(tmp_path, 40, tiny.planted)
    refresh = "refresh", "--model", tiny.model, "--format", "json"
    settings = tmp_path / "codeeraser.toml"
    settings.write_text(settings.read_text().replace("]", ', "chats.jsonl"]'))
    first = codeeraser(tmp_path, *refresh)
    assert (first.code, first.json["released"]) == (2, [1]), first.err
    assert [item["path"] for item in first.json["skipped"] if "failed" in item] == ["chats.jsonl"]
    assert {s["rule"] for s in first.json["secrets"]} >= {f"{name}-badge" for name in names}
    manifest = json.loads((tmp_path / ".codeeraser/current/codeeraser-manifest.json").read_text())
    rows = {row.pop("name"): row for row in manifest["coverage"]["repositories"]}
    assert rows.keys() == {*names, "chats.jsonl"}
    assert (rows["team02"]["files"], rows["team02"]["secrets"]) == (3, 3)
    assert [name for name, row in rows.items() if row.get("missing")] == ["chats.jsonl"]
    report = (tmp_path / ".codeeraser/releases/0001/report.html").read_text()
    assert all(f"<td><code>{name}</code>" in report for name in rows)
    assert report.count("Expected, and missing") == 1

    write(tmp_path, {"chats.jsonl": '{"text": "nothing to see"}\n'})
    quiet = codeeraser(tmp_path, *refresh)
    assert (quiet.code, quiet.json["probed"], quiet.json["trained"]) == (0, 0, False)

    # The history that the last night found clean is read again under a repository's new rule.
    commit(tmp_path / "team07", {"gone.py": badge("late")})
    commit(tmp_path / "team07", {"gone.py": ""})
    assert codeeraser(tmp_path, *refresh).json["probed"] == 0
    commit(tmp_path / "team07", {"codeeraser.toml": rule_for("team07") + rule_for("late")})
    shutil.rmtree(tmp_path / "team39")
    later = codeeraser(tmp_path, *refresh)
    assert (later.code, "team39" in later.err) == (2, True)
    assert "late-badge" in {secret["rule"] for secret in later.json["secrets"]}
