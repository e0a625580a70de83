"""Whether the client sent a value, however it or the model lays the value out."""

import re
from contextlib import suppress
from functools import cached_property

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.known.readings import LINE_BREAK, readings
from codeeraser.scan.text.encoded import base64_at, unescaped

# Without its quotes, indentation, diff mark and line number.
_LINE = re.compile(r"\W*+(?:\d++[ ]?[\t:|\u2192]\W*+)?(.*\w)?")
_SHORTEST_DECODED, _SHORTEST_WRAPPED = 6, 24


class Sent:
    def __init__(self, text: SecretText) -> None:
        self._text = text

    def holds(self, written: str) -> bool:
        if written in self._text.reveal():
            return True
        # The scanner ends a value without quotes at a semicolon, also at that of `&amp;`.
        spellings = [written, once := unescaped(written), unescaped(once)]
        spellings += [unescaped(f"{written};")]
        end, data = base64_at(written, 0)
        if end == len(written) and len(data := data.strip()) >= _SHORTEST_DECODED:
            with suppress(UnicodeDecodeError):
                spellings.append(data.decode())
        return any(own in self._decoded.reveal() or self._has_lines(own) for own in set(spellings))

    def _has_lines(self, text: str) -> bool:
        """Only for a wrapped value. Any request holds the short pieces of some other."""
        if len(lines := LINE_BREAK.split(text)) == 1:
            return False
        lines = [found[1] for line in lines if (found := _LINE.match(line)) and found[1]]
        is_wrapped = any(len(line) >= _SHORTEST_WRAPPED for line in lines)
        return is_wrapped and all(line in self._decoded.reveal() for line in lines)

    @cached_property
    def _decoded(self) -> SecretText:
        return SecretText("\0".join(reading.text for reading in readings(self._text.reveal())))
