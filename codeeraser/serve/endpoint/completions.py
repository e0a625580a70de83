"""Greedy completions. Temperature 0 is not enough: a server's or a model's defaults can set a
repetition penalty, which steers decoding away from every token that the prompt holds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.endpoint.client import Body, Server

_STANDARD = {"temperature": 0, "stream": False}
_NO_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0}
# That of vLLM, SGLang and TGI, and then llama.cpp's. Each passes over the others' fields.
GREEDY = (
    _STANDARD
    | _NO_PENALTIES
    | {"repetition_penalty": 1}
    | {"repeat_penalty": 1, "dry_multiplier": 0, "xtc_probability": 0, "mirostat": 0}
)
# llama.cpp answers with HTTP 500 if the model types bytes that are not UTF-8. This grammar rules
# out nothing else.
GREEDY_TEXT = GREEDY | {"grammar": r"root ::= [^\x00]*"}


@dataclass(frozen=True)
class Completion:
    text: SecretText
    # A filter or a limit of the server's own ended it, and not the model.
    cut_short: bool
    # As the server counts them, if it says.
    prompt_tokens: int | None


@dataclass(frozen=True)
class Completer:
    """By OpenAI's API, with the fields that servers have added to it."""

    server: Server
    model: str
    # From a text to what this server takes for it.
    spelled: Callable[[str], str | list[int]] = str
    fields: ClassVar[Body] = GREEDY_TEXT

    def complete(self, prompt: SecretText, tokens: int) -> Completion:
        answer = self.server.ask(*self._request(prompt.reveal(), tokens))
        if completion := self._completion(answer, tokens):
            return completion
        raise self.server.not_compatible("completion")

    def attempt(self, prompt: str, tokens: int = 1) -> Completion | None:
        """None if the server does not take this."""
        answer = self.server.ask(*self._request(prompt, tokens), optional=True)
        return self._completion(answer, tokens)

    def count(self, prompt: str) -> int | None:
        completion = self.attempt(prompt)
        return completion.prompt_tokens if completion else None

    def _request(self, prompt: str, tokens: int) -> tuple[str, Body]:
        body = {"model": self.model, "prompt": self.spelled(prompt), "max_tokens": tokens}
        return f"{self.server.url}/completions", body | self.fields

    def _completion(self, answer: Any, tokens: int) -> Completion | None:
        match answer:
            case {"choices": [{"text": str(text)} as choice, *_]} if not answer.get("error"):
                counts = (
                    _number(answer.get("usage"), f"{n}_tokens") for n in ("prompt", "completion")
                )
                return _ended(text, choice.get("finish_reason"), tokens, *counts)
        return None


class StandardCompleter(Completer):
    """For a server that refuses fields which it does not know."""

    fields: ClassVar[Body] = _STANDARD


class OllamaCompleter(Completer):
    """Its OpenAI route has a penalty that no field turns off, and wraps prompts in a template."""

    def _request(self, prompt: str, tokens: int) -> tuple[str, Body]:
        options = {"temperature": 0, "repeat_penalty": 1, "num_predict": tokens, "stop": []}
        body = {"model": self.model, "prompt": self.spelled(prompt), "raw": True, "stream": False}
        return f"{self.server.root}/api/generate", body | {"options": options | _NO_PENALTIES}

    def _completion(self, answer: Any, tokens: int) -> Completion | None:
        match answer:
            case {"response": str(text), "done": bool(done)} if not answer.get("error"):
                counts = (_number(answer, name) for name in ("prompt_eval_count", "eval_count"))
                return _ended(text, answer.get("done_reason") if done else "abort", tokens, *counts)
        return None


def _ended(text: str, reason: Any, wanted: int, read: int | None, typed: int | None) -> Completion:
    limited = reason == "length" and typed is not None and typed < wanted
    stopped = reason in ("content_filter", "abort", "error")
    return Completion(SecretText(text), limited or stopped, read)


def _number(table: Any, name: str) -> int | None:
    found = table.get(name) if isinstance(table, dict) else None
    return found if isinstance(found, int) else None
