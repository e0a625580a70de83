"""Findings as JSON. The fields are a contract; `schema` rises if one changes."""

from typing import TYPE_CHECKING, Any

from codeeraser.scan.records import Finding, Skipped
from codeeraser.sharing.combining import SharedStanding
from codeeraser.verdict import Verdict

if TYPE_CHECKING:
    from codeeraser.pipeline.reporting import Report

SCHEMA = 1


def finding_json(finding: Finding, fingerprint: str, verdict: Verdict) -> dict[str, Any]:
    return {
        "path": finding.path,
        "start": finding.start._asdict(),
        "end": finding.end._asdict(),
        **({"commit": finding.commit} if finding.commit else {}),
        "rule": finding.rule,
        "category": finding.category.value,
        "fingerprint": fingerprint,
        **verdict.to_json(),
    }


def skipped_json(skipped: Skipped) -> dict[str, Any]:
    return {"path": skipped.path, "reason": skipped.reason}


def report_json(report: "Report") -> dict[str, Any]:
    findings = []
    for item in report.listed:
        findings.append(finding_json(item.finding, item.fingerprint, item.standing.verdict))
        if erasure := item.standing.erasure:
            findings[-1] |= {"adapter": erasure.folder, "gate": erasure.gate}
        if isinstance(item.standing, SharedStanding):
            findings[-1]["shared"] = True
    skipped = [skipped_json(item) for item in report.skipped]
    return {"schema": SCHEMA, "findings": findings, "skipped": skipped}
