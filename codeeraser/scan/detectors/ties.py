"""The written forms in which a value follows its name, in any language or none."""

import re
from typing import NamedTuple

from codeeraser.scan.filetypes import Dialect
from codeeraser.scan.lines import line_start

_LONGEST_BARE = 4096

# A quote may be escaped, as in a notebook or any other code inside a string.
_Q = r"""(?:\\{0,3}["'`]|&quot;)"""
_S = r"[ \t]{0,80}+"
_GAP = r"(?:\s|\\[nr]){0,160}+"
_TYPE = r"(?:&(?:'static )?)?[A-Za-z][\w.]{0,30}+(?:[\[<][\w., ]{1,30}[\]>])?\??(?: \| \w{1,20})?"
_TIE = re.compile(
    rf"""(?P<pair>{_Q}?,?{_GAP}{_Q}?(?i:value|ParameterValue){_Q}?{_S}[:=]{_S})
    |(?P<element>(?:</(?:key|name)>{_GAP}<(?:string|value)|{_Q}(?:>{_GAP}<value)?
        |(?:\ [\w:]{{1,30}}="[^"<>]{{0,80}}"){{0,4}})>{_GAP}(?:<!\[CDATA\[)?
        (?=[^<>\r\n]{{1,4096}}+(?:\s{{0,160}}</|(?<=\]\])>)))
    |(?P<typed>(?:\??{_S}:{_S}{_TYPE}|\ string|\ As\ String|\[\w{{0,20}}\]){_S}={_GAP}(?=\w?{_Q}))
    |(?P<sign>{_Q}?(?:\]|\*\*)?{_S}
        (?::?:=|=>|[=!]==?|<-|(?:\?\??|\|\|)=|:-(?=\S)|=|:(?!:)(?:\*\*\ )?){_S})
    |(?P<argument>{_Q}(?:,{_GAP}(?:default{_S}[=:]{_S})?|\)\ \{{\ )(?=\w?{_Q}))
    |(?P<call>\({_S}(?=\w?{_Q}))
    |(?P<space>[ \t]{{1,80}}+)""",
    re.VERBOSE,
)
_OPENING = re.compile(r"""(?:[bBrRuUfFLN@$]{1,2}|r\#)?(\"\"\"|'''|\\{0,3}["'`]|&quot;)""")
_NEXT_LINE = re.compile(r"(?:\\?(?:\r\n?|\n)[ \t]{1,160}+)")
_YAML_PREAMBLE = re.compile(r"(?:(?:&[\w-]{1,60}|!!str|!!binary)[ \t]+){0,2}")
_YAML_BLOCK = re.compile(
    r"(?:[|>][-+]?)?[ \t]{0,80}(?:\r\n?|\n)([ \t]{1,160})"
    r"(\S{1,4096}+)(?<!:)[ \t]*+(?:\r\n?|\n|\Z)(?!\1\S)"
)
_STARTS_LINE = re.compile(r"[ \t]*(?:[#;]+ ?|- |export |set |ENV |ARG |//\S+:)?")
_REST_OF_LINE = re.compile(rf"[^\r\n]{{1,{_LONGEST_BARE}}}")
_AFTER_VALUE = re.compile(
    r"[ \t]+(?:[#;]|//|\\$|&&|[\w.-]+=)|;(?:[A-Za-z][A-Za-z ]{2,30}=|[ \t]*$)"
)
_BARE = {
    "url": re.compile(r"""[^\s"'`&#<>\\)\]]{1,512}+"""),
    "list": re.compile(r"""[^\s"'`;\\]{1,512}+"""),
    "word": re.compile(r"""(?:[^\s"'`\\;&]++|[;&](?![A-Za-z][\w ]{1,30}=|[\s&"']|$)){1,16}+"""),
}
_BEFORE_QUOTE = re.compile(r"(?i)(?:^|[{;]|\b(?:define|set|with|login|encrypted|def))\s*\$?$")
_LAST_WORD = re.compile(r"\S{1,512}+[ \t]*(?:[\r\n]|\Z)")
_VALUE_FIRST = re.compile(
    r"""(?:- |\{\s*"?|\s)value"?\s?[:=]\s?(["']?)([^\s"']+)\1,?"""
    r"""\s+"?(?:name|key)"?\s?[:=]\s?["']?$"""
)
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")


class Tied(NamedTuple):
    start: int
    end: int
    quoted: bool
    # The form leaves no doubt that this is the name's value, and that it is no variable.
    certain: bool


