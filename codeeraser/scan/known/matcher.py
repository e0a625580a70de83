"""Whether a text holds a known value. `scrub`, the guard, `forget` and `verify` all ask here."""

import re
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from enum import IntEnum
from os.path import commonprefix
from typing import NamedTuple

import hyperscan
from ahocorasick_rs import AhoCorasick

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.known.readings import forms_of, readings
from codeeraser.scan.known.weak import WIDE, is_common, is_namesake, is_words
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Span

# A shorter value is a copy only where it stands as a word of its own, and has no near copies.
_SHORTEST_SUBSTRING = 8
_SHORTEST_NEAR_SUBSTRING = 16
_SHORTEST_WORDS, _SHORTEST_WORDS_AND_NUMBER = 16, 12
# A value is looked for by pieces of at most this length, and then compared.
_PIECE, _LONGEST_PIECE = 12, 64
# A part that more values share is their format's, and tells of none.
_MOST_SHARING = 8
# How the ends of a near copy may lie from where the value's own would, the longest first.
_NEAR_ENDS = (-1, 0), (0, 1), (0, 0), (1, 0), (0, -1)
# Compiling more would take longer than it saves.
_BEGINNING, _MOST_BEGINNINGS = 16, 50_000

# With one other character, an address or a number is someone else's.
_NO_NEAR_COPIES = expression(r"[^A-Za-z]*|[\w.+-]+@[\w-]+\.[\w.-]+|.*\s.*|[\da-f]*:[\da-f]*:.*")
# Code holds near copies of these by chance, unless they are as long as the two limits above.
_WORDS = expression(r"(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+)[-_.]?)++(\d*)\W*")
_AFTER_A_POINT = expression(r"(?<=\d\.)")
_TOKEN = expression(r"[A-Za-z0-9+/_-]*")
# The letter of `\n`, and of the option in `mysql -pvalue`, is no part of the word after it.
_JOINED = expression(rf"(?<=[^\W_{WIDE}])(?<!\\[nrt])(?<!\s-p)")
_GOES_ON = expression(rf"[^\W_{WIDE}]")

# From a value, the stretches of it that give it away by themselves.
Parts = Callable[[str], Iterable[Span]]


class Extent(IntEnum):
    PART = 1
    # One character is wrong, missing or added.
    NEAR = 2
    WHOLE = 3


class Copy(NamedTuple):
    """A stretch of the text as it is written, whatever its encoding."""

    start: int
    end: int
    value: SecretText
    extent: Extent


class _Piece(NamedTuple):
    value: SecretText
    form: SecretText
    offset: int
    # The least that finding it may come to.
    least: Extent


