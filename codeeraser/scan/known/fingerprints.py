"""Finding values of which only keyed fingerprints are left, by trying each stretch of a text.

A near copy is found by trying every correction of one character. Anything stored to shorten that
search would shorten the search of someone who guesses, too.
"""

import string
from collections.abc import Iterator, Mapping
from functools import lru_cache

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.password_shapes import Shape, candidates, shape_of
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.known.matcher import Copy, Extent, gives_away, has_near_copies
from codeeraser.scan.known.readings import readings
from codeeraser.scan.known.weak import WIDE, is_words
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Span

_SHORTEST, _LONGEST = 4, 64
# A value begins and ends where one of these does. `\n` and the `-p` of mysql may touch it.
_PIECE = expression(rf"\\[nrt]|(?<!\S)-p|[^\W_{WIDE}]+|(?:(?=\w)[{WIDE}])+|\S")
_LONG_TOKEN = expression(rf"[\w+/.~-]{{{_LONGEST // 2},}}+=*")
_RUN = expression(r"\\[nrt]|(?<!\S)-p|([A-Za-z0-9]{7,})")
_WORDS = expression(r"""[^\s"'`]{7,}"""), expression(r"\S{7,}"), _LONG_TOKEN
_SHORTEST_NEAR, _LONGEST_NEAR = 7, 128
_HEX = expression(r"[0-9a-f]{24,}|[0-9A-F]{24,}")
_ANY = string.ascii_letters + string.digits + string.punctuation


class Fingerprints:
    def __init__(self, rules: Mapping[str, str], key: Key) -> None:
        """By fingerprint, the rule that found the value."""
        self.rules, self.key = rules, key
        self._corrected = lru_cache(maxsize=1 << 16)(self._correct)

    def find(self, text: str, after: int) -> Iterator[Copy]:
        """The copies that end after an offset."""
        for plain, written in readings(text):
            pieces = [piece.span() for piece in _PIECE.finditer(plain)]
            spans, first = {token.span() for token in _LONG_TOKEN.finditer(plain)}, len(plain)
            for last in reversed(range(len(pieces))):
                if written(*pieces[last])[1] <= after:
                    break
                spans.update(_ending_with(pieces, last))
                first = pieces[last][0]
            found = {
                span: (value, Extent.WHOLE)
                for span in spans
                if self.key.fingerprint(value := SecretText(plain[slice(*span)])) in self.rules
            }
            for span in _unlike_words(plain, first) - found.keys():
                if corrected := self._corrected(SecretText(plain[slice(*span)])):
                    found[span] = corrected, Extent.NEAR
            for (start, end), (value, extent) in sorted(found.items()):
                if gives_away(plain, start, end) and (span := written(start, end))[1] > after:
                    yield Copy(*span, value, extent)

    def _correct(self, word: SecretText) -> SecretText | None:
        """The value that is one character away."""
        # Hashes are common, and quicker to rule out.
        alphabet = string.hexdigits if _HEX.fullmatch(text := word.reveal()) else _ANY
        tried = [text[:at] + text[at + 1 :] for at in range(len(text))]
        for at in range(len(text) + 1):
            head, tails = text[:at], {text[at:], text[at + 1 :]}
            tried += [head + character + tail for tail in tails for character in alphabet]
        names = zip(tried, self.key.fingerprints(tried), strict=True)
        known = (value for value, name in names if name in self.rules)
        return next(map(SecretText, filter(has_near_copies, known)), None)


def _ending_with(pieces: list[Span], last: int) -> Iterator[Span]:
    end = pieces[last][1]
    starts = (start for start, _ in pieces[max(0, last - _LONGEST) : last + 1])
    return ((start, end) for start in starts if _SHORTEST <= end - start <= _LONGEST)


def _unlike_words(text: str, after: int) -> set[Span]:
    """What could be a password or a token, and ends after an offset."""
    first = max(0, after - _LONGEST_NEAR)
    spans = {run.span() for run in _RUN.finditer(text, first) if run[1] and not is_words(run[1])}
    others = (word.span() for kind in _WORDS for word in kind.finditer(text, first))
    spans.update(span for span in others if span[1] > after and looks_random(text[slice(*span)]))
    in_prose = (span for span in candidates(text, first, len(text)) if span[1] > after)
    spans.update(span for span in in_prose if shape_of(text[slice(*span)]) >= Shape.WORDS)
    return {s for s in spans if s[1] > after and _SHORTEST_NEAR <= s[1] - s[0] <= _LONGEST_NEAR}
