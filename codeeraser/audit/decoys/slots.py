"""The unguessable part of a value as slots, and decoys: the same value with fresh fillings."""

import math
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from random import Random

from codeeraser.audit.decoys.personal import requested_form, variation
from codeeraser.audit.decoys.structure import dictated, sequences
from codeeraser.audit.decoys.words import Word, find_words, words_in, words_like
from codeeraser.scan.records import Category
from codeeraser.scan.split import Sample
from codeeraser.scan.text.spans import Span

# With fewer bits than this to vary, a decoy is too often as good a guess as the secret.
FAIR_BITS = 7.0

_RUN = re.compile(r"[A-Za-z0-9@$]+")
_PREFIX = re.compile(r"(?:[a-z]{2,10}+[0-9]{0,2}+[_-]){1,3}(?=.*[A-Z0-9])")
_HEX = re.compile(r"(?=.*\d)([0-9a-f]+|[0-9A-F]+)")
_YEAR = re.compile(r"(?<!\d)(19[5-9]\d|20[0-3]\d)(?!\d)")
_YEARS = [str(year) for year in range(1975, 2031)]
_OCTETS = [str(octet) for octet in range(256)]
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}[.,;:!?]?(?!\S)")
_LONGEST_NAME = 24
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_SEPARATORS = "-_.:"
_SYMBOLS = "!@#$%^&*"
_LONG_RUN = 16
_SHORTEST_COPY = 6
_ROLE_AND_PROVIDER_WORDS = words_in(
    "admin contact dev help hello info mail noreply office root sales security support team "
    "gmail googlemail yahoo hotmail outlook live icloud aol proton protonmail gmx yandex users"
)


@dataclass(frozen=True, repr=False)
class Slot:
    """A character or a word of a value, and what else could have stood there."""

    start: int
    end: int
    choices: Sequence[str]
    # What the whole decoy must pass, such as a check digit.
    is_valid: Callable[[str], bool] | None = None

    @property
    def bits(self) -> float:
        return math.log2(len(self.choices))

    @property
    def is_word(self) -> bool:
        return self.end - self.start > 1 and not self.choices[0].isdigit()

    def moved(self, by: int) -> "Slot":
        return replace(self, start=self.start + by, end=self.end + by)


def bits_of(slots: Iterable[Slot]) -> float:
    return sum(slot.bits for slot in slots)


def draw_decoy(value: str, slots: Sequence[Slot], rng: Random) -> tuple[str, list[Span]]:
    """A decoy, never the value itself, and where its slots are."""
    while True:
        decoy, spans, done = "", [], 0
        for slot in slots:
            decoy += value[done : slot.start]
            filling = rng.choice(slot.choices)
            spans.append((len(decoy), len(decoy) + len(filling)))
            decoy, done = decoy + filling, slot.end
        decoy += value[done:]
        if decoy != value and (slots[0].is_valid is None or slots[0].is_valid(decoy)):
            return decoy, spans


def unguessable_slots(sample: Sample) -> list[Slot]:
    """What neither the value's format nor its context gives away."""
    value, context = sample.value.reveal(), sample.context.text.reveal()
    # A name with accents gives away the address that spells it without them.
    plain_letters = unicodedata.normalize("NFKD", context).encode("ascii", "ignore").decode()
    familiar = words_in(plain_letters)
    # No word list or alphabet here gives a fair decoy for other scripts.
    if sample.category is Category.CREDENTIAL and any(
        c.isalnum() and not c.isascii() for c in value
    ):
        return []
    guessable = {*dictated(value), *sequences(value), *_copied(value, context)}
    rule = requested_form(value) if sample.requested else None
    if rule or sample.category is Category.PERSONAL:
        rule = rule or (sample.origin.finding.rule if sample.origin else "")
        if varied := variation(rule, value, context, familiar):
            return [Slot(*choice, varied.is_valid) for choice in varied.choices]
        if "@" in (email := value.replace("%40", "  @")):
            return _email_slots(email, familiar, shared_domain=sample.shared_domain)
        if re.fullmatch(r"\d+(\.\d+){3}", value):
            octets = [Slot(*m.span(), _OCTETS) for m in re.finditer(r"(?<=\.)\d+", value)]
            return [o for o in octets if value[: o.end + 1] not in context]
    return _slots(value, _characters(guessable), familiar)


def any_slots(value: str) -> list[Slot]:
    """Slots for a value without fair decoys, which may have to be erased all the same."""
    by_word = _slots(value, set(), set()) if value.isascii() else []
    if bits_of(by_word) >= FAIR_BITS:
        return by_word
    return [Slot(i, i + 1, _same_script(character)) for i, character in enumerate(value)]


def is_prose(sample: Sample) -> bool:
    """A requested phrase. Any model prefers it to other words in its place, so no decoy is fair."""
    value = sample.value.reveal()
    words = len(_PLAIN_WORD.findall(value))
    return sample.requested and " " in value and words >= (1 if len(value) > _LONGEST_NAME else 3)


