"""Where releases lie in the state folder, and reading them.

    current -> releases/0003/adapter
    releases/0003/{adapter/, report.html, release.json}

The link is the only thing that says which release is current, to a server and to the ledger's
readers alike, so the two cannot disagree.
"""

import re
from pathlib import Path

from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key
from codeeraser.ledger.formats import release_from_json, release_to_json
from codeeraser.ledger.records import Release
from codeeraser.ledger.stored import DamagedError, read_stored, write_stored

CURRENT_LINK = "current"
RELEASES_FOLDER = "releases"
ADAPTER_FOLDER = "adapter"
RECORD_FILE = "release.json"
REPORT_FILE = "report.html"
_NUMBER = r"[0-9]{4}|[1-9][0-9]{4,8}"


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
    return sorted(int(name) for name in names if re.fullmatch(_NUMBER, name))


def current_number(state: Path) -> int | None:
    link = state / CURRENT_LINK
    try:
        target = link.readlink().as_posix()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        target = ""
    if match := re.fullmatch(f"{RELEASES_FOLDER}/({_NUMBER})/{ADAPTER_FOLDER}", target):
        return int(match[1])
    raise CodeEraserError(
        f"{link} is not a link to a release, as when a copy has followed links. Remove it, and "
        "run `codeeraser releases promote NUMBER`."
    )


def read_release(state: Path, number: int, key: Key | None) -> Release:
    folder = release_folder(state, number)
    adapter = folder / ADAPTER_FOLDER
    release = read_stored(
        folder / RECORD_FILE,
        key,
        lambda data: release_from_json(data, number, str(adapter)),
        damage(state, number, RECORD_FILE),
    )
    if release is None:
        raise DamagedError(damage(state, number, RECORD_FILE))
    for name in release.files:
        if not (adapter / name).is_file():
            raise DamagedError(damage(state, number, name))
    return release


def write_record(folder: Path, release: Release, key: Key) -> None:
    write_stored(folder / RECORD_FILE, key, release_to_json(release))


def damage(state: Path, number: int, name: str) -> str:
    return (
        f"Release {number} is damaged: {name} is missing or changed. Restore "
        f"{release_folder(state, number)} from a backup, or promote another release. With none "
        f"left, delete {state / CURRENT_LINK} and run `codeeraser refresh`."
    )
