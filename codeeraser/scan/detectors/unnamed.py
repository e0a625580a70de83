"""Long random values that neither a name nor a known format gives away.

One is a quoted string that stands where a key would, or a prefix and then a random body.
"""

import re
import string
from collections.abc import Iterator, Sequence
from itertools import islice

from codeeraser.scan.detectors.extents import token_end
from codeeraser.scan.detectors.names import word_set, words_of
from codeeraser.scan.detectors.patterns import starts_a_word
from codeeraser.scan.detectors.randomness import (
    UUID,
    entropy_of,
    is_generated,
    looks_random,
    spoken_share,
)
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.detectors.values import is_stand_in
from codeeraser.scan.text.encoded import from_base64
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import line_start

STRING_TRIGGER = r"""["'][A-Za-z0-9+/_-]{32}"""
PREFIXED_TRIGGER = r"[_-][A-Za-z0-9]{12}"

# More than this in one file is a table of data, or of identifiers.
_MOST_STRINGS, _MOST_TOKENS = 8, 12
_STRING = expression(r"""(["'])([A-Za-z0-9+/_-]{32,128}+={0,2})\\?\1""")
_HEX = expression(r"[0-9a-f]+|[0-9A-F]+")
_WORD = expression(r"(?:^|[/_-])(?:[A-Z]?[a-z]{3,}|[A-Z]{3,})(?=$|[/_-])")
_EVERY_CLASS = expression(r"(?=.*[0-9])(?=.*[A-Z])(?=.*[a-z])")
_NOT_SECRET = word_set(
    "hash hashes hashed digest sha md checksum sum integrity etag signature sig fingerprint id "
    "ids uid uuid guid rev revision commit ref nonce salt iv public pub cert certificate pin "
    "image icon data blob payload expected assert alphabet chars charset cursor next page site "
    "verification content name path file url src href class version example sample csrf mappings "
    "encoded input output result address thumbprint kid challenge cache lock placeholder hint "
    "authenticity proof png jpg svg js css sub aud azp n"
)
# A bare hex string is a digest, unless it is handed to one of these.
_TAKES_A_KEY = expression(r"(?:Client|[Ll]ogin|[Aa]uth\w*|Api|API|hmac\.new|Credentials?)\([^()]*$")
# Of a JSON Web Key.
_PUBLIC_PART = expression(r"""["'](?:[xyn]|x5t)\\?["']: ?\\?$""")
_NAME_BEFORE = expression(r"""(\w+)[\\"'\]]* ?(?:=>?|:) ?[\\"'_-]*$""")
_ENDS_IN_A_TIE = expression(r"""(?:[\w"'\]]\s*(?:=|:|:=|=>)|\w\(|["'\w],)\s*[bru]?\\?$""")

_LONGEST = 512
_TOKEN_CHARS = string.ascii_letters + string.digits + "_-"
_REST = expression(r"[\w-]*+", re.ASCII)
# Few names have a digit inside a word, or change their case so often.
_UNLIKE_A_NAME = expression(
    r"[A-Za-z0-9]{0,40}?(?:[0-9][A-Za-z]|[a-z][A-Z]{1,3}[a-z]{1,2}[A-Z]{1,3}[a-z]{1,2}[A-Z])"
)
_TOKEN = expression(
    r"(?P<prefix>(?:[a-z][a-z0-9]{1,11}|[A-Z][A-Z0-9]{1,11})[_-](?:[a-z]{1,12}\d{0,2}[_-]|[A-Z]{2,8}[_-]){0,2})"
    r"(?P<body>[\w-]{24,})",
    re.ASCII,
)
_PATH_DATA = expression(r"(?i)[mlhvcsqtaz\d-]+")  # of an SVG
_DIGEST = expression(r"-(?:[0-9a-f]{40}|[0-9a-f]{64})$")
# A file's name, a host, a call, or more base64.
_PART_OF_MORE = expression(r"\.[a-z]{2,5}\b|[(/+@]")
_SECRET = word_set("sk key apikey api secret sec token tok tkn pat live prod auth access priv")
# What services put before the ids of their objects, and before digests and published keys.
_PUBLIC = word_set(
    "id pk pub public publishable phc sha md blake hash commit rev build cache req request msg "
    "chatcmpl cmpl call toolu resp run thread asst file ftjob batch org proj user usr acct cus ch "
    "pi pm sub evt price in cs txn seti trace span job task event order item node session tmp "
    "verification site css data font img image"
)


