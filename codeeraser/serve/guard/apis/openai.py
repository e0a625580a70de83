"""OpenAI's API, as vLLM, llama.cpp, Ollama and TGI offer it."""

from abc import abstractmethod
from collections.abc import Iterator

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.guard.apis.route import (
    Route,
    as_object,
    as_objects,
    counts,
    index_of,
    scalars,
)
from codeeraser.serve.guard.failures import CutOffError, GuardError, UnreadableError
from codeeraser.serve.guard.mask.redactor import Cursor
from codeeraser.serve.guard.mask.reply import Reply
from codeeraser.serve.guard.requests import Body, chat_cursor, prompt_cursors

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_COUNTS = ("usage", "timings", "prompt_progress")
# In the order in which a model writes them.
_TEXTS = ("reasoning_content", "reasoning", "content", "refusal")
# Where the arguments of `function_call`, which came before tool calls, are held.
_FUNCTION_CALL = -1


class _OpenAI(Route):
    def error(self, error: GuardError) -> Body:
        kind = "invalid_request_error" if error.status < 500 else "server_error"
        return {
            "error": {"message": error.message, "type": kind, "param": None, "code": error.code}
        }


class _Choices(_OpenAI):
    def filtered(self, event: Body, reply: Reply, *, whole: bool) -> Body:
        choices = []
        for position, choice in enumerate(as_objects(event.get("choices"))):
            index, reason = index_of(choice, position), choice.get("finish_reason")
            if reason in ("abort", "error"):
                raise CutOffError
            texts = self._texts(choice, index, reply, ends=whole or bool(reason))
            empty = {"logprobs": None} if "logprobs" in choice else {}
            choices.append(scalars(choice, ("index", "finish_reason")) | texts | empty)
        return scalars(event, _ENVELOPE) | {"choices": choices} | counts(event, _COUNTS)

    def at_done(self, last: Body, reply: Reply) -> Iterator[Body]:
        for index in reply.unfinished:
            texts = self._texts({}, index, reply, ends=True)
            choice = {"index": index, "finish_reason": None} | texts
            yield scalars(last, _ENVELOPE) | {"choices": [choice]}

    @abstractmethod
    def _texts(self, choice: Body, index: int, reply: Reply, *, ends: bool) -> Body: ...


class Completions(_Choices):
    def cursors(self, request: Body) -> list[Cursor]:
        return prompt_cursors(request)

    def _texts(self, choice: Body, index: int, reply: Reply, *, ends: bool) -> Body:
        if "delta" in choice or "message" in choice:
            raise UnreadableError
        text = choice.get("text")
        text = reply.feed(index, "text", "" if text is None else text)
        return {"text": text + (reply.finish(index).get("text", "") if ends else "")}


class Chat(_Choices):
    def cursors(self, request: Body) -> list[Cursor]:
        return [chat_cursor(request)]

    def _texts(self, choice: Body, index: int, reply: Reply, *, ends: bool) -> Body:
        if choice.get("text"):
            raise UnreadableError
        name = "message" if "message" in choice else "delta"
        source = as_object(choice.get(name) or {})
        message = scalars(source, ("role",))
        for field in _TEXTS:
            if field in source:
                text = source[field]
                message[field] = None if text is None else reply.feed(index, field, text)
        # By number, so that what was held back of a call's arguments finds its call.
        functions: dict[int, Body] = {}
        if source.get("function_call"):
            function = _function(source["function_call"], index, _FUNCTION_CALL, reply)
            functions[_FUNCTION_CALL] = message["function_call"] = function
        for position, call in enumerate(as_objects(source.get("tool_calls") or [])):
            number = index_of(call, position)
            functions[number] = _function(call.get("function") or {}, index, number, reply)
            kept = scalars(call, ("index", "type")) | _names(call, "id", index, reply)
            message.setdefault("tool_calls", []).append(kept | {"function": functions[number]})
        for held, rest in reply.finish(index).items() if ends else ():
            if isinstance(held, str):
                message[held] = (message.get(held) or "") + rest
            else:
                function = functions[held] if held in functions else _add_call(message, held)
                function["arguments"] = function.get("arguments", "") + rest
        return {name: message}


class Models(_OpenAI):
    def cursors(self, request: Body) -> list[Cursor]:
        return [Cursor(SecretText(""))]

    def filtered(self, event: Body, reply: Reply, *, whole: bool) -> Body:
        names = ("id", "object", "created", "owned_by", "root", "parent", "max_model_len")
        models = as_objects(event.get("data"))
        return {
            "object": "list",
            "data": [scalars(model, names) | counts(model, ("meta",)) for model in models],
        }


def only_model(listing: Body, name: str) -> Body:
    """llama.cpp and TGI answer to any name, and so need not list the one that is pinned."""
    listed = (model for model in listing["data"] if model.get("id") in (name, f"{name}:latest"))
    model = next(listed, {"object": "model", "created": 0, "owned_by": "codeeraser"})
    return listing | {"data": [model | {"id": name}]}


def _function(value: object, choice: int, number: int, reply: Reply) -> Body:
    source = as_object(value)
    function = _names(source, "name", choice, reply)
    if source.get("arguments") is not None:
        function["arguments"] = reply.feed(choice, number, source["arguments"])
    return function


def _names(source: Body, field: str, choice: int, reply: Reply) -> Body:
    """The model writes a tool's name, and some models a call's id."""
    return {} if source.get(field) is None else {field: reply.whole(source[field], choice=choice)}


def _add_call(message: Body, number: int) -> Body:
    function: Body = {}
    if number == _FUNCTION_CALL:
        message["function_call"] = function
    else:
        message.setdefault("tool_calls", []).append({"index": number, "function": function})
    return function
