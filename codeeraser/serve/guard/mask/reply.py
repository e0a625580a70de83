"""The texts of one reply: each choice's content, reasoning and tool calls.

A value that is masked in one text of a choice is masked in those that come after it.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.serve.guard.bodies import loads
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.filters import PLACEHOLDER, JsonFilter, TextFilter
from codeeraser.serve.guard.mask.redactor import Cursor, Redactor
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.serve.guard.mask.sent import Sent

_MOST_TEXTS = 1024
_NOWHERE = Cursor(SecretText(""))


class Kind(Enum):
    REASONING = auto()
    ANSWER = auto()
    # The JSON of a tool call's arguments.
    CALL = auto()


class Field(NamedTuple):
    kind: Kind
    # What tells it from the choice's other texts, in the API's own terms.
    name: Any


class Reply:
    """`sent` is every text of the request. `cursors` has one for each choice, or one for all."""

    def __init__(
        self,
        detector: Detector,
        sent: SecretText,
        cursors: Sequence[Cursor],
        on_mask: Callable[[Secret], None],
    ) -> None:
        self._sent, self._cursors, self._on_mask = Sent(sent), cursors, on_mask
        self._masked: set[SecretText] = set()
        self._open: dict[int, dict[Field, TextFilter]] = {}
        # By choice, since the choices arrive in an order that depends on the server.
        self._detectors = defaultdict[int, Detector](detector.anew)
        self._finished: set[int] = set()
        self._texts = 0

    @property
    def unfinished(self) -> list[int]:
        return list(self._open)

    @property
    def is_complete(self) -> bool:
        return bool(self._finished) and not self._open

    def feed(self, choice: int, field: Field, text: object, *, ends: bool = False) -> str:
        """What may go out now, of this text and of what was held back before it."""
        if not isinstance(text, str) or (text and choice in self._finished):
            raise GuardError("unreadable_reply")
        if text and field not in self._open.setdefault(choice, {}):
            self._count_text()
            cursor = self._cursors[min(choice, len(self._cursors) - 1)]
            how = (JsonFilter, _NOWHERE) if field.kind is Kind.CALL else (TextFilter, cursor)
            self._open[choice][field] = self._filter(choice, *how)
        if not (own := self._open.get(choice, {}).get(field)):
            return ""
        return own.feed(text) + (own.finish() if ends else "")

    def turn_to(self, choice: int, kind: Kind | None) -> dict[Field, str]:
        """The rest of each text of another kind, which must go out before one of this kind.

        Texts of one kind may take turns, as calls do and two names for the reasoning.
        """
        filters = self._open.get(choice, {}).items()
        rests = {field: own.finish() for field, own in filters if field.kind is not kind}
        return {field: rest for field, rest in rests.items() if rest}

    def finish(self, choice: int) -> dict[Field, str]:
        """The rest of each of the choice's texts."""
        if choice not in self._finished:
            self._count_text()
            self._finished.add(choice)
        rests = self.turn_to(choice, None)
        self._open.pop(choice, None)
        return rests

    def whole(self, text: object, choice: int = 0, kind: type[TextFilter] = TextFilter) -> str:
        """A text that comes in one piece, such as an error's message."""
        if not isinstance(text, str):
            raise GuardError("unreadable_reply")
        own = self._filter(choice, kind, _NOWHERE)
        return own.feed(text) + own.finish()

    def identifier(self, text: object, choice: int) -> object:
        """A call's id looks like a token, so only a known value is masked in it."""
        is_plain = isinstance(text, str) and not self._detectors[choice].knows(encodable(text))
        return text if is_plain else self.whole(text, choice)

    def arguments(self, given: object, choice: int = 0) -> Any:
        """Of a call that comes in one piece, as an object."""
        shown = loads(self.whole(json.dumps(given, ensure_ascii=False), choice, JsonFilter))
        # A secret may have taken in some of the syntax.
        return {PLACEHOLDER: PLACEHOLDER} if shown is None else shown

    def _count_text(self) -> None:
        self._texts += 1
        if self._texts > _MOST_TEXTS:
            raise GuardError("unreadable_reply")

    def _filter(self, choice: int, kind: type[TextFilter], cursor: Cursor) -> TextFilter:
        return kind(Redactor(self._detectors[choice], cursor, self._sent.holds, self._note))

    def _note(self, secret: Secret) -> None:
        if secret.value not in self._masked:
            self._masked.add(secret.value)
            self._on_mask(secret)
