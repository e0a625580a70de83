"""OpenAI's completions and chats, as vLLM, SGLang, llama.cpp, Ollama and TGI offer them."""

from typing import Any

from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.bodies import Body, as_object, as_objects, harmless, index_of
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.mask.redactor import Cursor
from codeeraser.serve.guard.mask.reply import Field, Kind
from codeeraser.serve.guard.requests import prompt_cursors


class Chat(Route):
    texts: tuple[Field, ...] = (
        *(Field(Kind.REASONING, name) for name in ("reasoning_content", "reasoning")),
        *(Field(Kind.ANSWER, name) for name in ("content", "refusal")),
    )

    def filtered(self, event: Body, whole: bool) -> list[Body]:
        self._envelope, earlier, choices = harmless(event), list[Body](), list[Body]()
        for position, choice in enumerate(as_objects(event.get("choices"))):
            index, reason = index_of(choice, position), choice.get("finish_reason")
            if reason in ("abort", "error"):
                raise GuardError("upstream_cut_off")
            *parts, last = self._choice(choice, index, whole, bool(reason))
            earlier += (self._event(index, part) for part in parts)
            empty = {"logprobs": None} if "logprobs" in choice else {}
            choices.append(harmless(choice) | last | empty)
        return [*earlier, self._envelope | {"choices": choices}]

    def at_done(self) -> list[Body]:
        rests = {index: self._choice({}, index, False, True) for index in self.reply.unfinished}
        return [self._event(index, part) for index, parts in rests.items() for part in parts]

    def _event(self, index: int, part: Body) -> Body:
        """Without the counts, which a client may add up."""
        envelope = {name: own for name, own in self._envelope.items() if not isinstance(own, dict)}
        return envelope | {"choices": [{"index": index, "finish_reason": None} | part]}

    def _choice(self, choice: Body, index: int, whole: bool, ends: bool) -> list[Body]:
        if choice.get("text"):
            raise GuardError("unreadable_reply")
        name = "message" if "message" in choice else "delta"
        source = as_object(choice.get(name) or {})
        # Mistral's content is a list of parts, with its reasoning among them.
        if isinstance(parts := source.get("content"), list):
            thinking = "".join(_joined(part.get("thinking") or "") for part in as_objects(parts))
            source = ({"reasoning_content": thinking} if thinking else {}) | source
            source["content"] = _joined(parts)
        first, *others = self.parts(source, index, whole, ends)
        empty = {own: source[own] for _, own in self.texts if source.get(own, True) in (None, "")}
        return [{name: part} for part in (harmless(source) | empty | first, *others)]


class Completions(Chat):
    texts = (Field(Kind.ANSWER, "text"),)

    def cursors(self) -> list[Cursor]:
        return prompt_cursors(self.request)

    def _choice(self, choice: Body, index: int, whole: bool, ends: bool) -> list[Body]:
        if "delta" in choice or "message" in choice:
            raise GuardError("unreadable_reply")
        return [{"text": ""} | part for part in self.parts(choice, index, whole, ends)]


def _joined(parts: Any) -> str:
    if isinstance(parts, str):
        return parts
    return "".join(_joined(part.get("text") or "") for part in as_objects(parts))
