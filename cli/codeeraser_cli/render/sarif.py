"""A scan's report as SARIF 2.1.0, with the fields that GitHub code scanning asks for."""

import os
from typing import Any
from urllib.parse import quote

from codeeraser import __version__
from codeeraser.pipeline.advice import explain, level, next_step
from codeeraser.pipeline.reporting import Listed, Report
from codeeraser.printable import printable
from codeeraser.scan.records import Category, Skipped
from codeeraser.scan.rules import Rule

_HELP = {
    Category.CREDENTIAL: "Rotate the credential, and read it from the environment or a store.",
    Category.PERSONAL: "Remove the value if it should not be public.",
}
# GitHub shows these as high and low.
_SEVERITY = {Category.CREDENTIAL: "8.0", Category.PERSONAL: "3.0"}


def report_sarif(report: Report) -> dict[str, Any]:
    used = sorted({item.finding.rule for item in report.listed})
    rules = [_rule(report.rules[name]) for name in used]
    invocation: dict[str, Any] = {
        "executionSuccessful": not any(item.failed for item in report.skipped),
        "toolExecutionNotifications": [_notification(item) for item in report.skipped],
    }
    if report.notice:
        notice = {"level": "warning", "message": _message(report.notice)}
        invocation["toolConfigurationNotifications"] = [notice]
    run = {
        "tool": {"driver": {"name": "codeeraser", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "newlineSequences": ["\r\n", "\n", "\r"],
        "invocations": [invocation],
        "results": [_result(item, report, used.index(item.finding.rule)) for item in report.listed],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": _message(rule.description),
        "fullDescription": _message(f"{rule.description}, written into a file."),
        "help": _message(_HELP[rule.category]),
        "properties": {"tags": ["security"], "security-severity": _SEVERITY[rule.category]},
    }


def _result(item: Listed, report: Report, rule_index: int) -> dict[str, Any]:
    finding = item.finding
    region = {
        "startLine": finding.start.line,
        "startColumn": finding.start.column,
        "endLine": finding.end.line,
        "endColumn": finding.end.column,
    }
    what = report.rules[finding.rule].description
    if finding.commit:
        what += f" in commit {finding.commit[:12]}"
    step = next_step(finding, item.status)
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": level(item.status),
        "message": _message(f"{what}: {explain(item.standing)}. To do: {step}."),
        "locations": [{"physicalLocation": _artifact(finding.path) | {"region": region}}],
        "properties": {"status": item.status.value, "fingerprint": item.fingerprint},
    }


def _notification(skipped: Skipped) -> dict[str, Any]:
    return {
        "level": "error" if skipped.failed else "note",
        "message": _message(f"Skipped: {skipped.reason}."),
        "locations": [{"physicalLocation": _artifact(skipped.path)}],
    }


def _artifact(path: str) -> dict[str, Any]:
    return {"artifactLocation": {"uri": quote(os.fsencode(path))}}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, brackets make a link and braces a placeholder."""
    escapes = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": "".join(escapes.get(c, c) for c in printable(text))}
