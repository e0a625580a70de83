"""Listing the files under some paths, and saying why any other is left out."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.files.entries import (
    EXCLUDED,
    LINK_LOOP,
    LINK_OUT,
    Entry,
    no_such_path,
    real_path,
    shown_path,
    unreadable,
)
from codeeraser.scan.files.git import (
    BARE,
    BARE_NAMES,
    SUBMODULE,
    Change,
    GitError,
    by_repository,
    entries_of,
    git,
    repository_of,
)
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.decoding import decode

IGNORED = "ignored by git"
_LINK = "symbolic link"
_SPECIAL = "not a regular file"
_VERSION_CONTROL = (".git", ".hg", ".svn")

_NO_SUBMODULE = "a submodule that is not initialized; run `git submodule update --init --recursive`"
# Where git cannot be asked, these tell that the files on disk may not be all.
_SIGNS = (".gitmodules", ".git/info/sparse-checkout")


class Listing(NamedTuple):
    items: list[Entry | Skipped]
    # The top of each repository that the listing came by.
    repositories: set[Path]


def list_files(paths: Sequence[Path], root: Path, excluded: Callable[[str], bool]) -> Listing:
    """Each file once, in order. A file that is named is read even if git ignores it."""
    found: dict[str, Entry | Skipped] = {}
    repositories = set()
    for path in paths:
        for item in _listed(path, root, excluded):
            if isinstance(item, Path):
                repositories.add(item)
            elif not isinstance(found.get(item.path), Entry):
                found[item.path] = item
    return Listing([found[path] for path in sorted(found)], repositories)


def clones_below(top: Path, excluded: Callable[[str], bool]) -> Iterator[Path]:
    """Those too that git ignores. `os.walk` would overflow the stack in a deep tree."""
    pending = [str(top)]
    while pending:
        folder = pending.pop()
        if os.path.isfile(f"{folder}/.git/HEAD"):  # noqa: PTH113 (Path.is_file can raise)
            yield Path(folder)
        with suppress(OSError), os.scandir(folder) as listing:
            below = (child for child in listing if child.is_dir(follow_symlinks=False))
            pending += (c.path for c in below if c.name != ".git" and not excluded(f"{c.path}/"))


def name_of(path: Path) -> str:
    """What a listing calls a path that was named."""
    return shown_path(real_path(path.parent) / path.name if ".." in path.parts else path)


def _listed(
    path: Path, root: Path, excluded: Callable[[str], bool]
) -> Iterator[Entry | Skipped | Path]:
    shown = name_of(path)
    try:
        status = path.stat()
    except OSError as error:
        if os.path.islink(path):  # noqa: PTH114 (Path.is_symlink can raise)
            yield Skipped(shown, LINK_LOOP if error.errno == errno.ELOOP else _LINK)
        elif isinstance(error, FileNotFoundError | NotADirectoryError):
            raise no_such_path(shown) from None
        else:
            yield unreadable(shown, error)
        return
    if stat.S_ISDIR(status.st_mode):
        yield from _walk(shown, excluded)
    elif excluded(shown):
        yield Skipped(shown, EXCLUDED)
    elif not stat.S_ISREG(status.st_mode):
        yield Skipped(shown, f"{_SPECIAL}; to scan a pipe, pass - and use standard input", True)
    elif path.is_symlink() and _leads_out(path, root):
        yield Skipped(shown, LINK_OUT)
    else:
        yield Entry(shown, status.st_size)


def _leads_out(link: Path, root: Path) -> bool:
    return link.parent.resolve().is_relative_to(root) and not link.resolve().is_relative_to(root)


def _walk(top: str, excluded: Callable[[str], bool]) -> Iterator[Entry | Skipped | Path]:
    here = Path.cwd()
    pending: list[tuple[str, Ignores | None]] = [(top, None)]
    while pending:
        folder, outer = pending.pop()
        try:
            with os.scandir(folder) as listing:
                children = list(listing)
        except OSError as error:
            yield unreadable(f"{folder}/", error)
            continue
        # Coming down from above the working directory, `../here/x` is `x`.
        if folder.startswith("..") and folder.endswith(f"/{here.name}"):
            folder = shown_path(folder)
        prefix = "" if folder == "." else f"{folder}/"
        names = {child.name for child in children}
        if ".git" in names:
            yield real_path(folder)
        elif names >= BARE_NAMES:
            yield Skipped(folder, BARE, failed=True)
        ignores = Ignores.inside(prefix, names, outer)
        for child in children:
            if child.name in _VERSION_CONTROL:
                continue
            path = prefix + child.name
            try:
                status = child.stat(follow_symlinks=False)
            except OSError as error:
                yield unreadable(path, error)
                continue
            is_folder = stat.S_ISDIR(status.st_mode)
            marked = f"{path}/" if is_folder else path
            if ignores.covers(marked):
                yield Skipped(marked, IGNORED)
            elif excluded(marked):
                yield Skipped(marked, EXCLUDED)
            elif is_folder:
                pending.append((path, ignores))
            elif stat.S_ISREG(status.st_mode):
                yield Entry(path, status.st_size)
            else:
                yield Skipped(path, _LINK if stat.S_ISLNK(status.st_mode) else _SPECIAL)


class Ignores(NamedTuple):
    """What .gitignore leaves out. In a repository git decides, since tracked files always count."""

    # Git's answer, in a repository.
    listed: Set[str] | None = None
    # Outside one: each .gitignore on the way down, with its folder.
    files: tuple[tuple[str, Any], ...] = ()

    @staticmethod
    def inside(prefix: str, names: Set[str], outer: "Ignores | None") -> "Ignores":
        """What holds in the folder `prefix`, which has these `names` in it."""
        folder = Path(prefix)
        if ".git" in names or (outer is None and repository_of(folder.resolve())):
            return Ignores(_ask_git(prefix))
        outer = outer or Ignores()
        if outer.listed is None and ".gitignore" in names:
            return Ignores(None, (*outer.files, (prefix, _read(folder / ".gitignore"))))
        return outer

    def covers(self, path: str) -> bool:
        if self.listed is not None:
            return path in self.listed
        for prefix, spec in reversed(self.files):
            if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
                return bool(verdict)
        return False


def _ask_git(prefix: str) -> set[str]:
    """Nothing is left out if git cannot say, or if the folder asked for is itself ignored."""
    try:
        options = "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        listing = git(prefix or ".", "ls-files", *options)
    except CodeEraserError:
        return set()
    names = {os.fsdecode(name) for name in listing.split(b"\0") if name}
    if "./" in names:
        return set()
    paths = {prefix + name for name in names}
    if not prefix.startswith(".."):
        return paths
    return paths | {os.path.relpath(p).replace(os.sep, "/") + "/" * p.endswith("/") for p in paths}


def _read(file: Path) -> Any:
    from pathspec import GitIgnoreSpec

    lines = []
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            lines = (decode(file.read_bytes()) or "").splitlines()
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError):  # git passes over a bad pattern too
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def list_absent(folders: Sequence[Path], excluded: Callable[[str], bool]) -> list[Entry | Skipped]:
    """A file outside a sparse checkout is read from the index. Each folder is in a repository."""
    items: list[Entry | Skipped] = []
    for top, inside in by_repository(folders, "scan").items():
        try:
            items += _absent(top, inside, excluded)
        except GitError as error:
            if any(os.path.lexists(f"{top}/{sign}") for sign in _SIGNS):
                items.append(Skipped(shown_path(top), error.reason, failed=True))
    return items


def _absent(
    top: str, inside: Sequence[str], excluded: Callable[[str], bool]
) -> list[Entry | Skipped]:
    items: list[Entry | Skipped] = []
    sparse: list[Change] = []
    for row in git(top, "ls-files", "-z", "-t", "--stage", "--", *inside).split(b"\0"):
        if not (row.startswith(b"S") or row.startswith(SUBMODULE, 2)):
            continue
        fields, _, raw = row.partition(b"\t")
        (_, mode, blob, _), name = fields.split(), os.fsdecode(raw)
        if mode != SUBMODULE:
            if not os.path.lexists(f"{top}/{name}"):
                sparse.append(Change(None, mode, blob.decode(), name))
        elif _is_empty(Path(top, name)):
            path = f"{shown_path(f'{top}/{name}')}/"
            is_wanted = not excluded(path)
            items.append(Skipped(path, _NO_SUBMODULE if is_wanted else EXCLUDED, is_wanted))
    return items + entries_of(top, sparse, excluded) if sparse else items


def _is_empty(folder: Path) -> bool:
    try:
        return not any(folder.iterdir())
    except OSError:
        return True
