"""llama.cpp's and Ollama's own APIs, in which each event is one message."""

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.bodies import Body, as_object, harmless, index_of
from codeeraser.serve.guard.mask.redactor import Cursor
from codeeraser.serve.guard.mask.reply import Field, Kind
from codeeraser.serve.guard.requests import cursor_in, prompt_cursors, text_of


class Completion(Route):
    texts: tuple[Field, ...] = (Field(Kind.ANSWER, "content"),)

    def cursors(self) -> list[Cursor]:
        return prompt_cursors(self.request)

    def filtered(self, event: Body, whole: bool) -> list[Body]:
        # Any other reply would pass for an empty one.
        source = as_object(event if "content" in event else None)
        parts = self.parts(source, index_of(event), whole, bool(event.get("stop")))
        return [{"content": ""} | harmless(event) | part for part in parts]


class Infill(Completion):
    def cursors(self) -> list[Cursor]:
        # `prompt` is the start of the middle, which llama.vscode fills with the cursor's line.
        before = text_of(self.request, "input_prefix") + text_of(self.request, "prompt")
        return [Cursor(SecretText(before), SecretText(text_of(self.request, "input_suffix")))]


class Generate(Route):
    texts = Field(Kind.REASONING, "thinking"), Field(Kind.ANSWER, "response")

    def cursors(self) -> list[Cursor]:
        suffix = text_of(self.request, "suffix")
        cursor = cursor_in(text_of(self.request, "prompt"), suffix)
        # Otherwise the prompt may go through a chat template.
        return [cursor._replace(answers=not (self.request.get("raw") or cursor.after.reveal()))]

    def filtered(self, event: Body, whole: bool) -> list[Body]:
        source = as_object(event if event.get("done") or "response" in event else None)
        parts = self.parts(source, 0, whole, bool(event.get("done")))
        return _events(event, [{"response": ""} | part for part in parts])


class Chat(Route):
    texts = Field(Kind.REASONING, "thinking"), Field(Kind.ANSWER, "content")

    def filtered(self, event: Body, whole: bool) -> list[Body]:
        source = as_object(event.get("message", {} if event.get("done") else None))
        parts = self.parts(source, 0, whole, bool(event.get("done")))
        return _events(event, [{"message": harmless(source) | {"content": ""} | p} for p in parts])


def _events(event: Body, parts: list[Body]) -> list[Body]:
    own = harmless(event)
    unfinished = {"model": own.get("model"), "created_at": own.get("created_at"), "done": False}
    return [*(unfinished | part for part in parts[:-1]), own | parts[-1]]
