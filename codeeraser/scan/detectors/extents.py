"""Where a value ends, once it is known where it starts."""

import re
from typing import NamedTuple

from codeeraser.scan.detectors.randomness import is_generated, looks_random
from codeeraser.scan.text.encoded import ENTITY_IN_A_VALUE, LONGEST
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect, FileType
from codeeraser.scan.text.lines import line_start

OPENING = expression(r"""(?:[bBrRuUfFLN@$]{1,2}|r\#)?(\"\"\"|'''|\\{0,3}["'`]|&quot;)""")
# What follows a quote that closes a string, as in `"password=" + x + "&y"`.
_BETWEEN_STRINGS = expression(r"\s*[+.,%]\s|\+[\w.]+\+$|[,;)][\w.,()$?]*[=:(]$")
_AFTER_DOUBLED = expression(r"(?:''[^\s']{1,128}+){1,8}(?=')")
_STARTS_LINE = expression(r"[ \t]*(?:[#;]+ ?|- |export |set |ENV |ARG |//\S+:)?")
_REST_OF_LINE = expression(r"[^\r\n]+")
_AFTER_VALUE = expression(r"[ \t](?:[#;]|//|\\$|&&|[\w.-]+=)|;(?:[A-Za-z][A-Za-z ]{2,30}=|\s*$)")
_YAML_NODE = expression(r"\*[A-Za-z_-]+$|![A-Za-z]+(?: |$)|[\[{].*[\]},]$|# ")
_IN_QUERY = expression(r"""[^\s"'`&#<>\\)\]]+""")
_IN_FIELD = rf"""(?:{ENTITY_IN_A_VALUE}|(?!&quot;|&apos;|</)[^\s"'`;\\])"""
_IN_CONNECTION_STRING = expression(f"{_IN_FIELD}+")
_CONNECTION_VALUE = expression(
    rf"""(?:\{{[^\s{{}}"]{{1,256}}+\}}|{_IN_FIELD}{{1,256}}+)(?=[;"'`&]|</|\\"|[\r\n]|\Z)"""
)
_SETTING = (
    r"(?i:server|host|port|source|user(?: id|name)?|uid|database|catalog|driver|dsn|encrypt)="
)
_SETTING_BEFORE = expression(rf"""{_SETTING}[^;"']*+;(?:[\w ]{{1,30}}=[^;"']*+;)*+ ?$""")
_SETTING_AFTER = expression(rf"; ?{_SETTING}")
_WORD = expression(
    r"""(?:[^\s"'`\\;&]++|\\[!$#&;*?()]|[;&](?![A-Za-z][\w ]{1,30}=|[\s&"']|$)){1,16}+"""
)
_MORE_OF_TOKEN = expression(r"(?:[._~+=|-]{1,2}|%[0-9A-F]{2})(?![a-z]+_)([A-Za-z0-9]{1,512}+)")
# A key written as numbers, with what turns them into bytes.
_BYTE = r"(?:\(byte\) ?)?-?(?:0[xX][0-9a-fA-F]{1,2}|\d{1,3})"
_BYTE_ARRAY = expression(
    r"(?:(?:new )?[\w.]{0,20}(?:\[\w{0,3}\]\w{0,5})? ?\(?[{\[]|byteArrayOf\()\s{0,80}+"
    rf"((?:{_BYTE},\s{{0,80}}+){{15,127}}{_BYTE}),?\s{{0,80}}+[}}\])]"
)


class Value(NamedTuple):
    start: int
    end: int
    quoted: bool
    # The form leaves no doubt that this is the name's value, and that it is no variable.
    certain: bool
    # It is a list of bytes.
    numbers: bool = False


def quoted_value(text: str, at: int) -> Value | None:
    """The inside of the string of one line that opens at `at`."""
    if not (opening := OPENING.match(text, at)):
        return None
    quote, start = opening[1], opening.end()
    if (end := _closing(text, quote, start)) < 0:
        return None
    if quote in ('"""', "'''"):
        start, end = _stripped(text, start, end)
    value = text[start:end]
    if "\n" in value or "\r" in value or _BETWEEN_STRINGS.match(value):
        return None
    if {"f", "F", "$"} & set(opening[0]) and re.search(r"\{[^{}]+\}", value):
        return None
    return Value(start, end - 2 if value.endswith("\\n") else end, quoted=True, certain=True)


