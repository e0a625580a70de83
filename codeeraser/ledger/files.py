"""Reading and writing the ledger, together with the releases' records."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key
from codeeraser.ledger import shelf
from codeeraser.ledger.book import Ledger
from codeeraser.ledger.formats import ledger_from_json, ledger_to_json
from codeeraser.ledger.records import now
from codeeraser.ledger.stored import DamagedError, read_stored, write_stored
from codeeraser.storage import cannot_write, locked

LEDGER_FILE = "ledger.json"
LEDGER_LOCK = "ledger.lock"


def read_ledger(state: Path, key: Key, *, every_release: bool = False) -> Ledger:
    """The ledger in `state`; an empty one if there is none. Writes nothing."""
    ledger = _read(state, key)
    ledger.current = shelf.current_number(state)
    if ledger.current is not None:
        ledger.adopt(shelf.read_release(state, ledger.current, key))
    for number in reversed(shelf.release_numbers(state)) if every_release else ():
        if number != ledger.current:
            # One that is not served stops nothing. `releases` shows what is wrong with it.
            with suppress(CodeEraserError):
                ledger.adopt(shelf.read_release(state, number, key))
    return ledger


@contextmanager
def edit_ledger(state: Path, key: Key) -> Iterator[Ledger]:
    """Read, change and replace the ledger, one writer at a time. Readers never wait."""
    with locked(state, LEDGER_LOCK):
        ledger = read_ledger(state, key, every_release=True)
        before = dict(ledger.releases)
        yield ledger
        for number, release in ledger.releases.items():
            if release != before[number]:
                shelf.write_record(shelf.release_folder(state, number), release, key)
        write_stored(state / LEDGER_FILE, key, ledger_to_json(ledger))


def set_aside_if_damaged(state: Path, key: Key) -> Path | None:
    """Where a damaged ledger was moved to, so that a new one can begin."""
    with locked(state, LEDGER_LOCK):
        try:
            _read(state, key)
        except DamagedError:
            kept = state / f"ledger-damaged-{now()[:19].replace(':', '')}.json"
            try:
                return (state / LEDGER_FILE).replace(kept)
            except OSError as error:
                raise cannot_write(kept, error) from None
    return None


def _read(state: Path, key: Key) -> Ledger:
    path = state / LEDGER_FILE
    damaged = (
        f"The ledger {path} is damaged. Restore it from a backup, or move it away and "
        "run `codeeraser probe` again. `codeeraser refresh` does so by itself; no release is lost."
    )
    return read_stored(path, key, ledger_from_json, damaged) or Ledger()
