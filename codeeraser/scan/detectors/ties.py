"""The written forms that tie a value to its name, in any language or none."""

import re
from collections.abc import Iterator

from codeeraser.scan.detectors.extents import (
    OPENING,
    Value,
    bare_value,
    byte_array,
    element_value,
    quoted_value,
)
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect, FileType
from codeeraser.scan.text.lines import line_start

# A quote may be escaped, as in a notebook or any other code inside a string.
_Q = r"""(?:\\{0,3}["'`]|&quot;)"""
_S = r"[ \t]{0,80}+"
_GAP = r"(?:\s|\\[nr]){0,160}+"
_TYPE = r"(?:&(?:'static )?)?[A-Za-z][\w.]{0,30}+(?:[\[<][\w., ]{1,30}[\]>])?\??(?: \| \w{1,20})?"
_COMMENT = rf"(?:\#[^\r\n]{{0,160}}+{_GAP})"
_ATTRIBUTES = r"""(?:\ [\w:]{1,30}="[^"<>]{0,80}"){0,4}"""
_DESCRIBING = r"(?i:type|description|noecho|required|m(?:in|ax)length|allowedpattern)"
# pair      name: PASSWORD, value: x        element   <password>x</password>
# typed     password: str = "x"             sign      password = x
# argument  getenv("PASSWORD", "x")         call      setPassword("x")
# item      - --password ⏎ - x              typing    find("#password").fill("x")
# option    set PASSWORD --value x          beside    strcmp(password, "x")
# space     --password x                    declared  password: ⏎ type: string ⏎ default: x
_TIE = expression(
    rf"""(?P<pair>{_Q}?,?{_GAP}{_COMMENT}?{_Q}?(?i:(?:android:|Parameter)?value){_Q}?{_S}[:=]{_S})
    |(?P<declared>:{_GAP}(?:{_DESCRIBING}:[^\r\n]{{1,200}}+{_GAP}){{1,6}}[Dd]efault:{_S})
    |(?P<element>(?:</(?:key|name)>{_GAP}<(?:string|value)|{_Q}>{_GAP}<value|{_Q}?{_ATTRIBUTES})
        >{_GAP}(?:<!\[CDATA\[)?
        (?=[^<>\r\n]{{1,4096}}+(?:\s{{0,160}}</|(?<=\]\])>)))
    |(?P<typed>(?:\??{_S}:{_S}{_TYPE}|\ string|\ As\ String|\[\w{{0,20}}\]){_S}={_GAP}
        (?=\w?{_Q}|[{{\[]|new\ ))
    |(?P<sign>{_Q}?(?:\]|\*\*)?{_S}
        (?::?:=|=>|[=!]==?|<-|(?:\?\??|\|\|)=|:-(?=\S)|=|\uff1a|:(?!:)(?:\*\*\ )?){_S})
    |(?P<argument>(?:{_Q}?\])?{_Q}
        (?:,{_GAP}(?:(?:default|with|value){_S}[=:]{_S})?|\)\ \{{\ )(?=\w?{_Q}))
    |(?P<typing>(?:{_Q}?\])?{_Q}\){{1,2}}{_GAP}(?:\.clear\(\))?\.
        (?:(?i:fill|type|send_?keys|val|set_?value|set)(?:Async)?\(|value\ ?=\ ?)(?=\w?{_Q}))
    |(?P<beside>,{_S}(?:<<)?(?={_Q}))
    |(?P<option>{_Q}?\ (?:--type\ \w{{1,20}}\ )?(?:--value|--body|-b|--secret-string)[\ =]
        |{_Q}\ (?={_Q}))
    |(?P<call>\({_S}(?=\w?{_Q}))
    |(?P<item>(?:\r\n?|\n){_S}-\ )
    |(?P<space>[ \t]{{1,80}}+)""",
    re.VERBOSE,
)
_NEXT_LINE = expression(r"(?:\\?(?:\r\n?|\n)[ \t]{1,160}+)")
_YAML_PREAMBLE = expression(r"(?:(?:&[\w-]{1,60}|!!str|!!binary)[ \t]+){0,2}")
_YAML_BLOCK = expression(
    r"(?:[|>][-+]?)?[ \t]{0,80}(?:\r\n?|\n)([ \t]{1,160})"
    r"(\S{1,4096}+)(?<!:)[ \t]*+(?:\r\n?|\n|\Z)(?!\1\S)"
)
_BEFORE_QUOTE = expression(
    r"(?i)(?:^|[{;]|\b(?:define|set|with|login|encrypted|def|(?:user|role) \w+))\s*\$?$|[{ ]:$"
)
_BEFORE_WORD = (
    *("--", " -", "ENV ", "setenv ", "setx ", "set -x ", "_header "),
    *("config set ", "secret set ", "secrets set ", "configure set ", "git config ", "--global "),
)
_LAST_WORD = expression(r"\S{1,512}+[ \t]*(?:[\r\n]|\Z)")
_VALUE_FIRST = expression(
    r"""(?:- |\{\s*"?|\s)value"?\s?[:=]\s?(["']?)([^\s"']+)\1,?"""
    r"""\s+"?(?:name|key)"?\s?[:=]\s?["']?$"""
)
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")
_NAMES_A_PAIR = expression(r"""(?:name|key)"?\s?[:=]\s?["']?$""")
# By far the commonest thing after `token =` in code.
_VARIABLE = expression(r"[a-z_.]{0,40}+(?:[\s(\[,)]|None\b)")
_TAKES_THE_VALUE = expression(
    r"(?:^|\.)(?:(?i:set|with|passw)\w*|equals\w*|Equals"
    r"|(?i:(?:api|access|auth|bearer|client|consumer|secret)_?(?:key|secret|token)))$"
)
# `get("name", x)`, `set("section", "name", x)`, `["--name", x]` and `fill("input#name", x)`.
_BEFORE_ARGUMENT = expression(
    r"""(?:\(\s*|(?:\bset\(|Field[ (]|resValue[ (])["'][\w.-]+["'], ?|["'](?=-)|fill_in )"""
    r"""[\\"'`-]*$|(?i:fill|type|set_?value|send_?keys)\w*\(["'`][\w\ \#.>\[=\\"'-]*$"""
)
# A comparison, and a tuple of Erlang's.
_BEFORE_BESIDE = expression(r"(?i)(?:(?:cmp|equals?|compare|compare_digest)\([$&*]?|\{)$")
_HTML_ATTRIBUTE = expression(r"""\b(?:class|id|for|href|type)=["'][^"'<>]*$""")
# A here-document of one word, and Ruby's `%q(x)`.
_DELIMITED = expression(
    r"""<<[<~-]?["']?(\w{1,30}+)["']?(?:\.\w{1,20}){0,2}\s{1,160}+(?P<word>\S{1,4096}+)\s{1,160}+\1\b
    |%[qQ][({\[](?P<inside>[^\s)}\]]{1,4096}+)[)}\]]""",
    re.VERBOSE,
)
_JSON_NUMBER = expression(r"\d++(?=\s*[,}])")
_NEXT_CELL = expression(r"\| +")
_LIST_ITEM = expression(rf"""{_S}(?:\r\n?|\n){_S}-\ (["']?)([^\s"']{{1,4096}}+)\1(?!\S)""")
# With § for the name, as in `hidden ? "password" : "text1"`, `"AWS::Api::Key": "…"` and
# `arn:…:secret:db-Ab12Cd`, and `s3://KEY:SECRET@…`.
_COLON_OF_ANOTHER = expression(r"""(?:\? ?["']§["'] ?|::§["']|(?::|//)§(?=:$)):\s*$""")


