"""The keyed fingerprints of every secret that the guard or the ledger has known."""

from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from codeeraser.core.keys import Key
from codeeraser.core.records import read_record, write_record
from codeeraser.core.storage import locked
from codeeraser.scan.records import Category
from codeeraser.state.layout import GUARDED_FILE, STATE_LOCK
from codeeraser.state.ledger_file import open_ledger
from codeeraser.state.records import Erasure, Probing, Trace
from codeeraser.state.rotations import read_rotations


class Guarded(Struct, frozen=True, omit_defaults=True):
    rule: str = "secret"
    personal: bool = False
    # It may have spaces in it, so its first word alone cannot be recognized.
    spaced: bool = False


class _File(Struct):
    format: int
    key_id: str
    secrets: dict[str, Guarded]


def read_guarded(state: Path, key: Key) -> dict[str, Guarded]:
    path = state / GUARDED_FILE
    damaged = (
        f"{path} is damaged. Restore it, or remove it: the guard then forgets the secrets that "
        "are neither in the scanned files nor in the ledger."
    )
    return found.secrets if (found := read_record(path, _File, damaged, key)) else {}


def update_guarded(
    state: Path, key: Key, found: Mapping[str, Guarded], dismissed: Collection[str]
) -> dict[str, Guarded]:
    """All that it holds now. Several guards can share a folder."""
    with locked(state, STATE_LOCK):
        old = read_guarded(state, key)
        new = {name: own for name, own in old.items() if name not in dismissed} | dict(found)
        if new != old:
            write_record(state / GUARDED_FILE, _File(1, key.id, new))
    return new


def in_ledger(state: Path, key: Key) -> dict[str, Guarded]:
    """Those that any model was probed for. It tells the kind only of a memorized one."""
    with closing((ledger := open_ledger(state, key, write=False)).database):
        names = set(read_rotations(state, key))
        names.update(*(ledger.fingerprints(p.model_id) for p in ledger.all(Probing).values()))
        names.update(*(erasure.covered for erasure in ledger.all(Erasure).values()))
        return dict.fromkeys(names, Guarded()) | {
            name: Guarded(trace.rule, trace.category == Category.PERSONAL, spaced=True)
            for name, trace in ledger.all(Trace).items()
        }
