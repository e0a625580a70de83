"""From the bytes of the server's reply to the bytes that the client gets."""

import re
from collections.abc import Iterator
from typing import Any

from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.bodies import LARGEST_BODY, Body, as_object, dumps, loads
from codeeraser.serve.guard.failures import GuardError

EVENTS, LINES = "text/event-stream", "application/x-ndjson"
_LONGEST_MESSAGE = 1000
_CODE = re.compile(r"[A-Za-z_]{1,64}|\d{3}")


class StreamRelay:
    """For bytes that may be cut anywhere. If it raises, what it holds back stays unsent."""

    def __init__(self, route: Route, content_type: str) -> None:
        self._route, self._type = route, content_type
        self._line, self._done = bytearray(), False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._line += chunk
        if b"\n" in chunk:
            *lines, self._line = self._line.split(b"\n")
            for line in filter(None, map(bytearray.strip, lines)):
                yield from () if self._done else self._relayed(bytes(line))
        if len(self._line) > LARGEST_BODY:
            raise GuardError("reply_too_large")

    def finish(self) -> Iterator[bytes]:
        """At the end of the server's body, whose last event may lack its line end."""
        try:
            yield from self.feed(b"\n")
        except GuardError:
            raise GuardError("upstream_cut_off") from None
        if not (self._done or self._route.reply.is_complete):
            raise GuardError("upstream_cut_off")

    def _relayed(self, line: bytes) -> list[bytes]:
        field, _, data = line.partition(b":") if self._type == EVENTS else (b"data", b"", line)
        if field in (b"", b"event", b"id", b"retry"):
            return []
        if field != b"data":
            # Older versions of llama.cpp have a field for an error.
            raise GuardError("upstream_cut_off" if field == b"error" else "unreadable_reply")
        if data.strip() != b"[DONE]":
            return [frame(own, self._type) for own in _filtered(self._route, loads(data), False)]
        last = [frame(own, self._type) for own in self._route.at_done()]
        if self._route.reply.unfinished:
            raise GuardError("upstream_cut_off")
        self._done = True
        return [*last, b"data: [DONE]\n\n"]


def frame(event: Body, content_type: str) -> bytes:
    if content_type == LINES:
        return dumps(event) + b"\n"
    # The Responses and Messages APIs name each event by its type.
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%sdata: %s\n\n" % (name.encode(), dumps(event))


def relay_whole(route: Route, data: bytes) -> bytes:
    # llama.cpp answers a list of prompts with a list.
    if isinstance(body := loads(data), list):
        return dumps([_filtered(route, item, True)[0] for item in body])
    return dumps(_filtered(route, body, True)[0])


def refusal(route: Route, status: int, data: bytes) -> GuardError:
    """The server's own error. It is quoted only if it is about the request, and then filtered."""
    body, message = loads(data), "See its log."
    match body if status < 500 else None:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            message = route.reply.whole(text[:_LONGEST_MESSAGE])
    error = GuardError("upstream_error", status, message, status=status if status >= 400 else None)
    return _with_codes(error, route, body)


def _filtered(route: Route, event: Any, whole: bool) -> list[Body]:
    # An error at this stage often quotes the generated text, and so its message is not passed on.
    if as_object(event).get("error") or event.get("type") in ("error", "response.failed"):
        raise _with_codes(GuardError("upstream_cut_off"), route, event)
    return route.filtered(event, whole)


def _with_codes(error: GuardError, route: Route, body: Any) -> GuardError:
    match body:
        case {"error": dict(own)} | {"response": {"error": dict(own)}} | dict(own):
            for name in "type", "code", "param", "n_prompt_tokens", "n_ctx":
                if isinstance(value := own.get(name), int):
                    error.theirs[name] = value
                elif isinstance(value, str) and _CODE.fullmatch(value):
                    error.theirs[name] = route.reply.whole(value)
    return error
