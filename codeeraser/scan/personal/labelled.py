"""Numbers, birth dates and street addresses that a label announces, in a record or a sentence.

A label counts for more than validity: a mistyped number is still somebody's.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from codeeraser.scan.detectors.names import word_set, words_of
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.personal.numbers import (
    END,
    START,
    id_schemes,
    is_card,
    is_made_up,
    longest_valid,
)
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import merged

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d"
DATE = (
    rf"{_YEAR}[-/.][01]?\d[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.](?:{_YEAR}|\d\d)|{_YEAR}[01]\d[0-3]\d"
    rf"|{_MONTH} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}|{_DAY}(?:st|nd|rd|th)?[ -]{_MONTH},?[ -]{_YEAR}"
)
_PHONE = r"\+?\(?\d(?:(?:[ ./-]| ?\(|\)[ .-]?)?\d){6,15}"
_ID = r"[A-Z]{0,6}[ -]?\d(?:[ .-]?\d|[A-Z]){4,19}(?:[ -][A-Z](?![a-z]))?"
# A point after a whole word ends the sentence.
_REST_OF_PLACE = r"(?:[\w'-]|\.(?=[\w,])|(?<!\w{4})\.(?= \w)){0,24}+"
_PLACE = rf"[^\W_a-z]{_REST_OF_PLACE}"
_STREET_WORD = r"(?i:stra(?:ss|ß)e|str\.|weg|platz|gasse|allee|straat|laan|gatan|vägen|vej|gade)"
_ADDRESS = (
    # 12 High Street, Flat 3, Leeds; 4 rue Gambetta; Lindenweg 7; Calle Mayor 18
    rf"(?:\d{{1,6}}[A-Za-z]?,? (?:(?:rue|avenue|boulevard|chemin|place|de|du|des|la) ){{0,3}}"
    rf"(?:\d{{1,3}}[a-z]{{2}} )?[^\W\d_a-z]{_REST_OF_PLACE}(?: (?:{_PLACE}|de|la|of)){{1,6}}"
    rf"|\d{{1,4}},? (?:rue|avenue|boulevard) {_PLACE}"
    rf"|[^\W\d][\w. -]{{1,30}}?{_STREET_WORD} \d{{1,4}}[a-z]?"
    rf"|(?:Calle|Avenida|Av\.|Rua|Via|Viale|Piazza|ul\.) [^\d\r\n\"]{{3,40}}\d{{1,5}})"
    rf"(?:, (?:#\w{{1,6}}|{_PLACE})(?: #?{_PLACE}){{0,3}}){{0,5}}"
)


class Kind(NamedTuple):
    rule: str
    label: str
    value: str
    is_valid: Callable[[str], bool]


def _digits(value: str) -> int:
    return sum(map(str.isdigit, value))


def _is_phone(value: str) -> bool:
    is_other = re.fullmatch(rf"(?:{DATE})(?: \d\d)?|\d+\.\d+|\d{{1,3}}(?:\.\d{{1,3}}){{3}}", value)
    least = 8 if value.isdigit() else 7
    return least <= _digits(value) <= 15 and not is_other and value.count("(") == value.count(")")


# The first whose label fits is taken. In a label, _ is any break between words.
KINDS = (
    Kind(
        "national-id",
        "ssn|social_security|security_number|social_insurance|national_(?:id|insurance|identity)"
        "|identity_(?:number|card)|personal_(?:id|number)|passport|tax_(?:id|number)|taxpayer|nino"
        "|aadhaa?r|cpf|dni|curp|pesel|bsn|personnummer|codice_fiscale|steuer_id|amka|nhs_number"
        "|身份证号?码?|주민등록번호",
        _ID,
        lambda value: 6 <= _digits(value) <= 18 and not re.fullmatch(rf"{DATE}|\d+\.\d+", value),
    ),
    # These labels have other meanings too.
    Kind(
        "national-id",
        "sin|nin|nie|nif|nir|tin|pan|rut|id_(?:number|no|card)",
        _ID,
        lambda value: bool(id_schemes(value)),
    ),
    Kind(
        "payment-card",
        "card|cc|ccn|pan|visa|mastercard|amex|creditcard|卡号",
        r"\d(?:[ -]?\d){12,18}",
        is_card,
    ),
    Kind(
        "phone-number",
        "(?:tele|cell|home|work|mobile)?phones?|phonenumber|mobile|cell|tel|fax|whatsapp|msisdn"
        "|contact_(?:number|no)|t[eé]l[eé]phone|tel[eé]fono?|telefone|telefoon|telefonnummer|celular"
        "|(?:call|text|ring|reach|reached) (?:me |us |him |her |them )?(?:at|on)"
        "|电话|電話(?:番号)?|手机号?码?|전화번호|телефон",
        _PHONE,
        _is_phone,
    ),
    Kind(
        "birth-date",
        "dob|birth_(?:date|day)|date_of_birth|born|geburtsdatum|naissance|nacimiento|nascimento"
        "|出生日期|生日|生年月日",
        DATE,
        lambda value: not value.startswith(("1970-01-01", "1900-01-01")),
    ),
    Kind(
        "street-address",
        "address|addr|street|resides|lives at|stra(?:ss|ß)e|adresse|direcci[oó]n|endere[cç]o",
        _ADDRESS,
        lambda value: not value.startswith(("123 Main", "123 Fake", "1234 Main")),
    ),
)


def _spelled(label: str) -> str:
    return label.replace("_", "[ _.-]?")


_ANY_LABEL = "|".join(_spelled(kind.label) for kind in KINDS)
# The prefilter sees each character outside ASCII as a question mark, so a label in another script
# is told by a digit after it. Asking that of every label makes the prefilter ten times as slow.
_IN_LATIN = re.sub(r"[^\0-\x7f]", r"\\?", re.sub(r"\|[^\0-\u024f][^|]*", "", _ANY_LABEL))
TRIGGER = rf"(?i:{_IN_LATIN})[^a-z]|\?\?[^\d\r\n]{{0,120}}(?:[\r\n][^\d\r\n]{{0,60}})?\d"

# A word of its own, or one in camel case.
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=\\[nt]))"
_LABELS = [expression(rf"{_WORD_START}(?i:{_spelled(k.label)})(?![a-z])") for k in KINDS]
_LABEL = expression(rf"(?=[^\W\d_]){_WORD_START}(?i:{_ANY_LABEL})(?![a-z])")
# In a data set, a question or a sentence goes on in the next field.
_NEXT_FIELD = r"""[?.]?",\s{0,40}"(?:output|answer|completion|response|target|value)":\s?\""""
_BETWEEN = expression(
    rf"""(?P<words>(?:_?\d(?=["']?\s?[:=])|[A-Za-z_'\u2019 ()-]|{_NEXT_FIELD}){{0,80}}?)"""
    r"""(?:[\\"'\]*.]{0,3} {0,40}(?:=>?|[:>#?|\uff1a])|,(?= ?["']))?[\s*]{0,40}?[\\"'`\[]{0,3}"""
)
_ABOUT = word_set(
    "count timeout length size width height time timestamp at created updated version index hash "
    "error status port bytes offset uuid"
)
_NEXT_IN_LIST = expression(r"""["']?(?:,| or| and) ["']?""")
_VALUES = [expression(f"{START}(?P<value>{kind.value})(?<![.,-])") for kind in KINDS]
_AFTER_LABEL = [expression(f"{_BETWEEN.pattern}{value.pattern}") for value in _VALUES]
# pandas writes a column of numbers with `.0` if one of them is missing.
_END = expression(rf"(?:\.0)?{END}|T\d\d:")


