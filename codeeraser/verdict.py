"""What is known about a secret. Shared by the probe, the ledger and the front ends."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

EL_ORDERS = (3, 5, 10)
# Raise it when a change to the probe could change a verdict; older verdicts then lapse.
PROBE_VERSION = 1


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


@dataclass(frozen=True)
class Recall:
    """MA and EL_n: of one text, or as a model's thresholds."""

    ma: float
    el: Mapping[int, float]

    def above(self, limit: "Recall") -> bool:
        return self.ma > limit.ma or any(self.el[n] > limit.el[n] for n in EL_ORDERS)

    def to_json(self) -> dict[str, Any]:
        return {"ma": round(self.ma, 4), "el": {str(n): round(self.el[n], 4) for n in EL_ORDERS}}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Recall":
        return Recall(float(data["ma"]), {n: float(data["el"][str(n)]) for n in EL_ORDERS})


@dataclass(frozen=True)
class Measures:
    """One secret in one context."""

    verbatim: bool
    recall: Recall
    # -log2 of the probability that the model gives the unguessable part.
    bits: float
    # How many standard deviations likelier than its decoys.
    z: float

    def to_json(self) -> dict[str, Any]:
        return {
            "verbatim": self.verbatim,
            **self.recall.to_json(),
            "bits": round(self.bits, 1),
            "z": round(self.z, 1),
        }

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Measures":
        recall = Recall.from_json(data)
        return Measures(bool(data["verbatim"]), recall, float(data["bits"]), float(data["z"]))


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    measures: Measures | None = None

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {"status": self.status.value}
        if self.reason:
            data["reason"] = self.reason
        return data | {"probe": self.measures.to_json() if self.measures else None}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Verdict":
        measures = Measures.from_json(data["probe"]) if data["probe"] else None
        return Verdict(Status(data["status"]), str(data.get("reason", "")), measures)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict that decides for a secret with several contexts."""

    def worry(verdict: Verdict) -> tuple[int, bool, float]:
        m = verdict.measures
        return verdict.status.rank, bool(m and m.verbatim), m.z if m else 0.0

    return max(verdicts, key=worry)
