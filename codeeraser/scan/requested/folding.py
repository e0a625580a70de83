"""Text without what differs between spellings of one value: case, accents and escapes."""

import re
import unicodedata
from functools import lru_cache

from codeeraser.scan.escapes import ESCAPE, unescaped
from codeeraser.scan.mapped import Mapped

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


def folded(text: str) -> str:
    return _plain(unescaped(text))


def folded_with_places(text: str) -> Mapped:
    """Far slower. Its text has yet to be put in lower case, which moves no offset."""
    mapped = Mapped()
    mapped.add_unescaped(text, (0, len(text)), _UNITS, _folded_unit)
    return mapped


@lru_cache(maxsize=1 << 16)
def _folded_unit(unit: str) -> str:
    return folded(unit)


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _UNSEEN.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)
