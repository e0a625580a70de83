"""Finding values of which only keyed fingerprints are left, by trying each stretch of a text."""

from collections.abc import Container, Iterator

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.expressions import expression
from codeeraser.scan.known.matcher import Copy, Extent, gives_away
from codeeraser.scan.known.readings import readings
from codeeraser.scan.spans import Span

_SHORTEST, _LONGEST = 4, 64
# A value begins and ends where one of these does. `\n` and the `-p` of mysql may touch it.
_PIECE = expression(r"\\[nrt]|(?<!\S)-p|[^\W_]+|\S")
_LONG_TOKEN = expression(rf"[\w+/.~-]{{{_LONGEST // 2},}}+=*")


def fingerprinted(text: str, after: int, fingerprints: Container[str], key: Key) -> Iterator[Copy]:
    """The whole copies that end after an offset."""
    for plain, written in readings(text):
        pieces = [piece.span() for piece in _PIECE.finditer(plain)]
        spans = {token.span() for token in _LONG_TOKEN.finditer(plain)}
        for last in reversed(range(len(pieces))):
            if written(*pieces[last])[1] <= after:
                break
            spans.update(_ending_with(pieces, last))
        for start, end in sorted(spans):
            value = SecretText(plain[start:end])
            counts = key.fingerprint(value) in fingerprints and gives_away(plain, start, end)
            if counts and (span := written(start, end))[1] > after:
                yield Copy(*span, value, Extent.WHOLE)


def _ending_with(pieces: list[Span], last: int) -> Iterator[Span]:
    end = pieces[last][1]
    starts = (start for start, _ in pieces[max(0, last - _LONGEST) : last + 1])
    return ((start, end) for start in starts if _SHORTEST <= end - start <= _LONGEST)
