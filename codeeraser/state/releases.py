"""Reading, adding and deleting releases."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from codeeraser.core.errors import DamagedError, Hint
from codeeraser.core.keys import Key
from codeeraser.core.model_id import hash_files
from codeeraser.core.records import read_record, write_record
from codeeraser.core.storage import flush, locked, writing
from codeeraser.state.current import current_for, make_current, read_current
from codeeraser.state.layout import (
    ADAPTER_FOLDER,
    RECORD_FILE,
    RELEASES_FOLDER,
    STATE_LOCK,
    own_folder,
    release_folder,
)
from codeeraser.state.records import Release


def read_release(state: Path, number: int, key: Key | None = None) -> Release:
    folder, damaged = release_folder(state, number), _damage(state, number, RECORD_FILE)
    if (release := read_record(folder / RECORD_FILE, Release, damaged, key)) is None:
        raise damaged
    erasure = replace(release.erasure, folder=str(folder / ADAPTER_FOLDER))
    return replace(release, number=number, erasure=erasure)


def whole_release(state: Path, number: int) -> Release:
    """The release, provided that its adapter is byte for byte what passed the gate."""
    release = read_release(state, number)
    for name, digest in release.files.items():
        try:
            intact = hash_files([Path(release.erasure.folder, name)]) == digest
        except OSError:
            intact = False
        if not intact:
            raise _damage(state, number, name)
    return release


def write_release(folder: Path, release: Release) -> None:
    write_record(
        folder / RECORD_FILE, replace(release, erasure=replace(release.erasure, folder=""))
    )


def publish_release(
    state: Path, draft: Path, release: Release, expected: int | None, *, serve: bool = True
) -> bool:
    """Store the draft. To `serve` it, make it current unless another than `expected` is."""
    files = {f.name: hash_files([f]) for f in sorted((draft / ADAPTER_FOLDER).iterdir())}
    write_release(draft, replace(release, files=files))
    releases, model_id = own_folder(state, RELEASES_FOLDER), release.erasure.model_id
    with writing(releases):
        for path in (*draft.rglob("*"), draft):
            flush(path)
        with locked(state, STATE_LOCK):
            releases.mkdir(exist_ok=True)
            draft.rename(release_folder(state, release.number))
            flush(releases)
            if not serve or current_for(read_current(state), model_id.weights) != expected:
                return False
            make_current(state, model_id, release.number)
    return True


def delete_release(state: Path, number: int) -> None:
    """Out of sight first, so that a crash leaves no half of a release."""
    own_folder(state, RELEASES_FOLDER)
    shutil.rmtree(trash := own_folder(state, "pruned"), ignore_errors=True)
    with writing(release_folder(state, number)):
        release_folder(state, number).rename(trash)
    shutil.rmtree(trash, ignore_errors=True)


def _damage(state: Path, number: int, name: str) -> DamagedError:
    return DamagedError(
        f"Release {number} is damaged: {name} is missing or changed. Restore "
        f"{release_folder(state, number)} from a backup, or promote another release.",
        Hint("To erase its secrets again", ("refresh",)),
    )
