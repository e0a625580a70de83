"""What is in scope is read, or the scan says that it is incomplete."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from codeeraser.core.keys import load_key
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import gather
from codeeraser.scan.files.contents import text_of
from codeeraser.scan.files.git import find_object
from tests.cli.running import codeeraser
from tests.scan.fakes import commit, git, write

pytest_plugins = ["tests.scan.folders"]

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PARQUET = b"PAR1\x15\x04\x15\0\x01\x02\x03PAR1"
SCOPES = [[], ["--staged"], ["--history"]]


def found(folder, *arguments):
    result = codeeraser(folder, "scan", "--format", "json", *arguments).json
    assert not [item for item in result["skipped"] if item.get("failed")]
    return [finding["path"] for finding in result["findings"]]


def incomplete(folder, *arguments):
    """The reasons, once every format has been seen to agree."""
    text, sarif = (codeeraser(folder, "scan", "--format", f, *arguments) for f in ("text", "sarif"))
    assert (text.code, sarif.code) == (2, 2)
    assert text.out.startswith("Incomplete")
    assert not sarif.json["runs"][0]["invocations"][0]["executionSuccessful"]
    return text.err


def pointer(repo, data, *, store=".git/lfs"):
    oid = hashlib.sha256(data).hexdigest()
    if store:
        write(repo, {f"{store}/objects/{oid[:2]}/{oid[2:4]}/{oid}": data})
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"


def clone(source, *options):
    git(source, "config", "uploadpack.allowFilter", "true")
    git(source.parent, "clone", "--quiet", *options, source.as_uri(), "clone")
    return source.parent / "clone"


def new_repository(folder, *versions):
    folder.mkdir()
    git(folder, "init", "--quiet")
    for files in versions:
        commit(folder, files)
    return folder


@pytest.mark.parametrize("scope", SCOPES)
def test_an_lfs_object_is_read_from_the_store_or_else_missed(repo, fakes, scope):
    write(repo, {"data.csv": pointer(repo, fakes.github().encode())})
    git(repo, "add", ".")
    if scope == ["--history"]:
        commit(repo, {})
        commit(repo, {"data.csv": "clean"})
    assert found(repo, *scope) == ["data.csv"]

    (stored,) = (file for file in (repo / ".git/lfs").rglob("*") if file.is_file())
    stored.write_text("x" * 40)
    assert "data.csv: its Git LFS object is missing or damaged" in incomplete(repo, *scope)
    stored.unlink()
    assert "git lfs fetch" in incomplete(repo, *scope)


@pytest.mark.parametrize("scope", SCOPES)
def test_a_data_set_in_lfs_is_read_by_rows_at_any_size(repo, fakes, scope, monkeypatch):
    monkeypatch.setattr("codeeraser.scan.files.entries.LARGEST_FILE", 200)
    rows = "id,text\n" + "1,a\n" * 100 + f'2,"DB_PASSWORD = ""{fakes.password()}"""\n'
    write(repo, {"data.csv": pointer(repo, rows.encode())})
    git(repo, "add", ".")
    ran = codeeraser(repo, "scan", "--format=json", *scope)
    assert [finding["row"] for finding in ran.json["findings"]] == [102]


def test_an_lfs_store_is_found_where_it_is_configured_and_from_a_worktree(repo, fakes):
    token = fakes.github().encode()
    git(repo, "config", "lfs.storage", "large")
    commit(repo, {"data.csv": pointer(repo, token, store=".git/large")})
    git(repo, "worktree", "add", "--quiet", "../other")
    assert found(repo.parent / "other") == ["data.csv"]
    assert text_of(find_object(repo, "HEAD:data.csv")) == token.decode()


@pytest.mark.parametrize("scope", SCOPES)
def test_an_lfs_pointer_to_an_image_needs_no_object(repo, scope):
    write(repo, {"logo.PNG": pointer(repo, PNG, store=None)})
    git(repo, "add", ".")
    assert found(repo, *scope) == []


def test_files_outside_a_sparse_checkout_are_read_from_the_index(repo, fakes):
    commit(repo, {"app/a.md": "clean", "ops/b.md": fakes.github(), "gone.md": fakes.github()})
    git(repo, "sparse-checkout", "set", "--sparse-index", "app")
    (repo / "gone.md").unlink()
    assert not (repo / "ops").exists()
    assert found(repo) == ["ops/b.md"]
    assert found(repo, "app") == found(repo, "--exclude", "ops/") == []


def test_a_sparse_partial_clone_is_incomplete(repo, fakes):
    commit(repo, {"a.md": "clean", "ops/b.md": fakes.github()})
    assert "clone" in incomplete(clone(repo, "--sparse", "--filter=blob:none"))


