"""People's names in records, and any personal value under the header of its column."""

import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.extents import Value
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.detectors.ties import value_after
from codeeraser.scan.personal.labelled import kinds_named, value_at
from codeeraser.scan.personal.people import NAME, is_name
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect
from codeeraser.scan.text.lines import lines_holding

_NAMES = (
    "(?:first|last|given|family|middle|maiden|sur|fore|f|l)[ _-]?name|vorname|nachname|pr.nom"
    "|apellidos?|sobrenome|cognome"
)
# These name things too, so the value must have two words.
_FULL_NAMES = (
    "(?:full|real|legal|customer|patient|employee|contact|student|person|holder|recipient)"
    "[ _-]?name|cardholder"
)
TRIGGER = (
    rf"""(?i:{_NAMES}|{_FULL_NAMES}|name)[\\"'\]]{{0,3}}\s*(?:=>?|:|>)\s*[\\"']{{0,3}}[A-Z?]"""
)

_FIELD = expression(
    rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:({_NAMES})|({_FULL_NAMES})|(?<![\w.-])name)(?!\w)"
)
# A bare `name` is a person's only in a record that has one of these.
_OF_A_PERSON = expression(
    r"""(?i)(?<![a-z])(?:e-?mail|phone|mobile|ssn|dob|birth|born|gender)\w{0,12}["']?\s?[:=>]"""
)
_RECORD = 200


def find_names(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text, file = source.text, source.type
    for line in () if file.translation else lines_holding(text, hits):
        fields = {field.start(): field for field in _FIELD.finditer(text, *line)}
        for field in map(fields.__getitem__, source.rationed(list(fields))):
            value = value_after(text, *field.span(), file)
            if value and not value.quoted and file.dialect is Dialect.PROSE:
                words = NAME.match(text, value.start)
                value = value._replace(end=words.end()) if words else None
            if not value or not (value.quoted or file.dialect is not Dialect.CODE):
                continue
            match = _person(text, value, whole=not field[1])
            if match and (field.lastindex or _is_in_a_persons_record(text, match)):
                yield match


def is_personal(header: str) -> bool:
    return bool(_FIELD.search(header) or kinds_named(header))


def value_under(source: Source, header: str, cell: Value) -> Match | None:
    if field := _FIELD.search(header):
        return None if source.type.translation else _person(source.text, cell, whole=not field[1])
    matches = (value_at(source.text, cell.start, kind) for kind in kinds_named(header))
    return next((m._replace(end=min(m.end, cell.end)) for m in matches if m), None)


def _is_in_a_persons_record(text: str, name: Match) -> bool:
    before = re.split(r"[{}]|\n\s*\n", text[max(0, name.start - _RECORD) : name.start])[-1]
    after = re.split(r"[{}]|\n\s*\n", text[name.end : name.end + _RECORD])[0]
    return bool(_OF_A_PERSON.search(before + after))


def _person(text: str, value: Value, *, whole: bool) -> Match | None:
    is_person = is_name(text[value.start : value.end], whole=whole)
    return Match(value.start, value.end, "person-name") if is_person else None
