"""One line of the shared file. Each stands alone, so that git may merge them in any order."""

import json
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from codeeraser.core.keys import Key
from codeeraser.core.model_id import ModelId
from codeeraser.core.verdict import KNOWN_PROBE_VERSIONS, Measures, Metrics, Risk, Status, Verdict
from codeeraser.state.records import Erasure, Probing
from codeeraser.state.status import Standing

_LONGEST_TEXT = 200
_HEX = "[0-9a-f]{12,64}"
Hash = Annotated[str, Meta(pattern=rf"^{_HEX}\Z")]
Hashes = Annotated[str, Meta(pattern=rf"^({_HEX}( {_HEX})*)?\Z")]
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,32}\Z")]


class _Adapter(Struct):
    sha256: Hash
    gate: Word
    quantize: Word


class _Model(Struct):
    name: str
    sha256: Hash
    quantize: Word


class Line(Struct, kw_only=True, omit_defaults=True):
    """The fingerprint comes first, so that sorted lines keep their places as verdicts change."""

    fingerprint: Hash
    status: Status
    reason: str = ""
    risk: Risk | None = None
    rotated: date | None = None
    probe: Measures | None
    context_hashes: Hashes
    adapter: _Adapter | None = None
    model: _Model
    thresholds: Metrics | None
    probe_version: int
    format: int
    key_id: str

    def __post_init__(self) -> None:
        if self.status is Status.ERASED and self.adapter is None:
            raise ValueError("an erased secret has an adapter")


def to_line(fingerprint: str, standing: Standing, latest: Probing, key: Key) -> str:
    verdict, probing, erasure = standing.verdict, standing.probing or latest, standing.erasure
    base, adapter = probing.model_id, None
    if erasure:
        adapter = _Adapter(erasure.model_id.adapter or "", erasure.gate, erasure.model_id.quantize)
    line = Line(
        fingerprint=fingerprint,
        status=verdict.status,
        reason=verdict.reason,
        risk=verdict.risk,
        rotated=standing.rotated,
        probe=verdict.measures,
        context_hashes=" ".join(sorted(standing.contexts)),
        adapter=adapter,
        model=_Model(shared_name(latest.model_id.name), base.weights, base.quantize),
        thresholds=probing.thresholds,
        probe_version=probing.probe_version,
        format=1,
        key_id=key.id,
    )
    return _signed(msgspec.to_builtins(line, str_keys=True), key)


def moved_line(line: str, old: Key, new: Key, rename: Callable[[str], str]) -> str:
    """A line whose checksum was wrong under the old key is not signed with the new one."""
    data, moved = json.loads(line), rename(line)
    return (
        _signed(json.loads(moved), new) if data.get("checksum") == _checksum(data, old) else moved
    )


def from_line(data: Mapping[str, Any], key: Key) -> Standing:
    """Bad news is taken from anyone. Good news needs the key's checksum and a known probe."""
    line, doubt = msgspec.convert(data, Line, str_keys=True), ""
    if data.get("checksum") != _checksum(data, key):
        doubt = "its line in the shared verdicts was edited"
    elif line.probe_version not in KNOWN_PROBE_VERSIONS:
        doubt = "its shared verdict is from another version of the probe"
    verdict = Verdict(line.status, doubt or line.reason[:_LONGEST_TEXT], line.probe, line.risk)
    if doubt and not verdict.memorized:
        verdict = Verdict(Status.UNPROBED, doubt)
    base = ModelId(line.model.name[:_LONGEST_TEXT], None, line.model.sha256, line.model.quantize)
    contexts, erasure = frozenset(line.context_hashes.split()), None
    if verdict.status is Status.ERASED and (own := line.adapter):
        adapted = msgspec.structs.replace(base, quantize=own.quantize, adapter=own.sha256)
        erasure = Erasure(adapted, own.gate, "", {}, contexts, own.sha256[:12])
    probing = Probing(base, line.probe_version, "", line.thresholds)
    return Standing(verdict, probing, erasure, contexts, rotated=None if doubt else line.rotated)


def shared_name(model: str) -> str:
    """A hub name is the same everywhere. Of a folder, only its own name is."""
    return Path(model).name if Path(model).is_absolute() else model


def is_named(shared: str, wanted: str | None) -> bool:
    """Whether the `model` setting means that model. A folder matches a name that ends like it."""
    if wanted is None or shared == (wanted := shared_name(wanted)):
        return True
    return not ("/" in shared and "/" in wanted) and Path(shared).name == Path(wanted).name


def _signed(data: Mapping[str, Any], key: Key) -> str:
    return json.dumps({**data, "checksum": _checksum(data, key)}, separators=(",", ":"))


def _checksum(data: Mapping[str, Any], key: Key) -> str:
    """Keyed, so that whoever can edit the file but lacks the key cannot write good news."""
    covered = {name: value for name, value in data.items() if name != "checksum"}
    return key.digest("shared verdict", json.dumps(covered, sort_keys=True))
