"""The words and names of a text that could be secrets. It needs no model, and spares the model
most of the text.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from zxcvbn.frequency_lists import FREQUENCY_LISTS

from codeeraser.audit.decoys.public import is_public
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.password_shapes import Shape, shape_of
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.known.discovered import NAMES, PART, WORD
from codeeraser.scan.known.weak import PIECE, is_words
from codeeraser.scan.personal.people import is_name
from codeeraser.scan.records import (
    DISCOVERED_NAME_RULE,
    DISCOVERED_RULE,
    Category,
    Document,
    Finding,
)
from codeeraser.scan.syntax.literals import Place, place_of
from codeeraser.scan.syntax.parsers import parse
from codeeraser.scan.text.filetypes import Dialect, file_type
from codeeraser.scan.text.lines import LineIndex
from codeeraser.scan.text.spans import Span, merged, overlapping

# A longer word is packed data.
_LONGEST = 128
_NEAR = 80
# A word that ranks above this begins a sentence, and no name.
_COMMON = 2000
# Among words rarer than this rank, the lists hold many names from other languages.
_RARE = 10_000
# One of its parts is a plain word, or it begins as a path.
_COMPOUND = re.compile(r"^[/~]|(?:^|[/:,;(\[{<>|.])[A-Za-z_][a-z_]{2,}(?:$|[/:,;()\[\]{}<>|.?])")
_IDENTIFIER = re.compile(r"(?m)^[ \t]*(?:class|def|func|function|import)[ ]([\w.]+)|\b(\w+)\(")
# A regular expression, a format string, a tag, or a dotted name.
_SYNTAX = re.compile(
    r"\[\^?\w-\w|\]\{\d|\{\w+[}+]|\[/\w|%\w[-:/]+%\w|^\w+![rs]$|^[A-Za-z_]+(?:\.[A-Za-z_]+)+$"
)
_BEFORE_A_DIGEST = re.compile(
    r"(?i)(?:sha-?\d+|md5|checksum|digest|integrity|commits?|rev|blob|tree|@)\W{0,4}\Z"
)
# Authors and owners put their names there to be read.
_BEFORE_A_PUBLIC_NAME = re.compile(r"(?i)(?:copyright|\(c\)|©|author|maintainer|licen[cs]e).*\Z")
_LINES_OF_BASE64 = re.compile(r"(?:^[ \t]*+[A-Za-z0-9+/]{60,}+\s++){2,}\S*", re.MULTILINE)
# A value is tried at so many places that differ in the characters just before it.
_PLACES, _SAME_PLACE, _MOST_REMEMBERED = 3, 80, 100_000


class Tried:
    """Spares the model the same place in another version or copy of a file."""

    def __init__(self) -> None:
        self.count, self._places = 0, dict[int, set[int]]()

    def new(self, document: Document, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        if len(self._places) > _MOST_REMEMBERED:
            self._places.clear()
        text, new = document.text.reveal(), []
        for finding in findings:
            places = self._places.setdefault(hash(finding.value), set())
            place = hash(text[max(0, finding.span[0] - _SAME_PLACE) : finding.span[0]])
            if len(places) < _PLACES and place not in places:
                places.add(place)
                new.append(finding)
        self.count += len(new)
        return tuple(new)


def candidates(document: Document) -> list[Finding]:
    """The first place of each, as a finding. None touches a finding that the document has."""
    text = document.text.reveal()
    kind = file_type(document.file_name, text)
    if kind.lock_file:
        return []
    words = list(_words(text))
    code = {name for match in _IDENTIFIER.finditer(text) for name in match.groups()}
    if words and kind.dialect is Dialect.CODE and (tree := parse(text, kind.grammar)):
        code |= {text[slice(*span)] for span in words if place_of(tree, span) is Place.CODE}
    packed = (match.span() for match in _LINES_OF_BASE64.finditer(text))
    taken = merged([*(finding.span for finding in document.findings), *packed])
    kinds = dict.fromkeys(words, (DISCOVERED_RULE, Category.CREDENTIAL))
    kinds |= dict.fromkeys(_names(text), (DISCOVERED_NAME_RULE, Category.PERSONAL))
    lines, found, done = LineIndex(text), dict[SecretText, Finding](), 0
    for start, end in sorted(kinds):
        value = SecretText(text[start:end])
        is_other = value.reveal() in code or is_public(value) or overlapping(taken, (start, end))
        if start >= done and value not in found and not is_other:
            place = document.path, lines.position(start), lines.position(end), (start, end)
            found[value], done = Finding(*place, *kinds[start, end], value), end
    return list(found.values())


def looks_chosen(word: str) -> bool:
    """As a password or a token does, whatever stands around it."""
    return looks_random(word) or shape_of(word) >= Shape.WORDS


def _words(text: str) -> Iterator[Span]:
    for word in (match for match in WORD.finditer(text) if match[1]):
        is_compound = _COMPOUND.search(word[1])
        for part in PART.finditer(text, *word.span()) if is_compound else [word]:
            start, end = part.span()
            is_digest = _BEFORE_A_DIGEST.search(text, max(0, start - 16), start)
            if end - start <= _LONGEST and _could_be_a_value(part[0]) and not is_digest:
                yield start, end


def _could_be_a_value(word: str) -> bool:
    """Words joined by `_` are a name from code, and one or two words alone can be guessed."""
    if word.startswith("-") or _SYNTAX.search(word) or not (pieces := PIECE.findall(word)):
        return False
    if looks_chosen(word):
        return len(pieces) > 1 or not (word.isalpha() and is_words(word))
    return "_" not in word and (len(pieces) > 2 or (len(word) > 15 and word.isalpha()))


def _names(text: str) -> Iterator[Span]:
    """Of three words, the first may only begin the sentence, and the last be a noun."""
    done = 0
    for start, end in sorted((m.span(1) for form in NAMES for m in form.finditer(text)), key=_long):
        ranks = [_ranks().get(word, 0) for word in text[start:end].lower().split()]
        is_phrase = 0 < min(ranks) < _RARE or 0 < ranks[0] < _COMMON
        if start < done or is_phrase or (len(ranks) > 2 and any(ranks[::2])):
            continue
        is_public_name = _BEFORE_A_PUBLIC_NAME.search(text, max(0, start - _NEAR), start)
        has_more = ranks[0] and NAMES[0].match(text, start)
        if is_name(text[start:end], whole=True) and not (is_public_name or has_more):
            yield start, (done := end)


def _long(span: Span) -> Span:
    return span[0], -span[1]


@cache
def _ranks() -> dict[str, int]:
    """zxcvbn keeps a word only in the list where it ranks best, so these are seldom names."""
    lists = FREQUENCY_LISTS["english_wikipedia"], FREQUENCY_LISTS["us_tv_and_film"]
    return {word: rank for words in lists for rank, word in enumerate(words, 1)}
