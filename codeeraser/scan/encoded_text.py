"""Base64, percent and escape encodings, decoded once so that the result can be scanned too."""

import base64
import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.extents import LONGEST
from codeeraser.scan.escapes import meaning_of
from codeeraser.scan.expressions import expression
from codeeraser.scan.mapped import Mapped
from codeeraser.scan.spans import Span

# Of one encoded stretch, so many characters are decoded.
LONGEST_ENCODED = 1 << 20

# Three characters of ASCII text in base64. Fewer than one in seven of all quads is such.
QUAD = "[CDI-Za-f][ACDEFGHQSTUVWXgijklmnwyz0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/_-]"
# With any more of a stretch, Hyperscan takes a slower automaton for every byte that it reads.
_SEEN = 14
BASE64_TRIGGER = rf"(?:^|[^A-Za-z0-9+]|\\n)(?:{QUAD}){{3}}[A-Za-z0-9]{{2}}"
_ESCAPE = r"%[2-7][0-9A-Fa-f]|\\(?:u00|x)[2-7][0-9A-Fa-f]|&#x?[0-9A-Fa-f]{2,3};"
ESCAPE_TRIGGER = rf"(?:{_ESCAPE})(?:[A-Za-z0-9_.-]{{4}}|(?:[A-Za-z0-9]{{0,3}}(?:{_ESCAPE})){{3}})"

_TEXT_START = expression(f"(?<![A-Za-z0-9+])(?:{QUAD}){{5}}|(?<=\\\\n)(?:{QUAD}){{5}}")
# Full lines of 60 to 76 characters may come before the last.
_BASE64 = expression(
    r"(?:(?:[A-Za-z0-9+/]{4}){15,19}(?:\r\n?|\n)[ \t]{0,40}+"
    r"(?=[A-Za-z0-9+/]{2,76}+={0,2}(?:[\r\n\"']|\Z)))*+"
    r"(?:[A-Za-z0-9+/]++(?![_-][\w-]{4})|[\w-]++)={0,2}",
    re.ASCII,
)
_CONTROL = expression(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_ESCAPES = expression(
    r"(?:%[C-Fc-f][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,3})|%[0-7][0-9A-Fa-f]"
    r"|\\{1,2}(?:u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2})|&#[xX]?[0-9A-Fa-f]{2,6};"
)
_WORD = expression(r"\S*+")
# A name may stand this far before an escaped value.
_LEAD = 120
# No name in one piece can take a value from the next.
_BETWEEN = "\n)\n"


def decoded(text: str, base64_hits: Sequence[int], escape_hits: Sequence[int]) -> Mapped:
    """Every encoded stretch of `text` that the hits point to."""
    mapped = Mapped()
    for start, end, data in _base64_texts(text, base64_hits):
        # A secret in a long stretch, such as a source map, is only a part of it.
        in_part = end - start > LONGEST and end - start <= len(data) * 4 // 3 + 3
        mapped.add(data.decode("latin-1"), (start, end), (3, 4) if in_part else None)
        mapped.add(_BETWEEN, (end, end))
    for span in _escaped_words(text, escape_hits):
        mapped.add_unescaped(text, span, _ESCAPES, _character)
        mapped.add(_BETWEEN, (span[1], span[1]))
    return mapped


def base64_at(text: str, start: int) -> tuple[int, bytes]:
    """Where the base64 that begins at `start` ends, and what it encodes."""
    run = _BASE64.match(text, start, start + LONGEST_ENCODED)
    letters = "".join(run[0].split()).rstrip("=") if run else ""
    data = base64.urlsafe_b64decode(letters[: len(letters) - (len(letters) % 4 == 1)] + "==")
    return run.end() if run else start, data


def _base64_texts(text: str, hits: Sequence[int]) -> Iterator[tuple[int, int, bytes]]:
    end = 0
    for hit in hits:
        start = hit + 1 - _SEEN
        if start < end or not _TEXT_START.match(text, start):
            continue
        end, data = base64_at(text, start)
        if not _CONTROL.search(data):
            yield start, end, data


def _escaped_words(text: str, hits: Sequence[int]) -> Iterator[Span]:
    end = 0
    for hit in hits:
        if hit < end or not (word := _WORD.match(text, hit, hit + LONGEST_ENCODED)):
            continue
        start = max(end, hit - LONGEST)
        start = max(start, text.rfind(" ", start, hit) - _LEAD, text.rfind("\n", start, hit) + 1)
        end = word.end()
        yield start, end


def _character(escape: str) -> str:
    return meaning_of(escape.replace("\\\\", "\\"))
