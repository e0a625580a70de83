"""From a text to its findings. The command line and the language server share this."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any

from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import DISCOVERED, GITLEAKS, NAMES_MODEL
from codeeraser.scan.detectors.patterns import find_by_users_pattern
from codeeraser.scan.detectors.registry import detectors
from codeeraser.scan.detectors.source import Match, Source, apart
from codeeraser.scan.records import (
    IMPORTED_RULE,
    REQUEST_RULE,
    Category,
    Confidence,
    Document,
    Finding,
)
from codeeraser.scan.rules import Rule, context_rules, format_rules, users_rules
from codeeraser.scan.rules.gitleaks import read_gitleaks
from codeeraser.scan.text import notebooks
from codeeraser.scan.text.embedded import embedded_texts
from codeeraser.scan.text.encoded import decoded
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import LineIndex
from codeeraser.scan.text.spans import Mapped, Span, merged, overlapping

MOST_ON_A_LINE = {Category.CREDENTIAL: 1_000, Category.PERSONAL: 10_000}
# Decoded text is full of random strings that nobody wrote there.
_NOT_WHEN_DECODED = ("high-entropy-string", "prefixed-token")
# How deep text inside text is unwrapped. At this depth a quote takes 255 backslashes.
_DEEPEST = 8
_ENDS_A_VALUE = expression(r'\\[nrt"]')
# The comments that allow a finding: ours, and those of detect-secrets and gitleaks.
_ALLOW = expression(
    r"pragma: ?(?:allow|white)list[ -](nextline[ -])?secret|gitleaks:allow|codeeraser:allow"
)


class Scanner:
    """Safe to share between threads. `rules` are the tables from the settings.

    A deletion request comes as one more table, and so do the discovered values, so that whatever
    scans or masks knows them.
    """

    def __init__(self, rules: Sequence[Mapping[str, Any]] = ()) -> None:
        ours = REQUEST_RULE, NAMES_MODEL, DISCOVERED, GITLEAKS
        self._requests, self._names_models, self._discovered, files = (
            [table[key] for table in rules if key in table] for key in ours
        )
        self._users_rules = users_rules([t for t in rules if t.keys().isdisjoint(ours)])
        self._gitleaks_rules = [(rule, f.parent) for f in files for rule in read_gitleaks(f).rules]
        tiers = [
            *([rule] for rule in self._users_rules),
            format_rules(),
            [Rule(rule.id, rule.description or rule.id) for rule, _ in self._gitleaks_rules],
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
        source = Source(text, path)
        categories = tuple(Category) if personal else (Category.CREDENTIAL,)
        matches = self._matches(source, categories)
        cells = list(notebooks.cells(text)) if path.lower().endswith(".ipynb") else []
        for name, mapped in (part for cell in cells for part in cell.parts):
            matches += self._inside(source, mapped, name, categories, _DEEPEST)
        matches += [Match(*span, IMPORTED_RULE) for span in imported]
        found = (match for known in self._discovered for match in known.find(source.text))
        matches += (match for match in found if self.rules[match.rule].category in categories)
        findings = tuple(self._findings(text, path, matches, cells)) if matches else ()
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
        for theirs, root in self._gitleaks_rules:
            matches += source.run(theirs.find(source, root), MOST_ON_A_LINE[Category.CREDENTIAL])
        for category in categories:
            aimed, base64, escapes = detectors(category).aimed_at(source)
            for find, hits in aimed:
                matches += source.run(find(source, hits), MOST_ON_A_LINE[category])
            if category is Category.PERSONAL:
                matches += [*source.run(self._names(source, matches), MOST_ON_A_LINE[category])]
            if depth and (base64 or escapes):
                mapped = decoded(source.text, base64, escapes)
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
            from codeeraser.scan.personal.people import find_owners

            yield from find_owners(source, matches)
        for model in self._names_models[:1]:
            from codeeraser.scan.personal.name_model import find_names_with

            yield from find_names_with(model, source)

    def _inside(
        self, outer: Source, mapped: Mapped, name: str, categories: Sequence[Category], depth: int
    ) -> Iterator[Match]:
        """The matches in a decoded copy, with their spans on the text as it is written."""
        inner = Source(mapped.text, name)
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
        self, text: str, path: str, matches: list[Match], cells: Sequence[notebooks.Cell]
    ) -> Iterator[Finding]:
        lines, comments = LineIndex(text), _ALLOW.finditer(text)
        allowed = {lines.position(comment.start()).line + bool(comment[1]) for comment in comments}
        for match in apart(text, matches, self._rank):
            lead = match.start if match.lead is None else match.lead
            first, start, end = (lines.position(at).line for at in (lead, match.start, match.end))
            cell = bisect_right(cells, match.start, key=lambda cell: cell.span[0])
            yield lines.finding(
                path,
                (match.start, match.end),
                match.rule,
                self.rules[match.rule].category,
                # A comment after a key that spans lines is on the line of its END mark.
                allowed=not allowed.isdisjoint((first, start, end, end + (end > start))),
                confidence=Confidence.HIGH if match.sure else Confidence.LOW,
                cell=cell if cell and match.start < cells[cell - 1].span[1] else None,
            )
