"""What the guard masked: a file of JSON lines for each day, in the state folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, json
from msgspec.structs import replace

from codeeraser.core.keys import Key
from codeeraser.core.records import now, to_json
from codeeraser.core.storage import read_bytes, writing
from codeeraser.core.verdict import Label
from codeeraser.results import GUARD_DAYS, Caught

_FILES = "guard-????-??-??.jsonl"


class Catch(Struct, frozen=True, tag_field="event", tag="masked"):
    """One value, masked in one reply. A repository can bring a state folder of its own, and what
    is read here gets shown, hence the patterns.
    """

    format: Literal[1]
    time: Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT[\d:]{8}\+00:00\Z")]
    route: Annotated[str, Meta(pattern=r"^[\w/]{1,40}\Z")]
    rule: Annotated[str, Meta(pattern=r"^[\w.-]{1,200}\Z")]
    fingerprint: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
    key_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{12}\Z")]

    @classmethod
    def now(cls, route: str, rule: str, fingerprint: str, key_id: str) -> "Catch":
        return cls(1, now(), route, rule, fingerprint, key_id)

    def to_line(self) -> str:
        return to_json(self, None)


def record_catch(state: Path, catch: Catch) -> None:
    """One write appends the line, so several guards can share a folder."""
    path = state / f"guard-{catch.time[:10]}.jsonl"
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
    with writing(path):
        is_new_day = not path.exists()
        with os.fdopen(os.open(path, flags, 0o644), "wb", buffering=0) as file:
            file.write(f"{catch.to_line()}\n".encode())
        for old in state.glob(_FILES) if is_new_day else ():
            if not _is_recent(old):
                old.unlink(missing_ok=True)


def read_caught(state: Path, key: Key, labels: Mapping[str, Label]) -> list[Caught]:
    """Those that have `labels` first, and then the latest. `labels` are by fingerprint."""
    found: dict[str, Caught] = {}
    for path in sorted(filter(_is_recent, state.glob(_FILES))):
        for catch in _catches(path):
            name = catch.fingerprint
            places = labels[name].places if name in labels else ()
            seen = found.get(name) or Caught(
                name, catch.rule, places, 0, "", catch.key_id != key.id
            )
            found[name] = replace(seen, replies=seen.replies + 1, last=max(seen.last, catch.time))
    return sorted(found.values(), key=lambda c: (bool(c.places), c.last), reverse=True)


def _is_recent(path: Path) -> bool:
    oldest = datetime.now(UTC).date() - timedelta(days=GUARD_DAYS)
    return path.stem.removeprefix("guard-") >= oldest.isoformat()


def _catches(path: Path) -> Iterator[Catch]:
    """A line that a crash cut short, or that is in another format, is left out."""
    for line in (read_bytes(path) or b"").splitlines() if path.is_file() else ():
        with suppress(ValueError, RecursionError):
            yield json.decode(line, type=Catch)
