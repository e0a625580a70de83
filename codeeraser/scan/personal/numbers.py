"""Phone, card, account and identity numbers that can be told by their shape and check digits.

The libraries that know which could have been issued are slow to import, so each waits.
"""

import importlib
import re
from collections.abc import Callable, Iterator, Sequence

from codeeraser.scan.detectors.source import MOST_CANDIDATES, Match, Source
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import lines_holding

# python-stdnum's modules, with the written shape that tells each without a label.
SHAPED_IDS = {
    "us.ssn": r"\d{3}-\d\d-\d{4}",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "cl.rut": r"\d\d?\.\d{3}\.\d{3}-[\dK]",
    "cn.ric": r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "fi.hetu": r"[0-3]\d[01]\d{3}[A-]\d{3}[\dA-Y]",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "kr.rrn": r"\d\d[01]\d[0-3]\d-[1-4]\d{6}",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[\dA-Z]\d",
    "se.personnummer": r"\d\d[01]\d[0-3]\d-\d{4}",
}
# These look like any other number, and count only beside a label.
_OTHER_IDS = (
    "ca.sin de.idnr gb.nhs gr.amka in_.aadhaar in_.pan nl.bsn no.fodselsnummer pl.pesel "
    "tr.tckimlik za.idnr"
)
_CARD = expression(
    r"(?:4\d{3}|5[1-5]\d\d|2(?:22[1-9]|2[3-9]\d|[3-6]\d\d|7[01]\d|720)|6011|6[245]\d\d|35[2-8]\d)"
    r"\d{12}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}"
)

_GAP = "[ .\t\u00a0\u2002-\u2013\u202f-]{0,2}"
_SHAPES = {
    "iban": rf"[A-Z]{{2}}\d\d(?:{_GAP}[A-Z\d]{{4}}){{2,7}}(?:{_GAP}[A-Z\d]{{1,3}})?",
    "national-id": "|".join(SHAPED_IDS.values()),
    "payment-card": r"[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}|[2-6]\d{14,15}",
    "phone-number": r"\+[1-9](?:(?:[ .-]| ?\(|\) ?)?\d){7,15}"
    r"|(?:1[ -])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}",
}
# The prefilter sees each character outside ASCII as a question mark.
_ANY_SHAPE = "|".join(_SHAPES.values()).replace(_GAP, "[ .\t?-]{0,2}")
TRIGGER = rf"(?:^|[^0-9A-Z]|\\[nt])(?:{_ANY_SHAPE})[^0-9A-Z]"

# Not a part of a longer number, word or address.
START = r"(?:(?<![A-Za-z0-9+])(?<![A-Za-z0-9][._/-])|(?<=\\[nt]))"
END = r"(?![A-Za-z0-9]|[._/-]\d|-[A-Za-z])"
_NUMBER = expression(f"{START}(?:{'|'.join(f'({s})' for s in _SHAPES.values())}){END}", re.ASCII)
_AFTER_A_NAME = expression(r"""(?:["']\s?:|\w\s?=>?)\s?\\?["']?$""")
_IN_A_ROW_OF_NUMBERS = expression(r"\d[ ,] ?$")
_MADE_UP = expression(r"0?1?2345678|987654321|555(?:01\d\d|5555|1234|1212)$|1234567$")


def is_card(number: str) -> bool:
    from stdnum import luhn

    digits = re.sub("[ -]", "", number)
    return bool(_CARD.fullmatch(digits) and luhn.is_valid(digits))


def is_iban(number: str) -> bool:
    from stdnum import iban

    return bool(iban.is_valid(re.sub(_GAP, "", number), check_country=False))


def is_id_of(scheme: str, number: str) -> bool:
    return bool(importlib.import_module(f"stdnum.{scheme}").is_valid(number))


def id_schemes(number: str) -> list[str]:
    return [name for name in (*SHAPED_IDS, *_OTHER_IDS.split()) if is_id_of(name, number)]


def is_phone(number: str) -> bool:
    """One without a country code is taken for North American."""
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, "US"))
    except phonenumbers.NumberParseException:
        return False


def find_by_shape(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    for start, end in lines_holding(text, hits):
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
        number = "".join(number.rsplit(maxsplit=1)[:-1])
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