def value_after(text: str, start: int, end: int, dialect: Dialect) -> Tied | None:
    """The value that is written after the name at `text[start:end]`."""
    tie = _TIE.match(text, end)
    if tie is None:
        return None
    form, at = tie.lastgroup, tie.end()
    if form == "element":
        return _element(text, at)
    if form == "call" and not re.search(
        r"(?:^|\.)(?:(?i:set|with|passw)\w*|equals\w*|Equals)$", text[start:end]
    ):
        return None
    # Part of a resource's name: `arn:aws:secretsmanager:…:secret:db-Ab12Cd`.
    if tie[0] == ":" and text[start - 1 : start] == ":":
        return None
    if form == "argument":
        before = text[max(0, start - 24) : start].rstrip("\"'`\\ \t\r\n-")
        quoted = _quoted(text, at) if before.endswith("(") else None
        return quoted and quoted._replace(certain=bool(re.search("(?i)env|define", before)))
    if dialect is Dialect.CONFIG and (preamble := _YAML_PREAMBLE.match(text, at)):
        at = preamble.end()
        if ":" in tie[0] and (block := _YAML_BLOCK.match(text, at)):
            return _quoted(text, block.start(2)) or Tied(*block.span(2), False, True)
    if dialect is Dialect.CODE and (wrap := _NEXT_LINE.match(text, at)):
        return _quoted(text, wrap.end()) if form == "sign" else None
    if _OPENING.match(text, at):
        return _quoted(text, at) if form != "space" or _takes_quote(text, start, end) else None
    if form == "space" and not _takes_word(text, start, end):
        # Java's properties and many .conf files need no sign.
        alone = line_start(text, start, start - 1) == start and _LAST_WORD.match(text, at)
        if not (dialect is Dialect.CONFIG and alone):
            return None
    return _bare(text, start, at, dialect, paired=form == "pair")


def value_before(text: str, start: int) -> Tied | None:
    """The value of a name-and-value pair that is written value first."""
    floor = max(0, start - 300)
    if text.find("value", floor, start) < 0 or not (
        pair := _VALUE_FIRST.search(text, floor, start)
    ):
        return None
    return Tied(*pair.span(2), bool(pair[1]), False)


def _quoted(text: str, at: int) -> Tied | None:
    if not (opening := _OPENING.match(text, at)):
        return None
    quote, start = opening[1], opening.end()
    end = text.find(quote, start, start + _LONGEST_BARE)
    for _ in range(8):
        if end <= start or text[end - 1] != "\\" or text[end - 2] == "\\":
            break
        escaped, end = end, text.find(quote, end + 1, start + _LONGEST_BARE)
        if end < 0 or "\n" in text[escaped:end]:
            end = escaped  # a raw string that ends in a backslash
            break
    if end < 0:
        return None
    if len(quote) == 3 and quote[0] != "\\":
        start, end = _stripped(text, start, end)
    value = text[start:end]
    if "\n" in value or "\r" in value:
        return None
    if {"f", "F", "$"} & set(opening[0]) and re.search(r"\{[^{}]+\}", value):
        return None
    # `"password=" + x + "&y"`: this quote closes a string.
    if re.match(r"\s*[+.,%]\s|\+[\w.]+\+$|[,;)][\w.,()]*[=:(]$", value):
        return None
    return Tied(start, end - 2 if value.endswith("\\n") else end, True, True)


def _element(text: str, at: int) -> Tied:
    end = (
        text.index("]]>", at)
        if text.endswith("[CDATA[", 0, at) and "]]>" in text[at : at + 4100]
        else text.find("<", at)
    )
    return Tied(*_stripped(text, at, max(at, end)), True, True)


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    value = text[start:end]
    start += len(value) - len(value.lstrip())
    return start, start + len(value.strip())


def _takes_quote(text: str, start: int, end: int) -> bool:
    """As `_takes_word`, and also a C macro, SQL, or a line of a Gradle or Ruby DSL."""
    before = text[line_start(text, start, start - 80) : start]
    return (
        bool(_BEFORE_QUOTE.search(before))
        or text[start:end].isupper()
        or _takes_word(text, start, end)
    )


def _takes_word(text: str, start: int, end: int) -> bool:
    """Whether a space is enough after this name: an option, a Dockerfile's ENV, a directive."""
    before = text[max(0, start - 80) : start]
    return (
        before.endswith(("--", " -", "ENV ", "setenv ", "setx ", "config set "))
        or text[start:end] in _DIRECTIVES
        or (text[start:end] == "password" and bool(re.search(r"\blogin\s+\S+\s+$", before)))
    )


def _bare(text: str, name: int, at: int, dialect: Dialect, *, paired: bool) -> Tied | None:
    begin = line_start(text, name, name - 200)
    before = text[begin:name]
    starts_line = paired or _STARTS_LINE.fullmatch(before)
    if dialect is Dialect.CONFIG and starts_line and (rest := _REST_OF_LINE.match(text, at)):
        tail = _AFTER_VALUE.search(rest[0])
        value = (rest[0][: tail.start()] if tail else rest[0]).rstrip()
        # YAML's aliases, tags and collections.
        if re.match(r"\*[A-Za-z_-]+$|![A-Za-z]+(?: |$)|[\[{].*[\]},]$|# ", value):
            return None
        return Tied(at, at + len(value), False, not before.lstrip().startswith(("#", ";")))
    form = (
        "url"
        if before.endswith(("?", "&", "&amp;"))
        else "list"
        if before.endswith(";")
        else "word"
    )
    if not (bare := _BARE[form].match(text, at, at + _LONGEST_BARE // 4)):
        return None
    value = bare[0]
    if before.endswith("${"):
        value = value.partition("}")[0]
    elif not (starts_line and dialect is Dialect.SHELL):
        value = value.partition("</")[0].rstrip(",.:")
        for opener, closer in ("()", "[]", "{}"):
            if opener not in value:
                value = value.rstrip(closer).rstrip(",")
    assigned = dialect is Dialect.SHELL and text[at - 1] == "=" and "#" not in before
    return Tied(at, at + len(value), False, assigned or before.endswith(("ENV ", "${")))
