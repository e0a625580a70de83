import os
import shutil
from pathlib import Path

import pytest

from codeeraser import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.inputs.collect import Scope, collect
from codeeraser.scan.files.entries import LARGEST_FILE
from codeeraser.scan.records import Document, Skipped
from tests.scan.fakes import commit, git, write

pytest_plugins = ["tests.scan.folders"]


def gather(*paths, history=False, keep=0, **flags):
    paths, settings = [Path(path) for path in paths], load_settings(**flags)
    scope = Scope.HISTORY if history else Scope.FILES
    return list(collect(paths, settings, scope=scope, keep=keep, progress=Progress()))


def values(items):
    documents = [item for item in items if isinstance(item, Document)]
    return [(d.path, f.value.reveal()) for d in documents for f in d.findings]


def reasons(items):
    return {item.path: item.reason for item in items if isinstance(item, Skipped)}


def test_tracked_and_untracked_files_are_read_and_ignored_ones_are_listed(repo, fakes):
    token = fakes.github()
    commit(repo, {"tracked.log": token})
    write(
        repo, {".gitignore": "*.log\nbuild/\n", "new.md": token, "a.log": token, "build/x": token}
    )
    items = gather()
    assert values(items) == [("new.md", token), ("tracked.log", token)]
    assert reasons(items) == {"a.log": "ignored by git", "build/": "ignored by git"}
    assert values(gather("a.log", "build")) == [("a.log", token), ("build/x", token)]


def test_outside_git_each_gitignore_holds_below_its_folder(folder, fakes):
    token = fakes.github()
    write(folder, {".gitignore": "*.log\r\n\\\n", "sub/.gitignore": "!keep.log\n/x\n"})
    write(folder, dict.fromkeys(["a.log", "x", "sub/keep.log", "sub/b.log", "sub/x"], token))
    assert values(gather()) == [("sub/keep.log", token), ("x", token)]


def test_paths_are_relative_to_the_working_directory(repo, fakes, monkeypatch):
    token = fakes.github()
    write(repo, {"a.md": token, "app/b.md": token, "app/c.log": token, ".gitignore": "*.log"})
    monkeypatch.chdir(repo / "app")
    assert values(gather()) == [("b.md", token)]
    assert values(gather("..", "b.md", repo)) == [("../a.md", token), ("b.md", token)]


def test_a_repository_inside_another_has_its_own_ignores(repo, fakes):
    token = fakes.github()
    write(repo, {"lib/.gitignore": "out", "lib/out": token, "lib/a.md": token})
    git(repo / "lib", "init", "--quiet")
    assert values(gather()) == [("lib/a.md", token)]


def test_links_and_special_files_are_not_read(folder, fakes):
    write(folder.parent, {"outside/a.md": fakes.github()})
    (folder / "file").symlink_to("../outside/a.md")
    (folder / "dir").symlink_to("../outside")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    assert set(reasons(gather())) == {"file", "dir", "loop", "pipe"}
    assert values(gather()) == values(gather("file", "loop")) == []


def test_binary_and_oversized_files_are_skipped_with_their_reason(folder, fakes):
    token = fakes.github()
    write(folder, {"a.bin": fakes.random.randbytes(5000), "a.log": f"started\0\n{token}\n"})
    write(folder, {"dump.sql": "insert\n" * 2000})
    os.truncate(folder / "dump.sql", LARGEST_FILE + 1)
    items = gather()
    assert values(items) == [("a.log", token)]
    assert Skipped("a.bin", "binary") in items
    assert Skipped("dump.sql", "larger than 64 MB", failed=True) in items


def test_a_missing_path_is_an_error(folder):
    with pytest.raises(CodeEraserError, match="no file or folder typo"):
        gather("typo")


def test_exclusions_start_at_the_project_root(repo, fakes, monkeypatch):
    token = fakes.github()
    write(repo, {"app/vendor/a.md": token, "app/b.md": token})
    write(repo, {"codeeraser.toml": 'exclude = ["/app/vendor/"]'})
    monkeypatch.chdir(repo / "app")
    assert values(gather()) == [("b.md", token)]
    assert reasons(gather("vendor/a.md")) == {"vendor/a.md": "excluded by the settings"}


