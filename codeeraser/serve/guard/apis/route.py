"""What the APIs have in common. A reply is built anew, from harmless fields and filtered texts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from codeeraser.serve.guard.bodies import Body, as_object, as_objects, harmless, index_of
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.redactor import Cursor
from codeeraser.serve.guard.mask.reply import Field, Kind, Reply
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.serve.guard.requests import chat_cursor, sent_text


class Route(ABC):
    """One for each request."""

    # The texts of a message, in the order in which a model writes them.
    texts: tuple[Field, ...] = ()

    def __init__(self, request: Body, detector: Detector, note: Callable[[Secret], None]) -> None:
        self.request = request
        self.reply = Reply(detector, sent_text(request), self.cursors(), note)

    def cursors(self) -> list[Cursor]:
        """Where each choice goes on from."""
        return [chat_cursor(self.request.get("messages"))]

    @abstractmethod
    def filtered(self, event: Body, whole: bool) -> list[Body]:
        """The events that the client gets for one of a stream, or the one for a whole reply."""

    def at_done(self) -> list[Body]:
        """The events with what is still held back when the stream says `[DONE]`."""
        return []

    def named(self, source: Body, choice: int = 0) -> Body:
        """The model writes a tool's name, and some models a call's id."""
        shown: Body = dict.fromkeys(("name", "namespace"), self.reply.whole)
        shown |= dict.fromkeys(("id", "call_id"), self.reply.identifier)
        return harmless(source) | {n: shown[n](source[n], choice) for n in shown if source.get(n)}

    def parts(self, message: Body, choice: int, whole: bool, ends: bool) -> list[Body]:
        """A message's texts and calls, in order: at least one part, and of a whole reply no more.

        In a stream each part is of one kind, or one call, since some clients read no more.
        """
        parts, last = [Body()], None
        for kind, name, value in self._pieces(message, choice, whole, ends):
            if last and not whole and (kind is not last or kind is Kind.CALL):
                parts.append({})
            parts[-1][name] = parts[-1][name] + value if name in parts[-1] else value
            last = kind
        return parts

    def _pieces(
        self, message: Body, choice: int, whole: bool, ends: bool
    ) -> Iterator[tuple[Kind, Any, Any]]:
        for field in self.texts:
            if (text := message.get(field.name)) not in (None, ""):
                yield from _held(self.reply.turn_to(choice, field.kind))
                yield *field, self.reply.feed(choice, field, text, ends=whole)
        if function := message.get("function_call"):
            yield from _held(self.reply.turn_to(choice, Kind.CALL))
            yield Kind.CALL, "function_call", self._function(function, choice, None, whole)
        for position, call in enumerate(as_objects(message.get("tool_calls") or [])):
            yield from _held(self.reply.turn_to(choice, Kind.CALL))
            own = self._function(call.get("function"), choice, index_of(call, position), whole)
            yield Kind.CALL, "tool_calls", [self.named(call, choice) | {"function": own}]
        if ends or whole:
            yield from _held(self.reply.finish(choice))

    def _function(self, source: Any, choice: int, index: int | None, whole: bool) -> Body:
        own = self.named(source := as_object(source or {}), choice)
        if isinstance(given := source.get("arguments"), str):
            own["arguments"] = self.reply.feed(choice, Field(Kind.CALL, index), given, ends=whole)
        elif given is not None:
            own["arguments"] = self.reply.arguments(given, choice)
        return own


def _held(rests: dict[Field, str]) -> Iterator[tuple[Kind, Any, Any]]:
    for (kind, name), rest in rests.items():
        if kind is not Kind.CALL:
            yield kind, name, rest
        elif name is None:
            yield kind, "function_call", {"arguments": rest}
        else:
            yield kind, "tool_calls", [{"index": name, "function": {"arguments": rest}}]
