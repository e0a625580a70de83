"""All that the filter takes from the scanner."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Category
from codeeraser.scan.rules import context_rules
from codeeraser.scan.spans import Span, merged
from codeeraser.serve.guard.failures import UnscannableError

__all__ = ["Match", "Secret", "Span", "TextScanner", "looks_random", "merged"]


class Secret(NamedTuple):
    value: SecretText
    rule: str


class Match(NamedTuple):
    start: int
    end: int
    secret: Secret
    # False for a part of a known secret, and for a near copy.
    whole: bool = True


class TextScanner:
    def __init__(self, rules: Sequence[Mapping[str, Any]], personal: bool) -> None:
        self._scanner, self._personal = Scanner(rules), personal
        # The rules that know a credential by its place, and not by its format.
        self.by_place = {r.id for r in context_rules() if r.category is Category.CREDENTIAL}

    def matches(self, text: str, names: Sequence[str], offset: int = 0) -> Iterator[Match]:
        """With `text` read as a file of each name. A comment in it allows nothing."""
        for name in names:
            document = self._scanner.scan_text(text, name, personal=self._personal)
            if document.incomplete:
                raise UnscannableError
            for finding in document.findings:
                if self._personal or finding.category is not Category.PERSONAL:
                    start, end = finding.span
                    yield Match(offset + start, offset + end, Secret(finding.value, finding.rule))
