"""The usual ways to write a value, as a pattern over folded text."""

import ipaddress
import re
import unicodedata
from contextlib import suppress
from datetime import date
from functools import cache

from codeeraser.scan.text.encoded import ESCAPE, unescaped
from codeeraser.scan.text.expressions import linear
from codeeraser.scan.text.spans import Mapped, Span

_ACCENTS = "\u0300-\u036f"
# What is folded as one. A letter keeps the accents that follow it.
_UNITS = re.compile(rf"{ESCAPE.pattern}|[A-Za-z][{_ACCENTS}]++|[^\x00-\x7f]")
_UNSEEN = re.compile(f"[{_ACCENTS}\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
# Unicode does not take these apart.
_PLAIN = str.maketrans(
    dict(zip("\xf8\u0142\u0111\u0131\u2018\u2019", "oldi''", strict=True))
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\xe6": "ae", "\u0153": "oe"}
)

# Of the scripts that put spaces between words.
_LETTER = "a-z\u0370-\u052f"
# The n of an escaped line end is no part of the word after it.
_AFTER_ESCAPE = r"(?<=\\[nrt])"
_BETWEEN_WORDS = r"(?:[\s.,_+'\"/#*-]|\\[nrt']){0,8}"
_OPENS_A_GROUP = r"\((?=\d{1,5}\))"
_BETWEEN_DIGITS = r"[ ().,/_-]{0,3}"
_AT, _DOT = (
    rf"(?:{re.escape(s)}| ?[(\[{{]{w}[)\]}}] ?| {w} )" for s, w in [("@", "at"), (".", "dot")]
)
_MONTHS = "january february march april may june july august september october november december"
# Where their accent cannot be typed, these gain a letter.
_WRITTEN_OUT = {"\xe4": "ae?", "\xf6": "oe?", "\xfc": "ue?", "\xf8": "oe?", "\xe5": "aa?"}
_MOST_WORDS_IN_A_NAME = 4
_FEWEST_DIGITS = 6


def folded(text: str) -> str:
    if (text := unescaped(text)).isascii():
        return text.lower()
    return _UNSEEN.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)


def folded_with_places(text: str) -> Mapped:
    """Far slower. Its text has yet to be put in lower case, which moves no offset."""
    return Mapped().add_unescaped(text, (0, len(text)), _UNITS, cache(folded))


class Spellings:
    def __init__(self, kind: str, pattern: str, apart_from: str) -> None:
        """`kind` says nothing of the value. A match is no part of a longer run of `apart_from`."""
        self.kind, own = kind, f"[{apart_from}]"
        before = rf"(?:(?<!{own})|{_AFTER_ESCAPE}|(?!{own}))"
        self._exact = re.compile(rf"{before}(?:{pattern})(?:(?!{own})|(?<!{own}))")
        # RE2 cannot look around, but passes over a text without the value far faster.
        self._quick = linear(pattern.replace(_OPENS_A_GROUP, r"\(").encode(errors="ignore"))

    def find(self, text: str) -> list[Span]:
        """In folded text."""
        if not self._quick.search(text.encode(errors="ignore")):
            return []
        return [found.span() for found in self._exact.finditer(text)]


def spellings_of(value: str) -> Spellings:
    """The value as it is given is always one, whatever it is taken for."""
    kind, pattern, apart_from = _usual(value)
    return Spellings(kind, f"{pattern}|{re.escape(folded(value))}", apart_from)


def _usual(value: str) -> tuple[str, str, str]:
    text = folded(value)
    digits = sum(map(str.isdigit, text))
    with suppress(ValueError):
        forms = str(address := ipaddress.ip_address(text)), address.exploded
        return "IP address", "|".join(map(re.escape, (text, *forms))), r"\d"
    if re.fullmatch(r"[^\s@]+@[^\s@]+", text):
        return "email address", _email(text), _LETTER + r"\d"
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return "date", _date(date.fromisoformat(text)), r"\d"
    if digits >= _FEWEST_DIGITS and digits > sum(map(str.isalpha, text)):
        return "number", _number(text), r"\d"
    return "name or text", _words(value), _LETTER + r"\d" * bool(digits)


def _email(text: str) -> str:
    local, _, domain = text.removeprefix("mailto:").partition("@")
    local, domain = (
        _DOT.join(map(re.escape, part.split("."))) for part in (local.partition("+")[0], domain)
    )
    return rf"{local}(?:\+[\w.-]{{1,40}})?{_AT}{domain}"


def _date(day: date) -> str:
    name, year, gap = _MONTHS.split()[day.month - 1], str(day.year), "[ .,/-]{1,2}"
    month, number = rf"(?:0?{day.month}|{name}|{name[:3]})", rf"0?{day.day}(?:st|nd|rd|th)?"
    orders = (year, month, number), (number, month, year), (month, number, year)
    return "|".join([day.isoformat().replace("-", ""), *map(gap.join, orders)])


def _number(text: str) -> str:
    """A phone number is the same with its country's code and without."""
    import phonenumbers

    characters, country = "".join(filter(str.isalnum, text)), r"[1-9]\d{0,2}"
    whole = _BETWEEN_DIGITS.join(characters)
    if not characters.isdecimal():
        return whole
    national = characters.removeprefix("0")
    with suppress(phonenumbers.NumberParseException):
        parsed = phonenumbers.parse(re.sub(r"^00", "+", text))
        national, country = str(parsed.national_number), str(parsed.country_code)
    # Without its plus, only a code that the value gave counts.
    lead = rf"(?:\+|00){'?' * country.isdecimal()}{country}{_BETWEEN_DIGITS}"
    bracket = f"(?:{_OPENS_A_GROUP})?"
    return rf"(?:{lead})?{bracket}(?:0{_BETWEEN_DIGITS})?{_BETWEEN_DIGITS.join(national)}|{whole}"


def _words(value: str) -> str:
    """A name may be turned around, and lose its middle names or gain an initial."""
    words = re.findall(r"[^\s.,_+'\u2019\"/#*-]+", unicodedata.normalize("NFC", value).lower())
    own = ["".join(_WRITTEN_OUT.get(c) or re.escape(folded(c)) for c in word) for word in words]
    orders = [own]
    if 1 < len(own) <= _MOST_WORDS_IN_A_NAME and not any(map(str.isdigit, value)):
        orders += [own[-1:] + own[:-1], own[1:] + own[:1]]
        if len(words[0]) > 1 and len(words[-1]) > 1:
            ends = own[0], own[-1]
            orders += [[a, rf"(?:[{_LETTER}][. _]{{1,2}})?{b}"] for a, b in (ends, ends[::-1])]
    return "|".join(dict.fromkeys(map(_BETWEEN_WORDS.join, orders)))
