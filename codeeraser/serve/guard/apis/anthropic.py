"""Anthropic's Messages API, as llama.cpp, Ollama and vLLM offer it."""

from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.bodies import Body, as_objects, harmless, index_of
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.mask.reply import Field, Kind

# The type of a delta, and the field of its text, which a block has too.
_DELTAS = {
    Kind.REASONING: ("thinking_delta", "thinking"),
    Kind.ANSWER: ("text_delta", "text"),
    Kind.CALL: ("input_json_delta", "partial_json"),
}
_KINDS = {delta_type: kind for kind, (delta_type, _) in _DELTAS.items()}


class Messages(Route):
    def filtered(self, event: Body, whole: bool) -> list[Body]:
        if whole:
            return [self._message(event)]
        reply, rests, index, own = self.reply, dict[Field, str](), index_of(event), harmless(event)
        match event:
            case {"type": "message_start", "message": dict(message)}:
                own["message"] = self._message({"content": []} | message)
            case {"type": "content_block_start", "content_block": dict(block)}:
                # llama.cpp stops no block before the reply's end.
                rests = reply.turn_to(0, Kind.CALL)
                own["content_block"] = self._block(block, index, ends=False)
            case {"type": "content_block_delta", "delta": {"type": str(name)}} if name in _KINDS:
                field = Field(_KINDS[name], index)
                text = event["delta"].get(_DELTAS[field.kind][1], "")
                rests = reply.turn_to(0, field.kind) if text else {}
                own = _delta(field, reply.feed(0, field, text))
            case {"type": "content_block_stop"}:
                fields = (Field(kind, index) for kind in Kind)
                rests = {field: reply.feed(0, field, "", ends=True) for field in fields}
            case {"type": "message_delta", "delta": dict(delta)}:
                rests, own["delta"] = reply.turn_to(0, None), harmless(delta)
            case {"type": "message_stop"}:
                rests = reply.finish(0)
            case {"type": str(name)}:
                return [own] if name == "ping" else []
            case _:
                raise GuardError("unreadable_reply")
        return [*(_delta(field, rest) for field, rest in rests.items() if rest), own]

    def _message(self, source: Body) -> Body:
        blocks = enumerate(as_objects(source.get("content")))
        return harmless(source) | {"content": [self._block(b, at, ends=True) for at, b in blocks]}

    def _block(self, source: Body, index: int, *, ends: bool) -> Body:
        """A signature may hold the reasoning once more, and no local server checks it."""
        block = self.named(source)
        for kind, (_, name) in _DELTAS.items():
            if name in source:
                block[name] = self.reply.feed(0, Field(kind, index), source[name], ends=ends)
        if "input" in source:
            block["input"] = self.reply.arguments(source["input"])
        return block | ({"signature": ""} if "thinking" in source else {})


def _delta(field: Field, text: str) -> Body:
    delta_type, name = _DELTAS[field.kind]
    delta = {"type": delta_type, name: text}
    return {"type": "content_block_delta", "index": field.name, "delta": delta}
