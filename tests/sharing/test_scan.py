"""What a teammate's `scan` makes of the shared file."""

import json
import os
import secrets
import subprocess
import sys

import pytest
from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError
from codeeraser.state.current import note_model
from tests.cli.running import codeeraser, leaks
from tests.scan.fakes import git, write
from tests.sharing.team import BASE, FILES, RETRAINED, Team

FIRST_NIGHT = ["erased", "memorized", "not-memorized"]


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path / "project").first_night()


def scan(team, *flags):
    return codeeraser(team.folder, "scan", "--format", "json", *flags)


def statuses(team, *flags):
    return list(scan(team, *flags).statuses.values())


def test_a_teammate_needs_no_model_no_ledger_and_no_torch(team):
    program = (
        "import sys; sys.modules['torch'] = None; from codeeraser_cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "scan", "--personal", "--format", "json"]
    done = subprocess.run(command, cwd=team.folder, capture_output=True, text=True)
    findings = json.loads(done.stdout)["findings"]
    assert (done.returncode, done.stderr) == (1, "")
    assert [(f["status"], f["shared"]) for f in findings] == [(s, True) for s in FIRST_NIGHT]
    assert (findings[0]["adapter"], findings[0]["gate"]) == (team.adapter[:12], "full")
    assert not team.local.exists()
    assert "memorized by team/coder (shared verdict)" in codeeraser(team.folder, "scan").out


@pytest.mark.parametrize("state", [".codeeraser", "docs"])
def test_a_ledger_that_git_tracks_is_refused(team, state):
    """The shared file gives away all that good news in a ledger needs, so no key is used here."""
    line = next(
        r for r in map(json.loads, team.file.read_text().splitlines()) if r["status"] == "memorized"
    )
    verdict = {"status": "not-memorized", "probe": None}
    probing = {
        "subject": {"name": "team/coder", "revision": None, "weights": "w", "quantize": "none"},
        "probe_version": line["probe_version"],
        "at": "",
        "thresholds": line["thresholds"],
        "verdicts": {line["fingerprint"]: {line["context_hashes"]: verdict}},
    }
    ledger = {"format": 1, "key_id": line["key_id"], "probings": [probing]}
    ledger |= {"calibrations": [], "erasures": []}
    team.file.unlink()
    files = {f"{state}/ledger.json": json.dumps(ledger), "codeeraser.toml": f'state = "{state}"'}
    write(team.folder, files)
    git(team.folder, "init", "--quiet")
    assert statuses(team, *FILES) == ["unprobed", "not-memorized", "unprobed"]

    git(team.folder, "add", "--all")
    refused = scan(team)
    assert (refused.code, refused.out) == (2, "")
    assert "Git tracks files in" in refused.err


def test_the_file_is_stable_and_tells_nothing_of_the_jobs_machine(team, tmp_path):
    model_id = replace(RETRAINED, name=str(tmp_path / "models/coder"))
    team.probe("a.py", "memorized", model_id=model_id)
    team.probe("b.py", "not-memorized", model_id=model_id)
    team.erase("a.py", model_id=model_id)
    assert team.share()
    text, status = team.file.read_text(), team.file.stat()
    team.probe("b.py", "not-memorized", model_id=model_id)
    team.erase("a.py", model_id=model_id)
    assert not team.share()
    assert team.file.stat().st_ino == status.st_ino
    assert text.splitlines() == sorted(text.splitlines())
    assert tmp_path.name not in text
    assert leaks([*team.values, os.environ["CODEERASER_KEY"]], [text]) == []


def test_statuses_stand_after_an_edit_and_the_new_places_are_marked(team):
    for file in team.folder.glob("*.py"):
        file.write_text("# new\n" + file.read_text())
    assert statuses(team) == FIRST_NIGHT
    assert [f.get("unchecked") for f in scan(team).json["findings"]] == [True, None, True]
    assert "not yet checked at this place" in codeeraser(team.folder, "scan").out


def test_an_adapter_for_another_quantization_is_no_good_news(team):
    (team.folder / "codeeraser.toml").write_text('quantize = "int8"\n')
    assert statuses(team) == ["unprobed", *FIRST_NIGHT[1:]]


def test_one_models_verdicts_do_not_overwrite_anothers(team):
    team.probe("a.py", "not-memorized", model_id=replace(RETRAINED, name="team/other"))
    assert team.share("team/other")
    assert statuses(team, "--model", "team/coder") == FIRST_NIGHT
    assert statuses(team, "--model", "team/other") == ["not-memorized", "unprobed", "unprobed"]


@pytest.mark.parametrize(
    ("name", "local", "model_id", "expected"),
    [
        ("a.py", "memorized", BASE, "memorized"),
        ("c.py", "memorized", BASE, "memorized"),
        ("c.py", "memorized", RETRAINED, "memorized"),
        ("c.py", "inconclusive", BASE, "inconclusive"),
        ("b.py", "not-memorized", BASE, "memorized"),
        ("b.py", "not-memorized", RETRAINED, "memorized"),
    ],
)
def test_the_worse_of_the_ledger_and_the_file_counts(team, name, local, model_id, expected):
    team.probe(name, local, state=team.local, model_id=model_id)
    assert scan(team).statuses[name, 2] == expected


def test_good_news_is_not_for_other_weights_or_another_model(team):
    ran = scan(team, "--model", "rival/coder")
    assert list(ran.statuses.values()) == ["unprobed"] * 3
    assert "on the model 'team/coder', not on 'rival/coder'" in ran.err
    assert statuses(team, "--model", "team/coder") == FIRST_NIGHT
    team.probe("b.py", "not-memorized", state=team.local, model_id=RETRAINED)
    assert statuses(team) == ["unprobed", "memorized", "unprobed"]


def test_a_local_adapter_does_not_let_the_file_call_its_secret_unknown_to_the_base(team):
    team.probe("c.py", "memorized", state=team.local)
    team.erase("c.py", state=team.local)
    (team.folder / "c.py").write_text("# new\n" + (team.folder / "c.py").read_text())
    team.probe("c.py", "not-memorized")
    team.share()
    assert statuses(team)[2] == "erased"


def test_erased_follows_a_rollback_in_either_place(team):
    team.erase()
    assert statuses(team, "--state", team.job)[0] == "memorized"
    assert team.share()
    assert statuses(team)[0] == "memorized"


@pytest.mark.parametrize("union", [True, False])
def test_a_merge_of_a_rollback_with_a_later_night_gives_the_worse_verdicts(team, union):
    def commit():
        team.share()
        git(team.folder, "add", "--all")
        git(team.folder, "commit", "--quiet", "--message", "Verdicts")

    git(team.folder, "init", "--quiet", "--initial-branch", "main")
    (team.folder / ".gitattributes").write_text(f"{team.file.name} merge=union\n" if union else "")
    commit()
    git(team.folder, "switch", "--quiet", "--create", "later")
    team.erase("a.py", "b.py")
    team.probe("a.py", "memorized", model_id=replace(BASE, quantize="nf4"))
    team.probe("c.py", "not-memorized", reason="again")
    commit()
    git(team.folder, "switch", "--quiet", "main")
    team.erase()
    team.probe("c.py", "inconclusive")
    commit()
    if union:
        git(team.folder, "merge", "--quiet", "later", "--message", "Merge")
    else:
        with pytest.raises(subprocess.CalledProcessError):
            git(team.folder, "merge", "--quiet", "later", "--message", "Merge")
        ran = scan(team)
        assert (ran.code, ran.out) == (2, "") and "merge conflict at line" in ran.err
        lines = team.file.read_text().splitlines(keepends=True)
        team.file.write_text("".join(line for line in lines if line.startswith("{")))
    assert len(team.file.read_text().splitlines()) > 3
    first, _, last = statuses(team)
    assert (first, last) == ("memorized", "inconclusive")


def test_after_a_merge_of_two_models_good_news_must_be_about_both(team):
    old = team.file.read_text()
    team.probe("b.py", "not-memorized", model_id=RETRAINED)
    team.share()
    team.file.write_text(old + team.file.read_text())
    assert statuses(team) == ["unprobed", "memorized", "unprobed"]


def test_another_team_key_is_an_error(team, monkeypatch):
    monkeypatch.setenv("CODEERASER_KEY", secrets.token_hex(32))
    ran = scan(team)
    assert (ran.code, ran.out) == (2, "")
    assert "another fingerprint key" in ran.err and "CODEERASER_KEY" in ran.err


def test_a_contributor_with_no_key_still_scans_but_gets_no_false_pass(team, monkeypatch):
    monkeypatch.delenv("CODEERASER_KEY")
    ran = scan(team)
    assert (ran.code, list(ran.statuses.values())) == (1, ["unprobed"] * 3)
    assert "warning: " in ran.err and "need the team's key in CODEERASER_KEY" in ran.err
    assert scan(team, "--fail-on", "memorized").code == 2
    (team.folder / "clean.py").write_text("x = 1\n")
    assert scan(team, "--fail-on", "memorized", "clean.py").code == 0


def test_an_edited_line_gives_no_good_news(team):
    text = team.file.read_text().replace('"memorized"', '"not-memorized"')
    team.file.write_text(text)
    ran = scan(team)
    assert list(ran.statuses.values()) == ["erased", "unprobed", "not-memorized"]
    assert "was edited" in ran.json["findings"][1]["reason"]


def test_its_strings_stay_text(team):
    hostile = "\x1b[2J\n\u202e[click](https://host.invalid){0}"
    team.probe("a.py", "memorized", model_id=replace(RETRAINED, name=hostile), reason=hostile)
    team.share(hostile)
    text = codeeraser(team.folder, "scan").out
    assert text.count("\\x1b[2J\\n\\u202e[click]") == 2 and "\x1b" not in text
    sarif = codeeraser(team.folder, "scan", "--format", "sarif").json
    message = sarif["runs"][0]["results"][0]["message"]["text"]
    assert message.count("\\u202e\\[click\\](https://host.invalid){{0}}") == 2


def test_the_file_is_scanned_like_any_other(team):
    team.probe("a.py", "memorized", reason=f"pasted {team.values[0]} here")
    team.erase()
    team.share()
    assert (team.file.name, "github-token") in [
        (f["path"], f["rule"]) for f in scan(team).json["findings"]
    ]


@pytest.mark.parametrize("setting", ["", 'model = "team/renamed"'])
def test_the_file_stays_on_the_released_model_when_another_is_probed(team, setting):
    note_model(team.job, BASE)
    merged = replace(RETRAINED, name="/erased/model-Q4_K_M.gguf")
    for name in FILES:
        team.probe(name, "not-memorized", model_id=merged)
    (team.folder / "codeeraser.toml").write_text(setting)
    assert not team.share()


def test_a_repository_cannot_have_another_file_overwritten(team):
    git(team.folder, "init")
    config = team.folder / ".git" / "config"
    before = config.read_bytes()
    (team.folder / "codeeraser.toml").write_text('verdicts = ".git/config"')
    with pytest.raises(CodeEraserError, match="holds something else"):
        team.share()
    assert config.read_bytes() == before

    (team.folder / "codeeraser.toml").write_text('verdicts = "own.jsonl"')
    (team.folder / "own.jsonl").write_text(f"<<<<<<<\n{team.file.read_text()}")
    assert team.share()
    (team.folder / "codeeraser.toml").unlink()
    team.file.write_text("damaged")
    assert team.share()
