"""The notations of providers.toml and positions.toml, turned into expressions."""

import re
import string
from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

from codeeraser.scan.text.encoded import ENTITY_IN_A_VALUE

ALPHABETS = {
    "digit": "0-9",
    "hex": "0-9a-fA-F",
    "letter": "A-Za-z",
    "lower": "a-z0-9",
    "upper": "A-Z0-9",
    "alnum": "A-Za-z0-9",
    "word": "A-Za-z0-9_",
    "url": "A-Za-z0-9_-",
    "dotted": "A-Za-z0-9_.",
    "percent": "A-Za-z0-9%",
    "base64": "A-Za-z0-9+/",
}
_UUID = "<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>"
_PART = re.compile(r"<(\w+):(\d+)(\+|-\d+|)>|\(([^()]*)\)|([^<(]+)")
# Ordinary text seldom has this many literal characters of a format, or a few and then a field.
_LONGEST_INNER_FIELD = 600
_TELLING_LITERAL, _TELLING_FIELD = 6, 16
# Ordinary text has these too: an address, a UUID, or a word as in `secret_`.
_COMMON = re.compile(r"http|<uuid>|[a-z(|)-]{6,}[_.:-]?<")

# A command or a call may go on over several lines.
_REACH = 400
_GAP = r"(?:[ \t]|[\\^`](?:\r\n?|\n)){1,40}+"
_WORD = r"""(?:"[^"\r\n]{0,80}+"|'[^'\r\n]{0,80}+'|[^\s|;&]{1,80}+(?<!\\))"""
_SECRET_WORD = (
    r"""(?:"(?P<secret>[^"\r\n]{1,128}+)"|'(?P<secret2>[^'\r\n]{1,128}+)'"""
    rf"""|(?P<secret3>(?:{ENTITY_IN_A_VALUE}|[^\s"'`\\;|()]|\\[!$#&;*?()|]){{1,128}}+))"""
)
_IN_COMMANDS = {
    " … ": rf"{_GAP}(?:{_WORD}{_GAP}){{0,12}}?",
    "□": _WORD,
    " ": _GAP,
    "·": rf"(?:{_GAP})?(?!-|\d+:\d)",
    "§": _SECRET_WORD,
}
_STRING = r"""(?:"[^"\r\n]{0,200}+"|'[^'\r\n]{0,200}+')"""
_BRACKETED = r"[(\[{](?:[^()\[\]{}]{1,200}+|[(\[{][^()\[\]{}]{0,200}+[)\]}]){0,8}+[)\]}]"
_ARGUMENT = rf"""(?:[^,()\[\]{{}}"']{{1,120}}+|{_STRING}|{_BRACKETED}){{1,12}}+,\s{{0,40}}+"""
_AS_BYTES = r"(?:\[\]byte\(|[\w.]{0,40}\.GetBytes\(|[bu@])?"
_SECRET_ARGUMENT = rf"""{_AS_BYTES}\\?["'](?P<secret>[^\s"'\\]{{1,128}}+)\\?["']"""
_LAST = r"(?:,?\s{0,40}+\)|\.toCharArray)"

_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


class Field(NamedTuple):
    alphabet: str
    least: int
    most: int | None


# Literal text is a choice of one.
Part = Field | tuple[str, ...]


def parts_of(form: str) -> list[Part]:
    parts: list[Part] = []
    written = form.partition(" #")[0].replace("<uuid>", _UUID)
    for alphabet, least, more, choice, literal in _PART.findall(written):
        if alphabet:
            most = None if more == "+" else int(more[1:] or least)
            parts.append(Field(ALPHABETS[alphabet], int(least), most))
        else:
            parts.append((literal,) if literal else tuple(choice.split("|")))
    return parts


