"""Base64, and percent, JSON, XML and backslash escapes: where they are and what they stand for."""

import base64
import html
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from codeeraser.core.secret_text import encodable
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Mapped, Span

_HEX = "[0-9A-Fa-f]"
_PUNCTUATION = r"[ -/:-@\[-`{-~]"
_ENTITY = rf"&(?<!\\&)(?:#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}}|[A-Za-z]{{2,8}});"
# In markup, the semicolon of one of these ends no value. A quote may, unless more of it follows.
ENTITY_IN_A_VALUE = r"&(?:amp;|[lg]t;|(?:quot|apos|\#\w{2,6});(?=[^\W_]))"
# The escapes of line ends and tabs are left, since they only stand between values.
ESCAPE = expression(
    rf"%(?<!\\%)(?:[C-Fc-f]{_HEX}(?:%[89ABab]{_HEX}){{1,3}}|{_HEX}{{2}})|{_ENTITY}"
    rf"|\\(?:x[C-Fc-f]{_HEX}(?:\\x[89ABab]{_HEX}){{1,3}}|x{_HEX}{{2}}|U00(?:0{_HEX}|10){_HEX}{{4}}"
    rf"|u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}|{_PUNCTUATION})"
)
# It matches within every escape.
ANY_ESCAPE_TRIGGER = rf"%{_HEX}{{2}}|&#[0-9xX]|&[A-Za-z]{{2,8}};|\\(?:[xuU]{_HEX}|{_PUNCTUATION})"

# The most characters of one value, and of an encoded stretch that are decoded.
LONGEST, LONGEST_ENCODED = 4096, 1 << 20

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


def unescaped(text: str) -> str:
    """With one layer of escapes undone."""
    return ESCAPE.sub(lambda escape: meaning_of(escape[0]), text)


@lru_cache(maxsize=1 << 16)
def meaning_of(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if len(escape) == 2:
        return escape[1]
    if escape[1] == "U":
        return encodable(chr(int(escape[2:], 16)))
    if escape[1] == "u":
        return encodable(json.loads(f'"{escape}"'))
    data = bytes.fromhex(escape.replace("%", "").replace("\\x", ""))
    # A byte alone is no UTF-8, and Python and JavaScript mean that code point by it.
    return chr(data[0]) if len(data) == 1 else data.decode(errors="replace")


def decoded(text: str, base64_hits: Sequence[int], escape_hits: Sequence[int]) -> Mapped:
    """Every encoded stretch that the hits point to, decoded once so that it can be scanned too."""
    mapped, end = Mapped(), 0
    for start in (hit + 1 - _SEEN for hit in base64_hits):
        if start >= end and _TEXT_START.match(text, start):
            end, data = base64_at(text, start)
            if not _CONTROL.search(data):
                add_base64(mapped, data.decode("latin-1"), (start, end), _BETWEEN)
    for span in _escaped_words(text, escape_hits):
        mapped.add_unescaped(text, span, _ESCAPES, lambda e: meaning_of(e.replace("\\\\", "\\")))
        mapped.add(_BETWEEN, (span[1], span[1]))
    return mapped


def add_base64(mapped: Mapped, plain: str, span: Span, ending: str) -> None:
    """A secret in a long stretch, such as a source map, is only a part of it."""
    in_part = LONGEST < span[1] - span[0] <= len(plain) * 4 // 3 + 3
    mapped.add(plain, span, (3, 4) if in_part else None)
    mapped.add(ending, (span[1], span[1]))


def base64_at(text: str, start: int) -> tuple[int, bytes]:
    """Where the base64 that begins at `start` ends, and what it encodes."""
    run = _BASE64.match(text, start, start + LONGEST_ENCODED)
    return (run.end(), from_base64("".join(run[0].split()))) if run else (start, b"")


def from_base64(letters: str) -> bytes:
    """In either alphabet, and however it is padded or cut."""
    letters = letters.rstrip("=")
    return base64.urlsafe_b64decode(letters[: len(letters) - (len(letters) % 4 == 1)] + "==")


def _escaped_words(text: str, hits: Sequence[int]) -> Iterator[Span]:
    end = 0
    for hit in hits:
        if hit < end or not (word := _WORD.match(text, hit, hit + LONGEST_ENCODED)):
            continue
        start = max(end, hit - LONGEST)
        start = max(start, text.rfind(" ", start, hit) - _LEAD, text.rfind("\n", start, hit) + 1)
        end = word.end()
        yield start, end
