"""A text as it is written, and what it says without its escapes, base64 and digit groups.

Known values and the texts that are searched for them are read alike. So it does not matter which
of the two is encoded.
"""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from codeeraser.core.secret_text import encodable
from codeeraser.scan.detectors.prefilter import Prefilter
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.text.encoded import (
    ANY_ESCAPE_TRIGGER,
    ESCAPE,
    QUAD,
    add_base64,
    base64_at,
    meaning_of,
    unescaped,
)
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Mapped, Span, merged

# So many encodings may lie one inside another.
LAYERS = 5
# A word that begins as the base64 of ASCII text does.
_BASE64_TRIGGER, _SEEN = rf"(?:^|[^A-Za-z0-9+]|\\[nrt])(?:{QUAD}){{2}}", 8
# What stands between the groups of a phone, card or account number.
GAP = r"[ .-]|[ ]?\(|\)[ -]?"
_GAPS = expression(GAP)
_GROUPED = expression(rf"(?<![\d.])\d{{1,6}}(?:(?:{GAP})\d{{1,8}}){{1,7}}(?!\.?\d)")
# Not a date, a version, a fraction or a row of small numbers.
_GROUPED_TRIGGER = (
    rf"\d{{3}}(?:{GAP})\d{{3,4}}(?:{GAP})\d{{2}}|\d{{3}}-\d\d-\d{{4}}|\d\d(?:[ .]\d\d){{4}}"
    r"|\d{3}(?:[ -]|\) ?)\d{6}|\d{5}[ -]\d{5}|\d\)? \d{4}[ -]\d{4}"
)
_LONGEST_NUMBER = 32

# A line this long of a wrapped value, such as a private key, is a copy by itself. So is a random
# one of the second length.
_SHORTEST_LINE, _SHORTEST_RANDOM = 32, 8
_SHORTEST_DECODED, _SHORTEST_NUMBER = 6, 8
LINE_BREAK = expression(r"[\r\n]|\\+[rn]")
# What joins the lines of a key in source code.
WRAPPING = "\"'`,\\ \t"
_USER_AND_PASSWORD = expression(r"[\w.@-]*+[:=](\S+)")
_FIELD = expression(r"""[^\s"':=,;@{}]+""")
_NUMBER = expression(
    rf"(?P<country>\+)?\(?(?:\d(?:{GAP})?){{9,19}}|[A-Z]{{2}}\d\d(?: [A-Z\d]{{1,4}}){{3,8}}"
)
# An IP address, and a number with a fraction.
_NO_GROUPS = expression(r"\d{1,3}(?:\.\d{1,3}){3}|\d+\.\d+")
_NORTH_AMERICAN = expression(r"(?:1\W)?\(?\d{3}\W+\d{3}\W\d{4}")
_AS_ESCAPES = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t"})


class Reading(NamedTuple):
    text: str
    # From a stretch of this text to the stretch of the written one that it comes from.
    written: Callable[[int, int], Span]


def readings(text: str) -> Iterator[Reading]:
    """The text itself comes first. The others hold only the lines and words that were encoded."""
    return _with_inner(Reading(encodable(text), lambda start, end: (start, end)), LAYERS)


def _with_inner(outer: Reading, layers: int) -> Iterator[Reading]:
    yield outer
    hits = _prefilter().hits(outer.text) if layers else {}
    for trigger, own in hits.items():
        inner = (_unescaped, _from_base64, _ungrouped)[trigger](outer, own)
        if inner.text:
            yield from _with_inner(inner, layers - 1)


@cache
def _prefilter() -> Prefilter:
    return Prefilter([ANY_ESCAPE_TRIGGER, _BASE64_TRIGGER, _GROUPED_TRIGGER])


def _unescaped(outer: Reading, hits: Sequence[int]) -> Reading:
    text, lines, end = outer.text, list[Span](), 0
    for hit in hits:
        if hit >= end:
            start, end = text.rfind("\n", 0, hit) + 1, text.find("\n", hit) + 1 or len(text)
            lines.append((start, end))
    places = Mapped()

    def written(start: int, end: int) -> Span:
        # Few texts hold a known value, and mapping takes far longer than decoding.
        for line in () if places.length else lines:
            places.add_unescaped(text, line, ESCAPE, meaning_of)
        return outer.written(*places.written(start, end))

    escaped = "".join(text[start:end] for start, end in lines)
    return Reading("" if (plain := unescaped(escaped)) == escaped else plain, written)


