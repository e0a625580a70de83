"""The secrets that the scan found, and finding them, whole or in part, in generated text.

The index is a dictionary, which takes new secrets while streams search it. An Aho-Corasick
automaton would have to be built anew, from all of them, for each one.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.serve.guard.mask.scanner import Match, Secret, looks_random

# How far before a place a part of a secret may start and still bear on it.
REACH = 64

# Parts of a value are recognized by blocks that do not overlap. With a sliding window, whoever
# knew a token's public prefix could learn from the masking whether the next character was right.
_RANDOM_BLOCK, _OPENING, _PROSE_BLOCK = 10, 16, 32
# A shorter value counts only as a word of its own, and a shorter line of a key not at all.
_SHORTEST_SUBSTRING = 8
_LONGEST_PLAIN_WORD = 11
_INDEXED_CHARS = 4

_LINE_BREAK = re.compile(r"[\r\n]|\\[rn]")
# What joins the lines of a key in source code.
_WRAPPING = "\"'`+,\\ \t"
_PREFIX = re.compile(r"(?:[A-Za-z]{1,8}[_-]){1,3}")
_URL = re.compile(r"https?://")
_TOKEN_CHAR = r"[A-Za-z0-9+/_-]"
_REST_OF_TOKEN = re.compile(f"{_TOKEN_CHAR}*")
_PIECE = re.compile(r"[^\W_]+|\S")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|\d++)++|[A-Z\d]++")
_ONE_TOKEN = re.compile(f"{_TOKEN_CHAR}+")


class _Spelling(NamedTuple):
    """A secret, or one line of it, as it may be typed."""

    text: SecretText
    secret: Secret


class KnownSecrets:
    """One thread may add to it while others search it."""

    def __init__(self) -> None:
        self._values: set[SecretText] = set()
        # Values that someone marked as no secret, in a baseline.
        self.dismissed: frozenset[SecretText] = frozenset()
        # For each text to look for: what it is a part of, and at which offset.
        self._parts: dict[str, tuple[_Spelling, int]] = {}
        # By the first characters of such texts, their lengths.
        self._lengths: dict[str, tuple[int, ...]] = {}
        self._key_sizes: frozenset[int] = frozenset()
        # Sorted. Those that hold a space or punctuation, and so may go on after a word's end.
        self._compound: list[str] = []

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, value: SecretText) -> bool:
        return value in self._values

    def add(self, secrets: Iterable[Secret]) -> None:
        compound = []
        for secret in secrets:
            if secret.value in self._values:
                continue
            for text in _spellings(secret.value.reveal()):
                self._index(_Spelling(SecretText(text), secret))
                if not _ONE_TOKEN.fullmatch(text):
                    compound.append(text)
            self._values.add(secret.value)
        if compound:
            self._compound = sorted([*self._compound, *compound])

    def find(self, text: str, start: int) -> list[Match]:
        """The matches that end after `start`. One of a part takes in the rest of its token."""
        whole: set[Match] = set()
        partial: dict[tuple[SecretText, int], Match] = {}
        for at, part in self._occurrences(text, max(0, start - REACH)):
            spelling, offset = self._parts[part]
            value, origin = spelling.text.reveal(), at - offset
            if origin >= 0 and text.startswith(value, origin):
                if _stands_apart(text, origin, end := origin + len(value)):
                    whole.add(Match(origin, end, spelling.secret, _is_word(value)))
            elif (spelling.text, origin) not in partial:
                span = _extended(text, value, origin, at)
                partial[spelling.text, origin] = Match(*span, spelling.secret)
        # Tokens of one provider share their first block.
        others = (
            match
            for match in partial.values()
            if not any(own.start <= match.start and match.end <= own.end for own in whole)
        )
        found = (*sorted(whole, key=lambda match: (match.start, -match.end)), *others)
        return [match for match in found if match.end > start]

    def beginnings(self, text: str, following: str) -> Iterator[str]:
        """The ends of `text` that, with the `following` character, begin a secret."""
        compound = self._compound
        for piece in _PIECE.finditer(text, max(len(text) - REACH, text.rfind("\n") + 1)):
            index = bisect_left(compound, rest := text[piece.start() :] + following)
            if index < len(compound) and compound[index].startswith(rest):
                yield text[piece.start() :]

    def _index(self, spelling: _Spelling) -> None:
        text = spelling.text.reveal()
        self._parts[text] = spelling, 0
        self._note_length(text)
        for offset, block in _blocks(text):
            self._parts.setdefault(block, (spelling, offset))
            self._note_length(block)

    def _note_length(self, part: str) -> None:
        key = part[:_INDEXED_CHARS]
        if len(part) not in (lengths := self._lengths.get(key, ())):
            self._lengths[key] = (*lengths, len(part))
        if len(key) not in self._key_sizes:
            self._key_sizes |= {len(key)}

    def _occurrences(self, text: str, start: int) -> Iterator[tuple[int, str]]:
        lengths, parts = self._lengths, self._parts
        for size in self._key_sizes:
            for at in range(start, len(text) - size + 1):
                for length in lengths.get(text[at : at + size], ()):
                    if (part := text[at : at + length]) in parts:
                        yield at, part


def _spellings(value: str) -> set[str]:
    """As written, and as JSON and URLs escape it. A wrapped key is known line by line."""
    value = encodable(value)
    lines = _LINE_BREAK.split(value)
    if "\n" in value or "\r" in value or (len(lines) > 1 and len(value) > REACH):
        inner = (line.strip(_WRAPPING) for line in lines)
        if long := {line for line in inner if len(line) >= _SHORTEST_SUBSTRING}:
            return long
    spellings = {value, json.dumps(value)[1:-1], value.replace("\\/", "/")}
    return spellings if _URL.match(value) or " " in value else spellings | {quote(value, safe="")}


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    """The parts that no ordinary code holds by chance, each with its offset."""
    size = _PROSE_BLOCK if " " in text else _RANDOM_BLOCK
    if len(text) <= size:
        return
    # A random string can read like words by chance, but seldom has their capitals too.
    is_random = text.isalnum() and (not _WORDS.fullmatch(text) or looks_random(text))
    every = size == _PROSE_BLOCK or is_random
    # A model that goes astray has mostly typed the start of the random part, whatever its prefix.
    last, body = len(text) - size, prefix.end() if (prefix := _PREFIX.match(text)) else 0
    for offset in {*range(0, last, size), min(body, last), last}:
        block = text[offset : offset + size]
        if every or looks_random(block):
            yield offset, block
    if size == _RANDOM_BLOCK and len(text) > _OPENING and not _URL.match(text):
        yield 0, text[:_OPENING]


def _extended(text: str, value: str, origin: int, at: int) -> tuple[int, int]:
    """As far around `at` as `text` agrees with `value`, and where it errs, to the token's end."""
    start = end = at
    while start > max(0, origin) and text[start - 1] == value[start - 1 - origin]:
        start -= 1
    while end < min(len(text), origin + len(value)) and text[end] == value[end - origin]:
        end += 1
    while start > max(0, origin) and _ONE_TOKEN.match(text, start - 1, start):
        start -= 1
    if end < origin + len(value) and (rest := _REST_OF_TOKEN.match(text, end)):
        end = rest.end()
    return start, end


def _stands_apart(text: str, start: int, end: int) -> bool:
    joined = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
    return end - start >= _SHORTEST_SUBSTRING or not joined


def _is_word(value: str) -> bool:
    is_short = len(value) <= _LONGEST_PLAIN_WORD
    return is_short and value.isalpha() and value.islower() and not looks_random(value)