def value_after(text: str, start: int, end: int, file: FileType) -> Value | None:
    """The value that is written after the name at `text[start:end]`."""
    if (tie := _TIE.match(text, end)) is None:
        return None
    form, at = tie.lastgroup, tie.end()
    if form == "space":
        return _after_space(text, start, end, at, file)
    if form == "element":
        in_markup = _HTML_ATTRIBUTE.search(text, max(0, start - 80), start)
        return None if in_markup else element_value(text, at)
    if form in ("call", "typing"):
        is_tied = form == "typing" or _TAKES_THE_VALUE.search(text[start:end])
        return quoted_value(text, at) if is_tied else None
    if form == "argument":
        before = text[max(0, start - 40) : start]
        # Gradle hands a string to Java with its quotes.
        at += text.startswith(('"\\"', "'\""), at)
        value = quoted_value(text, at) if _BEFORE_ARGUMENT.search(before) else None
        return value and value._replace(certain=bool(re.search("(?i)env|define", before[-24:])))
    if form == "beside":
        is_tied = _BEFORE_BESIDE.search(text, max(0, start - 20), start)
        value = quoted_value(text, at) if is_tied else None
        return value if value and not text.startswith(":", value.end + 1) else None
    if form == "option":
        if "-" not in tie[0] and " set " not in text[line_start(text, start, start - 80) : start]:
            return None
        return quoted_value(text, at) or bare_value(text, at, at, file, paired=False)
    if form == "item":
        is_option = text.endswith("- --", 0, start) and not text.startswith("-", at)
        return next(values_listed(text, end), None) if is_option else None
    if ":" in tie[0] and _COLON_OF_ANOTHER.search(f"{text[max(0, start - 3) : start]}§{tie[0]}"):
        return None
    return _after_sign(text, start, tie, file)


