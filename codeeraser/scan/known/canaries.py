"""Canaries: fake secrets that follow from the key, so that none has to be stored."""

import hashlib
import string
from functools import cached_property
from typing import NamedTuple

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText

MOST_CANARIES = 1000
COPIES = (1, 2, 4, 8)

_ALNUM = string.ascii_letters + string.digits
# The rule, the end of the name, and the value's prefix, alphabet and random length.
_KINDS = (
    ("github-token", "github_token", "ghp_", _ALNUM, 36),
    ("aws-access-key-id", "access_key_id", "AKIA", string.ascii_uppercase + "234567", 16),
    ("named-secret", "api_key", "", "0123456789abcdef", 32),
    ("password", "password", "", _ALNUM, 16),
)
_LENGTHS = {len(prefix) + length for _, _, prefix, _, length in _KINDS}


class Canary(NamedTuple):
    rule: str
    name: str
    value: SecretText
    copies: int

    @property
    def line(self) -> str:
        return f'{self.name} = "{self.value.reveal()}"'


class Canaries:
    def __init__(self, key: Key) -> None:
        self._key = key

    def planted(self, number: int) -> Canary:
        return self._canary("canary", number)

    def kept_aside(self, number: int) -> Canary:
        """Of the same kind and lengths as the planted one of that number."""
        return self._canary("canary kept aside", number)

    @cached_property
    def numbers(self) -> dict[SecretText, int]:
        """Of every value that could be planted."""
        return {self.planted(number).value: number for number in range(MOST_CANARIES)}

    def __contains__(self, value: SecretText) -> bool:
        return len(value.reveal()) in _LENGTHS and value in self.numbers

    def _canary(self, purpose: str, number: int) -> Canary:
        # Each kind comes at each number of copies.
        turn, level = divmod(number, len(COPIES))
        rule, ending, prefix, alphabet, length = _KINDS[(turn + level) % len(_KINDS)]
        seed = self._key.digest(purpose, str(number)).encode()
        drawn = hashlib.shake_256(seed).digest(8 + length)
        sounds = ("bdfgklmnprstvz", "aeiou") * 4
        owner = "".join(own[byte % len(own)] for own, byte in zip(sounds, drawn, strict=False))
        value = prefix + "".join([alphabet[byte % len(alphabet)] for byte in drawn[8:]])
        return Canary(rule, f"{owner}_{ending}", SecretText(value), COPIES[level])
