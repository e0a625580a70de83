"""Where a value ends, once it is known where it starts."""

import re
from typing import NamedTuple

from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.filetypes import Dialect, FileType
from codeeraser.scan.lines import line_start

LONGEST = 4096

OPENING = re.compile(r"""(?:[bBrRuUfFLN@$]{1,2}|r\#)?(\"\"\"|'''|\\{0,3}["'`]|&quot;)""")
# What follows a quote that closes a string, as in `"password=" + x + "&y"`.
_BETWEEN_STRINGS = re.compile(r"\s*[+.,%]\s|\+[\w.]+\+$|[,;)][\w.,()]*[=:(]$")
_AFTER_DOUBLED = re.compile(r"(?:''[^\s']{1,128}+){1,8}(?=')")
_STARTS_LINE = re.compile(r"[ \t]*(?:[#;]+ ?|- |export |set |ENV |ARG |//\S+:)?")
_REST_OF_LINE = re.compile(r"[^\r\n]+")
_AFTER_VALUE = re.compile(r"[ \t](?:[#;]|//|\\$|&&|[\w.-]+=)|;(?:[A-Za-z][A-Za-z ]{2,30}=|\s*$)")
_YAML_NODE = re.compile(r"\*[A-Za-z_-]+$|![A-Za-z]+(?: |$)|[\[{].*[\]},]$|# ")
_IN_QUERY = re.compile(r"""[^\s"'`&#<>\\)\]]+""")
_IN_CONNECTION_STRING = re.compile(r"""[^\s"'`;\\]+""")
_WORD = re.compile(
    r"""(?:[^\s"'`\\;&]++|\\[!$#&;*?()]|[;&](?![A-Za-z][\w ]{1,30}=|[\s&"']|$)){1,16}+"""
)


class Value(NamedTuple):
    start: int
    end: int
    quoted: bool
    # The form leaves no doubt that this is the name's value, and that it is no variable.
    certain: bool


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
    else:
        pattern = _IN_CONNECTION_STRING if before.endswith(";") else _WORD
    if not (match := pattern.match(text, at, at + LONGEST)):
        return None
    value = match[0]
    # ODBC quotes with braces, which around a name are a template.
    if before.endswith(";") and value[0] + value[-1] == "{}" and looks_random(value[1:-1]):
        return Value(at + 1, at + len(value) - 1, quoted=False, certain=False)
    if before.endswith("${"):
        value = value.partition("}")[0]
    elif not (starts_line and in_shell):
        if in_shell and not re.search("[\"'#]|ENV ", before):
            value = value.partition("|")[0]
        value = _without_punctuation(value)
    assigned = in_shell and text[at - 1] == "=" and "#" not in before
    certain = assigned or before.endswith(("ENV ", "${"))
    return Value(at, at + len(value), quoted=False, certain=certain)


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
