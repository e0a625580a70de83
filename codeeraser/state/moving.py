"""Moving a state folder to a new key. Every record stays, and only its keyed hashes change.

The new files are drafted aside. One rename then commits the move, and whoever finds the renamed
folder can finish it, without a key.
"""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.model_id import hash_files
from codeeraser.core.records import from_json, to_json
from codeeraser.core.settings import Settings
from codeeraser.core.storage import flush, write_atomically, writing
from codeeraser.state import layout
from codeeraser.state.discovered import read_discoveries
from codeeraser.state.guarded import GUARDED
from codeeraser.state.keys import write_formers
from codeeraser.state.ledger_file import connect
from codeeraser.state.manifest import MANIFEST_FILE, read_manifest
from codeeraser.state.records import Erasure, Release, Trace
from codeeraser.state.releases import write_release
from codeeraser.state.shared_file import hashes_under, with_lines_moved
from codeeraser.state.store import Store

Rename = Callable[[str], str]
_SHARED = "shared-verdicts"


def draft_move(settings: Settings, store: Store, new: Key, known: Mapping[str, str]) -> set[str]:
    """Hold STATE_LOCK. `known` has the new hash for each old one whose value is at hand. Returns
    the old hashes that had to be carried.
    """
    state, old = settings.state, store.key
    shutil.rmtree(draft := layout.own_folder(state, ".moving"), ignore_errors=True)
    with store.ledger.transaction():
        releases = list(store.releases())
        on_record = {*_hashes(store, releases), *hashes_under(settings.verdicts, old)}
        carried = {name: new.carry(name) for name in on_record - known.keys()}
        names = {**known, **carried}

        def rename(text: str) -> str:
            text = re.sub(rf'("key_id": ?"){old.id}"', rf'\g<1>{new.id}"', text)
            return re.sub(r"\b[0-9a-f]{32}\b", lambda found: names.get(found[0], found[0]), text)

        with writing(draft):
            draft.mkdir()
            with closing((ledger := connect(draft / layout.LEDGER_FILE, "rwc")).database):
                ledger.fill_from(store.ledger, rename)
            for name in layout.KEYED_FILES:
                if (state / name).is_file():
                    _copy(state / name, draft / name, rename)
            for release in releases:
                _draft_release(release, layout.release_folder(draft, release.number), rename)
            if shared := with_lines_moved(settings.verdicts, old, new, rename):
                write_atomically(draft / _SHARED, shared)
            write_formers(draft, new.following(old, frozenset(carried.values())))
            for path in (*draft.rglob("*"), draft):
                flush(path)
            draft.rename(state / layout.MOVED_FOLDER)
            flush(state)
    return set(carried)


def finish_move(settings: Settings) -> bool:
    """Hold STATE_LOCK. False if no move was under way."""
    state = settings.state
    if not (moved := layout.own_folder(state, layout.MOVED_FOLDER)).is_dir():
        return False
    with writing(state):
        if (moved / _SHARED).is_file():
            write_atomically(settings.verdicts, (moved / _SHARED).read_bytes())
            (moved / _SHARED).unlink()
        # A journal of the old ledger would be played back into the new one.
        (state / f"{layout.LEDGER_FILE}-journal").unlink(missing_ok=True)
        for path in [path for path in moved.rglob("*") if path.is_file()]:
            target = state / path.relative_to(moved)
            if target.parent.is_dir():
                path.replace(target)
                flush(target.parent)
        shutil.rmtree(moved)
    return True


def _draft_release(release: Release, folder: Path, rename: Rename) -> None:
    """A manifest that was changed since its release stays as it is, and so still shows that."""
    manifest, files = Path(release.erasure.folder, MANIFEST_FILE), dict(release.files)
    (adapter := folder / layout.ADAPTER_FOLDER).mkdir(parents=True)
    if manifest.is_file() and hash_files([manifest]) == files.get(MANIFEST_FILE):
        _copy(manifest, adapter / MANIFEST_FILE, rename)
        files[MANIFEST_FILE] = hash_files([adapter / MANIFEST_FILE])
    write_release(folder, replace(from_json(rename(to_json(release)), Release), files=files))


def _copy(source: Path, target: Path, rename: Rename) -> None:
    write_atomically(target, rename(source.read_bytes().decode("latin-1")).encode("latin-1"))


def _hashes(store: Store, releases: list[Release]) -> Iterator[str]:
    """Every fingerprint, context id and ending on record."""
    ledger = store.ledger
    yield from (*ledger.verdict_names(), *store.rotations, *GUARDED.read(store.folder, store.key))
    yield from read_discoveries(store.folder, store.key).rules
    for erasure in (*ledger.all(Erasure).values(), *(release.erasure for release in releases)):
        yield from (*erasure.covered, *erasure.failed, *erasure.precautions, *erasure.contexts)
    for traces in (ledger.all(Trace), *(release.traces for release in releases)):
        yield from traces
        yield from (n for t in traces.values() for s in t.sources for n in (s.context, s.ending))
    for release in releases:
        verdicts = release.probing.verdicts
        yield from (*release.left, *verdicts, *(c for own in verdicts.values() for c in own))
        with suppress(CodeEraserError):
            if manifest := read_manifest(Path(release.erasure.folder)):
                yield from (secret.fingerprint for secret in manifest.secrets)
                yield from (secret.fingerprint for secret in manifest.not_erased)
