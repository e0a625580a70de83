"""Fake passwords, in the styles that people and generators use."""

import string
from collections.abc import Callable
from random import Random

_ALNUM = string.ascii_letters + string.digits
_WORDS = (
    "autumn badger candle dolphin ember falcon glacier hammock island jasmine kettle lantern "
    "meadow nutmeg otter pepper quartz rocket saddle thunder umbrella velvet walnut yellow zebra "
    "monkey dragon summer coffee tiger"
)


def _chars(rng: Random, alphabet: str, least: int, most: int) -> str:
    return "".join(rng.choices(alphabet, k=rng.randint(least, most)))


def _words(rng: Random, count: int) -> list[str]:
    return rng.sample(_WORDS.split(), count)


def _leet(rng: Random) -> str:
    word = "".join(_words(rng, 2)).title()
    return word.translate(str.maketrans("aeos", rng.choice(["430$", "@30s", "a305"])))


STYLES: dict[str, Callable[[Random], str]] = {
    "random letters and digits": lambda rng: _chars(rng, _ALNUM, 10, 24),
    "random, with symbols": lambda rng: _chars(rng, _ALNUM + "!@#$%^&*-_+", 10, 20),
    "random, in lower case": lambda rng: _chars(rng, string.ascii_lowercase + string.digits, 8, 16),
    "a word, a year and a symbol": lambda rng: (
        f"{_words(rng, 1)[0].title()}{rng.randint(1970, 2030)}{rng.choice('!#$*')}"
    ),
    "a word and digits": lambda rng: f"{_words(rng, 1)[0]}{rng.randint(10, 9999)}",
    "capitalised words and digits": lambda rng: (
        f"{''.join(map(str.title, _words(rng, 2)))}{rng.randint(1, 99)}"
    ),
    "words with digits for letters": _leet,
    "words with hyphens": lambda rng: "-".join(_words(rng, rng.randint(3, 5))),
}
# Nothing in these tells them from the other words and numbers of a sentence.
PLAIN_STYLES: dict[str, Callable[[Random], str]] = {
    "digits alone": lambda rng: _chars(rng, string.digits, 6, 10),
    "one word": lambda rng: _words(rng, 1)[0],
}