def test_allowed_and_personal_findings_and_clean_files_reach_later_stages(folder, fakes):
    write(
        folder,
        {"a.py": f"t = '{fakes.github()}'  # gitleaks:allow\nme = 'ann@{fakes.hex(6)}.io'\n"},
    )
    write(folder, {"b.py": "x = 1\n"})
    first, second = gather(keep=10)
    assert [(f.rule, f.allowed) for f in first.findings] == [
        ("github-token", True),
        ("email", False),
    ]
    assert (second.text.reveal(), second.findings) == ("x = 1\n", ())
    assert gather() == [first]


def test_clean_files_are_sampled_from_the_whole_tree_whatever_the_working_directory(
    repo, monkeypatch
):
    write(repo, {f"{top}/{n}.py": f"{top}_{n} = 1\n" for top in "abcd" for n in range(50)})
    texts = {document.text.reveal() for document in gather(keep=40)}
    assert (len(texts), {text[0] for text in texts}) == (40, set("abcd"))
    monkeypatch.chdir(repo / "c")
    assert {document.text.reveal() for document in gather("..", keep=40)} == texts


def test_history_has_deleted_secrets_from_every_branch_once(repo, fakes):
    old, aside, merged, live = (fakes.github() for _ in range(4))
    first = commit(repo, {"old/a.md": f"{old}\n", "live.md": f"{live}\n"})
    commit(repo, {"old/a.md": f"{old}\nmore\n", "copy.md": f"{old}\n"})
    git(repo, "switch", "--quiet", "--create", "side")
    commit(repo, {"side.md": aside.encode("utf-16")})
    git(repo, "switch", "--quiet", "main")
    commit(repo, {"other.md": "text"})
    git(repo, "merge", "--quiet", "--no-commit", "side")
    commit(repo, {"in-merge.md": merged})
    shutil.rmtree(repo / "old")
    commit(repo, {"copy.md": "", "side.md": "", "in-merge.md": ""})

    items = gather(history=True)

    expected = [("live.md", live), ("old/a.md", old), ("side.md", aside), ("in-merge.md", merged)]
    assert values(items) == expected
    assert (items[0].commit, items[1].commit) == (None, first)
    assert items[1].blob == git(repo, "rev-parse", f"{first}:old/a.md").strip()
    assert values(gather("old", history=True)) == [("old/a.md", old)]


def test_a_shallow_history_is_incomplete(repo, fakes, monkeypatch):
    commit(repo, {"a.md": fakes.github()})
    commit(repo, {"a.md": "gone"})
    git(repo.parent, "clone", "--quiet", "--depth", "1", repo.as_uri(), "shallow")
    monkeypatch.chdir(repo.parent / "shallow")
    (skipped,) = gather(history=True)
    assert skipped.failed
    assert "--unshallow" in skipped.reason


def test_history_needs_a_repository_but_no_commit(folder):
    with pytest.raises(CodeEraserError, match="needs a git repository"):
        gather(history=True)
    git(folder, "init", "--quiet")
    assert gather(history=True) == []


def test_a_repository_cannot_make_git_run_its_program(repo):
    commit(repo, {"a.md": "text"})
    git(repo, "config", "core.fsmonitor", f"touch {repo / 'ran'}; false")
    gather(history=True)
    assert not (repo / "ran").exists()


def test_a_crowded_line_is_flagged_and_the_next_is_still_scanned(folder, fakes):
    last = fakes.password()
    crowd = "".join(f'password="{fakes.password()}";' for _ in range(1500))
    write(folder, {"a.js": f'{crowd}\npassword="{last}"\n'})
    document, skipped = gather()
    assert 500 < len(document.findings) <= 1001
    assert document.findings[-1].value.reveal() == last
    assert skipped.failed


@pytest.mark.parametrize("unit", ["pwd", "pwd ", "token=f(x);", " ", '"key":null,'])
def test_a_secret_after_a_long_repetition_is_found(folder, fakes, unit):
    secret = fakes.password()
    write(folder, {"a.js": f'{unit * 30_000};password="{secret}"'})
    (document,) = gather()
    assert values([document]) == [("a.js", secret)]


def test_a_folder_is_ignored_only_if_all_of_it_is(repo, fakes):
    token = fakes.github()
    commit(repo, {"build/kept.md": token})
    write(repo, {".gitignore": "build/\n*.log\n", "build/x": token})
    write(repo, {"new/deep/a.log": token, "new/deep/b.md": token})
    assert values(gather()) == [("build/kept.md", token), ("new/deep/b.md", token)]