def find_random_strings(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    strings = (_STRING.match(source.text, hit - 32) for hit in source.rationed(hits) if hit >= 32)
    keys = list(islice(filter(_stands_for_a_key, filter(None, strings)), _MOST_STRINGS + 1))
    if len(keys) <= _MOST_STRINGS:
        yield from (Match(*string.span(2), "high-entropy-string") for string in keys)


def _stands_for_a_key(string: re.Match[str]) -> bool:
    text, start, value = string.string, string.start(), string[2]
    before = text[line_start(text, start, start - 80) : start]
    if _HEX.fullmatch(value):
        is_random = "(" in before and _TAKES_A_KEY.search(before) and entropy_of(value) > 3
    else:
        is_mixed = _EVERY_CLASS.match(value) and len(_WORD.findall(value)) < 3
        is_random = is_mixed and looks_random(value) and entropy_of(value) > 4.2
    if not (is_random and _ENDS_IN_A_TIE.search(before)) or _PUBLIC_PART.search(before):
        return False
    if _NOT_SECRET.intersection(words_of(before)[-4:]) or is_stand_in(value):
        return False
    # Random bytes are seldom text, and seldom zero.
    data = from_base64(value[: len(value.rstrip("=")) // 4 * 4])
    return not data.isascii() and data.count(0) <= 3


def _is_explained(text: str, start: int) -> bool:
    """Whether the value at `start` is given to a name such as `id` or `checksum`."""
    name = _NAME_BEFORE.search(text, max(0, start - 60), start)
    return bool(name and _NOT_SECRET.intersection(words_of(name[1])[-1:]))


def find_prefixed_tokens(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    unnamed, distinct = list[Match](), set[str]()
    for token in _candidates(source, hits):
        says_secret = not _SECRET.isdisjoint(re.split(r"[_-]", token["prefix"].lower()))
        is_table = not says_secret and len(distinct) > _MOST_TOKENS
        if is_table or (sure := _judged(token, says_secret=says_secret)) is None:
            continue
        end = token_end(source.text, *token.span())
        match = Match(token.start(), end, "prefixed-token", sure=sure)
        if says_secret:
            yield match
        else:
            unnamed.append(match)
            distinct.add(token[0])
    yield from unnamed if len(distinct) <= _MOST_TOKENS else ()


def _candidates(source: Source, hits: Sequence[int]) -> Iterator[re.Match[str]]:
    text, end = source.text, 0
    for hit in hits:
        if hit < end or hit <= source.given_up_until or not _UNLIKE_A_NAME.match(text, hit - 11):
            continue
        if not (rest := _REST.match(text, hit)):
            continue
        end, before = rest.end(), text[max(0, hit - _LONGEST) : hit]
        start = hit - len(before) + len(before.rstrip(_TOKEN_CHARS))
        start += text[start - 1 : start + 1] in ("\\n", "\\t", "\\r")
        start = end - len(text[start:end].lstrip("_-"))
        if end - start < _LONGEST and (token := _TOKEN.fullmatch(text, start, end)):
            yield token


def _judged(token: re.Match[str], *, says_secret: bool) -> bool | None:
    """Whether it surely is a token. None if it is none."""
    text, start, (prefix, body) = token.string, token.start(), token.groups()
    mixed = is_generated(body) and not _HEX.fullmatch(body)
    plain = len(body) >= 32 and body.isalnum() and looks_random(body) and not body.isalpha()
    if not (mixed or plain) or spoken_share(body) > 0.55 or is_stand_in(body):
        return None
    is_other = _PATH_DATA.fullmatch(token[0]) or _PART_OF_MORE.match(text, token.end())
    if is_other or _PUBLIC.intersection(words_of(prefix)):
        return None
    if text[start - 1 : start] in ("/", "+", ".", "#") or not starts_a_word(text, start):
        return None
    if _is_explained(text, start):
        return False if says_secret else None
    if says_secret:
        return True
    # An object's id is shorter, a UUID or a URL's whole query. A digest follows a word or a hyphen.
    if UUID.search(body) or _DIGEST.search(token[0]) or text[start - 1 : start] == "?":
        return False
    return len(body) >= 30 if mixed else spoken_share(prefix) < 1 or len(prefix) <= 5
