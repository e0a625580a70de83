"""Honouring the .secrets.baseline of detect-secrets. Only its results are read."""

import hashlib
import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.allowing.baseline import Mark
from codeeraser.scan.records import Document, Finding
from codeeraser.scan.text.expressions import expression

FILE_NAME = ".secrets.baseline"

# detect-secrets hashes only the start of many tokens. A start this long still tells them apart.
_DISTINCT = 24
_HEADER = expression(r"BEGIN [A-Z0-9 ]+ KEY(?: BLOCK)?|PuTTY-User-Key-File-2")


class DetectSecretsBaseline:
    def __init__(self, root: Path) -> None:
        self._rows: dict[str, dict[str, Any]] = {}
        if not (file := root / FILE_NAME).is_file():
            return
        try:
            for name, rows in json.loads(file.read_bytes())["results"].items():
                path = posixpath.normpath(name.replace("\\", "/"))
                self._rows[path] = {row["hashed_secret"]: row for row in rows}
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise CodeEraserError(
                f"Cannot read {file} as a baseline of detect-secrets. Restore it, or remove it."
            ) from None

    def mark_of(self, path: str, document: Document, finding: Finding) -> Mark | None:
        rows = self._rows.get(path, {})
        for text, line in _as_it_may_be_hashed(document, finding) if rows else ():
            digest = hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False)
            # `ghp` stands for every GitHub token, so it counts on its own line only.
            if (row := rows.get(digest.hexdigest())) and line in (None, row.get("line_number")):
                is_marked = line is None and row.get("is_secret") is False
                return Mark.NOT_A_SECRET if is_marked else Mark.ALLOWED
        return None


def _as_it_may_be_hashed(document: Document, finding: Finding) -> Iterator[tuple[str, int | None]]:
    """Each text, with the line that must agree if the text alone does not name the secret."""
    value, text = finding.value.reveal(), document.text.reveal()
    start, end = finding.span
    yield value, None
    yield f"AccountKey={value}", None
    for before, after in ((1, 0), (0, 1), (1, 1)):
        yield text[max(0, start - before) : end + after], None
    for length in reversed(range(3, min(len(value), 2048))):
        yield value[:length], None if length >= _DISTINCT else finding.start.line
    lead = text[max(0, start - 300) : start]
    for header in _HEADER.finditer(lead):
        yield header[0], finding.start.line - lead.count("\n", header.start())
