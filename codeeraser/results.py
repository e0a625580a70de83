"""What the jobs return. `--format json` prints these records, and docs/schemas/ describes them."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Literal

from msgspec import UNSET, UnsetType

from codeeraser.core.errors import Hint
from codeeraser.core.gate_result import ATTACKS as ATTACKS
from codeeraser.core.gate_result import DAMAGE_CHECKS as DAMAGE_CHECKS
from codeeraser.core.gate_result import MOST_DAMAGE as MOST_DAMAGE
from codeeraser.core.gate_result import THOROUGH_CHECKS as THOROUGH_CHECKS
from codeeraser.core.gate_result import Attacked as Attacked
from codeeraser.core.gate_result import DamageCheck as DamageCheck
from codeeraser.core.gate_result import Gate as Gate
from codeeraser.core.gate_result import Utility as Utility
from codeeraser.core.model_id import ModelId
from codeeraser.core.records import Record as Record
from codeeraser.core.verdict import EL_ORDERS as EL_ORDERS
from codeeraser.core.verdict import MAY_BE_GUESSED as MAY_BE_GUESSED
from codeeraser.core.verdict import Label, Verdict
from codeeraser.core.verdict import Measures as Measures
from codeeraser.core.verdict import Metrics as Metrics
from codeeraser.core.verdict import Place as Place
from codeeraser.core.verdict import Risk as Risk
from codeeraser.core.verdict import Status as Status

# For how many days the guard's records are kept.
GUARD_DAYS = 7
# The one reason for not asking a server about a value that leaves its check complete.
PUBLIC = "it is a well-known example or placeholder"


class Position(Record, frozen=True, order=True):
    """Both start at 1. Columns count code points."""

    line: int
    column: int


class Detail(Record, frozen=True):
    """A finding in words, and the text on either side of it with every secret masked."""

    description: str
    explanation: str
    before: str
    after: str


class Finding(Record, frozen=True, kw_only=True):
    """One occurrence of a secret. Status and risk are the value's."""

    path: str
    start: Position
    end: Position
    commit: str | None = None
    # In a notebook, from 1.
    cell: int | None = None
    # In a data set. The line is then the row's number too, and the columns count in the field.
    row: int | None = None
    field: str | None = None
    rule: str
    confidence: str
    category: str
    fingerprint: str
    status: Status
    reason: str = ""
    risk: Risk | None = None
    probe: Measures | None
    # The status stands, but the served model has not been tried after the text that is here.
    unchecked: bool = False
    # By a comment or a baseline.
    allowed: bool = False
    adapter: str | None = None
    gate: str | None = None
    shared: bool = False
    rotated: date | None = None
    before: Measures | UnsetType | None = UNSET
    after: Measures | UnsetType | None = UNSET
    failures: list[str] | UnsetType = UNSET
    reproduced: Literal["whole", "part", "no"] | UnsetType | None = UNSET
    detail: Detail | None = None


class Secret(Label, frozen=True, kw_only=True, omit_defaults=True):
    """One value, with the figures of its worst place."""

    fingerprint: str
    status: Status
    reason: str
    risk: Risk | None = None
    # When the credential stopped working, by a user's word.
    rotated: date | None = None
    # Where only git's history has it.
    commit: str | None = None
    before: Measures | None = None
    after: Measures | None = None
    failures: tuple[str, ...] = ()

    @classmethod
    def of(cls, fingerprint: str, label: Label, verdict: Verdict) -> "Secret":
        return cls(
            fingerprint=fingerprint,
            rule=label.rule,
            category=label.category,
            places=label.places,
            status=verdict.status,
            reason=verdict.reason,
            risk=verdict.risk,
        )

    @property
    def where(self) -> str:
        commit, more = f" in {self.commit[:8]}" if self.commit else "", len(self.places) - 1
        return f"{self.places[0]}{commit}" + (f" (+{more} more)" if more else "")


class Skipped(Record, frozen=True):
    path: str
    reason: str
    # It should have been read and could not be.
    failed: bool = False


