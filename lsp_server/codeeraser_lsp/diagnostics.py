"""Findings as diagnostics."""

from lsprotocol import types as lsp

from codeeraser.ledger import Standing
from codeeraser.pipeline.advice import explain, level
from codeeraser.printable import printable
from codeeraser.verdict import Status
from codeeraser_lsp.project import Project
from codeeraser_lsp.spots import Scanned, Spot

SOURCE = "codeeraser"
NOT_SCANNED = "not-scanned"
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


def diagnostics(scanned: Scanned, project: Project) -> list[lsp.Diagnostic]:
    found = [diagnostic(spot, standing, project) for spot, standing in project.listed(scanned)]
    if scanned.gap:
        top = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))
        warning, data = _SEVERITIES["warning"], {"status": NOT_SCANNED}
        found.append(
            lsp.Diagnostic(top, scanned.gap, warning, NOT_SCANNED, source=SOURCE, data=data)
        )
    return found


def diagnostic(spot: Spot, standing: Standing, project: Project) -> lsp.Diagnostic:
    status = standing.verdict.status
    still = ", so rotate it" if status is Status.ERASED else ""
    verdict = project.shortened(explain(standing))
    return lsp.Diagnostic(
        spot.range,
        printable(f"{description(spot, project)}: {verdict}{still}"),
        _SEVERITIES[level(status)],
        spot.finding.rule,
        source=SOURCE,
        data={"status": status.value},
    )


def description(spot: Spot, project: Project) -> str:
    """A closed file keeps its findings for a moment after the rule that made them is gone."""
    rule = project.spotter.scanner.rules.get(spot.finding.rule)
    return rule.description if rule else spot.finding.rule
