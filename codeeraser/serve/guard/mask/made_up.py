"""The passwords that a model makes up for a test or an example."""

import re

from codeeraser.scan.detectors.names import words_of
from codeeraser.scan.known.weak import is_common

_STOCK = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|secure|strong|weak|super|very|simple|complex|valid"
    r"|invalid|correct|wrong|new|old|my|some|another|test(?:ing)?|demo|dev|local|temp|app|db|key"
    r"|admin|root|user|guest|welcome|hello|letmein|qwerty|abc|spring|summer|autumn|winter)+"
)
_LEET = str.maketrans("013457@$", "oieastas")
_COUNTING = r"\d|12(?:3(?:4(?:56?)?)?)?|456|789|321"
_PARTS = re.compile(rf"(.+?)[-_@#!]?(?:(?:{_COUNTING})|(20\d\d))?[!@#$%^&*?]{{0,3}}")
_LONGEST = 40


def is_made_up(value: str) -> bool:
    """Stock words and at most one other, with no digits but counting. Anyone could guess it."""
    if len(value) > _LONGEST or not (parts := _PARTS.fullmatch(value)):
        return False
    text, year = parts.groups()
    if _STOCK.fullmatch(re.sub(r"[-_.]", "", text).translate(_LEET).lower()):
        return True
    others = [word for word in words_of(text) if not _STOCK.fullmatch(word)]
    is_words = re.fullmatch(r"[A-Za-z_.-]+", text) and len(others) == 1
    return bool(is_words) and not year and is_common(others[0])
