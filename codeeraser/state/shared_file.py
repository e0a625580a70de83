"""Verdicts in a file that is committed, for teammates who have neither the model nor the ledger.

It comes from a repository, and so is not trusted. No message quotes it: anything may be in it.
"""

import codecs
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.keys import KEY_VARIABLE, Key, load_key
from codeeraser.core.model_id import file_stamp
from codeeraser.core.records import Header, from_json
from codeeraser.core.settings import Settings, default_paths
from codeeraser.core.storage import read_bytes, write_atomically, writing
from codeeraser.state.shared_lines import from_line, is_named, moved_line, shared_name, to_line
from codeeraser.state.status import Standing, status
from codeeraser.state.store import ServedModel

# A million secrets take about half of it.
LARGEST_FILE = 1 << 30
_CONFLICT_MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_WRITE_AGAIN = Hint("To write it again", ("refresh", "--share"))


class _Model(msgspec.Struct, frozen=True):
    name: str
    sha256: str


class _Outline(Header, kw_only=True):
    fingerprint: str
    model: _Model
    context_hashes: str = ""


@dataclass
class SharedVerdicts:
    """A line is checked in full only once its secret is asked about."""

    path: Path
    key: Key
    lines: dict[str, list[tuple[int, bytes]]] = field(default_factory=dict)
    weights: set[str] = field(default_factory=set)
    # Why the file's verdicts are not shown, though nothing is wrong with it.
    notice: str = ""

    def standings(self, fingerprint: str) -> Iterator[Standing]:
        """A git merge can leave several lines for one secret, and does not say which is newer."""
        for number, line in self.lines.get(fingerprint, ()):
            try:
                yield from_line(from_json(line, dict), self.key)
            except ValueError:
                raise _not_a_verdict(self.path, number) from None


def read_shared(path: Path, key: Key, model: str | None) -> SharedVerdicts:
    """The verdicts on `model`, or on any model if it is None. A missing file has no verdicts."""
    shared, wanted, key_ids = SharedVerdicts(path, key), dict[_Model, bool](), set[str | None]()
    for number, (line, outline) in enumerate(_lines(path), 1):
        if line.startswith(_CONFLICT_MARKERS):
            raise CodeEraserError(
                f"{path} has a merge conflict at line {number}. Delete the marker lines and keep "
                "both sides, since the worse verdict counts.",
                _WRITE_AGAIN,
            )
        if not line.strip():
            continue
        if outline is None:
            raise _not_a_verdict(path, number)
        outline.require_usable(path, None)
        key_ids.add(outline.key_id)
        if outline.model not in wanted:
            wanted[outline.model] = is_named(outline.model.name, model)
        if wanted[outline.model]:
            shared.lines.setdefault(outline.fingerprint, []).append((number, line))
    if key_ids - {key.id}:
        return SharedVerdicts(path, key, notice=_without_key(path, key, key_ids))
    shared.weights = {named.sha256 for named, is_wanted in wanted.items() if is_wanted}
    if wanted and not shared.lines:
        shared.notice = (
            f"The verdicts in {path.name} are not shown: they are on the model "
            f"{next(iter(wanted)).name[:200]!r}, not on {model!r}. If that is the same one, set "
            "`model` to it."
        )
    return shared


def write_shared(settings: Settings, served: ServedModel, key: Key) -> bool:
    """Replace this model's lines in `settings.verdicts`. True if that changed the file."""
    path, lines = settings.verdicts, []
    names = {name for p in served.probings for name in served.ledger.fingerprints(p.model_id)}
    for name in names:
        records = served.records(name)
        standing, probed = status(records), {c for _, own in records.probed for c in own}
        own = standing.contexts & probed if standing.contexts else frozenset(probed)
        lines.append(to_line(name, replace(standing, contexts=own), served.probings[-1], key))
    # git may have checked it out with other line endings.
    old = _content(path).replace(b"\r\n", b"\n")
    # A repository's settings can name any file in it, such as .git/config or the ledger.
    if old and path != default_paths(settings.root)["verdicts"] and b'"context_hashes"' not in old:
        raise CodeEraserError(
            f"{path} holds something else than shared verdicts, and is not overwritten. Remove "
            "it, or name another file in the `verdicts` setting."
        )
    text = "".join(f"{line}\n" for line in sorted([*lines, *_of_other_models(path, served, key)]))
    if old == text.encode() and path.exists():
        return False
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    return True


def hashes_under(path: Path, key: Key) -> Iterator[str]:
    for _, own in _lines_under(path, key):
        yield from (own.fingerprint, *own.context_hashes.split()) if own else ()


def with_lines_moved(path: Path, old: Key, new: Key, rename: Callable[[str], str]) -> bytes | None:
    """The file's new contents. None if it has no line under the `old` key."""
    lines = _lines_under(path, old)
    moved = (moved_line(x.decode(), old, new, rename).encode() if own else x for x, own in lines)
    return b"".join(x + b"\n" for x in sorted(moved)) if any(own for _, own in lines) else None


def _of_other_models(path: Path, served: ServedModel, key: Key) -> set[str]:
    names = {shared_name(probing.model_id.name) for probing in served.probings}
    weights = {probing.model_id.weights for probing in served.probings}
    return {
        line.decode()
        for line, own in _lines_under(path, key)
        if own and own.model.name not in names and own.model.sha256 not in weights
    }


def _lines_under(path: Path, key: Key) -> list[tuple[bytes, _Outline | None]]:
    """Every line, and its outline if it is under that key."""
    key_id = key.id
    return [(line, own if own and own.key_id == key_id else None) for line, own in _lines(path)]


def _lines(path: Path) -> Iterator[tuple[bytes, _Outline | None]]:
    decode = msgspec.json.Decoder(_Outline).decode
    for line in _content(path).removeprefix(codecs.BOM_UTF8).splitlines():
        try:
            yield line, decode(line.decode())
        except (ValueError, RecursionError):
            yield line, None


def _content(path: Path) -> bytes:
    if file_stamp(path) and not (path.is_file() and path.stat().st_size <= LARGEST_FILE):
        raise CodeEraserError(
            f"{path} is not a file of at most {LARGEST_FILE >> 20:,} MB, so it holds no shared "
            "verdicts. Remove it, or name another file in the `verdicts` setting."
        )
    return read_bytes(path) or b""


def _not_a_verdict(path: Path, number: int) -> CodeEraserError:
    return CodeEraserError(
        f"{path}:{number} is not a shared verdict, or is from a newer codeeraser. Restore the "
        "file from git.",
        _WRITE_AGAIN,
    )


def _without_key(path: Path, key: Key, key_ids: set[str | None]) -> str:
    """The wrong team key is a mistake to mend. Having none is how a contributor works."""
    if KEY_VARIABLE in os.environ and key_ids == {load_key().id}:
        return (
            f"The verdicts in {path.name} are not shown, since your state folder is still under a "
            "former key. `key move` brings it under the new one."
        )
    if KEY_VARIABLE in os.environ:
        raise CodeEraserError(
            f"{path} was written with another fingerprint key than yours ({key.id}). Set "
            f"{KEY_VARIABLE} to the team's key, or unset it to scan without the shared verdicts.",
            Hint("If the team's key has changed, write it again", _WRITE_AGAIN.command),
        )
    return (
        f"The verdicts in {path.name} are not shown: they need the team's key in "
        f"{KEY_VARIABLE}; see `codeeraser key`. Secrets are still found, but not whether the model "
        "knows them."
    )
