"""What the ledger and the releases keep."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from codeeraser.keys import Key
from codeeraser.plain import Plain
from codeeraser.subject import Subject
from codeeraser.verdict import Recall, Verdict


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
    # Erased once, but not to be found again, so that no gate can check them.
    unverifiable: frozenset[str] = frozenset()
    # Those that some check saw this adapter give away. A later pass does not undo that: it may
    # have been a weaker check, in another context, or luck.
    failed: frozenset[str] = frozenset()

    @property
    def covered(self) -> frozenset[str]:
        return self.unverifiable.union(self.verdicts)

    def is_of(self, subject: Subject) -> bool:
        """Under any quantization."""
        return (self.subject.weights, self.subject.adapter) == (subject.weights, subject.adapter)

    def failing(self, fingerprints: Collection[str]) -> "Erasure":
        return replace(
            self,
            verdicts={s: v for s, v in self.verdicts.items() if s not in fingerprints},
            unverifiable=self.unverifiable.difference(fingerprints),
            failed=self.failed.union(fingerprints),
        )

    def confirmed_by(self, checked: "Erasure") -> "Erasure":
        """With what a later gate passed, if it was as strict and ran on this very model."""
        if not (self.subject.same_model(checked.subject) and checked.gate in (self.gate, "full")):
            return self
        return replace(
            self,
            verdicts={**self.verdicts, **checked.verdicts},
            contexts=self.contexts | checked.contexts,
            unverifiable=self.unverifiable.difference(checked.verdicts),
        ).failing(self.failed)


@dataclass(frozen=True)
class Standing:
    """A finding's verdict, with where it comes from."""

    verdict: Verdict
    probing: Probing | None = None
    erasure: Erasure | None = None


class Place(NamedTuple):
    path: str
    line: int


@dataclass(frozen=True)
class Label:
    """How a report names a secret."""

    rule: str
    category: str
    places: tuple[Place, ...]


@dataclass(frozen=True)
class Source:
    """Where a secret can be read again, with the text that brings it out."""

    context: str
    # A keyed hash of the context's end. One source is kept of those that agree in it.
    ending: str
    # Paths are taken from the state folder, so that it can move together with the code.
    path: str
    span: tuple[int, int]
    # `path` is a file of erasure requests.
    request: bool = False
    repository: str | None = None
    commit: str | None = None
    # An unkeyed hash of the secret's file, so it stays in the state folder and is never shown.
    blob: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Trace:
    """A secret that some model has memorized, followed after it leaves the code."""

    label: Label
    sources: tuple[Source, ...]
    # Some release has covered it.
    released: bool = False
    # The user has said that it need not be looked for. That ends when a scan finds it.
    given_up: bool = False


@dataclass(frozen=True)
class Release:
    """A release's own record, which needs no ledger to be understood."""

    number: int
    # The release that was current when this one was made.
    parent: int | None
    erasure: Erasure
    # The base model's verdicts on the traced secrets.
    probing: Probing
    traces: Mapping[str, Trace]
    # The secrets that it should have erased and did not, by fingerprint.
    left: Mapping[str, Verdict]
    # It was made while some secret was memorized, unprobed or lost.
    partial: bool
    # The SHA-256 of each file in its adapter's folder.
    files: Mapping[str, str]
