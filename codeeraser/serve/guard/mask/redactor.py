"""Deciding, as a text arrives, what may go out, what is masked and what has to wait.

Every decision is made on a stretch whose ends depend on the text alone, and never on where a
chunk ended. So a stream gives exactly the text that the whole reply would.

A word waits until it ends, since any word could be the start of a secret. Waiting only on the
beginnings of known secrets would be quicker, and would let a client spell those out by timing.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.scan.known.weak import WIDE
from codeeraser.scan.text.spans import Span, merged
from codeeraser.serve.guard.mask.detection import LONGEST_CONTEXT, Detector
from codeeraser.serve.guard.mask.scanner import Match, Secret

# How far past a doubtful word its line, and then the next, is waited for.
_LOOKAHEAD = 200
# Of a longer word, all but the last characters are judged and go out.
LONGEST_WORD, _OVERLAP = 8192, 2048
_SLICE = 1024

_SPACE = re.compile(r"\s+")
# Chinese and Japanese have no spaces, so a few characters count as a word.
_WORD = re.compile(
    rf"[{WIDE}]{{1,8}}+(?=(.))|[^\s{WIDE}]{{1,{LONGEST_WORD}}}+(?=([\s{WIDE}]))", re.DOTALL
)
# `name(` need not wait for the arguments, unless it stands where a value does. A bracket alone may
# open a phone number.
_NAME_AND_BRACKET = re.compile(r"[A-Za-z_.]{1,15}+\(|\((?=\D)|[A-Za-z_.]{0,15}+[)\[\]{},;]")
_REST_OF_TOKEN = re.compile(r"[\w+/=.-]*")
_LINE = re.compile(r"[^\r\n]+")
_LINE_END = re.compile(r"[\r\n]")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]*\W*")

# Text that goes out as it is, or the number of characters that are masked.
Part = str | int


class Cursor(NamedTuple):
    """The place in the client's text at which the model goes on."""

    before: SecretText
    after: SecretText = SecretText("")
    # The reply answers the text, as in a chat, and most likely does not continue its last word.
    answers: bool = False