class Matcher:
    """One thread may add to it while others search it."""

    def __init__(
        self, values: Iterable[SecretText] = (), *, parts: Parts = lambda _: (), bulk: bool = False
    ) -> None:
        """For text in `bulk`, a ten times quicker search for beginnings rules most of it out."""
        self._parts, self._bulk = parts, bulk
        self._pieces: dict[str, list[_Piece]] = {}
        self._searches: tuple[_Search, ...] = ()
        self.add(values)

    def add(self, values: Iterable[SecretText]) -> None:
        new: list[str] = []
        for value in dict.fromkeys(values):
            for form in map(SecretText, forms_of(value.reveal())):
                for start, end, least in self._cuts(text := form.reveal()):
                    if not (own := self._pieces.setdefault(piece := text[start:end], [])):
                        new.append(piece)
                    if least is not Extent.PART or len(own) < _MOST_SHARING:
                        own.append(_Piece(value, form, start, least))
        # An automaton cannot grow. Each is built anew only when as much again has been added.
        searches = list(self._searches)
        while searches and len(searches[-1].pieces) <= 2 * len(new):
            new = searches.pop().pieces + new
        if new:
            self._searches = *searches, _Search(new, bulk=self._bulk)

    def find(self, text: str, *, anywhere: Container[SecretText] = ()) -> list[Copy]:
        """The copies that give a value away, and all of those values that count `anywhere`."""
        return self._found(text, lambda plain, c: c.value in anywhere or gives_away(plain, *c[:2]))

    def every_copy(self, text: str) -> list[Copy]:
        return self._found(text, lambda _plain, _copy: True)

    def _cuts(self, form: str) -> Iterator[tuple[int, int, Extent]]:
        if has_near_copies(form):
            # One mistake leaves one of two pieces whole. Tokens share their starts, not their ends.
            size, end = min(_PIECE, len(form) // 2), len(form)
            yield end - 2 * size, end - size, Extent.NEAR
            yield end - size, end, Extent.NEAR
        else:
            yield 0, _LONGEST_PIECE, Extent.WHOLE
        yield from ((start, end, Extent.PART) for start, end in self._parts(form))

    def _found(self, text: str, counts: Callable[[str, Copy], bool]) -> list[Copy]:
        """In order. They may overlap, but a whole copy holds no lesser one."""
        found = set()
        for plain, written in readings(text) if self._searches else ():
            for copy in self._copies(plain):
                if copy.extent < Extent.WHOLE or counts(plain, copy):
                    found.add(Copy(*written(copy.start, copy.end), copy.value, copy.extent))
        kept, covered = [], 0
        for copy in sorted(found, key=lambda c: (c.start, -c.end, -c.extent, c.value.reveal())):
            if copy.extent is Extent.WHOLE or copy.end > covered:
                kept.append(copy)
            covered = max(covered, copy.end) if copy.extent is Extent.WHOLE else covered
        return kept

    def _copies(self, text: str) -> Iterator[Copy]:
        # By a form and where it would begin, how far it has been compared.
        done: dict[tuple[SecretText, SecretText, int], int] = {}
        for found, at in (hit for search in self._searches for hit in search.find(text)):
            for piece in self._pieces[found]:
                place = piece.value, piece.form, at - piece.offset
                if piece.least is Extent.PART and at + len(found) <= done.get(place, 0):
                    continue
                if copy := _compared(text, piece, at - piece.offset, at):
                    done[place] = copy.end
                    yield copy


class _Search:
    def __init__(self, pieces: Sequence[str], *, bulk: bool) -> None:
        self.pieces, self._beginnings = list(pieces), None
        self._threads = threading.local()
        self._automaton = AhoCorasick(pieces, store_patterns=False)
        if bulk and len(pieces) <= _MOST_BEGINNINGS:
            # In hexadecimal escapes, so that no character means anything.
            starts = {piece[:_BEGINNING].encode("ascii", "replace") for piece in pieces}
            escaped = [b"".join(b"\\x%02x" % byte for byte in start) for start in starts]
            self._beginnings = hyperscan.Database()
            self._beginnings.compile(expressions=escaped, flags=hyperscan.HS_FLAG_SINGLEMATCH)

    def find(self, text: str) -> list[tuple[str, int]]:
        if self._beginnings:
            found: list[object] = []
            data = text.encode("ascii", "replace")
            if not (scratch := getattr(self._threads, "scratch", None)):
                scratch = self._threads.scratch = hyperscan.Scratch(self._beginnings)
            self._beginnings.scan(data, lambda *match: found.append(match), scratch=scratch)
            if not found:
                return []
        matches = self._automaton.find_matches_as_indexes(text, True)
        return [(self.pieces[index], start) for index, start, _ in matches]


def gives_away(text: str, start: int, end: int) -> bool:
    """Whether a value that stands there whole is more than a word or the digits of a number."""
    value, is_fraction = text[start:end], _AFTER_A_POINT.match(text, start)
    beside = text[start - 1 : start] + text[end : end + 1]
    is_in_a_number = value.lower() == value.upper() and (is_fraction or re.search(r"\d", beside))
    return not (is_in_a_number or is_namesake(text, start, end))


def has_near_copies(form: str) -> bool:
    if len(form) < _SHORTEST_SUBSTRING or _NO_NEAR_COPIES.fullmatch(form) or is_common(form):
        return False
    if not (words := _WORDS.fullmatch(form)) or looks_random(form):
        return True
    if form.isalnum() and not is_words(form):
        return True
    return len(form) >= (_SHORTEST_WORDS_AND_NUMBER if len(words[1]) > 1 else _SHORTEST_WORDS)


def _compared(text: str, piece: _Piece, origin: int, at: int) -> Copy | None:
    form = piece.form.reveal()
    if origin >= 0 and text.startswith(form, origin):
        span = origin, origin + len(form)
        is_ungrouped = form.isdigit() and piece.form != piece.value
        is_long = len(form) >= _SHORTEST_SUBSTRING and not is_ungrouped
        counts = is_long or _stands_apart(text, *span)
        return Copy(*span, piece.value, Extent.WHOLE) if counts else None
    if piece.least is Extent.PART:
        return Copy(*_extended(text, form, origin, at), piece.value, Extent.PART)
    near = _near_copy(text, form, origin) if piece.least is Extent.NEAR else None
    return near and Copy(*near, piece.value, Extent.NEAR)


def _near_copy(text: str, form: str, origin: int) -> Span | None:
    end, half = origin + len(form), len(form) // 2 - 1
    # This spares most pieces that ordinary text holds the work below.
    window = text[max(0, origin - 1) : end + 1]
    if form[:half] not in window and form[-half:] not in window:
        return None
    spans = ((origin + early, end + late) for early, late in _NEAR_ENDS)
    fitting = [s for s in spans if s[0] >= 0 and s[1] <= len(text) and _is_one_off(text, *s, form)]
    apart = [span for span in fitting if _stands_apart(text, *span)]
    return next(iter(apart or (fitting if len(form) >= _SHORTEST_NEAR_SUBSTRING else [])), None)


def _is_one_off(text: str, start: int, end: int, form: str) -> bool:
    written = text[start:end]
    same = _agreement(written, form)
    rest = written[same + (len(written) >= len(form)) :]
    if rest != form[same + (len(form) >= len(written)) :] or "\n" in written:
        return False
    if is_namesake(text, start, end):
        return False
    # A quote or an escape beside the copy belongs to the text around it.
    is_letter = written[0].isalnum() and text[start - 1 : start] != "\\"
    begins = written[0] in form[:2] or is_letter
    return begins and (written[-1] in form[-2:] or written[-1].isalnum())


def _extended(text: str, form: str, origin: int, at: int) -> Span:
    """As far around `at` as `text` agrees with `form`, and where it errs, to the token's end."""
    start, first = at, max(0, origin)
    while start > first and text[start - 1] == form[start - 1 - origin]:
        start -= 1
    while start > first and _TOKEN.fullmatch(text, start - 1, start):
        start -= 1
    end = at + _agreement(text[at : origin + len(form)], form[at - origin :])
    if end < origin + len(form) and (rest := _TOKEN.match(text, end)):
        end = rest.end()
    return start, end


def _agreement(one: str, other: str) -> int:
    """How many characters they begin with alike."""
    return len(commonprefix([one, other]))  # noqa: RUF071 (they are no paths)


def _stands_apart(text: str, start: int, end: int) -> bool:
    return not (_JOINED.match(text, start) or _GOES_ON.match(text, end))
