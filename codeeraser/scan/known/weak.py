"""Values that ordinary text holds too, such as `postgres`, and where one is a credential."""

import re
import string
from itertools import pairwise

from codeeraser.scan.detectors.names import Kind, kind_of
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.expressions import expression

_SHORTEST, _SHORTEST_NUMBER, _SHORTEST_PHRASE, _LONGEST_NAME = 6, 9, 12, 24
_WORD = r"(?:[A-Z]?[a-z]{2,16}+|[A-Z]{2,16}+)(?![a-z])"
# As a program or a package is named: `elasticsearch`, `RabbitMQ`, `keycloak-admin`, `base64`.
_NAME = expression(rf"{_WORD}(?:[-_.]?{_WORD})?|[a-z]{{2,16}}\d\d?")
# Short words in any script, which may be too odd for `looks_random`: `zabbix`, `my_db`.
_LETTERS = expression(r"[^\W\d_][^\W\d_A-Z]*(?:[-_.][^\W\d_A-Z]+)*")
_PIECE = expression(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# The bits that each letter takes at the start of a word, after an a, after a b and so on: minus
# the binary logarithm of its share there, among the words of Python's standard library.
_BITS = """
    45344555487545547434565899 94459759596343959342667769 36663799359267469446389959
    39583893594479299463589979 46752779289587479546578869 47436568798453757334867579
    49763489299488378455499959 48882854499564579346487988 27972899399567389574598979
    56455559999452469544959795 37672777676777367657277767 57662659397494667636675969
    38752799298397379855579939 25872999397657439957599989 48433538496676579833568989
    66548769696442549345455799 38773796498398349354597969 67767777777676777657077777
    38552769397656369544678969 59472784396667548842497969 38672794299577469445587959
    54564569599442649333899999 28691798399988599889897889 28763784298594379346877899
    57463786388556727762776567 65464667488543528633865886 38861688388777488875888856
""".split()  # noqa: SIM905 (a table)
# Words take fewer bits for each letter than this, and random letters more. Each word of a name
# gets the spare bits, so that an odd one such as `zabbix` passes.
_BITS_FOR_A_LETTER, _SPARE_BITS = 4, 8
_ABBREVIATION = expression(r"(?i)sql|php|db|mq|http|ftp|ssh|smtp|ldap")

_NEAR = 120
_OPENING = r"""(?:[bu@]?\\*["'`]|\*\*)"""
_QUOTE = r"""\\*["']"""
# `name = "`, `"name": "`, `<name>`, `--name `, `name("`, `"name", "` and `NAME '`.
_NAMED = expression(
    rf"""(?<![\w-])(?:--?([\w-]++)[ \t]++{_OPENING}?|([\w-]++)[\\"'`\]*]*+(?:
        (?::[ ]?\w++)?[ \t]*+(?::=|=>|:-|[:=>])\s*+{_OPENING}?
        |(?:\(|(?<=["']),|["'][ ]value=|[ \t])[ \t]*+{_QUOTE}))\Z""",
    re.VERBOSE,
)
# Each with what must follow the value.
_PLACES = [
    (expression(rf"(?:{before})\Z"), expression(after))
    for before, after in [
        (r"""(?:://|["'])[\w.%@-]*+:""", "@"),
        (r"\s(?:-u|--user)[ =]\W?[\w.@-]++:|\s-p[\"']?|sshpass -p \W?", ""),
        (rf"(?i:identified (?:with \w+ )?by) {_QUOTE}", ""),
        (
            rf"(?i:(?:log_?in|sign_?in|auth|credential)\w*+[ =:]*+[(\[](?:[^()\n]*,)?"
            rf"|connect\w*+\([^()\n]*,) ?{_QUOTE}",
            rf"{_QUOTE}\s*[)\]]",
        ),
        (
            r"(?i:\bpass(?:word|phrase|code)\b(?:[^\n.,;]{0,60}(?: (?:is|was)(?: now| still)?:?"
            r"|\?(?: ?it(?:'s| is))?)| (?:(?:is|was|been) (?:re)?set )?to)"
            rf"|\b(?:log|sign) ?(?:in|on) as \S+ (?:with|and|/))\s*{_OPENING}?",
            "",
        ),
    ]
]
# The word goes on as a longer one, or as code.
_GOES_ON = expression(r"[\w(\[]|[-./:][\w/]")


def is_weak(value: str) -> bool:
    """Whether it could be a word, a name or a number that has nothing to do with the secret."""
    if len(value) > _LONGEST_NAME:
        return False
    word = value.strip(string.punctuation)
    if len(value) < _SHORTEST or (word.isdigit() and len(word) < _SHORTEST_NUMBER):
        return True
    spoken = _ABBREVIATION.sub("ate", word)
    if len(word) < _SHORTEST_PHRASE and _LETTERS.fullmatch(word):
        return not word.isascii() or _reads_as_words(spoken)
    return bool(_NAME.fullmatch(word)) and _reads_as_words(spoken) and not looks_random(spoken)


def _reads_as_words(text: str) -> bool:
    words = [[ord(letter) - ord("a") for letter in word.lower()] for word in _PIECE.findall(text)]
    bits = [int(_BITS[last + 1][new]) for word in words for last, new in pairwise([-1, *word])]
    return sum(bits) <= _BITS_FOR_A_LETTER * len(bits) + _SPARE_BITS * len(re.split("[-_.]", text))


def stands_as_credential(text: str, start: int, end: int) -> bool:
    if _GOES_ON.match(text, end):
        return False
    before = text[max(0, start - _NEAR) : start]
    if (named := _NAMED.search(before)) and kind_of(named[1] or named[2]) >= Kind.SECRET:
        return True
    return any(follows.match(text, end) and leads.search(before) for leads, follows in _PLACES)
