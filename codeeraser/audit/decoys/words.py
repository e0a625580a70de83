"""Finding the words in a value, and other words that are as likely as each."""

import math
import re
import string
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from functools import cache

from zxcvbn.frequency_lists import FREQUENCY_LISTS

_LEET = {"0": "o", "1": "i", "3": "e", "4": "a", "5": "s", "7": "t", "@": "a", "$": "s"}
_UNLEET = str.maketrans(_LEET)
_CASE_CHUNK = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LONGEST_WORD = 18
# Costs in bits, from which the cheapest reading of a text is chosen.
_WORD_BREAK, _FAMILIAR_WORD = 2.0, 4.0
# A word that no list holds is compared with rare surnames.
_UNLISTED = ("surnames", 6000)


@dataclass(frozen=True, repr=False)
class Word:
    start: int
    end: int
    # The frequency list and its rank there; None for a word that the context gives away.
    entry: tuple[str, int] | None


def find_words(run: str, familiar: Set[str], *, is_name: bool) -> list[Word]:
    """The words of the cheapest reading of `run` as words and single characters."""
    chunks = {match.span() for match in _CASE_CHUNK.finditer(run)}
    # Letters in a name are seldom random, so there a word is the better reading.
    letter = math.log2(26 if run.islower() or run.isupper() else 52) * (2 if is_name else 1)
    best: list[tuple[float, list[Word]]] = [(0.0, [])]
    for end in range(1, len(run) + 1):
        cost, words = best[-1]
        options = [(cost + (math.log2(10) if run[end - 1].isdigit() else letter), words)]
        for start in range(max(0, end - _LONGEST_WORD), end - 2):
            if found := _as_word(run[start:end], familiar, whole=(start, end) in chunks):
                cost, words = best[start]
                options.append((cost + found[0], [*words, Word(start, end, found[1])]))
        best.append(min(options, key=lambda option: option[0]))
    return best[-1][1]


def _as_word(
    text: str, familiar: Set[str], *, whole: bool
) -> tuple[float, tuple[str, int] | None] | None:
    swaps = sum(c in _LEET for c in text)
    # A lone digit at either end is a number beside the word, not a letter in disguise.
    inner = re.search(r"[A-Za-z][\d@$]+[A-Za-z]", text) if swaps else None
    if swaps and (len(text) < 5 or 2 * swaps >= len(text) or not inner):
        return None
    if not (text.isupper() or text[1:].islower()):
        return None
    word = text.lower().translate(_UNLEET)
    if word in familiar:
        return _FAMILIAR_WORD + swaps, None
    if entry := _dictionary().get(word):
        return math.log2(entry[1] + 2) + _WORD_BREAK + swaps, entry
    if whole and len(word) >= 4:
        pairs = zip(" " + word, word, strict=False)
        return sum(_letter_pairs()[pair] for pair in pairs), _UNLISTED
    return None


def words_like(text: str, entry: tuple[str, int]) -> list[str]:
    """Other words of about the same frequency and length, written in the same style."""
    name, rank = entry
    near = FREQUENCY_LISTS[name][rank // 2 : max(2 * rank, rank + 600)]
    own = text.lower().translate(_UNLEET)
    usable = [w for w in near if w.isalpha() and w.isascii() and len(w) > 2 and w != own]
    alike = [w for w in usable if abs(len(w) - len(own)) <= 1]
    if len(alike) < 100:
        alike = sorted(usable, key=lambda w: abs(len(w) - len(own)))[:100]
    leet = str.maketrans({_LEET[c]: c for c in text if c in _LEET})
    case = str.upper if text.isupper() else str.capitalize if text[0].isupper() else str.lower
    return [case(word.translate(leet)) for word in alike]


def words_in(text: str) -> set[str]:
    return {chunk.lower() for chunk in _CASE_CHUNK.findall(text) if len(chunk) > 2}


@cache
def _dictionary() -> dict[str, tuple[str, int]]:
    """zxcvbn keeps each word only in the list where it ranks best."""
    return {
        word: (name, rank)
        for name, words in FREQUENCY_LISTS.items()
        for rank, word in enumerate(words)
        # Rare short entries are abbreviations, which random letters hit all the time.
        if word.isalpha() and (len(word) > 3 or rank < 2000)
    }


@cache
def _letter_pairs() -> dict[tuple[str, str], float]:
    """The bits that a letter costs after another, in names and English words."""
    words = [*FREQUENCY_LISTS["surnames"], *FREQUENCY_LISTS["english_wikipedia"]]
    pairs = Counter(pair for word in words for pair in zip(" " + word, word, strict=False))
    letters = string.ascii_lowercase
    return {
        (a, b): math.log2(sum(pairs[a, c] + 1 for c in letters) / (pairs[a, b] + 1))
        for a in " " + letters
        for b in letters
    }
