"""Listing the files under some paths, and saying why any other is left out."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codeeraser.scan.entries import (
    EXCLUDED,
    LINK_LOOP,
    LINK_OUT,
    Entry,
    no_such_path,
    real_path,
    shown_path,
    unreadable,
)
from codeeraser.scan.git import BARE, BARE_NAMES
from codeeraser.scan.ignores import Ignores
from codeeraser.scan.records import Skipped

IGNORED = "ignored by git"
_LINK = "symbolic link"
_SPECIAL = "not a regular file"
_VERSION_CONTROL = (".git", ".hg", ".svn")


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
