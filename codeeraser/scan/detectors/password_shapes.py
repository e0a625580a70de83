"""The words of a sentence that could be passwords, and how unlike a word each is."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from codeeraser.scan.detectors.names import Kind, means_password, word_set, words_of
from codeeraser.scan.detectors.randomness import UUID, is_generated, spoken_share
from codeeraser.scan.detectors.values import SHORTEST, is_another_name, is_secret, is_stand_in
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Span


class Shape(IntEnum):
    NONE = 0  # a name from code, a path or a placeholder
    QUOTED = 1  # plain words, which only quotes can set off from their sentence
    WORDS = 2  # several words with hyphens, letters that spell nothing, or digits alone
    CHOSEN = 3  # words with digits or symbols, which the names of products have too
    RANDOM = 4  # nothing but a password or an identifier looks like this


# Latin text up to a space, a quote, a tag or an escape. Most of a scan's time here would go
# to words that can be spoken and to code without a digit, so those are passed over at once.
_CHARACTER = r"[!#-&(-;=?-\[\]-_a-~\u00c0-\u024f]"
_TOKEN = expression(
    rf"""(?:(?<!{_CHARACTER}|\\)|(?<=\\n))(?={_CHARACTER}{{6}})
    (?!(?:\(?[A-Z]?(?:[b-df-hj-np-tv-xz]{{0,3}}+[aeiouy]++)*+[a-z]{{0,3}}+[.,:;?)]*+
        |[A-Za-z]*+[_.(\[=][A-Za-z_.,:()\[\]=]++)(?!{_CHARACTER}))
    {_CHARACTER}++""",
    re.VERBOSE,
)
_QUOTED = expression(r"""["'\u201c](?<=\s.)([a-z]{3,20}+(?: [a-z]{3,20}+){0,7}+)(?=["'\u201d])""")
_EMPHASIS = expression(r"(\*{1,3}|_{1,2})(.+?)[.,:]?\1")
_USER = expression(r"[a-z][a-z_.-]{1,30}\d{0,2}[:/](?=[^:/]{6,}$)")
_OTHER_VALUE = expression(
    r"""[\w.+-]+@[\w-]+(?:\.[\w-]+)+$                                       # an email address
    |[\#!][\d/\#]+$|[\d.,:/x-]+\d\D{0,3}$(?<!\d{6})|.*\d\.\d|.*\.\d$        # a number or a version
    |[A-Z][A-Za-z]*-\d+(?:-\d+)?$(?<![a-z]-\d{4})|\w+\#\d{5,}$              # a ticket
    |.*\.[A-Za-z_]{2,}(?:\(\))?$|.*/.*/|.*/[a-z]{3,}$|\?\w+=                # a host or a path
    |[A-Za-z_][\w.-]*(?:\(.*\)$|\[\w*\]|::|=(?!$))|.*[_^]\{|[])}]           # code
    |[a-z/-]+@(?:v\d+|[0-9a-f]{40})$|GHSA(?:-\w{4}){3}$                     # an action, an advisory
    |\?[a-z]+\W?$|[a-z]+\]\(|\#?[a-z_]{3,}\([$@&]?[a-z_]*$                  # a type, a link, a call
    |[A-Za-z]*(?:&[A-Za-z]{4,6};[a-z]*)+$                                   # a word with entities
    |(?=.*[+/])[A-Za-z0-9+/]{64}$                                           # a line of PEM
    |--[a-z]|(?:[-+]|[-+]?[@%&*]{1,2}|[.:/~])                               # a name after a sign
        [A-Za-z_][a-z_-]*(?:[A-Z][a-z]+)*(?:$|[=:./])""",
    re.VERBOSE,
)
# Standards and algorithms, which stand near every word of access in documentation.
_TECHNICAL = expression(
    r"(?i)(?<![a-z])(?:sha|md|aes|des|rc|rsa|ecdsa|ed|[hrep]s|pbkdf|argon|blake|ripemd|chacha|poly"
    r"|secp|curve|pkcs|^x|tlsv?|sslv?|ipv|oauth|saml|krb|ntlmv?|wpa|socks|http|rfc|iso|pep|cve|utf"
    r"|latin|cp|base|u?int|float|win|python|py|psycopg|sqlite|urllib|log|fido|^v)[ _#-]?\d"
    r"|i18n|l10n"
)
_PIECE = expression(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\w.-]")
_JOINED = expression(r"(?<=[a-z]{3})[+&](?=[a-z]{3,}$)")
_LETTERS = expression(r"[A-Za-z]{8,}")
_PLAIN = expression(r"[a-z ]+")
_HYPHENATED = expression(r"[A-Za-z][a-z]{2,}(?:-[A-Za-z][a-z]{2,}){2,}")
_OF_A_PHRASE = word_set(
    "the and for not non out off per all one two use user time only based case read auto self side "
    "key token secret auth ssh"
)


def candidates(text: str, start: int, end: int) -> Iterator[Span]:
    """Each without the sentence's punctuation, and without the user in `user:password`."""
    yield from (words.span(1) for words in _QUOTED.finditer(text, start - 1, end))
    for token in _TOKEN.finditer(text, start, end):
        if token.end() == end < len(text):
            return
        at, value = token.start(), token[0]
        if text[at - 1 : at] not in ("'", '"', "`") or text[at - 1] != text[token.end() :][:1]:
            value = value.rstrip(".,;:?")
            if value.startswith(("(", "[")):
                at, value = at + 1, value[1:]
            if "(" not in value and "[" not in value:
                value = value.rstrip(")].,")
            if emphasis := _EMPHASIS.fullmatch(value):
                at, value = at + emphasis.start(2), emphasis[2]
        user = _USER.match(value)
        if SHORTEST <= len(value) <= 128:
            yield at + (user.end() if user else 0), at + len(value)


@lru_cache(maxsize=4096)
def shape_of(value: str) -> Shape:
    shape = _by_its_pieces(value)
    if not shape or UUID.fullmatch(value) or _OTHER_VALUE.match(value) or is_stand_in(value):
        return Shape.NONE
    if is_another_name(value):
        return Shape.NONE
    by_chance = is_generated(value) or (value.isalnum() and len(_PIECE.findall(value)) > 4)
    return Shape.NONE if _TECHNICAL.search(value) and not by_chance else shape


def _by_its_pieces(value: str) -> Shape:
    if value.isdigit():
        return Shape.WORDS
    if _HYPHENATED.fullmatch(value):
        is_phrase = any(word in _OF_A_PHRASE or means_password(word) for word in words_of(value))
        return Shape.NONE if is_phrase else Shape.WORDS
    pieces = _PIECE.findall(value)
    has_digit = any(map(str.isdigit, pieces))
    has_symbol = bool(re.search(r"[!@#$%^&*+?]", _JOINED.sub("", value.rstrip("!@"))))
    if not any(map(str.isalpha, pieces)):
        return Shape.NONE
    if not (has_digit or has_symbol):
        if _LETTERS.fullmatch(value) and spoken_share(value) < 0.55:
            return Shape.RANDOM if is_generated(value) else Shape.WORDS
        is_plain = _PLAIN.fullmatch(value) and is_secret(value, Kind.PASSWORD)
        return Shape.QUOTED if is_plain else Shape.NONE
    mixed = not (value.islower() or value.isupper())
    is_jumbled = len(pieces) >= 4 and len(pieces) * 3.2 >= len(value) and "_" not in value
    has_every_class = mixed and has_digit and (has_symbol or value.endswith("!"))
    if len(value) >= 8 and (has_every_class or is_generated(value) or (mixed and is_jumbled)):
        return Shape.RANDOM
    return Shape.CHOSEN if is_jumbled or has_symbol or "_" not in value else Shape.NONE
