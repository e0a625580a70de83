"""Values that are secret because of the name they are given to."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import filterfalse
from typing import TYPE_CHECKING

from codeeraser.scan.detectors.doubts import is_doubtful
from codeeraser.scan.detectors.extents import Value
from codeeraser.scan.detectors.names import (
    ACCENTED,
    KEYWORDS,
    OTHER_PASSWORDS,
    OTHER_SECRETS,
    Kind,
    kind_of,
    means_password,
    word_set,
    words_of,
)
from codeeraser.scan.detectors.randomness import (
    UUID,
    is_generated,
    is_key_material,
    looks_random,
    spoken_share,
)
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.detectors.ties import value_after, value_before, values_listed
from codeeraser.scan.detectors.values import SHORTEST, is_another_name, is_secret, unescaped
from codeeraser.scan.syntax.literals import (
    Place,
    constant_part,
    names_around,
    names_given_to,
    place_of,
)
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect
from codeeraser.scan.text.lines import lines_holding

if TYPE_CHECKING:
    from tree_sitter import Tree

TRIGGER = f"(?i:{KEYWORDS.replace(' ', '|')})s?[^a-z);]"
# The prefilter sees each character outside ASCII as a question mark.
OTHER_SCRIPT_TRIGGER = r"""\?\?[\\"'\]*]{0,3} {0,40}(?:=>?|:|\?|>)[* ]{0,40}[ ->@-~]{6}"""

_LONGEST_NAME = 100
_NAME_CHARS = string.ascii_letters + string.digits + "_.-" + ACCENTED
_REST_OF_NAME = expression(rf"[A-Za-z0-9_.{ACCENTED}-]*+")
_IN_OTHER_SCRIPT = expression(f"{OTHER_PASSWORDS}|{OTHER_SECRETS}")
_NUMBER = expression(r"-?(?:0[xX][0-9a-fA-F]+|\d+)")
# How far after a name a literal is still worth a parse, and what it must look like.
_REACH = 240
NEARBY_LITERAL = expression(r"""(["'`])(?=[^\s"'`]{0,200}?[\dA-Z!@#])([^\s"'`{}()\\]{8,200}+)\1""")
_SCHEME = expression(r"(?i)(?:bearer|basic|token|bot) +|base64:")
_EXPANSION = expression(r"^\$\w+$|(?<![\\A-Za-z0-9])\$(?:[A-Z_]{3,}\d?|[a-z_]{3,}\d?|\d)\b")
_UNLIKE_A_NAME = expression(r"\d\d[^/.]*$|[!@#$%^&*?]|[a-z]\d[a-z].*\d|\d$")
_WORDS = expression(r"(?:[A-Z]?[a-z]*+[_.:{}$-]?)*+")
_COMMIT = expression(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REVISIONS = word_set("srcrev rev revision commit checksum")
_SEVERAL = expression(r"(?i)(?:passwords|secrets|api_?keys|(?:api|access|auth)_?tokens)$")
_EXPRESSION = expression(r"[&*!@$-]{0,2}[A-Za-z_][\w.:>$?-]*(?:[(\[<].*|[.,:)}\]]\W*[a-z_.]+\W.*)")


# Most keys and tokens in code have nothing like a value near them, and are most of a scan's work.
# So each is settled by one match, before its name is read.
# No quote and no digit on the rest of the line, and no more to come.
_ENDS_PLAINLY = r"""(?![\ \t=:?|]{1,8}(?:[^\s(._]{12}|<<|%[qQ]))
    (?:[^"'`&\d\r\n(]{1,80}+|\([^"'`&\d\r\n)]{0,120}+\)){0,8}+(?<![=\[{|?\\>])
    \r?\n(?!\s{0,160}+(?:[?:|."'`]|value))"""
# Under such a name, a value has eight characters and is more than joined words.
_JOINED = r"(?:[_./:-]*+(?:[A-Z]?[a-z]{2,11}+(?![a-z])|[A-Z]{2,11}+(?![a-z]))){1,12}+"
_NO_NAME = rf"""(?=[^\s"'`]{{8}})
    (?!{_JOINED}(?:[\s"'`]|[,)\]]{{1,4}}\s|[(\[][a-z_]*+[\s"',.)\]]))"""
_NEXT_VALUE = rf"""[\\\]=:?|>*\ \t"'`\uff1a-]{{1,40}}+
    (?:{_NO_NAME}|(?i:bearer|basic|token|bot|body|value|type|secret-string|b)[\ =])"""
_OTHER_LITERAL = r"""[^\r\n=]{0,40}+=\s{0,40}+
    (?:<<|%[qQ]|[\w\ .\[\]]{0,32}[{\[(]{1,2}\s{0,80}+(?:\(byte\)\ ?)?-?\d\w{0,3},)"""
_LATER_STRING = rf"""(?:[^"'`]{{0,240}}+["'`]){{1,8}}?(?:\w{{3,6}}\ )?{_NO_NAME}"""
# Markup, and a pair whose value came first.
_OTHER_TIE = r"""["']?(?:[<>]|&quot;|\ \w+=")|["'],?\s{0,80}+\}"""
_NO_VALUE = expression(
    # A sentence goes on with a short word.
    r"""(?<=\ pass)[\r\n]|\ [a-z]{1,5}\ [a-z]++\s|"""
    # A password, and a `secretkey`, can be a plain word.
    r"""(?i:(?<=key|ken)(?<!secretkey)|(?<=keys|kens)(?<!secretkeys))"""
    r"[\w.-]{0,100}+"
    rf"""(?:{_ENDS_PLAINLY}|(?!{_OTHER_TIE}|{_NEXT_VALUE}|{_OTHER_LITERAL}|{_LATER_STRING}))""",
    re.VERBOSE,
)


def find_keyed(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    offsets = source.rationed(hits)
    if source.type.dialect is Dialect.CODE:
        offsets = filterfalse(partial(_NO_VALUE.match, source.text), offsets)
    return _given_to(source, _names(source.text, offsets))


def find_keyed_in_other_scripts(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    lines = () if text.isascii() else lines_holding(text, hits)
    ends = {n.start(): n.end() for line in lines for n in _IN_OTHER_SCRIPT.finditer(text, *line)}
    return _given_to(source, ((start, ends[start]) for start in source.rationed(list(ends))))


def secret_under(source: Source, name: str, cell: Value) -> Match | None:
    """For a value whose name is the header of its column."""
    value = source.text[cell.start : cell.end]
    # Alone, these head columns of words and of results.
    if name.lower() in ("token", "tokens", "pass") and not is_secret(value, Kind.KEY):
        return None
    fits = _fits(value, name, certain=cell.certain and not source.type.translation)
    return _match(source, (cell.start, cell.end), name) if fits else None


def _given_to(source: Source, names: Iterable[tuple[int, int]]) -> Iterator[Match]:
    text, dialect = source.text, source.type.dialect
    searched = 0
    for start, end in names:
        # A token store is no token, but Go's `token.Store(x)` is given one.
        name = text[start:end].removesuffix(".Store" if text.startswith("(", end) else "")
        if (kind := kind_of(name)) is Kind.NONE:
            continue
        tied = value_after(text, start, end, source.type)
        if tied and tied.end - tied.start >= SHORTEST and (span := _judge(source, name, tied)):
            yield _match(source, span, name, start)
        elif (tied := value_before(text, start)) and (span := _judge(source, name, tied)):
            yield _match(source, span, name)
        elif dialect is Dialect.CONFIG and _SEVERAL.search(name) and text.startswith(":", end):
            items = (v for v in values_listed(text, end + 1) if looks_random(text[v.start : v.end]))
            spans = filter(None, (_judge(source, name, item) for item in items))
            yield from (Match(*span, _rule(name)) for span in spans)
        elif dialect is Dialect.CODE and source.type.grammar:
            for literal in NEARBY_LITERAL.finditer(text, max(end, searched), end + _REACH):
                if not _may_continue(text[end : literal.start()]):
                    break
                searched = literal.end()
                if match := tied_by_syntax(source, literal.span(2), kind, start):
                    yield match


def _names(text: str, hits: Iterable[int]) -> Iterator[tuple[int, int]]:
    end = 0
    for hit in hits:
        if hit <= end or not (rest := _REST_OF_NAME.match(text, hit)):
            continue
        end = rest.end()
        before = text[hit - _LONGEST_NAME if hit > _LONGEST_NAME else 0 : hit]
        start = hit - len(before) + len(before.rstrip(_NAME_CHARS))
        if not 1 < end - start < _LONGEST_NAME:
            continue
        if start and text[start - 1] == "\\" and text[start] in "nrt":
            start += 1
        while start < end and text[start] in "-.":
            start += 1
        yield start - 4 if text.endswith("API ", 0, start) else start, end


def _judge(source: Source, name: str, tied: Value) -> tuple[int, int] | None:
    """The span of the secret, if the value is one."""
    text, dialect = source.text, source.type.dialect
    start = scheme.end() if (scheme := _SCHEME.match(text, tied.start, tied.end)) else tied.start
    value = text[start : tied.end]
    if tied.numbers:
        data = bytes(int(n, 16 if "x" in n.lower() else 10) % 256 for n in _NUMBER.findall(value))
        return (start, tied.end) if is_key_material(data) else None
    if not _fits(value, name, certain=tied.certain):
        return None
    if source.type.translation and not _is_untranslated(unescaped(value)):
        return None
    if dialect is Dialect.SHELL and text[tied.start - 1] != "'" and _EXPANSION.search(value):
        return None
    if dialect is Dialect.SHELL and text[tied.start - 1] == "`" and " " in value:  # a command
        return None
    if not (tied.quoted or tied.certain) and _EXPRESSION.fullmatch(value):
        return None
    if dialect is Dialect.CODE and not _is_text(source, (start, tied.end), quoted=tied.quoted):
        return None
    return start, tied.end


def _is_untranslated(value: str) -> bool:
    return value.isascii() and bool(re.search(r"[0-9]", value) or is_generated(value))


def _fits(value: str, name: str, *, certain: bool) -> bool:
    kind = kind_of(name) if certain else min(kind_of(name), Kind.SECRET)
    if kind is Kind.KEY and UUID.fullmatch(value) and not name.isupper():
        return False
    if _is_no_name(name) or (_COMMIT.fullmatch(value) and _names_a_revision(name)):
        return False
    return is_secret(value, kind, name) and (certain or not is_another_name(value))


def _is_no_name(name: str) -> bool:
    """Base64 holds "PW" or "Key" by chance, and ends in an equals sign."""
    if name in ("mkey", "nodekey", "discokey"):  # the prefixes of Tailscale's public keys
        return True
    return len(name) >= 20 and is_generated(name) and spoken_share(name) < 0.5


def _names_a_revision(name: str) -> bool:
    """`SRCREV_auth` pins a component, but `COMMIT_TOKEN` is a token."""
    *first, last = words_of(name) or [""]
    return not _REVISIONS.isdisjoint(first) and last not in ("token", "key", "secret", "password")


def _is_text(source: Source, span: tuple[int, int], *, quoted: bool) -> bool:
    """In code, a value counts only inside a string or a comment."""
    text, (start, end) = source.text, span
    value = text[start:end]
    if source.type.grammar == "json" and value.isdigit():
        return True
    if not (quoted or re.search(r"\d", value) or value.isalpha() or is_generated(value)):
        return False
    if (tree := source.tree) is None or (place := place_of(tree, span)) is Place.UNKNOWN:
        # No programmer would call a variable this.
        return quoted or bool(re.fullmatch(r"[\w+/=!@#-]{12,}", value) and looks_random(value))
    if _is_words_and_a_variable(tree, text, span):
        return False
    # In `user, password = "a", "b"`, the value next to the name is another's.
    if place is Place.LITERAL and text.startswith(",", end + 1):
        owner = next(names_given_to(tree, text, span), "")
        return bool(
            not owner or kind_of(owner) or f"{owner}," not in text[max(0, start - 100) : start]
        )
    return place is not Place.CODE


def _is_words_and_a_variable(tree: "Tree", text: str, span: tuple[int, int]) -> bool:
    """As `"attempt{$n}"` is. A generated password can hold a `$` by chance."""
    value, constant = text[slice(*span)], constant_part(tree, text, span)
    return constant != value and bool(_WORDS.fullmatch(constant)) and not is_generated(value)


def _may_continue(between: str) -> bool:
    """Whether a literal after this much text can still be part of the name's value."""
    first, *later = between.splitlines() or [""]
    opened = sum(map(between.count, "([{")) - sum(map(between.count, ")]}"))
    goes_on = not later or opened > 0 or later[-1].lstrip().startswith(("?", ":", "|", "."))
    return goes_on and bool(re.search(r"[=:{]| to |^[(,\[]|^->", first))


def tied_by_syntax(source: Source, span: tuple[int, int], hint: Kind, lead: int) -> Match | None:
    value = source.text[span[0] : span[1]]
    # Far more identifiers than secrets have a lone digit, and each would cost a parse.
    if not (_UNLIKE_A_NAME.search(value) or looks_random(value)):
        return None
    tree = source.tree if is_secret(value, min(hint, Kind.SECRET)) else None
    if not tree or place_of(tree, span) is not Place.LITERAL:
        return None
    if _is_words_and_a_variable(tree, source.text, span):
        return None
    names = names_given_to(tree, source.text, span)
    name, outer = next(names, ""), next(names, "")
    # `PASSWORDS = {"admin": ...}` holds passwords, but `credentials = {"user": ...}` holds more.
    if not kind_of(name) and _SEVERAL.search(outer):
        name = outer if kind_of(f"{outer}_{name}") else ""
    # Whatever a call does with a generated value, it is secret if anything around it says so.
    if not kind_of(name) and value.isalnum() and is_generated(value):
        name = max(names_around(tree, source.text, span), key=kind_of, default="")
    return _match(source, span, name, lead) if _fits(value, name, certain=False) else None


def _match(source: Source, span: tuple[int, int], name: str, lead: int | None = None) -> Match:
    return Match(*span, _rule(name), lead, sure=not is_doubtful(source, span, name))


def _rule(name: str) -> str:
    is_password = re.search(f"(?i)pass|pw|contrase|{OTHER_PASSWORDS}", name)
    return "password" if is_password or any(map(means_password, words_of(name))) else "named-secret"
