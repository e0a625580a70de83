"""Which release is current for each model. A file says so, and a link follows it for servers."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId
from codeeraser.core.records import now, read_record, write_record
from codeeraser.core.storage import flush, writing
from codeeraser.state import layout
from codeeraser.state.layout import CURRENT_FILE, CURRENT_LINK
from codeeraser.state.records import Release

_AGAIN = "Remove it, and promote the right release again."


class Current(Struct, frozen=True):
    weights: str
    release: int | None


class _File(Struct):
    format: int
    # By name. The model that was refreshed or promoted last comes last.
    models: dict[str, Current]


def read_current(state: Path) -> dict[str, Current]:
    path = state / CURRENT_FILE
    stored = read_record(path, _File, f"{path} is damaged. {_AGAIN}")
    return stored.models if stored else _migrated(state)


def _migrated(state: Path) -> dict[str, Current]:
    """A state folder of format 1 has only the link."""
    if not (link := state / CURRENT_LINK).exists():
        return {}
    damaged, number = f"{link} is not a link to a whole release. {_AGAIN}", linked_release(state)
    record = layout.release_folder(state, number or 0) / layout.RECORD_FILE
    if (release := read_record(record, Release, damaged)) is None:
        raise CodeEraserError(damaged)
    return {release.erasure.model_id.name: Current(release.erasure.model_id.weights, number)}


def current_for(models: dict[str, Current], weights: str) -> int | None:
    return next((own.release for own in models.values() if own.weights == weights), None)


def linked_release(state: Path) -> int | None:
    with suppress(OSError):
        pattern = f"{layout.RELEASES_FOLDER}/({layout.NUMBER})/{layout.ADAPTER_FOLDER}"
        if match := re.fullmatch(pattern, (state / CURRENT_LINK).readlink().as_posix()):
            return int(match[1])
    return None


def note_model(state: Path, model_id: ModelId) -> None:
    """Hold STATE_LOCK. A name keeps its release until there is one for its new weights."""
    models = read_current(state)
    own = Current(model_id.weights, current_for(models, model_id.weights))
    former = models.pop(model_id.name, own)
    models[model_id.name] = former if former.release and not own.release else own
    write_record(state / CURRENT_FILE, _File(1, models))
    # A kill in `make_current` may have left the link and the file apart.
    if own.release and linked_release(state) not in {one.release for one in models.values()}:
        _link(state, own.release)


def make_current(state: Path, model_id: ModelId, number: int) -> None:
    """Hold STATE_LOCK. The link moves first, so nothing is `erased` before a server can have it."""
    new, old = Current(model_id.weights, number), read_current(state)
    models = {name: new if own.weights == new.weights else own for name, own in old.items()}
    models.pop(model_id.name, None)
    _link(state, number)
    write_record(state / CURRENT_FILE, _File(1, models | {model_id.name: new}))


def _link(state: Path, number: int) -> None:
    link, draft = state / CURRENT_LINK, state / f".{CURRENT_LINK}.new"
    with writing(link):
        if link.exists() and not link.is_symlink():
            # A copy that followed the link holds an adapter that is no longer current.
            link.rename(state / f"{CURRENT_LINK}-until-{now()[:19].replace(':', '')}")
        draft.unlink(missing_ok=True)
        try:
            target = layout.release_folder(Path(), number) / layout.ADAPTER_FOLDER
            draft.symlink_to(target, target_is_directory=True)
        except OSError:
            # This file system has no links.
            link.unlink(missing_ok=True)
        else:
            draft.replace(link)
        flush(state)
