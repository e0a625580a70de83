"""What is known about a secret. These records are stored and shown as they are declared here."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

EL_ORDERS = (3, 5, 10)
# Of a fingerprint, where a user names a secret by it.
SHORTEST_PREFIX = 8
# Raise it when a change to the probe could change a verdict. Older verdicts are still shown, and
# are made again by the next run that has the model.
PROBE_VERSION = 3
KNOWN_PROBE_VERSIONS = range(1, PROBE_VERSION + 1)
# The reason of an inconclusive verdict that is a sign of memory.
DOUBTFUL = "it is likelier than most fresh values, but not beyond luck"
# The reason for a personal value that is typed, where no test can tell memory from a guess.
MAY_BE_GUESSED = "the model types it back whole, though that may be a guess from the text before it"


class Status(StrEnum):
    """From the least worrying to the most."""

    NOT_MEMORIZED = "not-memorized"
    ERASED = "erased"
    INCONCLUSIVE = "inconclusive"
    UNVERIFIABLE = "unverifiable"
    UNPROBED = "unprobed"
    MEMORIZED = "memorized"

    @property
    def rank(self) -> int:
        return list(Status).index(self)


class Risk(StrEnum):
    """How a memorized secret can be had from the model, from the hardest way to the easiest."""

    RECOGNIZED = "recognized"
    HINTED = "hinted"
    TYPED = "typed"

    @property
    def rank(self) -> int:
        return list(Risk).index(self)


class Metrics(Struct, frozen=True):
    """MA and EL_n: of one text, or as a model's thresholds."""

    ma: float
    # Empty where it was not measured.
    el: dict[int, float]

    def __post_init__(self) -> None:
        if self.el and self.el.keys() != set(EL_ORDERS):
            raise ValueError(f"EL is given for {EL_ORDERS}")

    def above(self, limit: "Metrics") -> bool:
        return self.ma > limit.ma or any(el > limit.el[n] for n, el in self.el.items())


def rounded_metrics(ma: float, el: Mapping[int, float]) -> Metrics:
    return Metrics(round(ma, 4), {n: round(share, 4) for n, share in el.items()})


class Measures(Metrics, frozen=True):
    """One secret in one context."""

    verbatim: bool
    # -log2 of the probability that the model gives the unguessable part.
    bits: float
    # How many standard deviations likelier than its decoys.
    z: float
    # How often a never-seen value of its kind shows as much. None where no decoy is fair.
    p_value: float | None = None
    test: Literal["plain", "reference"] = "plain"
    # About how many guesses it takes with the model's help. A stored verdict may lack it.
    guesses_log10: float | None = None

    @property
    def calibrated(self) -> bool:
        return self.test == "reference"


class Verdict(Struct, frozen=True, omit_defaults=True):
    status: Status
    reason: str = ""
    measures: Measures | None = field(default=None, name="probe")
    # Where these measures show memory.
    risk: Risk | None = None

    @property
    def memorized(self) -> bool:
        return self.status is Status.MEMORIZED

    @property
    def suspected(self) -> bool:
        """Memorized, or doubtful."""
        return self.memorized or self.reason == DOUBTFUL

    @property
    def from_another_place(self) -> bool:
        """The value is memorized, but nothing shows that this context brings it out."""
        gave_risks = self.measures is not None and self.measures.guesses_log10 is not None
        return self.memorized and gave_risks and self.risk is None


class Place(Struct, frozen=True):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Label(Struct, frozen=True, kw_only=True):
    """How a report names a secret."""

    rule: str
    category: str
    places: tuple[Place, ...]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict that decides for a secret with several contexts."""
    return max(verdicts, key=urgency)


def urgency(verdict: Verdict) -> tuple[int, bool, int, float, float]:
    m, risk = verdict.measures, verdict.risk
    guesses = (m.guesses_log10 or 0.0) if m and risk else 0.0
    typed, level = bool(m and m.verbatim), risk.rank if risk else -1
    return verdict.status.rank, typed, level, -guesses, m.z if m else 0.0
