"""Applying both baselines, and gitleaks' allowlists, to a document."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import GITLEAKS
from codeeraser.scan.allowing.baseline import Mark, read_baseline
from codeeraser.scan.allowing.confidence import weighed
from codeeraser.scan.allowing.detect_secrets_baseline import DetectSecretsBaseline
from codeeraser.scan.files.entries import path_in
from codeeraser.scan.records import REQUEST_RULE, Document, Finding
from codeeraser.scan.rules.gitleaks import read_gitleaks
from codeeraser.scan.text.expressions import expression

_MORE_OF_TOKEN = expression(r"(?<=[A-Za-z0-9_-])[.%|~+=-]")
_SHORTEST_TOKEN, _LONGEST_TOKEN = 20, 512


class Allowlist:
    """The baselines as they were when this was made. Safe to share between threads."""

    def __init__(self, root: Path, baseline: Path) -> None:
        self._root = root
        self._ours = read_baseline(baseline)
        # An entry that is for the history alone must not let its value back into a file.
        items = self._ours.items.values()
        self._paths = {item.path for item in items if item.mark is not Mark.ALLOWED_IN_HISTORY}
        self._gone = set(filter(self._is_gone, self._paths))
        self._is_renamed = lru_cache(maxsize=4096)(self._under_another_name)
        self._theirs = DetectSecretsBaseline(root)
        gitleaks = root / GITLEAKS
        self._lists = read_gitleaks(gitleaks).allowlists if gitleaks.is_file() else ()

    def apply(self, document: Document) -> Document:
        """Baselined findings become allowed; those marked as not secrets are left out.

        Confidence is settled here too, since it depends on a file's place in the project.
        """
        path = path_in(self._root, document.path)
        findings, is_old_name = [], bool(document.commit) and self._is_gone(path)
        for finding in document.findings:
            marks = (self._ours.mark_of(path, value) for value in _as_baselined(finding))
            mark = next(filter(None, marks), None)
            mark = mark or self._theirs.mark_of(path, document, finding)
            if mark is not Mark.NOT_A_SECRET or finding.rule == REQUEST_RULE:
                allowed = (
                    mark
                    or any(self._is_renamed(value, is_old_name) for value in _as_baselined(finding))
                    or any(one.covers(path, document, finding) for one in self._lists)
                )
                findings.append(replace(finding, allowed=True) if allowed else finding)
        return weighed(replace(document, findings=tuple(findings)), self._root)

    def _is_gone(self, path: str) -> bool:
        return not os.path.lexists(self._root / path)

    def _under_another_name(self, value: SecretText, is_old_name: bool) -> bool:
        """A value has moved if one of its two files is gone. A copy leaves both.

        That cannot be told from a deletion, so a mark of "not a secret" only allows it here.
        """
        marks = (self._ours.mark_of(p, value) for p in (self._paths if is_old_name else self._gone))
        return any(mark in (Mark.ALLOWED, Mark.NOT_A_SECRET) for mark in marks)


def _as_baselined(finding: Finding) -> Iterator[SecretText]:
    """A baseline may hold only a token's beginning, from a rule that stopped short of its end.

    A longer password is another password.
    """
    yield finding.value
    if "password" not in finding.rule:
        value = finding.value.reveal()
        for more in _MORE_OF_TOKEN.finditer(value, _SHORTEST_TOKEN, _LONGEST_TOKEN):
            yield SecretText(value[: more.start()])
