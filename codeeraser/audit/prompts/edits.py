"""The changes that a person makes who retypes code from memory."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from random import Random

Edit = Callable[[str], str]

_WORD = re.compile(r"[A-Z]{3,}|[A-Z]?[a-z]{3,}")
_NAMES = ("app", "main", "prod", "my", "service", "data", "client", "backend", "value", "default")

REFORMATTING: tuple[Edit, ...] = (
    lambda text: text.translate(str.maketrans("\"'", "'\"")),
    lambda text: re.sub(r"(?<=\w) ?= ?(?![=>])", lambda m: "=" if m[0] != "=" else " = ", text),
    lambda text: re.sub(r"\n[ \t]*", lambda m: "\n" if len(m[0]) > 1 else "\n  ", text),
)


def other_names(text: str) -> list[str]:
    """Its words, without those that the checks rename to."""
    return sorted({word.lower() for word in _WORD.findall(text)}.difference(_NAMES))


def renaming(rng: Random, share: float, names: Sequence[str] = _NAMES) -> Edit:
    def rename(word: str) -> str:
        name = rng.choice(names)
        return name.upper() if word.isupper() else name

    return of_words(rename, rng, share)


def misspelling(rng: Random, share: float) -> Edit:
    return of_words(lambda word: swapped(word, rng), rng, share)


def swapped(word: str, rng: Random) -> str:
    at = rng.randrange(len(word) - 1)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def in_turn(edits: Sequence[Edit]) -> Edit:
    return lambda text: reduce(lambda done, edit: edit(done), edits, text)


def of_words(change: Edit, rng: Random, share: float) -> Edit:
    return lambda text: _WORD.sub(lambda m: m[0] if rng.random() > share else change(m[0]), text)
