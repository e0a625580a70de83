"""What probe, erase and verify hand to a front end."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from codeeraser.scan.records import Skipped
from codeeraser.scan.split import Secret
from codeeraser.subject import Subject
from codeeraser.verdict import Recall, Status, Verdict
from codeeraser.verify.gate import GateReport


@dataclass(frozen=True)
class Outcome:
    subject: Subject
    thresholds: Recall
    secrets: tuple[Secret, ...]
    skipped: tuple[Skipped, ...]
    # The probe's verdicts, by fingerprint.
    probed: Mapping[str, Verdict]
    # None if no adapter was checked: in a probe, or with nothing memorized.
    report: GateReport | None = None
    adapter: Path | None = None

    @property
    def memorized(self) -> list[Secret]:
        return [s for s in self.secrets if self.probed[s.fingerprint].status is Status.MEMORIZED]

    def verdict(self, fingerprint: str) -> Verdict:
        """Where the secret stands in the end. Only a passed gate makes it erased."""
        report, probed = self.report, self.probed[fingerprint]
        if report is None:
            return probed
        if fingerprint in report.others:
            other = report.others[fingerprint]
            return other if report.passed or other.status is Status.MEMORIZED else probed
        if report.passed and fingerprint in report.checks:
            return Verdict(Status.ERASED, measures=report.checks[fingerprint].measures)
        return probed
