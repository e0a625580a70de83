"""All that the filter takes from the scanner."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.names import OTHER_PASSWORDS, OTHER_SECRETS
from codeeraser.scan.detectors.registry import detectors
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Category
from codeeraser.scan.rules import context_rules, format_rules
from codeeraser.serve.guard.failures import GuardError

_NAME_IN_OTHER_SCRIPT = re.compile(f"{OTHER_PASSWORDS}|{OTHER_SECRETS}")
_OTHER_SCRIPT = re.compile(r"[^\0-\u024f]+")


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
        self.has_own_rules = bool(rules)
        categories = [Category.CREDENTIAL, *[Category.PERSONAL] * personal]
        self._prefilters = [detectors(category).prefilter for category in categories]
        # The rules that know a credential by its place, and not by its format.
        self.by_place = {r.id for r in context_rules() if r.category is Category.CREDENTIAL}
        self._of_formats = {rule.trigger for rule in format_rules()}

    def may_hold_token(self, text: str) -> bool:
        """One of a provider's format, or of a team's."""
        triggers = (self._prefilters[0].triggers[index] for index in self._prefilters[0].hits(text))
        return self.has_own_rules or not self._of_formats.isdisjoint(triggers)

    def may_match(self, text: str) -> bool:
        """By the built-in rules. It takes a tenth of the time of a scan that finds nothing."""
        text = text.replace("\xa0", " ")
        # The triggers take any two characters outside ASCII for a name in another script.
        if not text.isascii() and not _NAME_IN_OTHER_SCRIPT.search(text):
            text = _OTHER_SCRIPT.sub("?", text)
        return any(own.hits(text) for own in self._prefilters)

    def matches(self, text: str, names: Sequence[str], offset: int = 0) -> Iterator[Match]:
        """With `text` read as a file of each name. A comment in it allows nothing."""
        # A rule of the team's has no trigger, and an escape can hide one.
        if not (self.has_own_rules or "\\" in text or self.may_match(text)):
            return
        for name in names:
            document = self._scanner.scan_text(text, name, personal=self._personal)
            if document.incomplete:
                raise GuardError("unscannable_reply")
            for finding in document.findings:
                if self._personal or finding.category is not Category.PERSONAL:
                    start, end = finding.span
                    yield Match(offset + start, offset + end, Secret(finding.value, finding.rule))
