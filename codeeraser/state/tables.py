"""The JSON files beside the ledger that map names to what no probe could find out again."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import defstruct

from codeeraser.core.keys import Key
from codeeraser.core.records import read_record, write_record
from codeeraser.core.storage import locked
from codeeraser.results import ServerCheck
from codeeraser.state.layout import ROTATIONS_FILE, STATE_LOCK

V = TypeVar("V")


class Table(Generic[V]):
    def __init__(self, file: str, field: str, kind: type[dict[str, V]], loss: str) -> None:
        """The entries stand under `field`. `loss` is what follows from removing the file."""
        self._file, self._field, self._loss = file, field, loss
        self._form = defstruct("File", [(field, kind)])

    def read(self, state: Path, key: Key | None = None) -> dict[str, V]:
        """The `key` is for a table whose names are fingerprints."""
        damaged = f"{state / self._file} is damaged. Restore it, or remove it: {self._loss}."
        return getattr(read_record(state / self._file, self._form, damaged, key), self._field, {})

    def update(
        self, state: Path, changes: Mapping[str, V | None], key: Key | None = None
    ) -> dict[str, V]:
        """None removes an entry. Gives all that the table holds now."""
        with locked(state, STATE_LOCK):
            old = self.read(state, key)
            new = {name: value for name, value in {**old, **changes}.items() if value is not None}
            if new != old:
                header = {"format": 1, **({"key_id": key.id} if key else {})}
                write_record(state / self._file, {**header, self._field: new})
        return new


# When each credential was rotated.
ROTATIONS = Table(ROTATIONS_FILE, "rotated", dict[str, date], "all credentials then count as live")
# The last check of each model's server, by `refresh --endpoint`.
SERVERS = Table("servers.json", "models", dict[str, ServerCheck], "`refresh` then deploys again")
