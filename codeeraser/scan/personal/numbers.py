"""Phone, card, account and identity numbers that can be told by their shape and check digits."""

import re
from collections.abc import Callable, Iterator, Sequence

from codeeraser.scan.detectors.source import MOST_CANDIDATES, Match, Source
from codeeraser.scan.expressions import expression
from codeeraser.scan.lines import lines_holding
from codeeraser.scan.personal.validity import SHAPED_IDS, is_card, is_iban, is_id_of, is_phone

_GAP = "[ .\u00a0\u202f-]?"
_SHAPES = {
    "iban": rf"[A-Z]{{2}}\d\d(?:{_GAP}[A-Z\d]{{4}}){{2,7}}(?:{_GAP}[A-Z\d]{{1,3}})?",
    "national-id": "|".join(SHAPED_IDS.values()),
    "payment-card": r"[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}|[2-6]\d{14,15}",
    "phone-number": r"\+[1-9](?:(?:[ .-]| ?\(|\) ?)?\d){7,15}"
    r"|(?:1[ -])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}",
}
# The prefilter sees each character outside ASCII as a question mark.
_ANY_SHAPE = "|".join(_SHAPES.values()).replace(_GAP, "[ .?-]?")
TRIGGER = rf"(?:^|[^0-9A-Z]|\\[nt])(?:{_ANY_SHAPE})[^0-9A-Z]"

# Not a part of a longer number, word or address.
START = r"(?:(?<![A-Za-z0-9+])(?<![A-Za-z0-9][._/-])|(?<=\\[nt]))"
END = r"(?![A-Za-z0-9]|[._/-]\d|-[A-Za-z])"
_NUMBER = expression(f"{START}(?:{'|'.join(f'({s})' for s in _SHAPES.values())}){END}", re.ASCII)
_AFTER_A_NAME = expression(r"""(?:["']\s?:|\w\s?=>?)\s?\\?["']?$""")
_IN_A_ROW_OF_NUMBERS = expression(r"\d[ ,] ?$")
_MADE_UP = expression(r"0?1?2345678|987654321|555(?:01\d\d|5555|1234|1212)$|1234567$")


def find_by_shape(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    for start, end in () if source.type.lock_file else lines_holding(text, hits):
        for count, number in enumerate(_NUMBER.finditer(text, start, end)):
            if count > MOST_CANDIDATES * (1 + (end - start >> 20)):
                source.overflowed = True
                break
            rule, at = list(_SHAPES)[(number.lastindex or 1) - 1], number.start()
            value = longest_valid(number[0], _VALID[rule])
            if not value or is_made_up(value):
                continue
            before = text[max(0, at - 8) : at]
            if rule == "payment-card" and _IN_A_ROW_OF_NUMBERS.search(before):
                continue
            # One number in ten has a right check digit, and a name would have been a label.
            doubtful = value.isdigit() or _AFTER_A_NAME.search(before)
            certain = rule == "iban" or (rule == "payment-card" and not value.isdigit())
            yield Match(at, at + len(value), rule, sure=certain or not doubtful)


def longest_valid(number: str, is_valid: Callable[[str], bool]) -> str:
    """What follows a number after a space can look like more of it."""
    for _ in range(3):
        if not number or is_valid(number):
            return number
        number = number.rpartition(" ")[0]
    return ""


def is_made_up(number: str) -> bool:
    digits = re.sub(r"\D", "", number)
    return bool(_MADE_UP.search(digits)) or len(set(digits)) < 3


def _is_shaped_id(number: str) -> bool:
    return any(re.fullmatch(s, number) and is_id_of(name, number) for name, s in SHAPED_IDS.items())


_VALID: dict[str, Callable[[str], bool]] = {
    "iban": is_iban,
    "national-id": _is_shaped_id,
    "payment-card": is_card,
    "phone-number": is_phone,
}
