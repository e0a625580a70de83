"""The notation of positions.toml, turned into expressions."""

import re
from collections.abc import Iterator
from typing import Any

from codeeraser.scan.escapes import ENTITY_IN_A_VALUE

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
_SECRET_ARGUMENT = r"""(?:\[\]byte\(|[bu@])?\\?["'](?P<secret>[^\s"'\\]{1,128}+)\\?["']"""
_LAST = r"(?:,?\s{0,40}+\)|\.toCharArray)"


def position_rules(tables: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for programs, usage in tables["commands"]:
        rest = re.sub("|".join(_IN_COMMANDS), lambda sign: _IN_COMMANDS[sign[0]], usage)
        yield {
            "trigger": rf"(?:{programs})(?:\.exe)?[ \t]",
            "pattern": rf"(?<![A-Za-z0-9])(?:{programs})(?:\.exe)?{rest}",
            "check": "password",
            "reach": _REACH,
        }
    for place, check, names in tables["calls"]:
        callee = rf"(?:{'|'.join(map(re.escape, names.split()))})\("
        before, after = ("1,2", _LAST) if place == "last" else (place - 1, "")
        arguments = rf"\s{{0,40}}+(?:{_ARGUMENT}){{{before}}}{_SECRET_ARGUMENT}{after}"
        yield {"trigger": callee, "pattern": callee + arguments, "check": check, "reach": _REACH}
