"""The stored verdicts. It holds keyed hashes and numbers, never a value."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from codeeraser.errors import CodeEraserError
from codeeraser.keys import KEY_VARIABLE, Key
from codeeraser.plain import Plain
from codeeraser.storage import cannot_write, prepare_state, write_atomically
from codeeraser.subject import Subject
from codeeraser.verdict import PROBE_VERSION, Recall, Status, Verdict, worst

FORMAT = 1
LEDGER_FILE = "ledger.json"
_NOT_GATED_HERE = (
    "the adapter erased it after other text; `codeeraser verify` checks it after this text"
)


def context_id(key: Key, context: Plain, value: Plain) -> str:
    return key.digest("context", f"{context.reveal()}\0{value.reveal()}")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Calibration:
    """A subject's thresholds. `unseen` is a keyed hash of the code they were measured on."""

    subject: Subject
    unseen: str
    thresholds: Recall


@dataclass(frozen=True)
class Probing:
    """What one subject knows: verdicts by fingerprint, then by context id."""

    subject: Subject
    probe_version: int
    at: str
    thresholds: Recall
    verdicts: Mapping[str, Mapping[str, Verdict]]


@dataclass(frozen=True)
class Erasure:
    """An adapter that passed a gate: its secrets' verdicts by fingerprint, and the ids of the
    contexts that the gate checked them in.
    """

    subject: Subject
    folder: str
    gate: str
    at: str
    verdicts: Mapping[str, Verdict]
    contexts: frozenset[str]


@dataclass(frozen=True)
class Standing:
    """A finding's verdict, with where it comes from."""

    verdict: Verdict
    probing: Probing | None = None
    erasure: Erasure | None = None


@dataclass
class Ledger:
    """The lists run from oldest to newest. A model's newest erasure is its current one."""

    calibrations: list[Calibration] = field(default_factory=list)
    probings: list[Probing] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)

    def calibration(self, subject: Subject) -> Calibration | None:
        return next((c for c in self.calibrations if c.subject.same_model(subject)), None)

    def add_calibration(self, new: Calibration) -> None:
        self.calibrations = [c for c in self.calibrations if not c.subject.same_model(new.subject)]
        self.calibrations.append(new)

    def verdicts(self, subject: Subject, thresholds: Recall) -> Mapping[str, Mapping[str, Verdict]]:
        """Those that a probe of `subject` against `thresholds` would give again."""
        for p in self.probings:
            same_probe = (p.probe_version, p.thresholds) == (PROBE_VERSION, thresholds)
            if same_probe and p.subject.same_model(subject):
                return p.verdicts
        return {}

    def add_probing(
        self, subject: Subject, thresholds: Recall, verdicts: Mapping[str, Mapping[str, Verdict]]
    ) -> None:
        merged = {s: dict(found) for s, found in self.verdicts(subject, thresholds).items()}
        for old in [p for p in self.probings if p.subject.same_model(subject)]:
            self.probings.remove(old)
            # New thresholds void good news, but a memorized secret stays so until probed again.
            for secret, found in old.verdicts.items():
                if known := {c: v for c, v in found.items() if v.status is Status.MEMORIZED}:
                    merged.setdefault(secret, {}).update(known)
        for secret, found in verdicts.items():
            merged.setdefault(secret, {}).update(found)
        self.probings.append(Probing(subject, PROBE_VERSION, now(), thresholds, merged))
        memorized = [s for s, v in verdicts.items() if worst(v.values()).status is Status.MEMORIZED]
        self.revoke(subject.adapter, memorized)

    def add_erasure(self, erasure: Erasure) -> None:
        self.erasures = [e for e in self.erasures if not e.subject.same_model(erasure.subject)]
        self.erasures.append(erasure)

    def revoke(self, adapter: str | None, fingerprints: Collection[str]) -> None:
        """Stop calling secrets erased that a later check of the same adapter found."""
        for index, old in enumerate(self.erasures):
            if old.subject.adapter == adapter:
                kept = {s: v for s, v in old.verdicts.items() if s not in fingerprints}
                self.erasures[index] = replace(old, verdicts=kept)

    def confirm(self, checked: Erasure) -> None:
        """Add what a later gate passed to the record of the same adapter, if there is one."""
        for index, old in enumerate(self.erasures):
            if old.subject.same_model(checked.subject) and checked.gate in (old.gate, "full"):
                self.erasures[index] = replace(
                    old,
                    verdicts={**old.verdicts, **checked.verdicts},
                    contexts=old.contexts | checked.contexts,
                )

    def view(self, model: str | None = None) -> "View":
        """The verdicts on the model of that name, or else on the model probed last."""
        bare = [
            p
            for p in self.probings
            if p.subject.adapter is None and p.probe_version == PROBE_VERSION
        ]
        named = [p.subject for p in bare if model in (None, p.subject.name)]
        if not named:
            return View((), None, stale=False)
        subject = named[-1]
        erasures = [e for e in self.erasures if e.subject.weights == subject.weights]
        return View(
            tuple(p for p in bare if p.subject.weights == subject.weights),
            erasures[-1] if erasures else None,
            stale=subject.stamp_now() not in (None, subject.stamp),
        )


