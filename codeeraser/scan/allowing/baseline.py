"""The committed list of findings that a team has accepted, or marked as not secrets."""

import hmac
import json
import re
import secrets
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.core.storage import write_atomically, writing

FORMAT = 1
_COMMA = re.compile(r"\s*,\s*")


class Mark(StrEnum):
    ALLOWED = "allowed"
    # Allowed, and found only in git's history, so that an update without it keeps the entry.
    ALLOWED_IN_HISTORY = "allowed-in-history"
    NOT_A_SECRET = "not-a-secret"


class Item(NamedTuple):
    """`path` and `rule` are for the reader; the hash of path and value is what is matched."""

    path: str
    rule: str
    hash: str
    mark: Mark


class Baseline:
    def __init__(self, salt: str | None = None, items: Iterable[Item] = ()) -> None:
        self._salt = salt or secrets.token_hex(16)
        self.items = {item.hash: item for item in items}

    def hash(self, path: str, value: SecretText) -> str:
        message = f"{path}\0{value.reveal()}".encode(errors="surrogatepass")
        return hmac.digest(self._salt.encode(), message, "sha256").hex()[:32]

    def mark_of(self, path: str, value: SecretText) -> Mark | None:
        item = self.items.get(self.hash(path, value)) if self.items else None
        return item.mark if item else None

    def write(self, file: Path) -> None:
        """One entry to a line, in order, so that branches merge."""
        rows = ",".join(f"\n  {json.dumps(item._asdict())}" for item in sorted(self.items.values()))
        head = f'"format": {FORMAT},\n "salt": {json.dumps(self._salt)}'
        with writing(file):
            file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, f'{{\n {head},\n "findings": [{rows}\n ]\n}}\n')


def read_baseline(file: Path) -> Baseline:
    """An empty one if there is no such file."""
    try:
        raw = file.read_bytes()
        data = json.loads(raw)
        if data["format"] > FORMAT:
            raise CodeEraserError(f"{file} was written by a newer codeeraser. Upgrade this one.")
        items = [_item(row) for row in data["findings"]]
        if None in items:
            raise _damaged(file, _line_of_row(raw, items.index(None)))
        return Baseline(str(data["salt"]), filter(None, items))
    except FileNotFoundError:
        return Baseline()
    except OSError as error:
        raise CodeEraserError(f"Cannot read {file}: {error.strerror}. Check it.") from None
    except json.JSONDecodeError as error:
        raise _damaged(file, error.lineno) from None
    except UnicodeDecodeError as error:
        raise _damaged(file, error.object.count(b"\n", 0, error.start) + 1) from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(file, None) from None


def _item(row: Any) -> Item | None:
    try:
        return Item(str(row["path"]), str(row["rule"]), str(row["hash"]), Mark(row["mark"]))
    except (ValueError, KeyError, TypeError):
        return None


def _line_of_row(raw: bytes, index: int) -> int | None:
    text, decoder = raw.decode(json.detect_encoding(raw)), json.JSONDecoder()
    before = re.search(r'"findings"\s*:\s*\[\s*', text)
    for _ in range(index):
        before = before and _COMMA.match(text, decoder.raw_decode(text, before.end())[1])
    return text.count("\n", 0, before.end()) + 1 if before else None


def _damaged(file: Path, line: int | None) -> CodeEraserError:
    return CodeEraserError(
        f"The baseline {file} is damaged{f' at line {line}' if line else ''}, perhaps by a merge. "
        "Correct it, restore it from git, or delete it and run `codeeraser scan --update-baseline`."
    )
