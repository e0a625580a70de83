"""Each API as it looks on the wire: a request, a server's reply, and what a client reads of it."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

SSE, NDJSON, JSON = "text/event-stream", "application/x-ndjson", "application/json"


@dataclass(frozen=True)
class Api:
    path: str
    request: Callable
    # From a piece of text, and whether it is the last and whether the only one, to an event.
    event: Callable
    # From an event to its texts, by field.
    read: Callable
    stream_type: str = SSE
    says_done: bool = False
    # From the pieces to the events of a model that reasons them, answers them and calls a tool.
    turns: Callable | None = None

    def body(self, prompt, *, stream):
        return {"model": "coder", "stream": stream, **self.request(prompt)}

    def whole(self, text):
        return encoded(self.event(text, True, True))

    def events(self, pieces, line_end=b"\n"):
        """The last piece comes with the end of the reply."""
        last = len(pieces) - 1
        plain = (self.event(piece, at == last, False) for at, piece in enumerate(pieces))
        data = [*map(encoded, self.turns(pieces) if self.turns else plain)]
        if self.stream_type == NDJSON:
            return [item + line_end for item in data]
        return [b"data: " + item + line_end * 2 for item in data + [b"[DONE]"] * self.says_done]

    def texts(self, data):
        """Of a whole reply or a stream, up to an error."""
        joined = {}
        for event in parsed(data):
            for field, text in {} if "error" in event else self.read(event).items():
                joined[field] = joined.get(field, "") + (text or "")
        return {field: text for field, text in joined.items() if text}

    def order(self, data):
        """The fields of each event that has text, without repeats."""
        fields = ([name for name, text in self.read(e).items() if text] for e in parsed(data))
        return [" and ".join(own) for own, _ in groupby(filter(None, fields))]

    def text(self, data):
        """Every field but the call holds the same text."""
        counts = Counter(text for field, text in self.texts(data).items() if field != "call")
        assert len(counts) <= 1, counts
        return next(iter(counts), "")


def encoded(value):
    return json.dumps(value, ensure_ascii=False).encode()


def parsed(data):
    lines = (line.removeprefix(b"data: ") for line in data.split(b"\n"))
    return [
        json.loads(line)
        for line in lines
        if line not in (b"", b"[DONE]") and not line.startswith(b"event: ")
    ]


def _prompt(text):
    return {"prompt": text}


def _messages(text):
    return {"messages": [{"role": "user", "content": "Go on."}, _assistant(text)]}


def _assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def _choice(last, **fields):
    return {
        "id": "1",
        "choices": [{"index": 0, "finish_reason": "stop" if last else None} | fields],
    }


def _chat(last, whole, **message):
    return _choice(last, **{"message" if whole else "delta": message})


def _message(event):
    (choice,) = event["choices"]
    return choice.get("message") or choice.get("delta") or {}


def _only(source, *fields):
    return {field: source.get(field) for field in fields}


def _llama_cpp(path, request):
    return Api(
        path,
        request,
        lambda text, last, _: {"index": 0, "content": text, "stop": last},
        lambda event: _only(event, "content"),
    )


def _chat_turns(pieces):
    deltas = [{field: piece} for field in ("reasoning_content", "content") for piece in pieces]
    deltas.append({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "{}"}}]})
    return [*(_chat(False, False, **delta) for delta in deltas), _chat(True, False)]


def _ollama_turns(pieces, answer):
    parts = [{answer: "", field: piece} for field in ("thinking", answer) for piece in pieces]
    if answer == "content":
        parts.append({"tool_calls": [{"function": {"name": "f", "arguments": {}}}]})
        parts = [{"message": part} for part in parts]
    return [*parts, {"done": True}]


def _read_chat(message, reasoning):
    call = json.dumps(message["tool_calls"]) if "tool_calls" in message else None
    return {"reasoning": message.get(reasoning), "answer": message.get("content"), "call": call}


def _response(text):
    reasoning = {"id": "r", "summary": [{"text": text}], "encrypted_content": text}
    return {"output": [reasoning, {"id": "m", "content": [{"text": text}]}]}


def _responses_turns(pieces):
    """As llama.cpp does, it says that an item is done only at the end."""
    text = "".join(pieces)
    events = [{"type": "created", "response": {}}]
    for item, kind in ("r", "reasoning_summary_text"), ("m", "output_text"):
        events.append({"type": "output_item.added", "item": {"id": item}})
        events += ({"type": f"{kind}.delta", "item_id": item, "delta": own} for own in pieces)
    events.append({"type": "function_call_arguments.delta", "item_id": "c", "delta": "{}"})
    events.append({"type": "output_text.done", "item_id": "m", "text": text})
    events.append({"type": "completed", "response": _response(text)})
    return [event | {"type": f"response.{event['type']}"} for event in events]


def _read_response(event):
    if output := event.get("response", event).get("output"):
        return {
            "summary": output[0]["summary"][0]["text"],
            "encrypted": output[0]["encrypted_content"],
            "content": output[1]["content"][0]["text"],
        }
    fields = {"r": "reasoning", "m": "answer", "c": "call"}
    return {fields.get(event.get("item_id")): event.get("delta"), "done": event.get("text")}


def _messages_turns(pieces):
    events = [{"type": "message_start", "message": {}}]
    blocks = ("thinking", "thinking", pieces), ("text", "text", pieces)
    for index, (kind, field, own) in enumerate([*blocks, ("input_json", "partial_json", ["{}"])]):
        events.append({"type": "content_block_start", "index": index, "content_block": {}})
        deltas = ({"type": f"{kind}_delta", field: piece} for piece in own)
        events += ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    return [*events, {"type": "content_block_stop", "index": 1}, {"type": "message_stop"}]


def _read_message(event):
    own = {
        k: v for block in event.get("content", [event.get("delta", {})]) for k, v in block.items()
    }
    return {
        "reasoning": own.get("thinking"),
        "answer": own.get("text"),
        "call": own.get("partial_json"),
    }


APIS = {
    "completions": Api(
        "/v1/completions",
        _prompt,
        lambda text, last, _: _choice(last, text=text),
        lambda event: _only(event["choices"][0], "text"),
        says_done=True,
    ),
    "chat": Api(
        "/v1/chat/completions",
        _messages,
        lambda text, last, whole: _chat(last, whole, content=text, reasoning_content=text),
        lambda event: _read_chat(_message(event), "reasoning_content"),
        says_done=True,
        turns=_chat_turns,
    ),
    "responses": Api(
        "/v1/responses",
        lambda text: {"input": _messages(text)["messages"]},
        lambda text, *_: _response(text),
        _read_response,
        turns=_responses_turns,
    ),
    "messages": Api(
        "/v1/messages",
        _messages,
        lambda text, *_: {"content": [{"thinking": text, "signature": text}, {"text": text}]},
        _read_message,
        turns=_messages_turns,
    ),
    "completion": _llama_cpp("/completion", _prompt),
    "infill": _llama_cpp("/infill", lambda text: {"input_prefix": text, "input_suffix": ""}),
    "ollama-generate": Api(
        "/api/generate",
        lambda text: {"prompt": text, "raw": True},
        lambda text, last, _: {"response": text, "thinking": text, "done": last},
        lambda event: {"reasoning": event.get("thinking"), "answer": event["response"]},
        NDJSON,
        turns=lambda pieces: _ollama_turns(pieces, "response"),
    ),
    "ollama-chat": Api(
        "/api/chat",
        _messages,
        lambda text, last, _: {"message": _assistant(text, thinking=text), "done": last},
        lambda event: _read_chat(event["message"], "thinking"),
        NDJSON,
        turns=lambda pieces: _ollama_turns(pieces, "content"),
    ),
}
# Its text is the JSON of a call's arguments.
TOOL_CALL = Api(
    "/v1/chat/completions",
    _messages,
    lambda text, last, whole: _chat(
        last, whole, tool_calls=[{"index": 0, "function": {"arguments": text}}]
    ),
    lambda event: {c["index"]: c["function"]["arguments"] for c in _message(event)["tool_calls"]},
    says_done=True,
)
