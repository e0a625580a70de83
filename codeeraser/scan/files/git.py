"""Reading the index and the history, with plumbing commands only."""

import errno
import os
import subprocess
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.files.entries import (
    BINARY,
    EXCLUDED,
    LARGEST_FILE,
    Entry,
    no_such_path,
    real_path,
    shown_path,
    too_large,
)
from codeeraser.scan.files.pushes import Push
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.decoding import HEAD_BYTES, is_binary
from codeeraser.scan.text.filetypes import data_ending, file_type
from codeeraser.scan.text.purposes import purpose_of

# A repository's own configuration must not start a program, fetch, or hide an object.
_GIT = ("git", "-c", "core.fsmonitor=false", "--no-replace-objects", "--literal-pathspecs")
_VARIABLES = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
# A hook is given these for its own repository; they would mislead git in any other.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
SUBMODULE = b"160000"
_NOT_FILES = {b"120000": "symbolic link", SUBMODULE: "submodule"}
_DELETED = b"000000"
_RAW = ("-r", "-z", "--no-abbrev", "--no-renames")
_OLDEST_FIRST = ("--reverse", "--topo-order")
# The file name under which a commit's message is reported, at the top of its repository.
COMMIT_MESSAGE = "COMMIT_MSG"
SHALLOW = "older history is missing from this shallow clone; run `git fetch --unshallow`"
BARE = "a bare repository; name a clone of it instead"
BARE_NAMES = frozenset({"HEAD", "objects", "refs"})
_PARTIAL = "objects are missing from this partial clone; clone it again without --filter"
# Git's own words could name a blob, so they only choose among ours.
_REASONS = {
    b"safe.directory": "another user owns this repository; if you trust it, run "
    "`git config --global --add safe.directory` with its full path",
    b"promisor": _PARTIAL,
    b"lazy fetching": _PARTIAL,
}


class Change(NamedTuple):
    commit: str | None
    mode: bytes
    blob: str
    name: str
    replaced: str = ""


class GitError(CodeEraserError):
    def __init__(self, folder: str, reason: str) -> None:
        super().__init__(f"Cannot read the repository at {shown_path(folder)}: {reason}.")
        self.folder, self.reason = folder, reason

    def __reduce__(self) -> tuple[type["GitError"], tuple[str, str]]:
        return GitError, (self.folder, self.reason)


def git(folder: str, *arguments: str, feed: bytes = b"", index: str | None = None) -> bytes:
    variables = _variables() | ({"GIT_INDEX_FILE": index} if index else {})
    try:
        command = [*_GIT, "-C", folder, *arguments]
        done = subprocess.run(command, input=feed, capture_output=True, env=variables)
    except OSError as error:
        raise GitError(folder, f"git does not start ({error.strerror}); install it") from None
    if done.returncode:
        unknown = f"`git {arguments[0]}` failed; run `git status` and `git fsck` there to see why"
        reasons = (reason for sign, reason in _REASONS.items() if sign in done.stderr)
        raise GitError(folder, next(reasons, unknown))
    return done.stdout


def git_text(folder: str, *arguments: str, feed: bytes = b"") -> str:
    return os.fsdecode(git(folder, *arguments, feed=feed)).rstrip("\n")


def list_staged(paths: Sequence[Path], excluded: Callable[[str], bool]) -> list[Entry | Skipped]:
    """The index's version of each file that the next commit adds or changes.

    Without paths that is the whole index, which a commit takes in wherever it is made from.
    """
    items: list[Entry | Skipped] = []
    for top, inside in by_repository(paths or _whole_repository(), "--staged").items():
        try:
            base = git(top, "rev-parse", "--verify", "HEAD^{tree}").decode().strip()
        except CodeEraserError:  # before the first commit
            base = git(top, "hash-object", "-t", "tree", "--stdin").decode().strip()
        # `git commit -a` and `git commit FILE` give their hook an index of their own.
        index = os.environ.get("GIT_INDEX_FILE") if Path.cwd().is_relative_to(top) else None
        for name in inside:
            known = "ls-files", f"--with-tree={base}", "--", name
            if not os.path.lexists(f"{top}/{name}") and not git(top, *known, index=index):
                raise no_such_path(shown_path(f"{top}/{name}"))
        options = "--cached", "--ita-invisible-in-index", *_RAW, base
        raw = git(top, "diff-index", *options, "--", *inside, index=index)
        items += entries_of(top, _changes(raw), excluded)
    return items