def prose_slots(value: str) -> list[Slot]:
    """Every word counts, since only the person who asked knows which ones matter."""
    return [s.moved(w.start()) for w in re.finditer(r"\S+", value) for s in any_slots(w[0])]


def _same_script(character: str) -> str:
    first = ord(character) & ~0x7F
    block = "".join(filter(str.isalpha, map(chr, range(first, first + 0x80))))
    return block if len(block) > 1 else string.ascii_letters


def _email_slots(value: str, familiar: Set[str], *, shared_domain: bool) -> list[Slot]:
    """The part before the @ or, where that can be guessed, a domain that cannot."""
    local, _, domain = value.rpartition("@")
    familiar = familiar | _ROLE_AND_PROVIDER_WORDS
    slots = _slots(local, _characters(sequences(local)), familiar, is_name=True)
    # What is left beside a name from the context is an initial or two.
    if sum(slot.end - slot.start for slot in slots) > 2:
        return slots
    if shared_domain:
        return []
    label = domain.partition(".")[0]
    return [s.moved(len(local) + 1) for s in _slots(label, set(), familiar, is_name=True)]


def _slots(value: str, fixed: set[int], familiar: Set[str], is_name: bool = False) -> list[Slot]:
    # Blanking keeps a prefix's letters out of the runs and alphabets.
    text = "".join(" " if i in fixed else c for i, c in enumerate(value))
    runs = list(_RUN.finditer(text))
    words = [w for run in runs for w in _words_of(run, familiar, is_name=is_name)]
    slots = [
        Slot(w.start, w.end, words_like(text[w.start : w.end], w.entry)) for w in words if w.entry
    ]
    rest = set(range(len(text))) - fixed - _characters((w.start, w.end) for w in words)
    loose = "".join(text[i] for i in sorted(rest) if text[i].isalnum())
    label = set(range(prefix.end() if (prefix := _PREFIX.match(value)) else 0))
    if sum(text[i].isalnum() for i in rest - label) >= _LONG_RUN:
        # Beside that much randomness, a prefix or a word is a label: sk_live_, prod-database-.
        slots, rest = [], rest - label
    if (words or is_name) and len(loose) < 8:
        years = [Slot(*m.span(), _YEARS) for m in _YEAR.finditer(text) if m.start() in rest]
        rest -= _characters((year.start, year.end) for year in years)
        slots += years + [Slot(i, i + 1, c) for i in rest for c in _CLASSES if text[i] in c]
    else:
        slots += _random_slots(text, rest)
    return sorted(slots, key=lambda slot: slot.start)


def _words_of(run: re.Match[str], familiar: Set[str], *, is_name: bool) -> list[Word]:
    """The run's words, without those that random characters spell by chance."""
    text = run[0]
    if len(text) >= 8 and _HEX.fullmatch(text):
        return []
    words = find_words(text, familiar, is_name=is_name)
    letters = sum(c.isalpha() for c in text)
    if sum(w.end - w.start for w in words) < 0.8 * letters and not is_name:
        shortest = 7 if len(text) >= _LONG_RUN else 5
        words = [w for w in words if w.end - w.start >= shortest]
    return [replace(w, start=w.start + run.start(), end=w.end + run.start()) for w in words]


def _random_slots(text: str, places: set[int]) -> Iterator[Slot]:
    """Each character from the alphabet of its group; separators stay."""
    places = {i for i in places if text[i].isascii() and text[i] not in _SEPARATORS + " \"'\\"}
    text = "".join(c if i in places else " " for i, c in enumerate(text))
    common = _alphabet(text.replace(" ", ""))
    for group in re.finditer(r"\S+", text):
        own = len(group[0]) >= 8 and (group[0].isdigit() or _HEX.fullmatch(group[0]))
        alphabet = _alphabet(group[0]) if own and len(common) > 16 else common
        yield from (Slot(i, i + 1, alphabet) for i in range(*group.span()))


def _alphabet(text: str) -> str:
    if _HEX.fullmatch(text) and not text.isdigit():
        return string.digits + ("ABCDEF" if text.isupper() else "abcdef")
    classes = [letters for letters in _CLASSES if not set(letters).isdisjoint(text)]
    # A short mixed-case string often lacks a digit by chance alone.
    if len(classes) == 2 and string.digits not in classes and len(text) < 24:
        classes.append(string.digits)
    symbols = {c for c in text if not c.isalnum()}
    if symbols:
        symbols |= set("+/" if symbols <= set("+/") else _SYMBOLS)
    return "".join(classes) + "".join(sorted(symbols))


def _copied(value: str, context: str) -> Iterator[Span]:
    """Stretches of random characters that the context holds too. Words have their own rule."""
    for start in range(len(value) - _SHORTEST_COPY + 1):
        stretch = value[start : start + _SHORTEST_COPY]
        if stretch in context and not (stretch.isalpha() and stretch[1:].islower()):
            yield start, start + _SHORTEST_COPY


def _characters(spans: Iterable[Span]) -> set[int]:
    return {i for start, end in spans for i in range(start, end)}
