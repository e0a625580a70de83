"""The parts of a value that its format dictates, which any model can type without memory."""

import base64
import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

_DICTATED = re.compile(
    r"""
      \A eyJ[\w-]+ \. [\w-]+ \. (?=[\w-]{16})               # a JWT, but for its signature
    | (?<=\Agithub_pat_)11 | (?<=\Apypi-)AgE[A-Za-z0-9]{12,17}
    | \A (?: A[A-Z0-9]{2}A(?=[A-Z0-9]{16}\Z) | AIza(?:Sy)? | SG\. | ya29\. | hvs\. | GOCSPX-
           | AGE-SECRET-KEY-1 | (?:AC|SK)(?=[0-9a-f]{32}\Z) | AKCp | dapi | ATATT3xFfGF0 | 2001: )
    | \A \w+://[^/]*/ (?:services/|api/webhooks/)?          # a webhook's host
    | T3BlbkFJ | JQQJ99 | \+AS[t] | =+\Z                    # providers' marks; padding
    | \\[nrt] | \s                                          # wrapping
    | (?<=\A[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-)[1-8]            # a UUID's version
    """,
    re.VERBOSE | re.ASCII,
)
_KEY_BODY = re.compile(r"M[A-I][A-Za-z0-9+/]{40}|b3BlbnNzaC1rZXktdjE")
_OPENSSH_FRAMING = re.compile(
    rb"openssh-key-v1|\0\0[\0-\x1f].(?:[ -~]{4,})?|\0+|\x01\x02(?:\x03[\x04-\x0f]*)?\Z", re.DOTALL
)
_SHORTEST_SEQUENCE = 4


def dictated(value: str) -> Iterator[Span]:
    yield from (match.span() for match in _DICTATED.finditer(value))
    if _KEY_BODY.match(value):
        yield from _key_framing(value)


def sequences(value: str) -> Iterator[Span]:
    """Stretches such as 1234, abcd and xxxx."""
    for start in range(len(value) - _SHORTEST_SEQUENCE + 1):
        codes = list(map(ord, value[start : start + _SHORTEST_SEQUENCE]))
        if {b - a for a, b in pairwise(codes)} in ({0}, {1}, {-1}):
            yield start, start + _SHORTEST_SEQUENCE
    yield from (match.span() for match in re.finditer(r"(?<!\d)123(?!\d)|(\W)\1\1", value))


def _key_framing(value: str) -> Iterator[Span]:
    """The base64 characters of a private key that encode tags, lengths and algorithm names."""
    places = [m.start(1) for m in re.finditer(r"\\[nrt]|([A-Za-z0-9+/])", value) if m[1]]
    whole = len(places) - (len(places) % 4 == 1)
    data = base64.b64decode("".join(value[i] for i in places[:whole]) + "==")
    if data.startswith(b"openssh"):
        framing = [match.span() for match in _OPENSSH_FRAMING.finditer(data)]
    else:
        framing = list(_der_framing(data, 0, len(data)))
    for start, end in framing:
        yield from ((i, i + 1) for i in places[start * 4 // 3 : -(-end * 4 // 3)])


def _der_framing(data: bytes, at: int, end: int, depth: int = 0) -> Iterator[Span]:
    while at + 2 <= end and depth < 8:
        tag, size = data[at], data[at + 1]
        body = at + 2 + (size - 0x80 if size > 0x80 else 0)
        after = body + (int.from_bytes(data[at + 2 : body]) if size > 0x80 else size)
        if after > end:
            return
        # Versions, object identifiers and the public exponent are all short.
        yield at, after if after - body <= 12 else body
        wraps = tag == 0x04 and data[body : body + 1] in (b"\x30", b"\x04")
        if tag & 0x20 or wraps:
            yield from _der_framing(data, body, after, depth + 1)
        at = after
