"""OpenAI's Responses API.

A stream gives each text in deltas, and then whole in up to four more events. Those get the text
that the deltas came to.
"""

from collections import defaultdict
from itertools import count
from typing import Any

from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.bodies import Body, as_object, as_objects, harmless
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.mask.redactor import Cursor
from codeeraser.serve.guard.mask.reply import Field, Kind
from codeeraser.serve.guard.requests import chat_cursor

# By what comes before `.delta` and `.done` in an event's type.
_TEXTS = {
    "response.reasoning_text": Kind.REASONING,
    "response.reasoning_summary_text": Kind.REASONING,
    "response.output_text": Kind.ANSWER,
    "response.refusal": Kind.ANSWER,
    # It is plain text, such as a patch.
    "response.custom_tool_call_input": Kind.ANSWER,
    "response.function_call_arguments": Kind.CALL,
}
_ENDS = ("response.completed", "response.incomplete")


class Responses(Route):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # Of each text that is streaming, the pieces as they came and as they went out.
        self._streaming: dict[Field, list[tuple[str, str]]] = defaultdict(list)
        # By whether it is a call's arguments and what the model wrote, what went out.
        self._shown: dict[tuple[bool, str], str] = {}
        self._numbers = count()

    def cursors(self) -> list[Cursor]:
        given = self.request.get("input")
        return [chat_cursor([{"content": given}] if isinstance(given, str) else given)]

    def filtered(self, event: Body, whole: bool) -> list[Body]:
        if not isinstance(event.get("output" if whole else "type"), list if whole else str):
            raise GuardError("unreadable_reply")
        if whole:
            return [self._response(event)]
        return [own | {"sequence_number": next(self._numbers)} for own in self._events(event)]

    def _events(self, event: Body) -> list[Body]:
        (subject, _, step), own = event["type"].rpartition("."), harmless(event)
        if subject in _TEXTS and step == "delta":
            field, text = Field(_TEXTS[subject], tuple(own.items())), event.get("delta")
            held = self._deltas(self.reply.turn_to(0, field.kind) if text else {})
            return [*held, self._delta(field, text, self.reply.feed(0, field, text))]
        held = self._deltas(self._rests(event, step))
        if subject in _TEXTS and step == "done":
            own = self._item(event)
        elif subject == "response.output_item" or subject.endswith("_part"):
            name = subject.rpartition("_")[2]
            own[name] = self._item(as_object(event.get(name)))
        elif subject == "response" and "response" in event:
            own["response"] = self._response(as_object(event["response"]))
        else:
            return held
        if event["type"] in _ENDS:
            self.reply.finish(0)
        return [*held, own] if event["type"].replace(".", "_").isidentifier() else held

    def _rests(self, event: Body, step: str) -> dict[Field, str]:
        """Of the texts that this event ends. llama.cpp says `done` only at the reply's end."""
        item = event.get("item_id") or as_object(event.get("item") or {}).get("id")
        rests = {
            field: self.reply.feed(0, field, "", ends=True)
            for field in self._streaming
            if event["type"] in _ENDS
            or (step == "added" and field.kind is not Kind.CALL)
            or (step == "done" and dict(field.name).get("item_id", item) == item)
        }
        for field, rest in rests.items():
            said, shown = map("".join, zip(*self._streaming.pop(field), strict=True))
            self._shown[field.kind is Kind.CALL, said] = shown + rest
        return rests

    def _deltas(self, rests: dict[Field, str]) -> list[Body]:
        return [self._delta(field, "", rest) for field, rest in rests.items() if rest]

    def _delta(self, field: Field, said: Any, shown: str) -> Body:
        if said or field in self._streaming:
            self._streaming[field].append((said, shown))
        own = dict(field.name, delta=shown)
        return own | ({"logprobs": []} if own["type"] == "response.output_text.delta" else {})

    def _response(self, source: Body) -> Body:
        own = {"tools": self.request.get("tools") or []}
        own["tool_choice"] = self.request.get("tool_choice") or "auto"
        if details := source.get("incomplete_details"):
            own["incomplete_details"] = harmless(as_object(details))
        items = as_objects(source.get("output") or [])
        return harmless(source) | own | {"output": [self._item(item) for item in items]}

    def _item(self, source: Body) -> Body:
        """Or a part of one. Of an unknown type, only the type and the id are left."""
        own = self.named(source)
        for name in "text", "refusal", "input", "arguments":
            if (text := source.get(name)) is not None:
                own[name] = self._text(text, name == "arguments")
        for name in "summary", "content":
            if source.get(name) is not None:
                own[name] = [self._item(part) for part in as_objects(source[name])]
        # Ollama puts the plain reasoning here, and reads it back. Anything else could be decoded.
        if shown := self._shown.get((False, str(source.get("encrypted_content")))):
            own["encrypted_content"] = shown
        return own | ({"annotations": []} if own.get("type") == "output_text" else {})

    def _text(self, text: Any, is_call: bool) -> str:
        if not isinstance(text, str) or (is_call, text) not in self._shown:
            field = Field(Kind.CALL if is_call else Kind.ANSWER, len(self._shown))
            self._shown[is_call, text] = self.reply.feed(0, field, text, ends=True)
        return self._shown[is_call, text]