def _after_sign(text: str, start: int, tie: re.Match[str], file: FileType) -> Value | None:
    at, is_code = tie.end(), file.dialect is Dialect.CODE
    if file.dialect is Dialect.CONFIG and (preamble := _YAML_PREAMBLE.match(text, at)):
        at = preamble.end()
        if ":" in tie[0] and (block := _YAML_BLOCK.match(text, at)):
            bare = Value(*block.span(2), quoted=False, certain=True)
            return quoted_value(text, bare.start) or bare
    if is_code and (wrap := _NEXT_LINE.match(text, at)):
        return quoted_value(text, wrap.end())
    if OPENING.match(text, at):
        return quoted_value(text, at)
    in_json = '":' in tie[0] and (file.dialect is Dialect.PROSE or file.grammar == "json")
    if in_json and (number := _JSON_NUMBER.match(text, at)):
        return Value(*number.span(), quoted=False, certain=True)
    if is_code and (array := byte_array(text, at)):
        return array
    if is_code and _VARIABLE.match(text, at):
        return None
    if is_code and (literal := _DELIMITED.match(text, at)):
        return Value(*literal.span(literal.lastgroup or 0), quoted=True, certain=True)
    return bare_value(text, start, at, file, paired=tie.lastgroup in ("pair", "declared"))


def values_listed(text: str, at: int) -> Iterator[Value]:
    """The items of the YAML list that starts on the line after `at`."""
    while item := _LIST_ITEM.match(text, at):
        yield Value(*item.span(2), quoted=bool(item[1]), certain=False)
        at = item.end()


def value_before(text: str, start: int) -> Value | None:
    """The value of a name-and-value pair that is written value first."""
    if not _NAMES_A_PAIR.search(text, max(0, start - 10), start):
        return None
    pair = _VALUE_FIRST.search(text, max(0, start - 300), start)
    return Value(*pair.span(2), quoted=bool(pair[1]), certain=False) if pair else None


def _after_space(text: str, start: int, end: int, at: int, file: FileType) -> Value | None:
    if OPENING.match(text, at):
        return quoted_value(text, at) if _takes_quote(text, start, end) else None
    # A row of a table.
    is_password = file.dialect is Dialect.PROSE and text[start:end].lower() == "password"
    if is_password and (link := _NEXT_CELL.match(text, at)):
        at = link.end()
        value = quoted_value(text, at) or bare_value(text, start, at, file, paired=False)
        return value and value._replace(certain=False)
    # Java's properties and many .conf files need no sign.
    indent = text[line_start(text, start, start - 80) : start]
    starts_line = not indent or (indent.isspace() and not file.grammar)
    is_setting = file.dialect is Dialect.CONFIG and starts_line and _LAST_WORD.match(text, at)
    if is_setting or _takes_word(text, start, end):
        return bare_value(text, start, at, file, paired=False)
    return None


def _takes_quote(text: str, start: int, end: int) -> bool:
    """As `_takes_word`, and also a C macro, SQL, or a line of a Gradle or Ruby DSL."""
    before = text[line_start(text, start, start - 80) : start]
    is_macro = text[start:end].isupper()
    return bool(is_macro or _BEFORE_QUOTE.search(before)) or _takes_word(text, start, end)


def _takes_word(text: str, start: int, end: int) -> bool:
    """Whether a space is enough after this name: an option, a Dockerfile's ENV, a directive."""
    before, name = text[max(0, start - 80) : start], text[start:end]
    in_npmrc = before.endswith(":") and "config set //" in before
    in_netrc = name == "password" and re.search(r"\b(?:login|machine)\s+\S+\s+$", before)
    return bool(in_npmrc or in_netrc) or before.endswith(_BEFORE_WORD) or name in _DIRECTIVES