def token_end(text: str, start: int, end: int) -> int:
    """Providers lengthen their formats, so random characters after a token are more of it."""
    at = end
    for _ in range(8):
        if not (more := _MORE_OF_TOKEN.match(text, at)) or more[1].startswith(
            text[start : start + 3]
        ):
            break
        at = more.end()
        if len(more[1]) >= 6 and looks_random(more[1]) and not more[1].isalpha():
            end = at
    # Markdown's emphasis.
    while start > 0 and text[start - 1] == "_" == text[end - 1]:
        start, end = start - 1, end - 1
    return end


def byte_array(text: str, at: int) -> Value | None:
    array = _BYTE_ARRAY.match(text, at)
    return Value(*array.span(1), quoted=False, certain=True, numbers=True) if array else None


def element_value(text: str, at: int) -> Value:
    """The text of an XML element."""
    end = text.find("]]>" if text.endswith("[CDATA[", 0, at) else "<", at, at + 2 * LONGEST)
    return Value(*_stripped(text, at, max(at, end)), quoted=True, certain=True)


def bare_value(text: str, name: int, at: int, file: FileType, *, paired: bool) -> Value | None:
    """A value without quotes. What is before its name says what ends it."""
    before = text[line_start(text, name, name - 200) : name]
    starts_line = (paired and "{" not in before) or _STARTS_LINE.fullmatch(before)
    in_shell = file.dialect is Dialect.SHELL
    if file.dialect is Dialect.CONFIG and starts_line:
        # In YAML, `NAME=value` is a line of a script, and a command may follow.
        in_script = file.grammar == "yaml" and text[at - 1] == "="
        commented = before.lstrip().startswith(("#", ";"))
        return _to_end_of_line(text, at, one_word=in_script, commented=commented)
    if before.endswith(("?", "&", "&amp;")):
        pattern = _IN_QUERY
    elif text[at - 1] == "=" and (field := _in_connection_string(text, before, at)):
        return field
    else:
        pattern = _IN_CONNECTION_STRING if before.endswith(";") else _WORD
    if not (match := pattern.match(text, at, at + LONGEST)):
        return None
    value = match[0]
    if before.endswith("${"):
        value = value.partition("}")[0]
    elif not (starts_line and in_shell):
        if in_shell and not re.search("[\"'#]|ENV ", before):
            value = _before_pipe(value)
        value = _without_punctuation(value)
    assigned = in_shell and text[at - 1] == "=" and "#" not in before
    certain = assigned or before.endswith(("ENV ", "${"))
    return Value(at, at + len(value), quoted=False, certain=certain)


def _in_connection_string(text: str, before: str, at: int) -> Value | None:
    """Among a database's settings, only a semicolon or the string's end closes a value."""
    if not (field := _CONNECTION_VALUE.match(text, at)):
        return None
    if not (_SETTING_BEFORE.search(before) or _SETTING_AFTER.match(text, field.end())):
        return None
    # ODBC quotes with braces, which around a name are a template.
    is_braced = field[0][0] + field[0][-1] == "{}" and looks_random(field[0][1:-1])
    return Value(at + is_braced, field.end() - is_braced, quoted=False, certain=True)


def _to_end_of_line(text: str, at: int, *, one_word: bool, commented: bool) -> Value | None:
    if not (rest := _REST_OF_LINE.match(text, at, at + LONGEST)):
        return None
    tail = _AFTER_VALUE.search(rest[0])
    value = rest[0][: tail.start() if tail else None].rstrip()
    if _YAML_NODE.match(value):
        return None
    if one_word and not value.startswith(("$", "{{")):
        value = re.split(r";?\s", value, maxsplit=1)[0]
    return Value(at, at + len(value), quoted=False, certain=not commented)


def _before_pipe(value: str) -> str:
    first, _, rest = value.partition("|")
    return value if len(rest) >= 8 and is_generated(rest) else first


def _without_punctuation(value: str) -> str:
    value = re.split(r"</|,[A-Za-z]{3,}=", value, maxsplit=1)[0].rstrip(",.:")
    for opener, closer in ("()", "[]", "{}"):
        if opener not in value:
            value = value.rstrip(closer).rstrip(",")
    return value


def _closing(text: str, quote: str, start: int) -> int:
    end = text.find(quote, start, start + LONGEST)
    for _ in range(8):
        if end <= start or text[end - 1] != "\\" or text[end - 2] == "\\":
            break
        escaped, end = end, text.find(quote, end + 1, start + LONGEST)
        if end < 0 or "\n" in text[escaped:end]:
            return escaped  # a raw string that ends in a backslash
    # SQL and YAML escape a quote by doubling it.
    if quote == "'" and end > start and (rest := _AFTER_DOUBLED.match(text, end)):
        return rest.end()
    return end


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    value = text[start:end]
    start += len(value) - len(value.lstrip())
    return start, start + len(value.strip())
