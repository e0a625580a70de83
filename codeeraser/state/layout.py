"""What lies where in the state folder. docs/reference.md lists its files."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.storage import writing
from codeeraser.scan.files.git import git, repository_of

LEDGER_FILE, FORMAT_1_FILE = "ledger.sqlite", "ledger.json"
CURRENT_FILE, CURRENT_LINK = "current.json", "current"
RELEASES_FOLDER, ADAPTER_FOLDER = "releases", "adapter"
RECORD_FILE, REPORT_FILE = "release.json", "report.html"
CLEAN_BLOBS_FILE, ROTATIONS_FILE = "clean-blobs", "rotations.json"
GUARDED_FILE, DISCOVERED_FILE = "guarded.json", "discovered.json"
# The files beside the ledger that hold fingerprints.
KEYED_FILES = ROTATIONS_FILE, GUARDED_FILE, DISCOVERED_FILE
# The second holds a move's files until they are in their places.
KEYS_FILE, MOVED_FOLDER = "keys.json", "moved"
# For a change to the files beside the ledger, and for a whole run of the erase job.
STATE_LOCK, ERASE_LOCK = "state.lock", "erase.lock"
MERGED_FOLDER, MERGE_LOCK = "merged", "merge.lock"
NUMBER = r"[0-9]{4}|[1-9][0-9]{4,8}"


def release_folder(state: Path, number: int) -> Path:
    return state / RELEASES_FOLDER / f"{number:04}"


def release_numbers(state: Path) -> list[int]:
    try:
        names = [entry.name for entry in (state / RELEASES_FOLDER).iterdir()]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {state / RELEASES_FOLDER}: {error.strerror}. Check it, and --state."
        ) from None
    return sorted(int(name) for name in names if re.fullmatch(NUMBER, name))


def own_folder(state: Path, name: str) -> Path:
    if (state / name).is_symlink():
        raise CodeEraserError(
            f"{state / name} is a link, and nothing is written through one. Remove it. To keep "
            "releases elsewhere, move the whole folder with --state."
        )
    return state / name


def work_folder(state: Path) -> Path:
    work = own_folder(state, "work")
    for path in work.rglob("*"):
        own_folder(path.parent, path.name)
    return work


@contextmanager
def draft_folder(state: Path) -> Iterator[Path]:
    """An empty folder for an adapter, which is gone afterwards. Hold ERASE_LOCK."""
    shutil.rmtree(draft := work_folder(state) / "draft", ignore_errors=True)
    with writing(draft):
        (draft / ADAPTER_FOLDER).mkdir(parents=True)
    try:
        yield draft / ADAPTER_FOLDER
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def clear_work(state: Path) -> None:
    shutil.rmtree(work_folder(state), ignore_errors=True)


def require_untracked(state: Path) -> None:
    """Git overwrites ignored files, so a commit can put an adapter or a verdict of its own here."""
    tracked: set[bytes] = set()
    # A server's user may have no git, or no right to the repository.
    with suppress(CodeEraserError):
        if state.is_dir() and repository_of(state.resolve()):
            tracked = set(git(str(state), "ls-files", "-z").split(b"\0")) - {b"", b".gitignore"}
    if tracked:
        raise CodeEraserError(
            f"Git tracks files in {state}, so its releases and verdicts could be anyone's. If "
            "they are yours, untrack them with `git rm -r --cached`. If not, remove the folder, "
            "or name another with --state."
        )
