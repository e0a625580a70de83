"""A text as it is written, and what it says once its escapes and its base64 are decoded.

Known values and the texts that are searched for them are read alike. So it does not matter which
of the two is encoded.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from codeeraser.core.secret_text import encodable
from codeeraser.scan import escapes
from codeeraser.scan.detectors.extents import LONGEST
from codeeraser.scan.encoded_text import QUAD, base64_at
from codeeraser.scan.mapped import Mapped
from codeeraser.scan.prefilter import Prefilter
from codeeraser.scan.spans import Span

# So many encodings may lie one inside another.
LAYERS = 5
# A word that begins as the base64 of ASCII text does.
_BASE64_TRIGGER, _SEEN = rf"(?:^|[^A-Za-z0-9+]|\\[nrt])(?:{QUAD}){{2}}", 8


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
        inner = (_unescaped, _from_base64)[trigger](outer, own)
        if inner.text:
            yield from _with_inner(inner, layers - 1)


@cache
def _prefilter() -> Prefilter:
    return Prefilter([escapes.TRIGGER, _BASE64_TRIGGER])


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
            places.add_unescaped(text, line, escapes.ESCAPE, escapes.meaning_of)
        return outer.written(*places.written(start, end))

    escaped = "".join(text[start:end] for start, end in lines)
    plain = escapes.unescaped(escaped)
    return Reading("" if plain == escaped else plain, written)


def _from_base64(outer: Reading, hits: Sequence[int]) -> Reading:
    places, end = Mapped(), 0
    for hit in hits:
        if (start := hit + 1 - _SEEN) < end:
            continue
        end, data = base64_at(outer.text, start)
        plain = data.decode(errors="replace")
        # A secret in a long stretch, such as a source map, is only a part of it.
        in_part = end - start > LONGEST and end - start <= len(plain) * 4 // 3 + 3
        places.add(plain, (start, end), (3, 4) if in_part else None)
        places.add("\n", (end, end))
    return Reading(places.text, lambda start, end: outer.written(*places.written(start, end)))
