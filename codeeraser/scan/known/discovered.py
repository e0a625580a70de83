"""Finding the values that a model has shown to be secrets. Only their fingerprints are stored, so
each word or name of the right length is hashed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.source import Match
from codeeraser.scan.text.expressions import expression

_EDGE, _CAPITALIZED = r"[A-Za-z0-9!#$%&+/@^_~-]", r"[A-ZÀ-Þ][a-zß-ɏ]++(?:['-]?[A-Z][a-z]++)?+"
# The first group of each is the value. The letter of `\n` is no part of it.
# Up to a space, a quote or `=`, without the brackets and the punctuation around it:
WORD = expression(rf"\\[nrt]|({_EDGE}[!#-&(-<>-\[\]-_a-~]{{6,}}{_EDGE})")
# The same between the signs of a URL, a path or a call:
PART = expression(r"\\[nrt]|([A-Za-z0-9][A-Za-z0-9!$%*+^_~-]{7,})")
NAMES = [
    expression(rf"(?:\b|(?<=\\[nrt]))(?=({_CAPITALIZED}(?: {_CAPITALIZED}){{{more}}}))")
    for more in (2, 1)
]


@dataclass(frozen=True)
class Discovered:
    # By fingerprint, the rule of its findings.
    rules: dict[str, str]
    lengths: tuple[int, ...]
    key: Key = field(repr=False, compare=False)

    @classmethod
    def of(cls, found: Mapping[SecretText, str], key: Key) -> "Discovered":
        rules = {key.fingerprint(value): rule for value, rule in found.items()}
        return cls(rules, tuple(sorted({len(value.reveal()) for value in found})), key)

    def find(self, text: str) -> Iterator[Match]:
        lengths = set(self.lengths)
        for form in (WORD, PART, *NAMES):
            words = [word for word in set(form.findall(text)) if len(word) in lengths]
            pairs = zip(words, self.key.fingerprints(words), strict=True)
            if rules := {word: self.rules[name] for word, name in pairs if name in self.rules}:
                yield from (
                    Match(*m.span(1), rules[m[1]]) for m in form.finditer(text) if m[1] in rules
                )