class Redactor:
    def __init__(
        self,
        detector: Detector,
        cursor: Cursor,
        was_sent: Callable[[str], bool],
        on_mask: Callable[[Secret], None],
    ) -> None:
        self._detector, self._cursor = detector, cursor
        self._was_sent, self._on_mask = was_sent, on_mask
        # The text before `_held`, as it was written, and how much of it is the model's.
        self._before = encodable(cursor.before.reveal()[-LONGEST_CONTEXT:])
        self._generated, self._held = 0, ""
        # The length of the word that `_held` starts with, if that is known to be doubtful.
        self._doubtful = 0
        # A secret ran up to the end of what was judged, and goes on to the end of its token.
        self._within_secret = False
        # Where each masked secret starts, counted from the cursor.
        self._reported: set[int] = set()

    def feed(self, text: str) -> Iterator[Part]:
        # In slices, so that a long reply is not copied once for each of its words.
        for at in range(0, len(text), _SLICE):
            self._held += text[at : at + _SLICE]
            yield from self._advance(ended=False)

    def finish(self) -> Iterator[Part]:
        """What was held back. Call it only if the model has ended the text."""
        return self._advance(ended=True)

    def _advance(self, *, ended: bool) -> Iterator[Part]:
        while held := self._held:
            if self._within_secret:
                rest = _REST_OF_TOKEN.match(held)
                length = rest.end() if rest else 0
                self._within_secret = length == len(held)
                yield from self._release(length, [(0, length)])
            elif self._doubtful:
                if (extent := self._extent(ended=ended)) is None:
                    return
                yield from self._judge(*extent)
            elif space := _SPACE.match(held):
                yield from self._release(space.end(), [])
            elif word := self._first_word():
                text, following = encodable(word[0]), "".join(word.groups(""))
                if self._detector.may_start_secret(self._before, text, following, self._was_sent):
                    self._doubtful = len(text)
                else:
                    yield from self._release(len(text), [])
            elif ended or len(held) > LONGEST_WORD:
                self._doubtful = min(len(held), LONGEST_WORD + 1)
            else:
                return

    def _first_word(self) -> re.Match[str] | None:
        """None if it may go on."""
        near = self._before[-_LOOKAHEAD:]
        starts = near[-1:] in " \t\r\n()[]{},;" and not near.rstrip(" \t").endswith(("=", ":"))
        word = _NAME_AND_BRACKET.match(self._held) if starts else None
        return word or _WORD.match(self._held)

    def _extent(self, *, ended: bool) -> tuple[int, int, bool] | None:
        """How much to release, how much to judge it by, and whether the text ends there."""
        held, word = self._held, self._doubtful
        if word > LONGEST_WORD:
            return LONGEST_WORD - _OVERLAP, LONGEST_WORD, False
        length, horizon = word, _line_end(held, word)
        if horizon is not None and held[horizon - 1] in "\r\n":
            length = horizon
            if self._detector.needs_next_line(self._before, held[:length]):
                # One more, since the line may have ended in the middle of `\r\n`.
                horizon = _line_end(held, length + 1)
        if horizon is not None:
            return length, horizon, False
        return (len(held), len(held), True) if ended else None

    def _judge(self, length: int, horizon: int, last: bool) -> Iterator[Part]:
        text, shift = encodable(self._held[:horizon]), len(self._before)
        following = encodable(self._cursor.after.reveal()[:_LOOKAHEAD]) if last else None
        matches = self._to_hide(text, following)
        if self._detector.remember(m.secret for m in matches if m.start - shift < length):
            matches = self._to_hide(text, following)
        spans: list[Span] = []
        for start, end in merged((match.start - shift, match.end - shift) for match in matches):
            if start < length:
                length = max(length, end)
                # Line ends stay, so that the lines after a key keep their places.
                spans += (line.span() for line in _LINE.finditer(text, max(0, start), end))
                self._report([m for m in matches if start <= m.start - shift < end], shift)
        later = [m.start - shift - length for m in matches if m.start - shift >= length]
        self._within_secret = bool(spans) and spans[-1][1] == horizon and not last
        yield from self._release(length, spans)
        self._doubtful = 1 if later and not self._within_secret else 0

    def _to_hide(self, text: str, following: str | None) -> list[Match]:
        whole, found = self._before + text, self._detector.find(self._before, text, following)
        return [match for match in found if self._hides(match, whole)]

    def _hides(self, match: Match, text: str) -> bool:
        """What the client sent is no news to it, and masking it would say that it is known."""
        written = text[match.start : match.end]
        if self._was_sent(written) or self._was_sent(match.secret.value.reveal()):
            return False
        cursor = len(self._before) - self._generated
        crosses = self._cursor.answers and match.start < cursor < match.end
        return not (crosses and _PLAIN_WORD.fullmatch(text, cursor, match.end))

    def _report(self, overlapping: list[Match], shift: int) -> None:
        """Once for a secret, under the first of its matches, though it may span many lines."""
        starts = {match.start - shift + self._generated for match in overlapping}
        if self._reported.isdisjoint(starts):
            self._on_mask(overlapping[0].secret)
        self._reported = starts

    def _release(self, length: int, spans: list[Span]) -> Iterator[Part]:
        text, self._held = self._held[:length], self._held[length:]
        self._before = (self._before + encodable(text))[-LONGEST_CONTEXT:]
        self._generated += length
        done = 0
        for start, end in spans:
            if start < end:
                yield from (text[done:start], end - start) if done < start else (end - start,)
                done = end
        if done < length:
            yield text[done:]


def _line_end(text: str, start: int) -> int | None:
    """Just past the line that `start` is on, within the lookahead. None if that is yet to come."""
    limit = start + _LOOKAHEAD
    if end := _LINE_END.search(text, start, limit):
        return end.end()
    return limit if len(text) >= limit else None
