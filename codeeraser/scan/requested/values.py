"""Reading a deletion request, and finding its values in a text. No error quotes one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.known.matcher import Extent, Matcher
from codeeraser.scan.known.readings import readings
from codeeraser.scan.records import REQUEST_RULE, Category, Document
from codeeraser.scan.requested.spellings import Spellings, folded, folded_with_places, spellings_of
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.lines import LineIndex
from codeeraser.scan.text.spans import Span, merged, overlapping

MOST_VALUES, LONGEST_VALUE = 100, 200
# In UTF-8, so that a name of two Chinese characters is long enough.
_FEWEST_BYTES = 4
_LABEL = r"(?:(?:full|first|last) ?)?name|e-?mail(?: address)?|phone(?: number)?|address|values?"
_WRAPPING = " \t\"'<>,;\u201c\u201d\u2018\u2019\u200b\ufeff"


@dataclass(frozen=True, repr=False)
class Value:
    line: int
    text: SecretText
    spellings: Spellings

    def is_in(self, text: SecretText) -> bool:
        return any(Request(text, [self]).spans(text.reveal()))


@dataclass(frozen=True, repr=False)
class Request:
    text: SecretText
    values: Sequence[Value]

    def marked(self, document: Document) -> Document:
        """With a finding wherever a value stands. It takes in any finding that it overlaps."""
        text = document.text.reveal()
        if not (spans := merged(self.spans(text))):
            return document
        lines, scanned = LineIndex(text), document.findings
        whole = [s for s in merged([*spans, *(f.span for f in scanned)]) if overlapping(spans, s)]
        credentials = [f.span for f in scanned if f.category is Category.CREDENTIAL]
        findings = [finding for finding in scanned if not overlapping(whole, finding.span)]
        for span in whole:
            category = Category.CREDENTIAL if overlapping(credentials, span) else Category.PERSONAL
            findings.append(lines.finding(document.path, span, REQUEST_RULE, category))
        return replace(document, findings=tuple(sorted(findings, key=lambda f: f.span)))

    def spans(self, text: str) -> Iterator[Span]:
        """The copies that any known value has, and the ways to write a name, a date or a number."""
        for copy in _matcher(tuple(value.text for value in self.values)).every_copy(text):
            # A near copy is someone else's. So may a plain one be, within a longer name or number.
            is_plain = folded(text[copy.start : copy.end]) == folded(copy.value.reveal())
            if copy.extent is Extent.WHOLE and not is_plain:
                yield copy.start, copy.end
        for reading in readings(text):
            plain = folded(reading.text)
            if present := [own.spellings for own in self.values if own.spellings.find(plain)]:
                mapped = folded_with_places(reading.text)
                found = (span for own in present for span in own.find(mapped.text.lower()))
                yield from (reading.written(*mapped.written(*span)) for span in found)


@lru_cache(maxsize=MOST_VALUES + 1)
def _matcher(values: tuple[SecretText, ...]) -> Matcher:
    """A request goes to the workers pickled, which a matcher cannot be."""
    return Matcher(values)


def read_request(data: bytes) -> Request:
    """One value a line."""
    if (text := decode(data) if data else "") is None:
        raise CodeEraserError("The file with the values is not text. Save it as plain text.")
    lines = {n: line.strip().strip(_WRAPPING) for n, line in enumerate(text.splitlines(), 1)}
    lines = {number: line for number, line in lines.items() if line}
    if not 0 < len(lines) <= MOST_VALUES:
        raise CodeEraserError(
            f"The request has {len(lines):,} values. Give 1 to {MOST_VALUES}, one a line."
        )
    values = []
    for number, line in lines.items():
        if fault := _fault(line):
            raise CodeEraserError(f"Line {number} of the request {fault}.")
        values.append(Value(number, SecretText(line), spellings_of(line)))
    return Request(SecretText(text), values)


def _fault(line: str) -> str:
    """What would be looked for in vain, or be found in everyone's text."""
    plain = folded(line)
    if len(line) > LONGEST_VALUE:
        return f"has more than {LONGEST_VALUE} characters. Give a passage to --forget instead"
    if re.fullmatch(_LABEL, plain) or re.match(r"[a-z -]+(?:: |=)|[{\[]|[*-] ", plain):
        return "has a heading, a label or markup. Give the values alone, one a line"
    has_phone = re.search(r"[a-z][ ,]+\+\d|[a-z],\d{6}", plain)
    if has_phone or re.search(r'[\t;|]|","', plain) or ("@" in plain and re.search("[ ,]", plain)):
        return "seems to hold several values. Give each its own line"
    if len("".join(filter(str.isalnum, plain)).encode()) < _FEWEST_BYTES:
        return "is too short to tell one person from another. Give a longer form, or remove it"
    return ""
