"""The keyed fingerprints of every secret that the guard or the ledger has known."""

from contextlib import closing
from pathlib import Path

from msgspec import Struct

from codeeraser.core.keys import Key
from codeeraser.scan.records import Category
from codeeraser.state.layout import GUARDED_FILE
from codeeraser.state.ledger_file import open_ledger
from codeeraser.state.records import Erasure, Probing, Trace
from codeeraser.state.tables import ROTATIONS, Table


class Guarded(Struct, frozen=True, omit_defaults=True):
    rule: str = "secret"
    personal: bool = False
    # It may have spaces in it, so its first word alone cannot be recognized.
    spaced: bool = False


_LOSS = "the guard then forgets the secrets that are neither in the files nor in the ledger"
GUARDED = Table(GUARDED_FILE, "secrets", dict[str, Guarded], _LOSS)


def in_ledger(state: Path, key: Key) -> dict[str, Guarded]:
    """Those that any model was probed for. It tells the kind only of a memorized one."""
    with closing((ledger := open_ledger(state, key, write=False)).database):
        names = set(ROTATIONS.read(state, key))
        names.update(*(ledger.fingerprints(p.model_id) for p in ledger.all(Probing).values()))
        names.update(*(erasure.covered for erasure in ledger.all(Erasure).values()))
        return dict.fromkeys(names, Guarded()) | {
            name: Guarded(trace.rule, trace.category == Category.PERSONAL, spaced=True)
            for name, trace in ledger.all(Trace).items()
        }