def _from_base64(outer: Reading, hits: Sequence[int]) -> Reading:
    places, end = Mapped(), 0
    for start in (hit + 1 - _SEEN for hit in hits):
        if start >= end:
            end, data = base64_at(outer.text, start)
            add_base64(places, data.decode(errors="replace"), (start, end), "\n")
    return Reading(places.text, lambda start, end: outer.written(*places.written(start, end)))


def _ungrouped(outer: Reading, hits: Sequence[int]) -> Reading:
    near = merged((max(0, hit - _LONGEST_NUMBER), hit + _LONGEST_NUMBER) for hit in hits)
    numbers = [found for span in near for found in _GROUPED.finditer(outer.text, *span)]
    places = Mapped()

    def written(start: int, end: int) -> Span:
        for number in () if places.length else numbers:
            places.add_unescaped(outer.text, number.span(), _GAPS, lambda _gap: "")
            places.add("\n", (number.end(), number.end()))
        start, end = places.written(start, end)
        opens = outer.text[start - 1 : start] == "(" and ")" in outer.text[start:end]
        return outer.written(start - opens, end)

    return Reading(_GAPS.sub("", "".join(f"{number[0]}\n" for number in numbers)), written)


def forms_of(value: str) -> list[str]:
    """As it is stored, which comes first; decoded; as bare digits; and line by line."""
    forms = [value := encodable(value)]
    while (plain := unescaped(forms[-1])) != forms[-1] and len(forms) <= LAYERS:
        forms.append(plain)
    forms += _decoded(forms[-1])
    forms += _bare_numbers(forms[-1])
    forms += [line for form in forms for line in _lines(form)]
    forms += [other for form in forms for other in _rewritten(form)]
    return list(dict.fromkeys(filter(str.strip, forms)))


def _decoded(value: str) -> list[str]:
    """The text in base64, such as `user:password`, and the secrets in that."""
    found, (end, data) = list[str](), base64_at(value, 0)
    for reading in readings(data.decode(errors="replace")) if end == len(value) else ():
        text = reading.text.strip()
        if "\ufffd" in text or not "".join(text.split()).isprintable():
            break
        if "\n" not in text:
            found += text, *(pair[1] for pair in [_USER_AND_PASSWORD.fullmatch(text)] if pair)
        found += filter(_is_random, _FIELD.findall(text))
    return [text for text in found if len(text) >= _SHORTEST_DECODED]


def _bare_numbers(value: str) -> list[str]:
    """A phone number is the same with its country's code and without."""
    if not (number := _NUMBER.fullmatch(value)) or _NO_GROUPS.fullmatch(value):
        return []
    found = ["".join(filter(str.isalnum, value))]
    if number["country"] or _NORTH_AMERICAN.fullmatch(value):
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            phone = phonenumbers.parse(value, "US")
            short = phonenumbers.national_significant_number(phone)
            local = phonenumbers.format_number(phone, phonenumbers.PhoneNumberFormat.NATIONAL)
            found += (f"{lead}{phone.country_code}{short}" for lead in ("", "00"))
            found += short, "".join(filter(str.isdigit, local))
    return [digits for digits in found if len(digits) >= _SHORTEST_NUMBER]


def _lines(value: str) -> list[str]:
    if len(value) <= _SHORTEST_LINE:
        return []
    lines = [line.strip(WRAPPING) for line in LINE_BREAK.split(value)]
    words = [word.strip(WRAPPING) for line in lines for word in line.split()]
    return [
        *(text for text in (*lines, *words) if len(text) >= _SHORTEST_LINE),
        *filter(_is_random, words if len(lines) > 1 else ()),
    ]


def _rewritten(form: str) -> list[str]:
    """The spellings that no reading undoes, since most texts mean something else by them."""
    if form.isascii() and form.isalnum():
        return []
    # As a string, a web form, CSV and SQL write it.
    others = [form.translate(_AS_ESCAPES), form.replace(" ", "+")]
    others += (form.replace(quote, quote * 2) for quote in "\"'")
    if not form.isascii() and len(data := form.encode()) >= _SHORTEST_RANDOM:
        # Base64 is recognized by the ASCII that it begins with. Other text may stand before this.
        groups = (data[start:][: (len(data) - start) // 3 * 3] for start in range(3))
        others += (base64.b64encode(text).decode() for text in (data, *groups))
    return others


def _is_random(text: str) -> bool:
    return len(text) >= _SHORTEST_RANDOM and looks_random(text)
