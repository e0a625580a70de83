"""`key`: which key is in use, setting up the team's, and moving the state to it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from codeeraser.core import keys
from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.keys import KEY_ID_FILE as KEY_ID_FILE
from codeeraser.core.keys import KEY_VARIABLE as KEY_VARIABLE
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.storage import locked, write_atomically
from codeeraser.inputs.collect import Scope, scan_paths
from codeeraser.inputs.contexts import ending_id
from codeeraser.scan.records import Document
from codeeraser.scan.text.decoding import decode
from codeeraser.state import layout
from codeeraser.state.discovered import with_discovered
from codeeraser.state.keys import is_chosen, stored_key_id, with_formers
from codeeraser.state.ledger_file import set_aside_if_damaged
from codeeraser.state.moving import draft_move, finish_move
from codeeraser.state.records import Trace
from codeeraser.state.store import Store

_ASK = Hint("To see what to do", ("key",))


@dataclass(frozen=True)
class Keys:
    """Ids, and never a key itself."""

    in_use: str
    # None if it is the variable's.
    file: Path | None
    team: str | None
    state: str | None
    # `move` needs nothing more, and is what to do.
    to_move: bool


@dataclass(frozen=True)
class Moved:
    key_id: str
    # How many memorized secrets had a value that the scan did not find.
    carried: int = 0


def describe(settings: Settings) -> Keys:
    key, stored = keys.load_key(settings.root), stored_key_id(settings.state)
    team, file = keys.team_key_id(settings.root), None
    if KEY_VARIABLE not in os.environ:
        file = keys.key_file(key.id if keys.key_file(key.id).exists() else None)
    can_move = stored and stored != key.id and is_chosen(key, settings.root)
    under_way = (settings.state / layout.MOVED_FOLDER).exists()
    to_move = under_way or bool(can_move and stored and keys.kept_key(stored))
    return Keys(key.id, file, team, stored, to_move)


def name_team_key(settings: Settings, *, new: bool) -> bool:
    """Name the team's key in the repository: CODEERASER_KEY, or else this user's latest team key
    unless `new`, or else a new key. True if it is a team key that the user already kept.
    """
    _named_key(settings)
    given = keys.load_key() if KEY_VARIABLE in os.environ else None
    kept = None if new or given else next(_team_keys(), None)
    key = given or kept or keys.keep_key(keys.new_material())
    write_atomically(settings.root / KEY_ID_FILE, f"{key.id}\n")
    return key is kept


def _team_keys() -> Iterator[Key]:
    """The newest first."""
    with suppress(OSError, RuntimeError):
        pattern = keys.key_file("*")
        files = pattern.parent.glob(pattern.name)
        for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
            yield from filter(None, [keys.kept_key(file.name.rpartition("-")[2])])


def require_movable(settings: Settings) -> None:
    stored = stored_key_id(settings.state)
    if stored and stored != keys.load_key(settings.root).id and not keys.kept_key(stored):
        raise CodeEraserError(
            f"{settings.state} is under the key {stored}, which this machine does not keep, so it "
            "could not follow a new one.",
            _ASK,
        )


def add(source: bytes, settings: Settings) -> None:
    key = Key(material := _read(source))
    if (team := _named_key(settings)) not in (None, key.id):
        raise CodeEraserError(
            f"That key's id is {key.id}, but {KEY_ID_FILE} names {team}. Check that the file has "
            "the team's key and nothing else."
        )
    keys.keep_key(material)
    if team is None:
        write_atomically(settings.root / KEY_ID_FILE, f"{key.id}\n")


def move(
    paths: Sequence[Path], settings: Settings, old_key: bytes | None, progress: Progress
) -> Moved | None:
    """Move the state to the key in use. None if there is nothing to move."""
    state, new = settings.state, keys.load_key(settings.root)
    if not state.is_dir():
        return None
    layout.require_untracked(state)
    waiting = "An erase or refresh is at work on this state folder. Waiting for it to end."
    with locked(state, layout.ERASE_LOCK, on_wait=lambda: progress.say(waiting)):
        with locked(state, layout.STATE_LOCK):
            finished = finish_move(settings)
        if (stored := stored_key_id(state)) is None or stored == new.id:
            return Moved(new.id) if finished else None
        _require_chosen(new, settings)
        old = with_formers(_old_key(stored, old_key), state)
        known = dict(_known([settings.root, *paths], settings, old, new, progress))
        set_aside_if_damaged(state, old)
        if keys.team_key_id(settings.root) == old.id:
            write_atomically(settings.root / KEY_ID_FILE, f"{new.id}\n")
        store = Store(state, old, "write")
        with locked(state, layout.STATE_LOCK):
            with closing(store):
                carried = draft_move(settings, store, new, known) & store.ledger.all(Trace).keys()
            finish_move(settings)
    return Moved(new.id, len(carried))


def _named_key(settings: Settings) -> str | None:
    """A file that cannot be understood may still be all that names the team's key."""
    team = keys.team_key_id(settings.root)
    if team is None and os.path.lexists(settings.root / KEY_ID_FILE):
        raise CodeEraserError(
            f"{KEY_ID_FILE} holds something else than one key's id, as after a merge conflict. "
            "Restore it from git, or remove it if the team has no key."
        )
    return team


def _require_chosen(key: Key, settings: Settings) -> None:
    if keys.team_key_id(settings.root) and not is_chosen(key, settings.root):
        raise CodeEraserError(
            f"{settings.state} would move to your own key, since this machine lacks the team's.",
            _ASK,
        )


def _old_key(stored: str, source: bytes | None) -> Key:
    key = Key(_read(source)) if source is not None else keys.kept_key(stored)
    if key is None or key.id != stored:
        other = f", not {key.id}" if key else ""
        raise CodeEraserError(
            f"Moving the state needs the key that it is under now: {stored}{other}. Name a file "
            "that holds it with --old-key, or pipe it in with --old-key -."
        )
    return key


def _known(
    paths: Sequence[Path], settings: Settings, old: Key, new: Key, progress: Progress
) -> Iterator[tuple[str, str]]:
    """The old and the new form of each hash that can be made again."""
    settings = with_discovered(settings, old)
    for found in scan_paths(paths, settings, Scope.EVERYTHING, personal=True, progress=progress):
        if isinstance(found, Document):
            for finding in found.findings:
                value, context = finding.value, found.context(finding)
                yield old.fingerprint(value), new.fingerprint(value)
                yield old.context_id(context, value), new.context_id(context, value)
                yield ending_id(context, old), ending_id(context, new)


def _read(data: bytes) -> SecretText:
    if len((text := decode(data) or "").strip().splitlines()) > 1:
        raise CodeEraserError("That file holds more than a key. Give one with the key alone.")
    return keys.checked_material(text, "The key in that file")
