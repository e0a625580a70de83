"""Ollama's own API."""

import json
from dataclasses import replace

from codeeraser.serve.guard.apis.route import Route, as_object, as_objects, scalars
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.frames import JsonLines, loads
from codeeraser.serve.guard.mask.filters import PLACEHOLDER, JsonFilter
from codeeraser.serve.guard.mask.redactor import Cursor
from codeeraser.serve.guard.mask.reply import Reply
from codeeraser.serve.guard.requests import Body, chat_cursor, cursor_in, text_of

_KEPT = (
    *("model", "created_at", "done", "done_reason", "total_duration", "load_duration"),
    *("prompt_eval_count", "prompt_eval_duration", "eval_count", "eval_duration"),
)


class _Ollama(Route):
    def framing(self, request: Body, content_type: str) -> JsonLines | None:
        return None if request.get("stream") is False else JsonLines()

    def error(self, error: GuardError) -> Body:
        return {"error": error.message}


class Generate(_Ollama):
    def cursors(self, request: Body) -> list[Cursor]:
        suffix = text_of(request, "suffix")
        cursor = cursor_in(text_of(request, "prompt"), suffix)
        # Otherwise the prompt may go through a chat template.
        continues = request.get("raw") or suffix or cursor.after.reveal()
        return [replace(cursor, answers=not continues)]

    def filtered(self, event: Body, reply: Reply, *, whole: bool) -> Body:
        ends = whole or bool(event.get("done"))
        source = ({"response": ""} if event.get("done") else {}) | event
        return scalars(event, _KEPT) | _generated(source, "response", reply, ends=ends)


class Chat(_Ollama):
    def cursors(self, request: Body) -> list[Cursor]:
        return [chat_cursor(request)]

    def filtered(self, event: Body, reply: Reply, *, whole: bool) -> Body:
        ends = whole or bool(event.get("done"))
        source = as_object(event.get("message", {} if event.get("done") else None))
        message = _generated({"content": ""} | source, "content", reply, ends=ends)
        return scalars(event, _KEPT) | {"message": scalars(source, ("role",)) | message}


def _generated(source: Body, field: str, reply: Reply, *, ends: bool) -> Body:
    texts: Body = {}
    if "thinking" in source:
        texts["thinking"] = reply.feed(0, "thinking", source["thinking"])
    texts[field] = reply.feed(0, field, source.get(field))
    if source.get("tool_calls"):
        texts["tool_calls"] = [_call(call, reply) for call in as_objects(source["tool_calls"])]
    for name, rest in reply.finish(0).items() if ends else ():
        texts[str(name)] = texts.get(str(name), "") + rest
    return texts


def _call(call: Body, reply: Reply) -> Body:
    """Ollama sends a call in one piece, with its arguments as an object."""
    source = as_object(call.get("function"))
    written = reply.whole(json.dumps(source.get("arguments"), ensure_ascii=False), JsonFilter)
    try:
        arguments = loads(written)
    except ValueError:  # the secret was a number
        arguments = {PLACEHOLDER: PLACEHOLDER}
    function = {"name": reply.whole(source.get("name", "")), "arguments": arguments}
    identity = {"id": reply.whole(call["id"])} if "id" in call else {}
    return identity | {"function": scalars(source, ("index",)) | function}