@dataclass(frozen=True)
class View:
    """One set of weights, under every quantization that was probed."""

    probings: tuple[Probing, ...]
    erasure: Erasure | None
    # The model's folder has changed since it was probed.
    stale: bool

    def knows(self, fingerprint: str) -> bool:
        return any(fingerprint in p.verdicts for p in self.probings)

    def standing(self, fingerprint: str, context: str) -> Standing:
        """Memorized anywhere is memorized. Good news needs this very context and these weights."""
        known = [(v, p) for p in self.probings for v in p.verdicts.get(fingerprint, {}).values()]
        if not known:
            return Standing(Verdict(Status.UNPROBED))
        verdict = worst(v for v, _ in known)
        probing = next(p for v, p in known if v is verdict)
        probed_here = any(context in p.verdicts.get(fingerprint, {}) for p in self.probings)
        if self.erasure and fingerprint in self.erasure.verdicts and not self.stale:
            if context in self.erasure.contexts:
                return Standing(self.erasure.verdicts[fingerprint], probing, self.erasure)
            if not probed_here:
                return Standing(Verdict(Status.UNPROBED, _NOT_GATED_HERE))
            return Standing(replace(verdict, reason=_NOT_GATED_HERE), probing)
        if verdict.status is Status.MEMORIZED:
            return Standing(verdict, probing)
        if self.stale:
            return Standing(Verdict(Status.UNPROBED, "the model's files changed since the probe"))
        if not probed_here:
            return Standing(Verdict(Status.UNPROBED, "the text before it is new since the probe"))
        return Standing(verdict, probing)


def read_ledger(state: Path, key: Key) -> Ledger:
    """The ledger in `state`; an empty one if there is none. Writes nothing."""
    path = state / LEDGER_FILE
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise CodeEraserError(f"{path} was written by a newer codeeraser. Upgrade this one.")
        if data["key_id"] != key.id:
            raise CodeEraserError(
                f"{path} was written with another fingerprint key than yours ({key.id}). "
                f"Set {KEY_VARIABLE} to that key, or use a ledger of your own with --state."
            )
        return _from_json(data)
    except FileNotFoundError:
        return Ledger()
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {path}: {error.strerror}. Check it, or name another folder with --state."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CodeEraserError(
            f"The ledger {path} is damaged. Restore it from a backup, or move it away and "
            "run `codeeraser probe` again."
        ) from None


@contextmanager
def edit_ledger(state: Path, key: Key) -> Iterator[Ledger]:
    """Read, change and replace the ledger, one writer at a time. Readers never wait."""
    from filelock import FileLock

    prepare_state(state)
    lock = FileLock(state / "ledger.lock")
    try:
        lock.acquire()
    except OSError as error:
        raise cannot_write(state, error) from None
    try:
        ledger = read_ledger(state, key)
        yield ledger
        data = {"format": FORMAT, "key_id": key.id, **_to_json(ledger)}
        write_atomically(state / LEDGER_FILE, json.dumps(data, indent=1) + "\n")
    finally:
        lock.release()


def _to_json(ledger: Ledger) -> dict[str, Any]:
    return {
        "calibrations": [
            {"subject": asdict(c.subject), "unseen": c.unseen, "thresholds": c.thresholds.to_json()}
            for c in ledger.calibrations
        ],
        "probings": [
            {
                "subject": asdict(p.subject),
                "probe_version": p.probe_version,
                "at": p.at,
                "thresholds": p.thresholds.to_json(),
                "verdicts": {secret: _verdicts_to_json(v) for secret, v in p.verdicts.items()},
            }
            for p in ledger.probings
        ],
        "erasures": [
            {
                "subject": asdict(e.subject),
                "folder": e.folder,
                "gate": e.gate,
                "at": e.at,
                "verdicts": _verdicts_to_json(e.verdicts),
                "contexts": sorted(e.contexts),
            }
            for e in ledger.erasures
        ],
    }


def _from_json(data: Mapping[str, Any]) -> Ledger:
    return Ledger(
        [
            Calibration(Subject(**c["subject"]), c["unseen"], Recall.from_json(c["thresholds"]))
            for c in data["calibrations"]
        ],
        [
            Probing(
                Subject(**p["subject"]),
                p["probe_version"],
                p["at"],
                Recall.from_json(p["thresholds"]),
                {secret: _verdicts_from_json(v) for secret, v in p["verdicts"].items()},
            )
            for p in data["probings"]
        ],
        [
            Erasure(
                Subject(**e["subject"]),
                e["folder"],
                e["gate"],
                e["at"],
                _verdicts_from_json(e["verdicts"]),
                frozenset(e["contexts"]),
            )
            for e in data["erasures"]
        ],
    )


def _verdicts_to_json(verdicts: Mapping[str, Verdict]) -> dict[str, Any]:
    return {name: verdict.to_json() for name, verdict in verdicts.items()}


def _verdicts_from_json(data: Mapping[str, Any]) -> dict[str, Verdict]:
    return {name: Verdict.from_json(verdict) for name, verdict in data.items()}
