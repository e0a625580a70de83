"""Which key a state folder is under, and the former keys that it still needs."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from codeeraser.core.errors import CodeEraserError, DamagedError, Hint
from codeeraser.core.keys import (
    KEY_ID_FILE,
    KEY_VARIABLE,
    Key,
    kept_key,
    key_file,
    load_key,
    team_key_id,
)
from codeeraser.core.records import Header, read_record, write_record
from codeeraser.core.settings import Settings
from codeeraser.state import layout
from codeeraser.state.ledger_file import connect

_MOVE = "key", "move"


class _Former(Struct):
    key_id: str
    # By the key after it, which also names what it carried from this one.
    wrapped: str
    carried: frozenset[str]


class _File(Struct):
    format: int
    key_id: str
    # The latest first.
    formers: list[_Former]


def state_key(settings: Settings, *, write: bool = False, must_last: bool = True) -> Key:
    """The key for every job on this state folder.

    A folder that is under another key can still be read, if this user keeps that key. Once there is
    a team's key, nothing more is written under the other one.
    """
    state, key = settings.state, load_key(settings.root, must_last=must_last)
    if (state / layout.MOVED_FOLDER).exists():
        raise CodeEraserError(f"{state} is half moved to a new key.", Hint("Finish that", _MOVE))
    stored = stored_key_id(state)
    if stored and stored != key.id and (kept := kept_key(stored)):
        if write and is_chosen(key, settings.root):
            raise CodeEraserError(
                f"{state} was written with another fingerprint key ({stored}) than the one that "
                f"you use now ({key.id}).",
                Hint("Move it to your key, with all that it holds", _MOVE),
            )
        key = kept
    return with_formers(key, state)


def key_sources(settings: Settings) -> Iterator[Path]:
    """The files that change when `state_key` would give another key."""
    yield from (settings.state / name for name in (layout.KEYS_FILE, layout.MOVED_FOLDER))
    yield settings.root / KEY_ID_FILE
    with suppress(RuntimeError):
        yield from [key_file(team)] if (team := team_key_id(settings.root)) else []


def is_chosen(key: Key, root: Path) -> bool:
    """False for the user's own key, which stands in for want of the team's."""
    return KEY_VARIABLE in os.environ or key.id == team_key_id(root)


def stored_key_id(state: Path) -> str | None:
    """The key id in the first record that can be read. None if the folder has no record."""
    if (path := state / layout.LEDGER_FILE).is_file():
        with suppress(CodeEraserError), closing((ledger := connect(path)).database):
            if header := ledger.get(Header, ""):
                return _as_id(header)
    releases = (layout.release_folder(state, n) for n in reversed(layout.release_numbers(state)))
    records = [state / layout.FORMAT_1_FILE, *(folder / layout.RECORD_FILE for folder in releases)]
    for path in (*records, *(state / name for name in layout.KEYED_FILES)):
        with suppress(CodeEraserError):
            if header := read_record(path, Header, ""):
                return _as_id(header)
    return None


def with_formers(key: Key, state: Path) -> Key:
    path = state / layout.KEYS_FILE
    damaged = (
        f"{path} is damaged. Restore it from a backup. Without it, a secret whose value was not at "
        "hand when the key changed stays on record, but cannot be matched with its value."
    )

    def following(own: Key, formers: list[_Former]) -> Key:
        if not formers:
            return own
        former = own.unwrap(formers[0].wrapped, formers[0].key_id)
        return own.following(following(former, formers[1:]), formers[0].carried)

    stored = read_record(path, _File, damaged, key)
    try:
        return following(key, stored.formers if stored else [])
    except (ValueError, RecursionError):
        raise DamagedError(damaged) from None


def write_formers(folder: Path, key: Key) -> None:
    formers, own = [], key
    while own.former and own.carried:
        formers.append(_Former(own.former.id, own.wrap(own.former), own.carried))
        own = own.former
    write_record(folder / layout.KEYS_FILE, _File(1, key.id, formers))


def _as_id(header: Header) -> str | None:
    """The id is checked, since it becomes part of a file's name and of messages."""
    name = header.key_id or ""
    return name if name.isascii() and name.isalnum() and len(name) <= 32 else None
