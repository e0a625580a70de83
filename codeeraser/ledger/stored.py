"""The envelope of a stored file: its format, and the key behind its fingerprints."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from codeeraser.errors import CodeEraserError
from codeeraser.keys import KEY_VARIABLE, Key
from codeeraser.storage import write_atomically

T = TypeVar("T")
FORMAT = 1


class DamagedError(CodeEraserError):
    """A stored file says nothing that can be trusted."""


def read_stored(
    path: Path, key: Key | None, parse: Callable[[Mapping[str, Any]], T], damaged: str
) -> T | None:
    """None if there is no such file. Without a `key`, any will do. `damaged` is the message."""
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise CodeEraserError(f"{path} was written by a newer codeeraser. Upgrade this one.")
        if key and data["key_id"] != key.id:
            raise CodeEraserError(
                f"{path} was written with another fingerprint key than yours ({key.id}). "
                f"Set {KEY_VARIABLE} to that key, or use a ledger of your own with --state."
            )
        return parse(data)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {path}: {error.strerror}. Check it, or name another folder with --state."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedError(damaged) from None


def write_stored(path: Path, key: Key, data: Mapping[str, Any]) -> None:
    whole = {"format": FORMAT, "key_id": key.id, **data}
    write_atomically(path, json.dumps(whole, indent=1) + "\n")
