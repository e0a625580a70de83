"""The secrets that the guard knows, and which parts of one it masks."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import NamedTuple

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.known.fingerprints import Fingerprints
from codeeraser.scan.known.matcher import Copy, Extent, Matcher
from codeeraser.scan.known.readings import forms_of
from codeeraser.scan.known.weak import WIDE
from codeeraser.scan.records import REQUEST_RULE
from codeeraser.scan.text.spans import Span
from codeeraser.serve.guard.mask.scanner import Match, Secret
from codeeraser.state.guarded import Guarded

# How far before a place a part of a secret may start and still bear on it.
REACH = 64

# Parts of a value are recognized by blocks that do not overlap. With a sliding window, whoever
# knew a token's public prefix could learn from the masking whether the next character was right.
_RANDOM_BLOCK, _OPENING, _PROSE_BLOCK = 10, 16, 32

_LINE = re.compile(r"\w[^\r\n]{6,}\w")
_PREFIX = re.compile(r"(?:[A-Za-z]{1,8}[_-]){1,3}")
_URL = re.compile(r"https?://")
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+")
_PIECE = re.compile(rf"[^\W_{WIDE}]+|\S")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|\d++)++|[A-Z\d]++")
_ONE_TOKEN = re.compile(r"[A-Za-z0-9+/_-]+")


# The secrets that are no longer in any scanned file, by their fingerprints under the key.
Lost = tuple[Key, Mapping[str, Guarded]]


class Found(NamedTuple):
    """What one scan gives the guard."""

    secrets: frozenset[Secret] = frozenset()
    # Values that someone marked as no secret, in a baseline.
    dismissed: frozenset[SecretText] = frozenset()
    lost: Lost | None = None
    # Why secrets may be missing, and what to do.
    problem: str | None = None


class KnownSecrets:
    """One thread may add to it while others search it."""

    def __init__(self) -> None:
        self._secrets: dict[SecretText, Secret] = {}
        self._matcher = Matcher(parts=_blocks)
        self.dismissed: frozenset[SecretText] = frozenset()
        self._lost: Fingerprints | None = None
        # Nothing then tells which word begins it.
        self.lost_may_have_spaces = False
        # What a person asked to have forgotten counts anywhere, even if it is a common name.
        self._names: set[SecretText] = set()
        # Sorted. Those that hold a space or punctuation, and so may go on after a word's end.
        self._compound: list[str] = []

    def __len__(self) -> int:
        return len(self._secrets)

    def __contains__(self, value: SecretText) -> bool:
        return value in self._secrets

    def add(self, secrets: Iterable[Secret]) -> None:
        if not (new := {s.value: s for s in secrets if s.value not in self._secrets}):
            return
        self._secrets.update(new)
        requested = (value for value, secret in new.items() if secret.rule == REQUEST_RULE)
        self._names.update(value for value in requested if not value.reveal().islower())
        forms = (form for value in new for form in forms_of(value.reveal()))
        self._compound = sorted([*self._compound, *filterfalse(_ONE_TOKEN.fullmatch, forms)])
        self._matcher.add(new)

    def learn(self, found: Found) -> None:
        self.add(found.secrets)
        self.dismissed = found.dismissed
        if found.lost:
            key, lost = found.lost
            rules = {name: own.rule for name, own in lost.items()}
            if not self._lost or self._lost.rules != rules:
                self._lost = Fingerprints(rules, key) if rules else None
            self.lost_may_have_spaces = any(own.spaced for own in lost.values())

    def find(self, text: str, start: int) -> list[Match]:
        """The secrets that end after `start`. A match of a part takes in the rest of its token."""
        return self._matches(self._matcher.find(text, anywhere=self._names), text, start)

    def candidates(self, text: str, start: int) -> list[Match]:
        """Also the weak values, which what follows may yet show to be credentials."""
        return self._matches(self._matcher.every_copy(text), text, start)

    def beginnings(self, text: str, following: str) -> Iterator[str]:
        """The ends of `text` that, with the `following` character, begin a secret."""
        compound = self._compound
        for piece in _PIECE.finditer(text, max(len(text) - REACH, text.rfind("\n") + 1)):
            index = bisect_left(compound, rest := text[piece.start() :] + following)
            if index < len(compound) and compound[index].startswith(rest):
                yield text[piece.start() :]

    def _matches(self, copies: list[Copy], text: str, start: int) -> list[Match]:
        found = [
            Match(copy.start, copy.end, self._secrets[copy.value], copy.extent is Extent.WHOLE)
            for copy in sorted(copies, key=lambda copy: -copy.extent)
            if copy.end > start
        ]
        if lost := self._lost:
            for copy in lost.find(text, start):
                secret = Secret(copy.value, lost.rules[lost.key.fingerprint(copy.value)])
                found.append(Match(copy.start, copy.end, secret, copy.extent is Extent.WHOLE))
        return found


def _blocks(text: str) -> Iterator[Span]:
    """The parts that no ordinary code holds by chance."""
    size = _PROSE_BLOCK if " " in text else _RANDOM_BLOCK
    if "\n" in text:
        yield from (line.span() for line in _LINE.finditer(text))
    if "\n" in text or len(text) <= size or _EMAIL.fullmatch(text):
        return
    # A random string can read like words by chance, but seldom has their capitals too.
    is_random = text.isalnum() and (not _WORDS.fullmatch(text) or looks_random(text))
    every = size == _PROSE_BLOCK or is_random
    # A model that goes astray has mostly typed the start of the random part, whatever its prefix.
    last, body = len(text) - size, prefix.end() if (prefix := _PREFIX.match(text)) else 0
    for offset in sorted({*range(0, last, size), min(body, last), last}):
        if every or looks_random(text[offset : offset + size]):
            yield offset, offset + size
    if size == _RANDOM_BLOCK and len(text) > _OPENING and not _URL.match(text):
        yield 0, _OPENING
