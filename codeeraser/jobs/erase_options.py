"""What the erase job is asked for, and what can come of it."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeeraser.core.errors import Hint
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.selection import Selection
from codeeraser.state.records import Erasure

if TYPE_CHECKING:
    from codeeraser.audit.gate import GateReport


@dataclass(frozen=True)
class Options:
    # Where the adapter goes. None makes it the next release.
    out: Path | None = None
    selection: Selection = field(default_factory=Selection)
    tuning: Mapping[str, Any] = field(default_factory=dict)
    # Release the secrets that pass, though others do not.
    partial: bool = False
    # A value of `time.monotonic` after which no more work starts.
    deadline: float = math.inf
    # Fingerprints, or their beginnings, of secrets that need not be looked for any more.
    give_up: tuple[str, ...] = ()

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline


@dataclass(frozen=True)
class Released:
    number: int
    report: "GateReport"


@dataclass(frozen=True)
class Written:
    """To `out`, where nothing takes it for served."""

    erasure: Erasure
    report: "GateReport"


@dataclass(frozen=True)
class Refused:
    # With the next step.
    reason: str
    report: "GateReport | None" = None
    # Someone promoted a release while this run trained.
    overruled: bool = False
    hint: Hint | None = None

    def stops(self, options: Options) -> bool:
        """Otherwise the job goes on to the secrets of lower priority."""
        return self.overruled or not options.partial


@dataclass(frozen=True)
class NothingToDo:
    report: None = None


Outcome = Released | Written | Refused | NothingToDo


@dataclass(frozen=True)
class Erased:
    """Where the secrets stand afterwards. Under a time budget there may be two outcomes."""

    plan: Plan
    outcomes: tuple[Outcome, ...] = ()
    probed: int = 0
    rechecked: int = 0
    out_of_time: bool = False

    @property
    def report(self) -> "GateReport | None":
        return next((one.report for one in reversed(self.outcomes) if one.report), None)

    @property
    def released(self) -> list[int]:
        return [one.number for one in self.outcomes if isinstance(one, Released)]

    @property
    def refusal(self) -> str | None:
        return next((one.reason for one in self.outcomes if isinstance(one, Refused)), None)

    @property
    def hint(self) -> Hint | None:
        return next((one.hint for one in self.outcomes if isinstance(one, Refused)), None)