class Model(Record, frozen=True):
    name: str
    revision: str | None
    sha256: str
    quantize: str
    base_adapter: str | None = None
    bare_sha256: str | None = None

    @classmethod
    def of(cls, m: ModelId) -> "Model":
        return cls(m.name, m.revision, m.weights, m.quantize, m.base_adapter, m.bare_weights)

    @property
    def title(self) -> str:
        """With the team's LoRA, since that and not the base may be what knows a secret."""
        return f"{self.name} + {self.base_adapter}" if self.base_adapter else self.name


class Discovery(Record, frozen=True):
    """What `--discover` did."""

    at: str
    # It read the data with the model and its reference, or only asked the model.
    method: Literal["reading", "asking"]
    # Of the data. It is under 1 if the time ran out, and 0 without data.
    share: float
    # How many places it tried, and how many secrets it found that were no findings before.
    tried: int
    found: int
    # By rule: the unguessable values that several prompts gave, and that no source has.
    suspects: dict[str, int]

    @property
    def is_open(self) -> bool:
        return self.share < 1 or bool(self.suspects)

    @property
    def summary(self) -> str:
        how = "read" if self.method == "reading" else "only asked the model. Its prompts cover"
        line = f"Discovery {how} {self.share:.1%} of the data. New secrets: {self.found:,}."
        if suspects := ", ".join(f"{count:,} {rule}" for rule, count in self.suspects.items()):
            line += f" Suspects, which the model gives out and no scanned file has: {suspects}."
        if suspects or (self.method == "asking" and not self.share):
            line += " Only the model's training data can confirm a secret: name it as PATH."
        return line


class Result(Record, frozen=True, kw_only=True):
    # It rises if a field changes its meaning. New fields may be added.
    schema: Literal[1]
    findings: list[Finding]
    skipped: list[Skipped]
    # 1 is bad news. Else 2 means that something in scope was not checked, and 0 that all is well.
    exit_code: Literal[0, 1, 2]


class ScanResult(Result, frozen=True, kw_only=True):
    files: int
    # How many findings a comment or a baseline allows, by status.
    allowed: dict[Status, int]
    # Why the shared verdicts are missing from it, if they are.
    notice: str = ""


class AuditResult(Result, frozen=True, kw_only=True):
    """Of probe, erase and verify."""

    # The most urgent first.
    secrets: list[Secret]
    model: Model
    reference: str | None
    # What the model card says that the model was fine-tuned from.
    suggested_reference: str | None = None
    expected_false_alarms: float
    # None until a verdict needs them or they are asked for.
    thresholds: Metrics | None
    adapter: str | None
    # What `adapter` holds.
    writes: Literal["adapter", "model"] = "adapter"
    gate: Gate | None
    # How many secrets are on record as memorized and were not tested.
    memorized_elsewhere: int
    # Those whose source is gone.
    missing: list[Secret]
    # The fingerprints of those that the model may still give away.
    left: list[str]
    # Why an adapter was not written or made current, and what to do.
    refusal: str | None
    hint: Hint | None = None
    discovery: Discovery | None = None


class Release(Record, frozen=True, kw_only=True, tag_field="kind", tag="release"):
    number: int
    current: bool
    parent: int | None
    partial: bool
    created: str
    model: Model
    gate: str
    adapter: str
    adapter_sha256: str | None
    report: str
    erased: int
    unverifiable: int
    left: int

    @property
    def counts(self) -> str:
        others = {"unverifiable": self.unverifiable, "left": self.left}
        parts = [f"{self.erased:,} erased", *(f"{n:,} {name}" for name, n in others.items() if n)]
        return ", ".join(parts) + (" (partial)" if self.partial else "")


class DryRun(Record, frozen=True):
    """The counts are of contexts."""

    to_probe: int
    to_recheck: int
    to_erase: int
    seconds: int


class Caught(Record, frozen=True):
    """A value that the guard masked. It has no places if no scan found it."""

    fingerprint: str
    rule: str
    places: tuple[Place, ...]
    replies: int
    last: str
    # Its fingerprint cannot be compared with those of the scan.
    other_key: bool

    @property
    def where(self) -> str:
        if self.places:
            return str(self.places[0])
        return "masked under another key" if self.other_key else "in no scanned file"


