"""Adding, promoting and pruning releases. Replacing one link is the only step that counts."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key
from codeeraser.ledger import Ledger, shelf
from codeeraser.ledger.files import LEDGER_LOCK, edit_ledger
from codeeraser.ledger.records import Release
from codeeraser.ledger.stored import DamagedError
from codeeraser.scan.git import git, repository_of
from codeeraser.storage import cannot_write, flush, locked
from codeeraser.subject import hash_files

_WORK, _PRUNED = "work", "pruned"


def next_number(state: Path) -> int:
    return max(shelf.release_numbers(state), default=0) + 1


def hash_adapter(folder: Path) -> dict[str, str]:
    return {file.name: hash_files([file]) for file in sorted(folder.iterdir()) if file.is_file()}


def require_untracked(state: Path) -> None:
    """Git overwrites ignored files, so a commit can put an adapter or a verdict of its own here."""
    tracked: set[bytes] = set()
    # A server's user may have no git, or no right to the repository.
    with suppress(CodeEraserError):
        if repository_of(state.resolve()):
            tracked = set(git(str(state), "ls-files", "-z").split(b"\0")) - {b"", b".gitignore"}
    if tracked:
        raise CodeEraserError(
            f"Git tracks files in {state}, so its releases and verdicts could be anyone's. If "
            "they are yours, untrack them with `git rm -r --cached`. If not, remove the folder, "
            "or name another with --state."
        )


def whole_release(state: Path, number: int, key: Key | None = None) -> Release:
    """The release, provided that its adapter is byte for byte what passed the gate."""
    require_untracked(state)
    if number not in shelf.release_numbers(state) and number != shelf.current_number(state):
        raise CodeEraserError(f"There is no release {number}. `codeeraser releases` lists them.")
    release = shelf.read_release(state, number, key)
    for name, digest in release.files.items():
        try:
            intact = hash_files([Path(release.erasure.folder, name)]) == digest
        except OSError:
            intact = False
        if not intact:
            raise DamagedError(shelf.damage(state, number, name))
    return release


def checkpoint_folder(state: Path) -> Path:
    return _work_folder(state) / "checkpoint"


def clear_work(state: Path) -> None:
    shutil.rmtree(_own_folder(state, _WORK), ignore_errors=True)


@contextmanager
def drafting_release(state: Path) -> Iterator[Path]:
    """A folder with an empty adapter folder in it. Only one run may draft at a time."""
    draft = _work_folder(state) / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        (draft / shelf.ADAPTER_FOLDER).mkdir(parents=True)
    except OSError as error:
        raise cannot_write(draft, error) from None
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish_release(state: Path, draft: Path, release: Release, key: Key) -> bool:
    """Store the draft, and make it current unless someone promoted another meanwhile."""
    shelf.write_record(draft, release, key)
    releases = _own_folder(state, shelf.RELEASES_FOLDER)
    try:
        for path in (*draft.rglob("*"), draft):
            flush(path)
        with locked(state, LEDGER_LOCK):
            releases.mkdir(exist_ok=True)
            draft.rename(shelf.release_folder(state, release.number))
            flush(releases)
            if shelf.current_number(state) != release.parent:
                return False
            _point_at(state, release.number)
    except OSError as error:
        raise cannot_write(releases, error) from None
    return True


def promote(state: Path, number: int) -> Release:
    """It needs neither the key nor a sound ledger, and does not wait for a running refresh."""
    whole_release(state, number)
    with locked(state, LEDGER_LOCK):
        # It refuses a `current` that is no link of ours, which must not be replaced.
        shelf.current_number(state)
        release = shelf.read_release(state, number, None)
        _point_at(state, number)
    return release


def current_or_error(state: Path) -> int:
    number = shelf.current_number(state)
    if number is None:
        raise CodeEraserError(
            f"No release is current in {state}. Run `codeeraser refresh`, or check --state."
        )
    return number


def rollback_target(state: Path) -> int:
    """The release that the current one was made from, or else the nearest older one."""
    current = current_or_error(state)
    older = [number for number in shelf.release_numbers(state) if number < current]
    with suppress(DamagedError):
        if (parent := shelf.read_release(state, current, None).parent) in older:
            return parent
    if not older:
        raise CodeEraserError(f"Release {current} is the oldest, so there is none to go back to.")
    return older[-1]


def prune(state: Path, keep: int, key: Key) -> list[int]:
    """Delete all but the current release, the `keep` newest, and any that alone covers a secret
    of the current one's base model. Returns their numbers.
    """
    _own_folder(state, shelf.RELEASES_FOLDER)
    if len(shelf.release_numbers(state)) <= keep:
        return []
    # This puts the sources that only old releases know into the ledger.
    with edit_ledger(state, key) as ledger:
        needed = _sole_covers(ledger, shelf.release_numbers(state)[-keep:])
    trash = _own_folder(state, _PRUNED)
    with locked(state, LEDGER_LOCK):
        current = shelf.current_number(state)
        doomed = [n for n in shelf.release_numbers(state)[:-keep] if n not in (current, *needed)]
        for number in doomed:
            shutil.rmtree(trash, ignore_errors=True)
            try:
                # Out of sight first, so that a crash leaves no half of a release.
                shelf.release_folder(state, number).rename(trash)
            except OSError as error:
                raise cannot_write(shelf.release_folder(state, number), error) from None
        shutil.rmtree(trash, ignore_errors=True)
    return doomed


def _sole_covers(ledger: Ledger, kept: Sequence[int]) -> list[int]:
    """A secret whose source is gone cannot be erased again."""
    if ledger.release is None:
        return []
    weights = ledger.release.erasure.subject.weights
    covers = {
        number: release.erasure.covered
        for number, release in ledger.releases.items()
        if release.erasure.subject.weights == weights
    }
    safe = {name for name, trace in ledger.traces.items() if trace.given_up}
    safe.update(*(covers.get(number, ()) for number in (*kept, ledger.release.number)))
    needed = []
    for number in sorted(covers, reverse=True):
        if covers[number] - safe:
            needed.append(number)
            safe |= covers[number]
    return needed


def _point_at(state: Path, number: int) -> None:
    link, draft = state / shelf.CURRENT_LINK, state / f".{shelf.CURRENT_LINK}.new"
    target = shelf.release_folder(Path(), number) / shelf.ADAPTER_FOLDER
    try:
        draft.unlink(missing_ok=True)
        draft.symlink_to(target, target_is_directory=True)
        draft.replace(link)
    except OSError as error:
        raise cannot_write(link, error) from None
    with suppress(OSError):
        flush(state)


def _work_folder(state: Path) -> Path:
    work = _own_folder(state, _WORK)
    for path in work.rglob("*"):
        _own_folder(path.parent, path.name)
    return work


def _own_folder(state: Path, name: str) -> Path:
    if (state / name).is_symlink():
        raise CodeEraserError(
            f"{state / name} is a link, and nothing is written through one. Remove it. To keep "
            "releases elsewhere, move the whole folder with --state."
        )
    return state / name
