"""Values that ordinary text holds too, such as `postgres`, and where one is a credential."""

import re
import string

from codeeraser.scan.detectors.names import Kind, kind_of
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.expressions import expression

_SHORTEST, _SHORTEST_NUMBER, _SHORTEST_PHRASE, _LONGEST_NAME = 6, 9, 12, 24
_WORD = r"(?:[A-Z]?[a-z]{2,16}+|[A-Z]{2,16}+)(?![a-z])"
# As a program or a package is named: `elasticsearch`, `RabbitMQ`, `keycloak-admin`, `base64`.
_NAME = expression(rf"{_WORD}(?:[-_.]?{_WORD})?|[a-z]{{2,16}}\d\d?")
# Short words in any script, which may be too odd for `looks_random`: `zabbix`, `my_db`.
_LETTERS = expression(r"[^\W\d_][^\W\d_A-Z]*(?:[-_.][^\W\d_A-Z]+)*")
_UNSPEAKABLE = expression(r"[b-df-hj-np-tv-xz]{4}")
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
        return not (_UNSPEAKABLE.search(spoken) and looks_random(spoken))
    return bool(_NAME.fullmatch(word)) and not looks_random(spoken)


def stands_as_credential(text: str, start: int, end: int) -> bool:
    if _GOES_ON.match(text, end):
        return False
    before = text[max(0, start - _NEAR) : start]
    if (named := _NAMED.search(before)) and kind_of(named[1] or named[2]) >= Kind.SECRET:
        return True
    return any(follows.match(text, end) and leads.search(before) for leads, follows in _PLACES)
