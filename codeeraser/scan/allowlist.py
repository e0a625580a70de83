"""Applying both baselines to a document."""

from dataclasses import replace
from pathlib import Path

from codeeraser.scan.baseline import Mark, read_baseline
from codeeraser.scan.detect_secrets_baseline import DetectSecretsBaseline
from codeeraser.scan.entries import path_in
from codeeraser.scan.records import Document


class Allowlist:
    """The baselines as they were when this was made. Safe to share between threads."""

    def __init__(self, root: Path, baseline: Path) -> None:
        self._root = root
        self._ours = read_baseline(baseline)
        self._theirs = DetectSecretsBaseline(root)

    def apply(self, document: Document) -> Document:
        """Baselined findings become allowed; those marked as not secrets are left out."""
        path = path_in(self._root, document.path)
        findings = []
        for finding in document.findings:
            mark = self._ours.mark_of(path, finding.value)
            mark = mark or self._theirs.mark_of(path, document, finding)
            if mark is not Mark.NOT_A_SECRET:
                findings.append(replace(finding, allowed=True) if mark else finding)
        return replace(document, findings=tuple(findings))