def list_history(paths: Sequence[Path], excluded: Callable[[str], bool]) -> list[Entry | Skipped]:
    """Each blob that any branch, tag or stash has held, and then each message. A file's versions
    come together and oldest first, since git stores them as changes to one another.
    """
    items: list[Entry | Skipped] = []
    for top, inside in by_repository(paths, "--history").items():
        try:
            found = entries_of(top, _added_by(top, all_commits(top), inside), excluded)
            ranks = {path: n for n, path in enumerate(dict.fromkeys(one.path for one in found))}
            items += sorted(found, key=lambda one: ranks[one.path])
            if git_text(top, "rev-parse", "--is-shallow-repository") == "true":
                items.append(Skipped(shown_path(top), SHALLOW, failed=True))
        except GitError as error:
            items.append(Skipped(shown_path(top), error.reason, failed=True))
    return items


def all_commits(top: str) -> bytes:
    # Only the latest stash has a ref.
    stashes = git(top, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
    return git(top, "rev-list", "--all", *_OLDEST_FIRST, "--stdin", feed=stashes)


def list_pushed(
    paths: Sequence[Path], excluded: Callable[[str], bool], push: Push
) -> list[Entry | Skipped]:
    """The blobs and messages that a push sends and that no remote is known to have."""
    items: list[Entry | Skipped] = []
    for top, inside in by_repository(paths or _whole_repository(), "--pushed").items():
        # The remote's tip is missing here if someone else has pushed since the last fetch.
        tips = "--ignore-missing", "--no-walk", "--remotes", "--stdin"
        there = git(top, "rev-list", *tips, feed=lines(push.there)).decode().split()
        revisions = lines([*push.sent, *(f"^{commit}" for commit in there)])
        commits = git(top, "rev-list", *_OLDEST_FIRST, "--stdin", feed=revisions)
        # A merge differs from each parent by all that the other brings, old or new.
        sent = git(top, "rev-list", "--objects", "--no-object-names", "--stdin", feed=revisions)
        new = set(sent.decode().split())
        changes = (change for change in _added_by(top, commits, inside) if change.blob in new)
        items += entries_of(top, changes, excluded)
    return items


def _whole_repository() -> list[Path]:
    return [repository_of(Path.cwd()) or Path()]


def find_object(top: Path, name: str, path: str = "", commit: str | None = None) -> Entry | None:
    """A blob or a commit, for as long as the repository has it, on a branch or not."""
    if repository_of(top) != top:
        return None
    # On standard input, a name cannot pass for an option.
    match git_text(str(top), "cat-file", "--batch-check", feed=lines([name])).split():
        case [found, "blob" | "commit", size] if size.isdigit():
            return Entry(path, int(size), str(top), found, commit)
    return None


def read_blobs(entries: Sequence[Entry]) -> Iterator[bytes | Skipped]:
    """The entries all belong to one repository."""
    wanted = lines(entry.blob for entry in entries)
    data = git(str(entries[0].repository), "cat-file", "--batch", feed=wanted)
    at = 0
    for entry in entries:
        header, at = at, data.index(b"\n", at) + 1
        contents = data[at : at + entry.size]
        # Of a commit, only the message.
        yield contents.partition(b"\n\n")[2] if b" commit " in data[header:at] else contents
        at += entry.size + 1


@contextmanager
def streamed_blob(top: str, blob: str) -> Iterator[Any]:
    """For a blob of any size, which is read to its end."""
    with _cat(top, blob) as process:
        yield process.stdout
    if process.returncode:
        raise OSError(errno.EIO, "`git cat-file` failed; run `git fsck` to see why")


def changes_by(top: str, commits: bytes, inside: Sequence[str]) -> Iterator[Change]:
    raw = git(top, "diff-tree", "--stdin", "--root", "-m", *_RAW, "--", *inside, feed=commits)
    return _changes(raw)


def repository_of(path: Path) -> Path | None:
    return next((p for p in (path, *path.parents) if os.path.lexists(p / ".git")), None)


def lines(names: Iterable[str | None]) -> bytes:
    return os.fsencode("".join(f"{name}\n" for name in names))


def _added_by(top: str, commits: bytes, inside: Sequence[str]) -> Iterator[Change]:
    """The blobs under those paths, and the messages of the commits that changed them."""
    changes = [change for change in changes_by(top, commits, inside) if change.mode != _DELETED]
    changers = commits.decode().split() if "." in inside else [str(c[0]) for c in changes]
    yield from changes
    yield from (Change(commit, b"", commit, COMMIT_MESSAGE) for commit in changers)


def _variables() -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in _HOOK_VARIABLES}
    return inherited | _VARIABLES | {"LC_ALL": "C"}