@pytest.mark.parametrize("scope", [[], ["--history"], ["lib"]])
def test_a_submodule_is_read_once_it_is_initialized(repo, fakes, scope):
    library = new_repository(repo.parent / "library", {"a.md": fakes.github()})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library.as_uri(), "lib")
    assert found(repo, "--staged") == []
    commit(repo, {})
    assert found(repo, *scope) == ["lib/a.md"]
    codeeraser(repo, "scan", "--update-baseline")

    git(repo, "submodule", "deinit", "lib")
    assert "lib/: a submodule that is not initialized" in incomplete(repo, *scope)
    assert found(repo, "--exclude", "lib/", *scope) == []
    assert "0 removed" in codeeraser(repo, "scan", "--update-baseline").out


def test_a_bare_repository_is_never_clean(repo, fakes):
    commit(repo, {"a.md": fakes.github()})
    bare = clone(repo, "--bare")
    shutil.rmtree(bare / "hooks", ignore_errors=True)
    assert "a bare repository" in incomplete(bare)
    assert "clone: a bare repository" in incomplete(repo.parent, "--exclude", "project/")
    for scope in ("--history", "--staged"):
        ran = codeeraser(bare, "scan", scope)
        assert (ran.code, "is a bare repository" in ran.err) == (2, True)


def test_history_takes_in_a_clone_inside_the_repository(repo, fakes):
    commit(repo, {"a.md": "clean"})
    new_repository(repo / "inner", {"b.md": fakes.github()}, {"b.md": "clean"})
    assert found(repo) == found(repo, "--history", "--exclude", "inner/") == []
    assert found(repo, "--history") == found(repo, "--history", "inner") == ["inner/b.md"]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_named_file_that_is_skipped_makes_the_scan_incomplete(repo, scope):
    write(repo, {"train.orc": PARQUET, "logo.png": PNG})
    git(repo, "add", ".")
    assert "train.orc: binary; convert" in incomplete(repo, *scope, "train.orc")
    assert found(repo, *scope) == []
    ran = codeeraser(repo, "scan", *scope, "logo.png")
    assert (ran.code, ran.out.splitlines()[0]) == (0, "Nothing was scanned.")


@pytest.mark.parametrize("variable", ["PRE_COMMIT", "GIT_INDEX_FILE"])
def test_a_hook_may_name_any_binary_file(repo, monkeypatch, variable):
    write(repo, {"train.parquet": PARQUET, "logo.png": PNG})
    monkeypatch.setenv(variable, "1")
    assert found(repo, "train.parquet", "logo.png") == []


def test_a_summary_with_findings_says_that_it_is_incomplete(folder, fakes):
    write(folder, {"train.parquet": PARQUET, "a.md": fakes.github()})
    ran = codeeraser(folder, "scan", "a.md", "train.parquet")
    assert (ran.code, "1 unprobed. Incomplete" in ran.out) == (1, True)


def test_history_names_a_link_loop(repo, fakes):
    commit(repo, {"old.md": fakes.github()})
    (repo / "old.md").unlink()
    (repo / "loop").symlink_to("loop")
    commit(repo, {})
    assert "loop: symbolic link that leads back to itself" in incomplete(repo, "--history", "loop")
    assert found(repo, "--history") == found(repo, "--history", "old.md") == ["old.md"]


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_history_names_a_partial_clone(repo, fakes, kind):
    commit(repo, {"a.md": fakes.github()})
    commit(repo, {"a.md": "clean"})
    partial = clone(repo, f"--filter={kind}")
    assert "partial clone; clone it again" in incomplete(partial, "--history")
    assert found(partial) == []


def test_a_repository_that_another_user_owns(repo, monkeypatch):
    commit(repo, {"a.md": "clean"})
    # Git's own switch for this, since only root could give the folder away.
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert found(repo) == []
    assert "another user owns" in incomplete(repo, "--history")
    ran = codeeraser(repo, "scan", "--staged")
    assert (ran.code, "safe.directory" in ran.err) == (2, True)
    write(repo, {".gitmodules": "\n"})
    assert "another user owns" in incomplete(repo)


def test_folders_1500_deep_are_read_for_a_refresh(repo, fakes):
    deepest = Path()
    try:
        for _ in range(1500):
            (deepest := deepest / "d").mkdir()
        (deepest / "a.md").write_text(fakes.github())
        scanned = gather(
            [], load_settings(), load_key(), Progress(), scope=Scope.EVERYTHING, with_code=True
        )
    finally:
        # Too deep for shutil.
        subprocess.run(["rm", "-rf", repo / "d"], check=True)
    assert [document.path for document in scanned.documents] == [f"{deepest}/a.md"]
