"""Keeping secrets out of the two things that a report quotes: excerpts and file names."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.names import Kind
from codeeraser.scan.detectors.values import is_secret
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import REQUEST_RULE, Category, Document, Finding
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import line_end, line_start

MASK = "********"

_BEFORE, _AFTER = 72, 32
# No piece of a known secret that is this long is shown.
_PIECE = 8
_HIDDEN = "\ud800"  # stands for a masked character; no decoded text holds a lone surrogate
_HIDDEN_RUN = expression(f"{_HIDDEN}+")
_WORD = expression(rf"""[^\s"'`=:,;()\[\]{{}}<>\\{_HIDDEN}]+""")
_PERSONAL = expression(r"\w@\w|\d\.\d+\.\d+\.\d|\d{4}")
# A separator, or the space after a closing quote or after `name=value`.
_END_OF_A_VALUE = expression(r"""[,;&|]|(?:["'`]|[=:][^\s=:,;&|]++)(?=\s++(?![=:]))""")
# A URL's host and path, then quotes and brackets.
_CLOSERS = expression(r"""(?:@[\w./:-]++(?=[\s"'`?]))?[\\"'`)\]},;]{0,4}""")


class Surroundings(NamedTuple):
    """What leads up to a finding on its line, and what closes it, with other findings blanked."""

    before: SecretText
    after: SecretText


def surroundings(document: Document, index: int) -> Surroundings:
    """Other values on the line are left out: one may be a secret that no rule can tell."""
    text, findings = document.text.reveal(), document.findings
    start, end = findings[index].span
    first = line_start(text, start, start - _BEFORE)
    before = _blanked(text, first, start, findings[max(0, index - _BEFORE) : index])
    later = findings[index + 1 : index + _AFTER]
    after = _blanked(text, end, min(line_end(text, end), end + _AFTER), later)

    cut = max((match.end() for match in _END_OF_A_VALUE.finditer(before)), default=0)
    if cut:
        before = "..." + before[cut:]
    elif first and text[first - 1] not in "\r\n":
        # Half a word cannot be judged, so it is not shown.
        before = "..." + re.sub(r"^\S*", "", before)
    closers = match[0] if (match := _CLOSERS.match(after)) else ""
    more = "..." if after[len(closers) :].strip() else ""
    return Surroundings(SecretText(before.lstrip()), SecretText(closers + more))


def _blanked(text: str, start: int, end: int, findings: Sequence[Finding]) -> str:
    return _hidden(text[start:end], ((f.span[0] - start, f.span[1] - start) for f in findings))


class Masker:
    """Knows every value that a scan found, since one may turn up anywhere without its name."""

    def __init__(self, scanner: Scanner, findings: Iterable[Finding]) -> None:
        self._scanner = scanner
        findings = list(findings)
        categories = {finding.value.reveal(): finding.category for finding in findings}
        requested = {f.value.reveal() for f in findings if f.rule == REQUEST_RULE}
        self._pieces = {
            value[at : at + _PIECE]
            for value, category in categories.items()
            if category is Category.CREDENTIAL
            for at in range(max(1, len(value) - _PIECE + 1))
        }
        self._lengths = {len(piece) for piece in self._pieces}
        # A folder that shares its name with the password `postgres` gives nothing away.
        self._by_start: dict[str, list[str]] = {}
        for value in categories:
            if value in requested or not value.isalpha() or is_secret(value, Kind.SECRET):
                self._by_start.setdefault(value[:4], []).append(value)

    def excerpt(self, side: SecretText) -> str:
        """One side of a finding. Whatever could be a secret is masked, found or not."""
        text = side.reveal()
        spans = [
            (at, at + length)
            for length in self._lengths
            for at in range(len(text))
            if text[at : at + length] in self._pieces
        ]
        spans += [
            word.span()
            for word in _WORD.finditer(text)
            if _PERSONAL.search(word[0]) or is_secret(word[0], Kind.SECRET)
        ]
        return _masked(text, spans)

    def path(self, path: str) -> str:
        """A file's name, or a message that holds one."""
        found = self._scanner.scan_text(path, "", personal=False).findings
        spans = [finding.span for finding in found]
        spans += [
            (at, at + len(value))
            for at in range(len(path) if self._by_start else 0)
            for value in self._by_start.get(path[at : at + 4], ())
            if path.startswith(value, at)
        ]
        return _masked(path, spans) if spans else path


def _masked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    return _HIDDEN_RUN.sub(MASK, _hidden(text, spans))


def _hidden(text: str, spans: Iterable[tuple[int, int]]) -> str:
    covered = {at for start, end in spans for at in range(max(0, start), min(end, len(text)))}
    return "".join(_HIDDEN if at in covered else character for at, character in enumerate(text))
