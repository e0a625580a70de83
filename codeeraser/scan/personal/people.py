"""Telling a person's name from other capitalised words, without a list of names."""

from codeeraser.scan.detectors.names import word_set, words_of
from codeeraser.scan.expressions import expression

WORD = r"[^\W\d_]{1,24}+(?:['\u2019-](?!s\b)[^\W\d_]{1,24}+){0,2}"
NAME = expression(rf"{WORD}\.?(?:,? {WORD}\.?){{0,4}}")
PARTICLES = word_set("de del della di da dos du la le van von der den bin al el y")
NOBODY = word_set(
    "name names first last given family middle full surname nom nombre nome vorname nachname "
    "doe test tester user admin administrator foo bar baz example sample string none null unknown "
    "anonymous your my the of and required optional default true false text customer guest team "
    "support inc ltd llc gmbh corp company address billing shipping contact developers authors "
    "project foundation software bot service system account field value"
)


def is_name(name: str, *, whole: bool) -> bool:
    """A whole name has two words, in a script that has capitals."""
    words = [word for word in name.split() if word not in PARTICLES]
    if len(name) < 2 or not NAME.fullmatch(name) or NOBODY.intersection(words_of(name)):
        return False
    if not words or any(word[0].islower() for word in words):
        return False
    return not whole or len(words) > 1 or name.lower() == name.upper()
