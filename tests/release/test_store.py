"""`releases`, on copies of the stored fixture with stand-in weights. No model is needed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from codeeraser.errors import CodeEraserError
from codeeraser.keys import load_key
from codeeraser.ledger import edit_ledger, read_ledger, shelf
from codeeraser.ledger.formats import release_from_json
from codeeraser.release import store
from codeeraser.scan.git import git
from codeeraser.verdict import Status
from tests.cli.running import codeeraser

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORD = json.loads((FIXTURES / "release-1.json").read_text())
(ERASED,), (GONE,) = RECORD["erasure"]["verdicts"], RECORD["erasure"]["unverifiable"]
(CONTEXT,) = RECORD["erasure"]["contexts"]


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEERASER_KEY", "the key of the fixtures")
    return tmp_path / ".codeeraser"


def add_releases(state, count):
    for _ in range(count):
        number = store.next_number(state)
        with store.drafting_release(state) as draft:
            (draft / "adapter" / "weights").write_text(str(number))
            release = release_from_json(RECORD, number, "")
            subject = replace(release.erasure.subject, adapter=f"adapter {number}")
            release = replace(
                release,
                parent=shelf.current_number(state),
                erasure=replace(release.erasure, subject=subject),
                files=store.hash_adapter(draft / "adapter"),
            )
            assert store.publish_release(state, draft, release, load_key())


def releases(state, *arguments):
    return codeeraser(state.parent, "releases", *arguments)


def status(state, secret, context=CONTEXT):
    return read_ledger(state, load_key()).view().standing(secret, context).verdict.status


def test_format_1_opens_whole(state):
    (adapter := state / "releases" / "0002" / "adapter").mkdir(parents=True)
    for name in RECORD["files"]:
        (adapter / name).touch()
    shutil.copy(FIXTURES / "release-1.json", adapter.with_name("release.json"))
    shutil.copy(FIXTURES / "ledger-1-traces.json", state / "ledger.json")
    (state / "current").symlink_to("releases/0002/adapter")
    assert (status(state, ERASED), status(state, GONE)) == (Status.ERASED, Status.UNVERIFIABLE)

    with edit_ledger(state, load_key()) as ledger:
        shelf.write_record(state, ledger.release, load_key())
    assert json.loads((state / "release.json").read_text()) == RECORD
    assert (state / "ledger.json").read_text() == (FIXTURES / "ledger-1-traces.json").read_text()


def test_the_path_stays_and_what_it_holds_changes(state):
    add_releases(state, 2)
    served = Path(releases(state, "path").out.strip())
    assert (served / "weights").read_text() == "2"
    assert releases(state, "rollback").code == 0
    assert (served / "weights").read_text() == "1"
    assert Path(releases(state, "path", 2).out.strip(), "weights").read_text() == "2"


def test_a_rollback_goes_to_what_was_current_and_not_to_what_was_rejected(state):
    add_releases(state, 2)
    releases(state, "rollback")
    add_releases(state, 1)
    assert "Release 1 is current" in releases(state, "rollback").out
    assert "is the oldest" in releases(state, "rollback").err


def test_a_failed_check_sticks_to_its_release_without_the_ledger(state):
    add_releases(state, 2)
    with edit_ledger(state, load_key()) as ledger:
        ledger.revoke(ledger.releases[1].erasure.subject, [ERASED])
    (state / "ledger.json").unlink()
    assert status(state, ERASED) is Status.ERASED
    releases(state, "rollback")
    assert status(state, ERASED) is Status.MEMORIZED
    assert "failed a later check" in releases(state, "show").out


def test_pruning_keeps_the_only_release_that_covers_a_secret(state):
    add_releases(state, 4)
    with edit_ledger(state, load_key()) as ledger:
        for number in (3, 4):
            ledger.revoke(ledger.releases[number].erasure.subject, [ERASED])
    releases(state, "prune", "--keep", 1)
    assert shelf.release_numbers(state) == [2, 4]


def test_pruning_keeps_the_current_release_and_reuses_no_number(state):
    add_releases(state, 5)
    releases(state, "promote", 2)
    assert "1, 3, 4" in releases(state, "prune", "--keep", 1).out
    assert (shelf.release_numbers(state), store.next_number(state)) == ([2, 5], 6)


@pytest.mark.parametrize("file", ["adapter/weights", "release.json"])
def test_a_damaged_release_is_not_served_and_can_be_left(state, file):
    add_releases(state, 2)
    (state / "releases" / "0002" / file).write_text("{")
    assert "Release 2 is damaged" in releases(state, "path").err
    assert releases(state, "rollback").code == 0
    assert (releases(state, "promote", 2).code, shelf.current_number(state)) == (2, 1)


def test_a_rollback_needs_neither_the_key_nor_a_sound_ledger(state, monkeypatch):
    add_releases(state, 2)
    (state / "ledger.json").write_text("{")
    monkeypatch.setenv("CODEERASER_KEY", "the key of somebody else")
    assert (releases(state, "rollback").code, shelf.current_number(state)) == (0, 1)


def test_the_state_folder_may_be_named_before_or_after_the_subcommand(state):
    add_releases(elsewhere := state.with_name("elsewhere"), 1)
    for arguments in (["--state", elsewhere, "path"], ["path", "--state", elsewhere]):
        assert releases(state, *arguments).out.strip() == str(elsewhere / "current")


def test_a_copy_that_followed_the_link_is_explained(state):
    add_releases(state, 1)
    copy = shutil.copytree(state, state.with_name("copy"))
    assert "is not a link to a release" in releases(state, "--state", copy).err


@pytest.mark.parametrize("arguments", [["path"], ["show"], ["rollback"], ["promote", "7"]])
def test_without_releases_there_is_an_error_and_no_state(state, arguments):
    ran = releases(state, *arguments)
    assert (ran.code, ran.out, state.exists()) == (2, "", False)
    assert "no release" in ran.err.lower()


@pytest.mark.parametrize(
    "arguments", [["releases", "path"], ["releases", "rollback"], ["refresh", "--model", "."]]
)
def test_a_state_folder_that_came_with_a_commit_is_refused(state, arguments):
    add_releases(state, 2)
    git(str(state.parent), "init")
    git(str(state), "add", "--force", ".gitignore")
    assert releases(state, "path").code == 0
    git(str(state), "add", "--force", "current")
    ran = codeeraser(state.parent, *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert "Git tracks files in" in ran.err


def test_pruning_deletes_nothing_through_a_link(state):
    for year in ("2024", "2025"):
        (state.with_name("photos") / year).mkdir(parents=True)
    state.mkdir()
    (state / "releases").symlink_to("../photos")
    assert releases(state, "prune", "--keep", 1).code == 2
    assert (state.with_name("photos") / "2024").exists()


@pytest.mark.parametrize("name", ["draft", "checkpoint", "checkpoint/checkpoint.draft"])
def test_no_work_is_written_through_a_link(state, name):
    (outside := state.with_name("outside")).mkdir()
    (link := state / "work" / name).parent.mkdir(parents=True)
    link.symlink_to(outside)
    with pytest.raises(CodeEraserError, match="is a link"):
        store.checkpoint_folder(state)
    with pytest.raises(CodeEraserError, match="is a link"), store.drafting_release(state):
        pass
    assert not list(outside.iterdir())
