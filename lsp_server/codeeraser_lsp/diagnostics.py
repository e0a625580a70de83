"""Findings as diagnostics."""

from lsprotocol import types as lsp

from codeeraser.api import Status
from codeeraser.api.editor import Standing, explain, level, printable
from codeeraser_lsp.findings import Located, Scanned
from codeeraser_lsp.project import Project
from codeeraser_lsp.wording import in_editor_terms

NOT_SCANNED = "not-scanned"
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


def diagnostics(scanned: Scanned, project: Project) -> list[lsp.Diagnostic]:
    found = [diagnostic(*judged, project) for judged in project.listed(scanned)]
    top = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))
    gap = _mark(top, scanned.gap, "warning", NOT_SCANNED, NOT_SCANNED)
    return [*found, gap] if scanned.gap else found


def diagnostic(located: Located, standing: Standing, project: Project) -> lsp.Diagnostic:
    text, finding, status = message(located, standing, project), located.finding, standing.status
    return _mark(located.range, text, level(status, finding.confidence), finding.rule, status.value)


def _mark(at: lsp.Range, text: str, kind: str, rule: str, status: str) -> lsp.Diagnostic:
    data = {"status": status}
    return lsp.Diagnostic(at, text, _SEVERITIES[kind], rule, source="codeeraser", data=data)


def message(located: Located, standing: Standing, project: Project) -> str:
    finding, where = located.finding, ""
    still = ", so rotate it" if standing.status is Status.ERASED and not standing.rotated else ""
    verdict = project.shortened(in_editor_terms(explain(standing, located.context)))
    # Its range is in the notebook's JSON, which nobody sees.
    if finding.cell:
        where = f" in {'' if located.in_source else 'the output of '}cell {finding.cell}"
    return printable(f"{project.finder.description(finding)}{where}: {verdict}{still}")