def find_labelled(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    # A hit is the character after a label, or the digit that follows one in another script.
    near = merged((hit - (200 if text[hit : hit + 1].isdigit() else 24), hit + 24) for hit in hits)
    starts = [found.start() for span in near for found in _LABEL.finditer(text, *span)]
    for at in source.rationed(starts):
        yield from _after_label(text, at)


def kinds_named(name: str) -> list[int]:
    if _ABOUT.intersection(words_of(name)):
        return []
    return [index for index, label in enumerate(_LABELS) if label.search(name)]


def value_at(text: str, start: int, index: int) -> Match | None:
    found = _VALUES[index].match(text, start)
    return found and _judged(found, KINDS[index])


def _after_label(text: str, at: int) -> Iterator[Match]:
    for index, kind in enumerate(KINDS):
        label = _LABELS[index].match(text, at)
        found = label and _AFTER_LABEL[index].match(text, label.end())
        if not found or _is_about(found["words"]):
            continue
        match = _judged(found, kind)
        for _ in range(8):
            if not match:
                break
            yield match
            more = _NEXT_IN_LIST.match(text, match.end) if kind.rule == "phone-number" else None
            match = value_at(text, more.end(), index) if more else None


def _is_about(words: str) -> bool:
    """`phone_created_at` and `cell_id` are names, but "by phone at" is a sentence."""
    rest_of_name = words_of(words.partition(" ")[0])
    return bool(_ABOUT.intersection(rest_of_name)) or rest_of_name[-1:] == ["id"]


def _judged(found: re.Match[str], kind: Kind) -> Match | None:
    written = re.sub(r"^(\d+)\.0$", r"\1", found["value"])
    start, value = found.start("value"), longest_valid(written, kind.is_valid)
    if not value or not _END.match(found.string, start + len(value)):
        return None
    if kind.rule not in ("birth-date", "street-address") and is_made_up(value):
        return None
    return Match(start + len(value) - len(value.lstrip(" -")), start + len(value), kind.rule)
