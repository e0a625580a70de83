"""From a text to its findings. The command line and the language server share this."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any

from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import GITLEAKS, NAMES_MODEL
from codeeraser.scan import notebooks
from codeeraser.scan.comments import allowed_lines
from codeeraser.scan.detectors.patterns import find_by_users_pattern
from codeeraser.scan.detectors.registry import detectors
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.embedded import embedded_texts
from codeeraser.scan.encoded_text import decoded
from codeeraser.scan.expressions import expression
from codeeraser.scan.gitleaks import read_gitleaks
from codeeraser.scan.lines import LineIndex
from codeeraser.scan.mapped import Mapped
from codeeraser.scan.overlaps import apart
from codeeraser.scan.records import IMPORTED_RULE, Category, Confidence, Document, Finding
from codeeraser.scan.requested.values import requests_in
from codeeraser.scan.rules import context_rules, format_rules, users_rules
from codeeraser.scan.spans import Span, merged, overlapping

MOST_ON_A_LINE = {Category.CREDENTIAL: 1_000, Category.PERSONAL: 10_000}
# Decoded text is full of random strings that nobody wrote there.
_NOT_WHEN_DECODED = ("high-entropy-string", "prefixed-token")
# How deep text inside text is unwrapped. At this depth a quote takes 255 backslashes.
_DEEPEST = 8
_ENDS_A_VALUE = expression(r'\\[nrt"]')


class Scanner:
    """Safe to share between threads. `rules` are the tables from the settings.

    A deletion request comes as one more table, so that whatever scans or masks knows its values.
    """

    def __init__(self, rules: Sequence[Mapping[str, Any]] = ()) -> None:
        self._requests = requests_in(rules)
        self._names_model = next((t[NAMES_MODEL] for t in rules if NAMES_MODEL in t), None)
        own = [t for t in rules if not (GITLEAKS in t or NAMES_MODEL in t or requests_in([t]))]
        self._users_rules = users_rules(own)
        configs = [read_gitleaks(table[GITLEAKS]) for table in rules if GITLEAKS in table]
        self._gitleaks_rules = [rule for config in configs for rule in config.rules]
        tiers = [
            *([rule] for rule in self._users_rules),
            format_rules(),
            [theirs.rule for theirs in self._gitleaks_rules],
            *([rule] for rule in context_rules()),
        ]
        ranked = [(number, rule) for number, tier in enumerate(tiers) for rule in tier][::-1]
        self.rules = {rule.id: rule for _, rule in ranked}
        self._precedence = {rule.id: number for number, rule in ranked}
        detectors(Category.CREDENTIAL)

    def scan_text(
        self, text: str, path: str, *, personal: bool = True, imported: Sequence[Span] = ()
    ) -> Document:
        """The findings in `text`, with allow comments applied. `path` tells the language.

        `imported` are the places where another scanner found a secret.
        """
        source = Source(_with_plain_spaces(text), path)
        categories = tuple(Category) if personal else (Category.CREDENTIAL,)
        matches = self._matches(source, categories)
        cells = list(notebooks.cells(text)) if path.lower().endswith(".ipynb") else []
        for name, mapped in (part for cell in cells for part in cell.parts):
            matches += self._inside(source, mapped, name, categories, _DEEPEST)
        matches += [Match(*span, IMPORTED_RULE) for span in imported]
        findings = tuple(self._findings(Source(text, path), matches, cells)) if matches else ()
        document = Document(path, SecretText(text), findings, source.overflowed, source.hurried)
        for request in self._requests:
            document = request.marked(document)
        return document

    def _matches(
        self, source: Source, categories: Sequence[Category], depth: int = _DEEPEST
    ) -> list[Match]:
        matches: list[Match] = []
        for rule in self._users_rules:
            found = find_by_users_pattern(rule, source)
            matches += source.run(found, MOST_ON_A_LINE[rule.category])
        for theirs in self._gitleaks_rules:
            matches += source.run(theirs.find(source), MOST_ON_A_LINE[Category.CREDENTIAL])
        for category in categories:
            aimed = detectors(category).aimed_at(source)
            for find, hits in aimed.detectors:
                matches += source.run(find(source, hits), MOST_ON_A_LINE[category])
            if category is Category.PERSONAL:
                matches += [*source.run(self._names(source, matches), MOST_ON_A_LINE[category])]
            if depth and (aimed.base64 or aimed.escapes):
                mapped = decoded(source.text, aimed.base64, aimed.escapes)
                inside = self._inside(source, mapped, "", categories, 0)
                matches += (match for match in inside if match.rule not in _NOT_WHEN_DECODED)
        return self._with_embedded(source, matches, categories, depth) if depth else matches

    def _with_embedded(
        self, source: Source, matches: list[Match], categories: Sequence[Category], depth: int
    ) -> list[Match]:
        """Where a value ends inside a string is told from the string's text, not its escapes."""
        spans, inside = list[Span](), list[Match]()
        for span, mapped in embedded_texts(source):
            spans.append(span)
            inside += self._inside(source, mapped, "", categories, depth - 1)
        if not spans:
            return matches
        found = merged(match[:2] for match in inside if match.sure)

        def is_superseded(match: Match) -> bool:
            string = overlapping(spans, match[:2])
            first = match.start if match.lead is None else min(match.lead, match.start)
            if not string or first < string[0] or match.end > string[1] or match[:2] == string:
                return False
            other = overlapping(found, match[:2])
            overruns = _ENDS_A_VALUE.search(source.text, match.start, match.end + 1)
            return other != match[:2] and bool(other or overruns)

        return [*filterfalse(is_superseded, matches), *inside]

    def _names(self, source: Source, matches: Sequence[Match]) -> Iterator[Match]:
        """Those in running text, which have no trigger of their own."""
        if matches:
            from codeeraser.scan.personal.owners import find_owners

            yield from find_owners(source, matches)
        if self._names_model:
            from codeeraser.scan.personal.name_model import find_names_with

            yield from find_names_with(self._names_model, source)

    def _inside(
        self, outer: Source, mapped: Mapped, name: str, categories: Sequence[Category], depth: int
    ) -> Iterator[Match]:
        """The matches in a decoded copy, with their spans on the text as it is written."""
        inner = Source(_with_plain_spaces(mapped.text), name)
        for match in self._matches(inner, categories, depth) if inner.text else ():
            start, end = mapped.written(match.start, match.end)
            if start < end:
                yield match._replace(start=start, end=end, lead=None, decoded=True)
        outer.overflowed |= inner.overflowed
        outer.hurried |= inner.hurried

    def _rank(self, match: Match) -> tuple[bool, bool, bool, bool, int, int, int]:
        return (
            self.rules[match.rule].category is Category.PERSONAL,
            not match.sure,
            match.rule == IMPORTED_RULE,
            match.decoded,
            self._precedence[match.rule],
            match.start,
            -match.end,
        )

    def _findings(
        self, source: Source, matches: list[Match], cells: Sequence[notebooks.Cell]
    ) -> Iterator[Finding]:
        lines = LineIndex(source.text)
        allowed = allowed_lines(source.text, lines)
        for match in apart(source.text, matches, self._rank):
            start, end = lines.position(match.start), lines.position(match.end)
            first = start if match.lead is None else lines.position(match.lead)
            # A comment after a key that spans lines is on the line of its END mark.
            last = end.line + (end.line > start.line)
            cell = bisect_right(cells, match.start, key=lambda cell: cell.span[0])
            yield Finding(
                source.path,
                start,
                end,
                (match.start, match.end),
                match.rule,
                self.rules[match.rule].category,
                SecretText(source.text[match.start : match.end]),
                allowed=not allowed.isdisjoint((first.line, start.line, end.line, last)),
                confidence=Confidence.HIGH if match.sure else Confidence.LOW,
                cell=cell if cell and match.start < cells[cell - 1].span[1] else None,
            )


def _with_plain_spaces(text: str) -> str:
    """Code that is pasted from a web page has no-break spaces."""
    return text.replace("\xa0", " ")
