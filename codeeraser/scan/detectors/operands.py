"""Literals that stand before their name or far from it: in a comparison, or as an argument."""

from collections.abc import Iterator, Sequence

from ahocorasick_rs import BytesAhoCorasick

from codeeraser.scan.detectors.keyed import NEARBY_LITERAL, tied_by_syntax
from codeeraser.scan.detectors.names import KEYWORDS, Kind
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.syntax.literals import CONSTRUCTORS
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect
from codeeraser.scan.text.spans import Span, merged

COMPARISON_TRIGGER = (
    r"""[!-~]{8}["'](?:\.[eE]q\w+\??\(| ?[=!]==? ?[$\w])|(?:cmp|_digest|[eE]quals)\(b?["']"""
)
PARAMETER_TRIGGER = r"[(,][\w\s&*$]{0,24}(?i:passw(?:or)?d|passphrase|pwd)(?:[,):=]| str)"

_KEYWORD = expression(KEYWORDS.replace(" ", "|"))
_REACH = 240
# Read backwards from a parameter: the function's name.
_FUNCTION_REVERSED = expression(r"[^(){};]*+\( ?(\w+)")
_CLASS = expression(r"class (\w+)")


def find_in_comparisons(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    near = (hit for hit in source.rationed(hits) if _KEYWORD.search(text[hit : hit + 100].lower()))
    return _tied(source, merged((max(0, hit - _REACH), hit + _REACH) for hit in near))


def find_arguments(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    """A hit is a password in a list of parameters, and each call of that function is examined."""
    text, functions = source.text, set[str]()
    for hit in source.rationed(hits) if source.type.dialect is Dialect.CODE else ():
        if found := _FUNCTION_REVERSED.match(text[max(0, hit - _REACH) : hit][::-1]):
            is_constructor = (function := found[1][::-1]) in CONSTRUCTORS
            owner = is_constructor and _CLASS.match(text, text.rfind("class ", 0, hit))
            functions.add(owner[1] if owner else function)
    if not functions:
        return iter(())
    # One byte for each code point, so that no offset needs converting.
    names = BytesAhoCorasick([f"{name}(".encode("ascii", "replace") for name in functions])
    calls = names.find_matches_as_indexes(text.encode("ascii", "replace"))
    return _tied(source, merged((end, end + _REACH) for *_, end in calls))


def _tied(source: Source, stretches: Sequence[Span]) -> Iterator[Match]:
    if source.type.dialect is not Dialect.CODE or not source.type.grammar:
        return
    ends = dict(m.span(2) for own in stretches for m in NEARBY_LITERAL.finditer(source.text, *own))
    for start in source.rationed(list(ends)):
        if match := tied_by_syntax(source, (start, ends[start]), Kind.PASSWORD, start):
            yield match
