"""The written forms that tie a value to its name, in any language or none."""

import re

from codeeraser.scan.detectors.extents import (
    OPENING,
    Value,
    bare_value,
    element_value,
    quoted_value,
)
from codeeraser.scan.filetypes import Dialect
from codeeraser.scan.lines import line_start

# A quote may be escaped, as in a notebook or any other code inside a string.
_Q = r"""(?:\\{0,3}["'`]|&quot;)"""
_S = r"[ \t]{0,80}+"
_GAP = r"(?:\s|\\[nr]){0,160}+"
_TYPE = r"(?:&(?:'static )?)?[A-Za-z][\w.]{0,30}+(?:[\[<][\w., ]{1,30}[\]>])?\??(?: \| \w{1,20})?"
# pair      name: PASSWORD, value: x        element   <password>x</password>
# typed     password: str = "x"             sign      password = x
# argument  getenv("PASSWORD", "x")         call      setPassword("x")
# space     --password x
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
_NEXT_LINE = re.compile(r"(?:\\?(?:\r\n?|\n)[ \t]{1,160}+)")
_YAML_PREAMBLE = re.compile(r"(?:(?:&[\w-]{1,60}|!!str|!!binary)[ \t]+){0,2}")
_YAML_BLOCK = re.compile(
    r"(?:[|>][-+]?)?[ \t]{0,80}(?:\r\n?|\n)([ \t]{1,160})"
    r"(\S{1,4096}+)(?<!:)[ \t]*+(?:\r\n?|\n|\Z)(?!\1\S)"
)
_BEFORE_QUOTE = re.compile(r"(?i)(?:^|[{;]|\b(?:define|set|with|login|encrypted|def))\s*\$?$")
_LAST_WORD = re.compile(r"\S{1,512}+[ \t]*(?:[\r\n]|\Z)")
_VALUE_FIRST = re.compile(
    r"""(?:- |\{\s*"?|\s)value"?\s?[:=]\s?(["']?)([^\s"']+)\1,?"""
    r"""\s+"?(?:name|key)"?\s?[:=]\s?["']?$"""
)
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")
_NAMES_A_PAIR = re.compile(r"""(?:name|key)"?\s?[:=]\s?["']?$""")
# By far the commonest thing after `token =` in code.
_VARIABLE = re.compile(r"[a-z_.]{0,40}+(?:[\s(\[,)]|None\b)")
_TAKES_THE_VALUE = re.compile(r"(?:^|\.)(?:(?i:set|with|passw)\w*|equals\w*|Equals)$")
# `hidden ? "password" : "text1"`, `"AWS::Api::Key": "…"` and `arn:…:secret:db-Ab12Cd`.
_COLON_OF_ANOTHER = re.compile(r"""(?:\? ?["']§["'] ?|::§["']|:§(?=:$)):\s*$""")


def value_after(text: str, start: int, end: int, dialect: Dialect) -> Value | None:
    """The value that is written after the name at `text[start:end]`."""
    if (tie := _TIE.match(text, end)) is None:
        return None
    form, at = tie.lastgroup, tie.end()
    if form == "space":
        return _after_space(text, start, end, at, dialect)
    if form == "element":
        return element_value(text, at)
    if form == "call":
        return quoted_value(text, at) if _TAKES_THE_VALUE.search(text[start:end]) else None
    if form == "argument":
        before = text[max(0, start - 24) : start].rstrip("\"'`\\ \t\r\n-")
        value = quoted_value(text, at) if before.endswith("(") else None
        return value and value._replace(certain=bool(re.search("(?i)env|define", before)))
    if ":" in tie[0] and _COLON_OF_ANOTHER.search(f"{text[max(0, start - 3) : start]}§{tie[0]}"):
        return None
    if dialect is Dialect.CONFIG and (preamble := _YAML_PREAMBLE.match(text, at)):
        at = preamble.end()
        if ":" in tie[0] and (block := _YAML_BLOCK.match(text, at)):
            bare = Value(*block.span(2), quoted=False, certain=True)
            return quoted_value(text, bare.start) or bare
    if dialect is Dialect.CODE and (wrap := _NEXT_LINE.match(text, at)):
        return quoted_value(text, wrap.end())
    if OPENING.match(text, at):
        return quoted_value(text, at)
    if dialect is Dialect.CODE and _VARIABLE.match(text, at):
        return None
    return bare_value(text, start, at, dialect, paired=form == "pair")


def value_before(text: str, start: int) -> Value | None:
    """The value of a name-and-value pair that is written value first."""
    if not _NAMES_A_PAIR.search(text, max(0, start - 10), start):
        return None
    pair = _VALUE_FIRST.search(text, max(0, start - 300), start)
    return Value(*pair.span(2), quoted=bool(pair[1]), certain=False) if pair else None


def _after_space(text: str, start: int, end: int, at: int, dialect: Dialect) -> Value | None:
    if OPENING.match(text, at):
        return quoted_value(text, at) if _takes_quote(text, start, end) else None
    # Java's properties and many .conf files need no sign.
    is_setting = (
        dialect is Dialect.CONFIG
        and line_start(text, start, start - 1) == start
        and _LAST_WORD.match(text, at)
    )
    if is_setting or _takes_word(text, start, end):
        return bare_value(text, start, at, dialect, paired=False)
    return None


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
