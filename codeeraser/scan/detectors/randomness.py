"""Telling generated text from words. Entropy cannot: long names have as much as short keys."""

import math
from collections import Counter
from functools import lru_cache
from itertools import pairwise

from codeeraser.scan.detectors.names import word_set
from codeeraser.scan.text.expressions import expression

UUID = expression(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Lower-case or upper-case words, joined.
JOINED_WORDS = expression(
    r"[_.]*(?:[a-z]+\d{0,3}(?:[-_.:/]+(?:[a-z]+\d{0,3}|\d{1,4}[a-z]?))+"
    r"|[A-Z]+\d{0,3}(?:[-_.:/]+(?:[A-Z]+\d{0,3}|\d{1,4}))+)_*|[A-Za-z_]+\d?(?:[.:][A-Za-z_]+\d{0,2})+"
)

_HEX = expression(r"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)")
_PIECE = expression(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
# The 250 commonest of the 676 letter pairs, in the words of Python's standard library.
_COMMON_PAIRS = word_set(
    "ab ac ad ag ai ak al am an ap ar as at au av ay ba be bi bl bo br bs bu ca cc ce ch ci ck cl "
    "co cr ct cu da dd de di dl do dr ds du ea eb ec ed ee ef eg ei el em en eo ep eq er es et ev "
    "ew ex ey fa fe ff fi fl fo fr ft fu ga ge gh gi gl gn go gr gs gu ha he hi ho hr ht ia ib ic "
    "id ie if ig il im in io ip ir is it iv ix iz ke ki ks la ld le li ll lo ls lt lu ly ma mb me "
    "mi mm mo mp ms mu na nc nd ne nf ng ni nk nl nn no ns nt nu nv ob oc od of og oi ok ol om on "
    "oo op or os ot ou ov ow pa pe pi pl po pp pr ps pt pu py qu ra rc rd re rg ri rk rl rm rn ro "
    "rr rs rt ru ry sa sc se sh si sl so sp ss st su sy ta tc te th ti tl to tp tr ts tt tu ty ua "
    "ub uc ue uf ug ui ul um un up ur us ut va ve vi wa we wh wi wn wo wr xa xc xe xi xp xt yp ys "
    "yt ze"
)


def looks_random(value: str) -> bool:
    """Whether words make up too little of `value` for a person to have written it."""
    value = value[:256]
    if _HEX.fullmatch(value) or UUID.fullmatch(value):
        return not value.isdigit()
    pieces = _PIECE.findall(value)
    letters = sum(len(piece) for piece in pieces if not piece.isdigit())
    if letters * 4 < len(value):
        return False
    spoken = sum(len(piece) for piece in pieces if _is_word(piece.lower()))
    if spoken and JOINED_WORDS.fullmatch(value) and max(map(len, pieces)) < 12:
        return False
    return spoken < 0.55 * letters or len(pieces) * 2.6 > len(value)


def is_generated(value: str) -> bool:
    """Stricter than `looks_random`: both cases, changing too often for words."""
    pieces = _PIECE.findall(value[:256])
    size = sum(map(len, pieces))
    mixed = not (value.islower() or value.isupper())
    return mixed and size >= 10 and len(pieces) * 2.4 >= size and " " not in value


def is_jumbled(value: str) -> bool:
    """As a generated password is that has more symbols than digits."""
    symbols = {character for character in value if not character.isalnum()}
    mixed = not (value.islower() or value.isupper())
    return mixed and len(value) >= 10 and len(symbols) >= 4 and spoken_share(value) < 0.5


def entropy_of(value: str) -> float:
    """Shannon's, in bits for each character."""
    return -sum(n / len(value) * math.log2(n / len(value)) for n in Counter(value).values())


def spoken_share(value: str) -> float:
    """How much of its letters and digits is words."""
    pieces = _PIECE.findall(value[:256])
    spoken = sum(len(piece) for piece in pieces if _is_word(piece.lower()))
    return spoken / max(1, sum(map(len, pieces)))


def is_key_material(data: bytes) -> bool:
    """As random bytes are: not text, seldom the same twice, and in no order."""
    data = data[:64]
    steps = {after - before for before, after in pairwise(data)}
    return (
        len(data) >= 12 and not data.isascii() and min(len({*data}), len(steps)) > len(data) * 0.7
    )


@lru_cache(maxsize=1 << 14)
def _is_word(piece: str) -> bool:
    pairs = len(piece) - 1
    common = sum(piece[at : at + 2] in _COMMON_PAIRS for at in range(pairs))
    return pairs >= 2 and common >= 0.66 * pairs
