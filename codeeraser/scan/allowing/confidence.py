"""Whether a finding is worth stopping a commit for. Only `scan`'s exit code depends on it.

A weak value is a password in production, and a made-up one in a test. A token with a provider's
format, a private key and a strong random value are real wherever they stand.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

from codeeraser.scan.detectors.doubts import is_strong
from codeeraser.scan.files.git import repository_of
from codeeraser.scan.records import Confidence, Document, Finding
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.purposes import Purpose, parts_of, purpose_of

# These go by a name or a place.
_BY_CONTEXT = (
    *("password", "named-secret", "url-password", "command-password", "password-in-prose"),
    *("authorization-header", "kubernetes-secret", "high-entropy-string"),
)

_NEAR = 400
_SAYS_SAMPLE = expression(r"(?i)^\s*>>> |dummy|fake|placeholder|example(?!\.\w)|\be\.g\.")
_SAMPLE_HOST = expression(
    r"@(?:tcp\()?(?:localhost|127\.0\.0\.1|(?:[\w-]+\.)*example(?:\.\w+)?)(?![\w.-])"
)


def weighed(document: Document, root: Path) -> Document:
    """With low confidence for each weak value that is there for development."""
    weak = list(filter(_is_weak, document.findings))
    purposes = set(map(purpose_of, _names(document, root) if weak else ()))
    if Purpose.PRODUCTION in purposes:
        return document
    if Purpose.DEVELOPMENT not in purposes:
        weak = [finding for finding in weak if _is_a_sample(finding, document)]
    low = {f.span: replace(f, confidence=Confidence.LOW) for f in weak}
    return replace(document, findings=tuple(low.get(f.span, f) for f in document.findings))


def _is_weak(finding: Finding) -> bool:
    """A hash looks random whatever its password is."""
    is_hash = finding.rule == "password-hash"
    return is_hash or (finding.rule in _BY_CONTEXT and not is_strong(finding.value.reveal()))


def _names(document: Document, root: Path) -> list[str]:
    """The file's path in its own project, so that `~/test/shop` is no test, and a row's file."""
    file = Path(os.path.abspath(document.path))  # noqa: PTH100 (a link keeps its name)
    tops = (p for p in reversed(file.parents) if p == root or os.path.lexists(p / ".gitignore"))
    top = repository_of(file.parent) or next(tops, file.parent)
    return [file.relative_to(top).as_posix(), document.row.name if document.row else ""]


def _is_a_sample(finding: Finding, document: Document) -> bool:
    """By the text around it, in a file whose name tells nothing."""
    text, value, (start, end) = document.text.reveal(), finding.value.reveal(), finding.span
    # A long value may stand on the line below its name.
    lead = text[max(0, start - 100) : start].rstrip("\"'`").rstrip().rpartition("\n")[2]
    namesake = rf"(?i)(?:user(?:name)?|db|database)\W{{1,8}}(?:str\W+)?{re.escape(value)}(?![\w-])"
    return bool(
        _SAYS_SAMPLE.search(lead)
        or _SAMPLE_HOST.match(text, end)
        or value.lower() in parts_of(document.path)[-1].split("-")
        or re.search(namesake, text[max(0, start - _NEAR) : end + _NEAR])
        or (document.path.endswith(".rs") and text.rfind("\n#[cfg(test)]\nmod ", 0, start) >= 0)
    )