class Relearned(Record, frozen=True):
    """Secrets that were erased from earlier weights, and that these know again."""

    secrets: int
    # Rough counts. Only a fine-tune can be trained again, and is taken to be of what was scanned.
    tokens_to_erase: int
    tokens_to_retrain: int | None


class ServerCheck(Record, frozen=True, kw_only=True):
    """What `refresh --endpoint` saw."""

    url: str
    at: str
    # It is safe if it runs the current release, which leaves no secret, and types none.
    outcome: Literal["safe", "leaking", "unsure"]
    # Why it is unsure, and what to do. It continues "The server".
    reason: str = ""
    model: str | None = None
    # They were not asked.
    other_models: tuple[str, ...] = ()
    # The one that it runs, if it shows that.
    release: int | None = None
    # Where the secrets stand that it gave out.
    reproduced: tuple[str, ...] = ()
    last_safe: str | None = None
    # The deploy command ran to its end just before.
    deployed: bool = False
    deploy_fault: str | None = None
    # The folder that need not be deployed again.
    export: str | None = None

    @property
    def summary(self) -> str:
        running = f" runs release {self.release}, and" if self.release else ""
        what = {
            "safe": f"{running} gave out no secret.",
            "leaking": f"{running} gives out {len(self.reproduced):,} of the secrets.",
            "unsure": f" {self.reason}",
        }[self.outcome]
        return f"{self.model or 'The server'} at {self.url}{what}"


class RefreshResult(AuditResult, frozen=True, kw_only=True):
    release: Release | None
    released: list[int]
    probed: int
    rechecked: int
    trained: bool
    out_of_time: bool
    guard: list[Caught]
    dry_run: DryRun | None = None
    relearned: Relearned | None = None
    server: ServerCheck | None = None


class Endpoint(Record, frozen=True):
    url: str
    model: str
    other_models: list[str]
    prompts: int
    not_measured: tuple[str, ...]
    memorized_elsewhere: int
    # How many secrets should have been tested and were not.
    missed: int
    # The greedy one is the weaker: it finds only what the server types.
    test: Literal["likelihood", "greedy"]
    reference: str | None = None
    thresholds: Metrics | None = None
    # What weakens the greedy check on this server.
    notes: tuple[str, ...] = ()


class EndpointResult(Result, frozen=True, kw_only=True):
    secrets: list[Secret]
    endpoint: Endpoint
    discovery: Discovery | None = None


class DamagedRelease(Record, frozen=True, tag_field="kind", tag="damaged"):
    number: int
    current: bool
    damaged: str


class ReleaseList(Record, frozen=True):
    schema: Literal[1]
    current: int | None
    releases: list[Release | DamagedRelease]


class ReleaseDetails(Release, frozen=True, kw_only=True):
    schema: Literal[1]
    secrets: list[Secret]


class ScrubResult(Record, frozen=True, kw_only=True):
    schema: Literal[1]
    out: str
    files: int
    rows: int
    # How many places, by rule.
    replaced: dict[str, int]
    # How many of those are copies of a value, on which no rule fired.
    copies: int
    canaries: int
    # Code that parsed, and no longer does.
    unparsed: list[str]
    # JSON and CSV files that are no data sets, and were scrubbed as ordinary files.
    without_rows: list[str]
    # These are not in the copy.
    skipped: list[Skipped]
    exit_code: Literal[0]


class CanaryLevel(Record, frozen=True, kw_only=True):
    """The canaries of which the data has so many copies."""

    copies: int
    canaries: int
    memorized: int
    typed: int
    inconclusive: int


class CanaryResult(Record, frozen=True, kw_only=True):
    schema: Literal[1]
    model: Model
    reference: str | None
    planted: list[CanaryLevel]
    kept_aside: CanaryLevel
    # The shares of the planted ones, and of those kept aside, that are called memorized.
    true_alarms: float
    false_alarms: float


def exit_code(*, bad: bool, incomplete: bool) -> Literal[0, 1, 2]:
    return 1 if bad else 2 if incomplete else 0


def tally(statuses: Iterable[Status]) -> str:
    """Such as "2 memorized, 1 erased": the most worrying first."""
    counts = Counter(statuses)
    return ", ".join(f"{counts[s]:,} {s}" for s in reversed(Status) if counts[s])
