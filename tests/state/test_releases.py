"""`releases`, on copies of the stored fixture with stand-in weights. No model is needed."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.records import from_json
from codeeraser.core.verdict import Status
from codeeraser.scan.files.git import git
from codeeraser.state import layout
from codeeraser.state import status as statuses
from codeeraser.state.current import current_for, linked_release, note_model, read_current
from codeeraser.state.records import Release
from codeeraser.state.releases import publish_release, read_release
from tests.cli.running import codeeraser
from tests.state.records import erasure, opened

RECORD = from_json((Path(__file__).parents[1] / "fixtures/release-1.json").read_bytes(), Release)
(ERASED,), WEIGHTS = RECORD.erasure.verdicts, "adapter_model.safetensors"
BASE = RECORD.probing.model_id
OTHER = replace(BASE, name="team/other", weights="b2" * 32)


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEERASER_KEY", "the key of the fixtures")
    return tmp_path / ".codeeraser"


def add_releases(state, count, base=BASE):
    for _ in range(count):
        number = max(layout.release_numbers(state), default=0) + 1
        parent = current_for(read_current(state), base.weights)
        with layout.draft_folder(state) as adapter:
            model_id = erasure(adapter.with_name(str(number)), "", model_id=base).model_id
            adapter.with_name(str(number)).replace(adapter)
            own = replace(RECORD.erasure, model_id=model_id), replace(RECORD.probing, model_id=base)
            release = replace(RECORD, number=number, parent=parent, erasure=own[0], probing=own[1])
            assert publish_release(state, adapter.parent, release, parent)


def releases(state, *arguments):
    return codeeraser(state.parent, "releases", *arguments)


def status(state, secret, model=None):
    with opened(state, "read") as store:
        return statuses.status(store.served_by_name(model).records(secret)).status


def fail(state, *numbers):
    with opened(state) as store:
        for number in numbers:
            store.add_check(read_release(state, number).erasure.failing([ERASED]))


def served(state, *flags):
    return Path(releases(state, "path", *flags).out.strip(), WEIGHTS).read_text()


def test_each_model_has_its_own_releases(state):
    add_releases(state, 2)
    add_releases(state, 2, OTHER)
    first, second = ("--model", BASE.name), ("--model", OTHER.name)
    assert [served(state, *flags) for flags in (first, second, ())] == ["2", "4", "4"]
    assert "It is for team/other" in releases(state, "path").err
    assert "there is one for" in releases(state, "path", "--model", "team/third").err
    assert [r["number"] for r in releases(state, *first, "--format", "json").json["releases"]] == [
        1,
        2,
    ]

    fail(state, 1)
    releases(state, "rollback", *first)
    assert [served(state, *flags) for flags in (first, second)] == ["1", "4"]
    assert [status(state, ERASED, m.name) for m in (BASE, OTHER)] == ["memorized", "erased"]
    releases(state, "rollback", *second)
    assert "is the oldest" in releases(state, "rollback", *second).err
    assert "nothing to prune" in releases(state, "prune", "--keep", 1).out


def test_the_link_decides_nothing_and_the_next_refresh_restores_it(state):
    add_releases(state, 2)
    (state / "current").unlink()
    (state / "current").symlink_to("releases/0001/adapter")
    assert served(state) == "2"
    note_model(state, BASE)
    assert linked_release(state) == 2


def test_no_links_are_needed(state, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    add_releases(state, 2)
    assert (served(state), status(state, ERASED)) == ("2", "erased")
    releases(state, "rollback")
    assert (served(state), (state / "current").exists()) == ("1", False)


def test_a_release_whose_weights_are_swapped_erases_nothing_and_is_listed_as_damaged(state):
    add_releases(state, 2)
    shutil.copy(state / "releases/0001/adapter" / WEIGHTS, state / "releases/0002/adapter")
    assert status(state, ERASED) is Status.MEMORIZED
    assert "Release 2 is damaged" in releases(state).out


def test_the_path_stays_and_what_it_holds_changes(state):
    add_releases(state, 2)
    link = Path(releases(state, "path").out.strip())
    assert (link / WEIGHTS).read_text() == "2"
    assert releases(state, "rollback").code == 0
    assert (link / WEIGHTS).read_text() == "1"
    assert served(state, 2) == "2"


def test_a_rollback_goes_to_what_was_current_and_not_to_what_was_rejected(state):
    add_releases(state, 2)
    releases(state, "rollback")
    add_releases(state, 1)
    assert "Release 1 is current" in releases(state, "rollback").out
    assert "is the oldest" in releases(state, "rollback").err


def test_a_failed_check_sticks_to_its_release_without_the_ledger(state):
    add_releases(state, 2)
    fail(state, 1)
    (state / "ledger.sqlite").unlink()
    assert status(state, ERASED) is Status.ERASED
    releases(state, "rollback")
    assert status(state, ERASED) is Status.MEMORIZED
    assert "failed a later check" in releases(state, "show").out


def test_pruning_keeps_the_only_release_that_covers_a_secret(state):
    add_releases(state, 4)
    fail(state, 3, 4)
    releases(state, "prune", "--keep", 1)
    assert layout.release_numbers(state) == [2, 4]


def test_pruning_keeps_the_current_release_and_reuses_no_number(state):
    add_releases(state, 5)
    releases(state, "promote", 2)
    assert "1, 3, 4" in releases(state, "prune", "--keep", 1).out
    assert layout.release_numbers(state) == [2, 5]


@pytest.mark.parametrize("file", [f"adapter/{WEIGHTS}", "release.json"])
def test_a_damaged_release_is_not_served_and_can_be_left(state, file):
    add_releases(state, 2)
    (state / "releases" / "0002" / file).write_text("{")
    assert "Release 2 is damaged" in releases(state, "path").err
    assert releases(state, "rollback").code == 0
    assert (releases(state, "promote", 2).code, linked_release(state)) == (2, 1)


def test_a_rollback_needs_neither_the_key_nor_a_sound_ledger(state, monkeypatch):
    add_releases(state, 2)
    (state / "ledger.json").write_text("{")
    monkeypatch.setenv("CODEERASER_KEY", "the key of somebody else")
    assert (releases(state, "rollback").code, linked_release(state)) == (0, 1)


def test_the_state_folder_may_be_named_before_or_after_the_subcommand(state):
    add_releases(elsewhere := state.with_name("elsewhere"), 1)
    for arguments in (["--state", elsewhere, "path"], ["path", "--state", elsewhere]):
        assert releases(state, *arguments).out.strip() == str(elsewhere / "current")


def test_a_copy_that_followed_the_link_works_and_keeps_no_stale_adapter_at_its_name(state):
    add_releases(state, 2)
    copy = shutil.copytree(state, state.parent / "copy" / state.name)
    assert served(copy) == "2"
    releases(copy, "rollback")
    assert (copy / "current" / WEIGHTS).read_text() == "1"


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
    with pytest.raises(CodeEraserError, match="is a link"), layout.draft_folder(state):
        pass
    assert not list(outside.iterdir())
