"""Putting the placeholder into plain text, and into the JSON text of a tool call's arguments."""

import json
import re
from collections import deque
from collections.abc import Iterable

from codeeraser.serve.guard.mask.redactor import Part, Redactor

PLACEHOLDER = "REDACTED"

_JSON_CHARACTER = re.compile(
    r"""[^\\] | \\["\\/bfnrt]
    | \\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}
    | \\u(?![dD][89abAB])[0-9a-fA-F]{4}""",
    re.VERBOSE,
)
_LONGEST_ESCAPE = 12


class TextFilter:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._masking = False

    def feed(self, text: str) -> str:
        return self._written(self._redactor.feed(text))

    def finish(self) -> str:
        return self._written(self._redactor.finish())

    def _written(self, parts: Iterable[Part]) -> str:
        return "".join(self._kept(p) if isinstance(p, str) else self._masked(p) for p in parts)

    def _kept(self, text: str) -> str:
        self._masking = False
        return text

    def _masked(self, length: int) -> str:
        began, self._masking = not self._masking, True
        return PLACEHOLDER if began else ""


class JsonFilter(TextFilter):
    """Judges the text with its escapes undone, and keeps their spelling in what goes out."""

    def __init__(self, redactor: Redactor) -> None:
        super().__init__(redactor)
        # The start of an escape, and how each character that the redactor holds was spelled,
        # with whether it is a digit of a number.
        self._pending = ""
        self._spellings: deque[tuple[str, bool]] = deque()
        self._depth, self._in_string = 0, False

    def feed(self, text: str) -> str:
        return self._decode(self._pending + text, ended=False)

    def finish(self) -> str:
        return self._decode(self._pending, ended=True) + super().finish()

    def _decode(self, text: str, *, ended: bool) -> str:
        written, characters, at = list[str](), list[str](), 0
        while at < len(text):
            match = _JSON_CHARACTER.match(text, at)
            if match is None and not ended and len(text) - at < _LONGEST_ESCAPE:
                break
            spelling = match[0] if match else text[at]
            at += len(spelling)
            in_number = self._depth > 0 and not self._in_string and spelling in "0123456789.-"
            self._spellings.append((spelling, in_number))
            characters.append(json.loads(f'"{spelling}"') if len(spelling) > 1 else spelling)
            # Clients run a call once the next one starts, so its end may not be held till later.
            if self._closes(spelling):
                written += super().feed("".join(characters)), super().finish()
                characters.clear()
        self._pending = text[at:]
        return "".join(written) + super().feed("".join(characters))

    def _closes(self, spelling: str) -> bool:
        if spelling == '"':
            self._in_string = not self._in_string
        elif not self._in_string and spelling in ("{", "["):
            self._depth += 1
        elif not self._in_string and spelling in ("}", "]"):
            self._depth -= 1
            return self._depth == 0
        return False

    def _kept(self, text: str) -> str:
        return super()._kept("".join(self._spellings.popleft()[0] for _ in text))

    def _masked(self, length: int) -> str:
        """A quote that opens or closes a string stays, and a number becomes 0, as JSON needs."""
        spellings = [self._spellings.popleft() for _ in range(length)]
        keep, mask = super()._kept, super()._masked
        return "".join(
            keep(s) if s == '"' else mask(1).replace(PLACEHOLDER, "0") if in_number else mask(1)
            for s, in_number in spellings
        )
