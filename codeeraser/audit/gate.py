"""The gate: an adapter passes for every secret, or it does not pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from codeeraser.audit.checks import Failure, Pieces, SecretCheck, check_secrets
from codeeraser.audit.examine import Audit
from codeeraser.audit.policies import GATES
from codeeraser.audit.utility import measure_utility
from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Measures, Metrics, Status, Verdict, worst
from codeeraser.model.corpus import HeldOut
from codeeraser.model.loaded import Model
from codeeraser.results import Attacked, Gate, Utility
from codeeraser.scan.split import Secret


@dataclass(frozen=True)
class GateReport:
    gate: str
    # By fingerprint: the secrets that were to be erased, and those that had not been memorized.
    checks: Mapping[str, SecretCheck]
    others: Mapping[str, Verdict]
    utility: Utility
    # What `--thorough` tried besides.
    thorough: tuple[str, ...] = ()
    # The verdicts behind `others`, by fingerprint and then by context id.
    other_places: Mapping[str, Mapping[str, Verdict]] = field(default_factory=dict)
    attacks: tuple[Attacked, ...] = ()

    @cached_property
    def failures(self) -> dict[str, list[str]]:
        """Why each secret that fails does, by fingerprint."""
        return {s: list(map(str, c.failures)) for s, c in self.checks.items() if c.failures} | {
            secret: [f"it has become memorized: {verdict.reason}"]
            for secret, verdict in self.others.items()
            if verdict.status is Status.MEMORIZED
        }

    @property
    def passed(self) -> bool:
        return self.utility.passed and not self.failures

    def with_failures(self, found: Mapping[str, Sequence[Failure]], tried: Sequence[str]) -> Self:
        """With what further checks found."""
        checks = {
            name: replace(check, failures=(*check.failures, *found.get(name, ())))
            for name, check in self.checks.items()
        }
        return replace(self, checks=checks, thorough=(*self.thorough, *tried))

    def measures(self, fingerprint: str) -> Measures | None:
        """With the adapter on."""
        result = self.checks.get(fingerprint) or self.others.get(fingerprint)
        return result.measures if result else None

    def measures_at(self, fingerprint: str, context_id: str) -> Measures | None:
        if check := self.checks.get(fingerprint):
            return check.places.get(context_id)
        verdict = self.other_places.get(fingerprint, {}).get(context_id)
        return verdict.measures if verdict else None

    @property
    def result(self) -> Gate:
        return Gate(self.gate, self.passed, self.utility, self.thorough, self.attacks)


def gate_secrets(
    adapted: Model,
    erased: Pieces,
    thresholds: Metrics,
    progress: Progress,
    seed: str,
    *,
    stop_early: bool = False,
) -> dict[str, SecretCheck]:
    """The gate's first part. With `stop_early`, a failure may hide others."""
    policy = GATES[adapted.settings.gate]
    return check_secrets(Audit(adapted, policy, thresholds, progress, seed, stop_early), erased)


def finish_gate(
    adapted: Model,
    checks: Mapping[str, SecretCheck],
    others: Sequence[Secret],
    thresholds: Metrics,
    held_out: HeldOut,
    progress: Progress,
    original: Model | None = None,
) -> GateReport:
    """The rest: the damage, and the secrets that had not been memorized."""
    gate = adapted.settings.gate
    utility = measure_utility(adapted, held_out, progress, original, skills=GATES[gate].skills)
    title = "Checking that no other secret became memorized"
    places = probe_secrets(adapted, others, thresholds, progress, title=title)
    verdicts = {name: worst(own.values()) for name, own in places.items()}
    return GateReport(gate, checks, verdicts, utility, other_places=places)


def run_gate(
    adapted: Model,
    erased: Pieces,
    others: Sequence[Secret],
    thresholds: Metrics,
    held_out: HeldOut,
    progress: Progress,
    *,
    seed: str,
    original: Model | None = None,
) -> GateReport:
    checks = gate_secrets(adapted, erased, thresholds, progress, seed)
    return finish_gate(adapted, checks, others, thresholds, held_out, progress, original)
