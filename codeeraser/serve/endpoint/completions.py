"""Greedy completions. Temperature 0 is not enough: a server's or a model's defaults can set a
repetition penalty, which steers decoding away from every token that the prompt holds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from codeeraser.core.secret_text import SecretText
from codeeraser.serve.endpoint.client import Body, Server, parsed

# For a server that refuses fields which it does not know.
STANDARD: Body = {"temperature": 0, "stream": False}
_NO_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0, "repeat_penalty": 1}
OLLAMA: Body = {"temperature": 0, "stop": [], **_NO_PENALTIES}
# vLLM, SGLang, TGI and llama.cpp pass over each other's fields.
GREEDY = STANDARD | _NO_PENALTIES | {"repetition_penalty": 1}
GREEDY |= {"dry_multiplier": 0, "xtc_probability": 0, "mirostat": 0}
# llama.cpp answers with HTTP 500 if the model types bytes that are not UTF-8. This grammar rules
# out nothing else.
GREEDY_TEXT = GREEDY | {"grammar": r"root ::= [^\x00]*"}


class Completion(NamedTuple):
    text: SecretText
    # A filter or a limit of the server's own ended it, and not the model.
    cut_short: bool
    # As the server counts them, if it says.
    prompt_tokens: int | None


@dataclass(frozen=True)
class Completer:
    """By OpenAI's API, with the `fields` that servers have added to it."""

    server: Server
    model: str
    fields: Body
    # From a text to what this server takes for it.
    spelled: Callable[[str], str | list[int]] = str

    def complete(self, prompt: SecretText, tokens: int) -> Completion:
        if completion := self.attempt(prompt.reveal(), tokens, optional=False):
            return completion
        raise self.server.not_compatible("completion")

    def chat(self, question: SecretText, tokens: int) -> SecretText | None:
        """None if the server has no chat."""
        messages = [{"role": "user", "content": question.reveal()}]
        body = {"model": self.model, "messages": messages, "max_tokens": tokens} | STANDARD
        match self.server.ask(f"{self.server.url}/chat/completions", body, optional=True):
            case {"choices": [{"message": {"content": str(text)}}, *_]}:
                return SecretText(text)
        return None

    def count(self, prompt: str) -> int | None:
        return completion.prompt_tokens if (completion := self.attempt(prompt)) else None

    def attempt(self, prompt: str, tokens: int = 1, optional: bool = True) -> Completion | None:
        """None if the server does not take this."""
        body = {"model": self.model, "prompt": self.spelled(prompt), "max_tokens": tokens}
        url = f"{self.server.url}/completions"
        match answer := self.server.ask(url, body | self.fields, optional=optional):
            case {"choices": [{"text": str(text)} as choice, *_]} if not answer.get("error"):
                usage = parsed(answer.get("usage"), Body) or {}
                counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
                return _ended(text, choice.get("finish_reason"), tokens, *counts)
        return None


class OllamaCompleter(Completer):
    """Its OpenAI route has a penalty that no field turns off, and wraps prompts in a template."""

    def attempt(self, prompt: str, tokens: int = 1, optional: bool = True) -> Completion | None:
        body = {"model": self.model, "prompt": self.spelled(prompt), "raw": True, "stream": False}
        url, options = f"{self.server.root}/api/generate", self.fields | {"num_predict": tokens}
        match answer := self.server.ask(url, body | {"options": options}, optional=optional):
            case {"response": str(text), "done": bool(done)} if not answer.get("error"):
                counts = answer.get("prompt_eval_count"), answer.get("eval_count")
                return _ended(text, answer.get("done_reason") if done else "abort", tokens, *counts)
        return None


def _ended(text: str, reason: Any, wanted: int, read: Any, typed: Any) -> Completion:
    limited = reason == "length" and isinstance(typed, int) and typed < wanted
    stopped = reason in ("content_filter", "abort", "error")
    return Completion(SecretText(text), limited or stopped, parsed(read, int))