def _head(top: str, blob: str) -> bytes:
    with _cat(top, blob) as process:
        return process.stdout.read(HEAD_BYTES) if process.stdout else b""


def _cat(top: str, blob: str) -> "subprocess.Popen[bytes]":
    command = [*_GIT, "-C", top, "cat-file", "blob", blob]
    return subprocess.Popen(command, stdout=PIPE, stderr=DEVNULL, env=_variables())


def by_repository(paths: Sequence[Path], option: str) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for given in paths:
        # The path itself may be long deleted.
        path = real_path(given)
        top = repository_of(path)
        if top is None and given.is_symlink():  # stored as a link, though it leads outside
            path = real_path(given.parent) / given.name
            top = repository_of(path.parent)
        if top is None and all(os.path.lexists(path / name) for name in BARE_NAMES):
            raise CodeEraserError(f"{shown_path(given)} is {BARE}.")
        if top is None:
            raise CodeEraserError(
                f"{option} needs a git repository, and {shown_path(given)} is not in one. "
                f"Leave {option} out to scan the files as they are."
            )
        grouped.setdefault(str(top), []).append(path.relative_to(top).as_posix())
    return grouped


def _changes(raw: bytes) -> Iterator[Change]:
    commit = None
    fields = iter(raw.split(b"\0"))
    for field in fields:
        if field.startswith(b":"):
            _, mode, old, blob, _ = field.split()
            yield Change(commit, mode, blob.decode(), os.fsdecode(next(fields)), old.decode())
        elif field:
            commit = field.decode().strip()


def entries_of(
    top: str, changes: Iterable[Change], excluded: Callable[[str], bool]
) -> list[Entry | Skipped]:
    skipped: dict[str, Skipped] = {}
    wanted: dict[Hashable, Entry] = {}
    reading = cache(lambda name: (file_type(name, ""), data_ending(name), purpose_of(name)))
    path_of = cache(lambda name: shown_path(f"{top}/{name}"))
    for commit, mode, blob, name, _ in changes:
        # An old blob is read once, unless a new name changes how it is read or weighed.
        identity = (blob, reading(name)) if commit else name
        if identity in wanted or mode == _DELETED:
            continue
        path = path_of(name)
        if reason := _NOT_FILES.get(mode) or (excluded(path) and EXCLUDED):
            skipped[path] = Skipped(path, reason)
        else:
            wanted[identity] = Entry(path, 0, top, blob, commit)
    names = lines(entry.blob for entry in wanted.values())
    sizes = git(top, "cat-file", "--batch-check=%(objectsize)", feed=names).splitlines()
    items: list[Entry | Skipped] = list(skipped.values())
    for entry, size in zip(wanted.values(), sizes, strict=True):
        if not size.isdigit():
            items.append(Skipped(entry.path, "unmerged, or missing from this clone", failed=True))
        elif int(size) > LARGEST_FILE and not data_ending(entry.path):
            binary = is_binary(_head(top, str(entry.blob)))
            items.append(Skipped(entry.path, BINARY) if binary else too_large(entry.path))
        else:
            items.append(entry._replace(size=int(size)))
    return items