def pattern_of(form: str) -> str:
    """The group `body` is the longest field, which is the one that must be random."""
    *inner, last_part = parts_of(form)
    # An open field that more must follow would be read to its end from each of many starts.
    parts = [
        p._replace(most=p.most or _LONGEST_INNER_FIELD) if isinstance(p, Field) else p
        for p in inner
    ] + [last_part]
    body = max((part for part in parts if isinstance(part, Field)), key=lambda f: f.least)
    pattern = "".join(f"(?P<body>{_piece(p)})" if p is body else _piece(p) for p in parts)
    # Whatever follows a token cannot be more of its last field.
    last = parts[-1].alphabet if isinstance(parts[-1], Field) else "A-Za-z0-9"
    # Starting at each character of a long run would take time in its square.
    first = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt]))" if isinstance(parts[0], Field) else ""
    return f"{first}{pattern}(?![{last}])"


def trigger_of(form: str) -> str:
    """The shortest stretch from the first literal on that tells, so as to compile quickly."""
    parts, trigger, literals = parts_of(form), "", 0
    for part in parts[isinstance(parts[0], Field) :]:
        if not isinstance(part, Field):
            trigger += _piece(part)
            literals += min(map(len, part))
        elif part.least >= _TELLING_FIELD and literals > 1:
            return f"{trigger}[{part.alphabet}]{{{_TELLING_FIELD}}}"
        else:
            trigger += f"[{part.alphabet}]{{{part.least},{part.most or ''}}}"
        if literals >= _TELLING_LITERAL and not _COMMON.match(form):
            break
    return trigger


def pieces_of(form: str) -> tuple[str, list[bool]]:
    """An expression with a group for each part, and which of those are literal."""
    parts = parts_of(form)
    return "".join(f"({_piece(p)})" for p in parts), [not isinstance(p, Field) for p in parts]


def _piece(part: Part) -> str:
    if not isinstance(part, Field):
        return f"(?:{'|'.join(map(re.escape, part))})"
    is_open = part.most in (None, _LONGEST_INNER_FIELD)
    repeat = f"{{{part.least},{part.most or ''}}}{'+' if is_open else ''}"
    return f"[{part.alphabet}]{repeat}{'={0,2}' if part.alphabet == ALPHABETS['base64'] else ''}"


def position_rules(tables: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for programs, usage in tables["commands"]:
        rest = re.sub("|".join(_IN_COMMANDS), lambda sign: _IN_COMMANDS[sign[0]], usage)
        yield {
            "trigger": rf"(?:{programs})(?:\.exe)?[ \t]",
            "pattern": rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:{programs})(?:\.exe)?{rest}",
            "check": "password",
            "reach": _REACH,
        }
    for place, check, names in tables["calls"]:
        callee = rf"(?:{'|'.join(map(re.escape, names.split()))})\("
        before, after = ("1,2", _LAST) if place == "last" else (place - 1, "")
        arguments = rf"\s{{0,40}}+(?:{_ARGUMENT}){{{before}}}{_SECRET_ARGUMENT}{after}"
        yield {"trigger": callee, "pattern": callee + arguments, "check": check, "reach": _REACH}
    callee = rf"\b(?:{'|'.join(tables['characters'].split())})\(\s{{0,40}}+"
    yield {
        "trigger": r'"\.toCharArray',
        "pattern": rf"{callee}(?:{_ARGUMENT}){{0,2}}?{_SECRET_ARGUMENT}\.toCharArray",
        "check": "password",
        "reach": _REACH,
    }


def checksum_of(token: str, form: str) -> str | None:
    """What a token of that format should end in, if the format has a checksum."""
    match form.partition(" #")[2]:
        case "github":
            number = crc32(token.partition("_")[2][:-6].encode())
            return "".join(_BASE62[number // 62**place % 62] for place in reversed(range(6)))
        case "grafana":
            return crc32(token[:-9].encode()).to_bytes(4, "little").hex()
        case "atlassian":
            return f"{crc32(token[:-8].encode()):08X}"
    return None
