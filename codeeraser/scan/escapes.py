"""Percent, JSON, XML and backslash escapes, and what each stands for."""

import html
import json
from functools import lru_cache

from codeeraser.core.secret_text import encodable
from codeeraser.scan.expressions import expression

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
TRIGGER = rf"%{_HEX}{{2}}|&#[0-9xX]|&[A-Za-z]{{2,8}};|\\(?:[xuU]{_HEX}|{_PUNCTUATION})"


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
