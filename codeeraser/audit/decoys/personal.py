"""What can vary in a personal value, so that its decoys are as likely to be somebody's.

Whatever a place, an issuer or a format dictates stays as it is: a model knows area codes, banks
and cities without having seen the person.
"""

import calendar
import re
import string
from collections.abc import Callable, Iterator, Sequence, Set
from datetime import date
from functools import cache, partial
from typing import NamedTuple

from zxcvbn.frequency_lists import FREQUENCY_LISTS

from codeeraser.audit.decoys.words import words_in, words_like
from codeeraser.scan.personal.labelled import DATE
from codeeraser.scan.personal.numbers import id_schemes, is_card, is_iban, is_id_of, is_phone
from codeeraser.scan.records import DISCOVERED_NAME_RULE

# A stretch of the value, and what else could stand there.
Choice = tuple[int, int, Sequence[str]]

# With fewer, too few of the fillings have the right check digit.
_FEWEST_DIGITS = 4
_SUBSCRIBER_DIGITS, _ISSUER_DIGITS, _ACCOUNT_DIGITS = 6, 8, 8
# How many last digits of an identity number are its own, after a place or a date of birth.
_SERIAL_DIGITS = 6
_SERIAL_DIGITS_IN = {
    **dict.fromkeys(("it.codicefiscale", "mx.curp"), 0),
    **dict.fromkeys(("cn.ric", "fi.hetu", "se.personnummer"), 4),
    **dict.fromkeys(("fr.nir", "gr.amka", "kr.rrn", "no.fodselsnummer", "pl.pesel"), 5),
}
_NAME_LISTS = ("female_names", "male_names", "surnames")
_COMMON_NAME, _RARE_NAME = ("surnames", 0), ("surnames", 6000)
_IN_ANY_ADDRESS = words_in(
    "north south east west northeast northwest southeast southwest upper lower old new main high "
    "first second third park oak pine maple church station market street road avenue drive lane "
    "court place circle way boulevard terrace trail highway parkway square close ave blvd apt "
    "suite unit flat rue chemin calle avenida rua via viale piazza van von der den del della des"
)


class Variation(NamedTuple):
    choices: list[Choice]
    # What a decoy must pass, since the value does.
    is_valid: Callable[[str], bool] | None = None


def requested_form(value: str) -> str | None:
    """The rule whose decoys suit a value that no rule found. Any model prefers a date to random
    digits. Eight bare digits may be any number.
    """
    return "birth-date" if re.fullmatch(DATE, value) and not value.isdigit() else None


def variation(rule: str, value: str, context: str, familiar: Set[str]) -> Variation | None:
    """None for a rule whose values have no form of their own."""
    if rule in ("person-name", DISCOVERED_NAME_RULE):
        return Variation(list(_names(value, familiar, _RARE_NAME)))
    if rule == "street-address":
        return Variation(_address(value, context, familiar))
    if rule == "birth-date":
        # The same date in another format gives it away, and has the same year.
        year = re.search(r"(?:19|20)\d\d", value)
        return Variation([] if year and year[0] in context else list(_date(value)))
    digits = [at for at, character in enumerate(value) if character in string.digits]
    if rule == "phone-number":
        return _number(value, digits[3:][-_SUBSCRIBER_DIGITS:], context, is_phone)
    if rule == "payment-card":
        return _number(value, digits[_ISSUER_DIGITS:], context, is_card)
    if rule == "iban":
        return _number(value, digits[2:][-_ACCOUNT_DIGITS:], context, is_iban)
    if rule == "national-id":
        scheme = next(iter(id_schemes(value)), "")
        serial = digits[len(digits) - _SERIAL_DIGITS_IN.get(scheme, _SERIAL_DIGITS) :]
        return _number(value, serial, context, partial(is_id_of, scheme) if scheme else None)
    return None


def _number(
    value: str, places: list[int], context: str, is_valid: Callable[[str], bool] | None
) -> Variation:
    # An account number is filled up with zeros.
    while places and value[places[0] - 1 : places[0] + 1].strip(" -") in ("0", "00"):
        places = places[1:]
    is_copied = re.search("[ .-]?".join(value[at] for at in places), context)
    if len(places) < _FEWEST_DIGITS or is_copied:
        return Variation([])
    choices: list[Choice] = [(at, at + 1, string.digits) for at in places]
    return Variation(choices, is_valid if is_valid and is_valid(value) else None)


def _date(value: str) -> Iterator[Choice]:
    """A date in the same decade. A number that could be the month stays one that could."""
    if value.isdigit():
        fields = [(0, 4), (4, 6), (6, 8)]
    else:
        fields = [match.span() for match in re.finditer(r"\d+(?:st|nd|rd|th)?|[A-Za-z]+", value)]
    texts = [value[start:end] for start, end in fields]
    year = 0 if texts[0].isdigit() and len(texts[0]) == 4 else len(texts) - 1
    has_name = any(text.isalpha() for text in texts)
    padded = any(text[0] == "0" for text in texts) or not (has_name or min(map(len, texts)) == 1)
    for index, ((start, end), text) in enumerate(zip(fields, texts, strict=True)):
        if index == year:
            years = [text[:-1] + digit for digit in string.digits]
            yield start, end, [y for y in years if int(y) <= max(int(text), date.today().year)]
        elif text.isalpha():
            names = calendar.month_name if text in calendar.month_name else calendar.month_abbr
            yield start, end, names[1:]
        elif not text.isdigit():
            yield start, end, [_ordinal(day) for day in range(1, 29)]
        else:
            is_day = has_name or (year, index) == (0, 2)
            numbers = range(1, 29) if is_day else range(13, 29) if int(text) > 12 else range(1, 13)
            yield start, end, [str(number).zfill(2 if padded else 1) for number in numbers]


def _ordinal(day: int) -> str:
    return f"{day}{'th' if 10 < day < 20 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def _address(value: str, context: str, familiar: Set[str]) -> list[Choice]:
    """The house's number, whose first digit is far from uniform, and the street's name."""
    street = match[0] if (match := re.match(r"(?:\d+\w?,)?[^,]*", value)) else ""
    numbers = [n for n in re.finditer(r"\b\d+\b", street) if n[0] not in context]
    digits = [(at, at + 1, string.digits) for n in numbers for at in range(n.start() + 1, n.end())]
    names = _names(street, familiar | _IN_ANY_ADDRESS, _COMMON_NAME)
    return sorted([*digits, *names], key=lambda choice: choice[0])


def _names(value: str, familiar: Set[str], unlisted: tuple[str, int]) -> Iterator[Choice]:
    """Names of the same frequency. The lists have none that are fair outside ASCII."""
    for word in re.finditer(r"\b(?:[A-Z][a-z]{2,}|[A-Z]{3,})\b", value):
        if (name := word[0].lower()) not in familiar:
            yield *word.span(), words_like(word[0], _ranks().get(name, unlisted))


@cache
def _ranks() -> dict[str, tuple[str, int]]:
    """zxcvbn lists a name such as Michael only among passwords or words, if it is common there."""
    return {
        word: (name, rank) if name in _NAME_LISTS else ("surnames", rank // 10)
        for name, words in FREQUENCY_LISTS.items()
        for rank, word in enumerate(words)
    }
