"""What the ledger and the releases keep: keyed hashes, places and numbers, never a value."""

from collections.abc import Collection

from msgspec import Struct, field
from msgspec.structs import replace

from codeeraser.core.model_id import ModelId
from codeeraser.core.verdict import Label, Metrics, Verdict

# By fingerprint, then by context id.
Verdicts = dict[str, dict[str, Verdict]]


class Calibration(Struct, frozen=True):
    model_id: ModelId = field(name="subject")
    # A keyed hash of the code that the thresholds were measured on.
    unseen: str
    thresholds: Metrics


class Probing(Struct, frozen=True):
    """How a model was probed. The ledger keeps the verdicts apart, in a table."""

    model_id: ModelId = field(name="subject")
    probe_version: int
    at: str
    thresholds: Metrics | None
    verdicts: Verdicts = field(default_factory=dict)
    # The model that the probe compared with last.
    reference: str | None = None


class Erasure(Struct, frozen=True, omit_defaults=True):
    """An adapter, the verdicts of the secrets that it passed a gate for, and the contexts that
    the gate tried.
    """

    model_id: ModelId = field(name="subject")
    gate: str
    at: str
    verdicts: dict[str, Verdict]
    contexts: frozenset[str]
    folder: str = ""
    probe_version: int = 1
    # Erased once, but not to be found again, so that no gate can check them.
    unverifiable: frozenset[str] = frozenset()
    # Those that some check saw this adapter give away. A later pass does not undo that: it may
    # have been a weaker check, in another context, or luck.
    failed: frozenset[str] = frozenset()
    # The model that the gate compared with.
    reference: str | None = None
    # Those that showed no memory, and were taken back to the reference all the same.
    precautions: frozenset[str] = frozenset()
    # It is the team's own LoRA, edited. Otherwise it holds any such LoRA unchanged.
    in_place: bool = False

    @property
    def covered(self) -> frozenset[str]:
        return self.unverifiable.union(self.verdicts)

    def is_of(self, model_id: ModelId) -> bool:
        """Whether it has those weights and that adapter, under any quantization."""
        own = self.model_id
        return (own.weights, own.adapter) == (model_id.weights, model_id.adapter)

    def holds_for(self, probe_version: int, reference: str | None) -> bool:
        """Whether its gate asked all that a gate of that kind would."""
        return self.probe_version == probe_version and reference in (None, self.reference)

    def failing(self, fingerprints: Collection[str]) -> "Erasure":
        return replace(
            self,
            verdicts={s: v for s, v in self.verdicts.items() if s not in fingerprints},
            unverifiable=self.unverifiable.difference(fingerprints),
            failed=self.failed.union(fingerprints),
        )

    def after(self, check: "Erasure") -> "Erasure":
        """This record after a later check of the same adapter. Every failure counts. A pass counts
        only for a covered secret, and only if the check was as strict, under the same quantization.
        """
        known = self
        if self.model_id.key == check.model_id.key and check.gate in (self.gate, "full"):
            same_probe = self.holds_for(check.probe_version, check.reference)
            passed = {name: check.verdicts[name] for name in self.covered & check.verdicts.keys()}
            known = replace(
                self,
                verdicts=passed | self.verdicts,
                contexts=check.contexts | (self.contexts if same_probe else frozenset()),
                probe_version=check.probe_version,
                reference=check.reference or (self.reference if same_probe else None),
                unverifiable=self.unverifiable.difference(check.verdicts),
            )
        return known.failing(self.failed | check.failed)


class Source(Struct, frozen=True):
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
    blob: str | None = None
    # In a data set: the row, and the fields that were named.
    row: int | None = None
    fields: tuple[str, ...] = ()


class Trace(Label, frozen=True, kw_only=True):
    """A secret that some model has memorized, followed after it leaves the code."""

    sources: tuple[Source, ...]
    # The user has said that it need not be looked for. That ends when a scan finds it.
    given_up: bool = False


class Release(Struct, frozen=True, kw_only=True):
    """A release's own record, which needs no ledger to be understood."""

    format: int = 1
    key_id: str
    # Its folder's name has the last word.
    number: int = 0
    # The release that was current when this one was made.
    parent: int | None
    # It was made while some secret was memorized, unprobed or lost.
    partial: bool
    # The SHA-256 of each file in its adapter's folder.
    files: dict[str, str]
    erasure: Erasure
    # The secrets that it should have erased and did not.
    left: dict[str, Verdict]
    # With the base model's verdicts on the traced secrets.
    probing: Probing
    traces: dict[str, Trace]


class LedgerFormat1(Struct):
    calibrations: list[Calibration]
    probings: list[Probing]
    erasures: list[Erasure]
    traces: dict[str, Trace] = field(default_factory=dict)
