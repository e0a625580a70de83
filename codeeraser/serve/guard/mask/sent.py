"""Whether the client sent a value, however it or the model lays the value out."""

import re
from functools import cached_property

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.encoded_text import base64_at
from codeeraser.scan.escapes import unescaped
from codeeraser.scan.known.forms import LINE_BREAK
from codeeraser.scan.known.readings import readings

# Without its quotes, indentation, diff mark and line number.
_LINE = re.compile(r"\W*+(?:\d++[ ]?[\t:|\u2192]\W*+)?(.*\w)?")


class Sent:
    def __init__(self, text: SecretText) -> None:
        self._text = text

    def holds(self, written: str) -> bool:
        if written in self._text.reveal():
            return True
        # The scanner ends a value without quotes at a semicolon, also at that of `&amp;`.
        spellings = [written, once := unescaped(written), unescaped(once)]
        spellings += [unescaped(f"{written};")]
        if (encoded := base64_at(written, 0))[0] == len(written) and encoded[1].strip():
            spellings.append(encoded[1].decode(errors="replace").strip())
        return any(map(self._has_lines, set(spellings)))

    def _has_lines(self, text: str) -> bool:
        if len(lines := LINE_BREAK.split(text)) > 1:
            lines = [found[1] for line in lines if (found := _LINE.match(line)) and found[1]]
        return bool(lines) and all(line in self._decoded.reveal() for line in lines)

    @cached_property
    def _decoded(self) -> SecretText:
        return SecretText("\0".join(reading.text for reading in readings(self._text.reveal())))
