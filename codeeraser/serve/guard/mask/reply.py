"""The texts of one reply: each choice's content, reasoning and tool calls.

A value that is masked in one text of a choice is masked in those that come after it.
"""

from collections.abc import Callable, Sequence
from functools import partial

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.guard.failures import UnreadableError
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.filters import JsonFilter, TextFilter
from codeeraser.serve.guard.mask.redactor import Cursor, Redactor
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.serve.guard.mask.sent import Sent

_MOST_TEXTS = 1024
_NOWHERE = Cursor(SecretText(""))

# A field's name, or the number of the tool call whose arguments these are.
Field = str | int


class Reply:
    """`sent` is every text of the request. `cursors` has one for each choice, or one for all."""

    def __init__(
        self,
        detector: Detector,
        sent: SecretText,
        cursors: Sequence[Cursor],
        on_mask: Callable[[Secret], None],
    ) -> None:
        self._detector, self._sent, self._cursors = detector, Sent(sent), cursors
        self._on_mask = on_mask
        self._masked: set[SecretText] = set()
        self._open: dict[int, dict[Field, TextFilter]] = {}
        # By choice, since the choices arrive in an order that depends on the server.
        self._detectors: dict[int, Detector] = {}
        self._finished: set[int] = set()
        self._texts = 0

    @property
    def unfinished(self) -> list[int]:
        return list(self._open)

    @property
    def is_complete(self) -> bool:
        return bool(self._finished) and not self._open

    def feed(self, choice: int, field: Field, text: object) -> str:
        """What may go out now, of this text and of what was held back before it."""
        if not isinstance(text, str) or (text and choice in self._finished):
            raise UnreadableError
        if not text:
            return ""
        filters = self._open.setdefault(choice, {})
        if field not in filters:
            self._count_text()
            if isinstance(field, int):
                filters[field] = JsonFilter(partial(self._redactor, choice, _NOWHERE))
            else:
                cursor = self._cursors[min(choice, len(self._cursors) - 1)]
                filters[field] = TextFilter(partial(self._redactor, choice, cursor))
        return filters[field].feed(text)

    def finish(self, choice: int) -> dict[Field, str]:
        """The rest of each of the choice's texts."""
        if choice not in self._finished:
            self._count_text()
            self._finished.add(choice)
        rests = {field: own.finish() for field, own in self._open.pop(choice, {}).items()}
        return {field: rest for field, rest in rests.items() if rest}

    def whole(self, text: object, kind: type[TextFilter] = TextFilter, choice: int = 0) -> str:
        """A text that comes in one piece, such as a tool's name."""
        if not isinstance(text, str):
            raise UnreadableError
        own = kind(partial(self._redactor, choice, _NOWHERE))
        return own.feed(text) + own.finish()

    def _count_text(self) -> None:
        self._texts += 1
        if self._texts > _MOST_TEXTS:
            raise UnreadableError

    def _redactor(self, choice: int, cursor: Cursor) -> Redactor:
        if choice not in self._detectors:
            self._detectors[choice] = self._detector.anew()
        # Only the last can hold back what has not been looked at.
        for earlier in list(self._open.get(choice, {}).values())[-1:]:
            earlier.look_ahead()
        return Redactor(self._detectors[choice], cursor, self._sent.holds, self._note)

    def _note(self, secret: Secret) -> None:
        if secret.value not in self._masked:
            self._masked.add(secret.value)
            self._on_mask(secret)
