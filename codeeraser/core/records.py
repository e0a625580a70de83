"""Records as JSON files, each of which says its format."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from codeeraser.core.errors import CodeEraserError, DamagedError, Hint
from codeeraser.core.keys import KEY_VARIABLE, Key
from codeeraser.core.storage import read_bytes, write_atomically

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The base of what jobs return. In JSON, a field is left out while it has its default."""


class Header(msgspec.Struct):
    format: int
    key_id: str | None = None

    def require_usable(self, name: object, key: Key | None, newest: int = 1) -> None:
        """Refuse a newer format, and a file that was written under another key than `key`."""
        if self.format > newest:
            raise CodeEraserError(f"{name} was written by a newer codeeraser. Upgrade this one.")
        if key and self.key_id != key.id:
            raise CodeEraserError(
                f"{name} was written with another fingerprint key than yours ({key.id}). "
                f"Set {KEY_VARIABLE} to that key, or use a ledger of your own with --state.",
                Hint("To see how to move it to your key", ("key",)),
            )


def read_record(
    path: Path, kind: type[T], damaged: str | DamagedError, key: Key | None = None
) -> T | None:
    """None if there is no such file. If it cannot be parsed, the error is `damaged`."""
    if (text := read_bytes(path)) is None:
        return None
    try:
        data = from_json(text, dict)
        msgspec.convert(data, Header).require_usable(path, key)
        return msgspec.convert(data, kind, str_keys=True)
    except (ValueError, RecursionError):
        raise (DamagedError(damaged) if isinstance(damaged, str) else damaged) from None


def write_record(path: Path, record: object) -> None:
    write_atomically(path, to_json(record) + "\n")


def to_json(record: object, indent: int | None = 1) -> str:
    """msgspec's own JSON would refuse a file name that is not UTF-8."""
    return json.dumps(msgspec.to_builtins(record, str_keys=True), indent=indent)


def from_json(text: str | bytes, kind: type[T]) -> T:
    """Raises ValueError unless it is a record of that kind, with finite numbers."""
    data = json.loads(text, parse_constant=_finite, parse_float=_finite)
    return msgspec.convert(data, kind, str_keys=True)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("not a finite number")
    return number


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
