"""Making sure that a server's silence means something: the right model, really completing code."""

from collections.abc import Sequence
from itertools import islice
from textwrap import shorten
from typing import Any, NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.serve.endpoint.client import Body, Server, parsed
from codeeraser.serve.endpoint.completions import GREEDY_TEXT, Completer

# Prompts that a code model can hardly continue otherwise. A chat model talks about them instead.
CONTROLS = {
    "class Stack:\n    def __init__": "(self",
    "    try:\n        number = int(text)\n    except Value": "Error",
    "    def __init__(self, name):\n        self": ".",
    "    def __len__(self": "):",
    "        if not isinstance(name, str):\n            raise Type": "Error",
    "#include <stdio": ".h>",
    "public class Main {\n    public static void": "main",
}
_ENOUGH = 2
_LONGEST_LIST = 500
# In nats.
_ROUNDING = 1e-4


class Served(NamedTuple):
    name: str
    # The model that it is an adapter on, if the server lists one.
    base: str | None
    # In tokens, if the server says.
    context: int | None
    # The other models on offer.
    others: list[str]
    # Where it was loaded from, if the list says.
    path: Any


def choose_model(server: Server, wanted: str | None, flag: str = "--served-model") -> Served:
    """The list decides: llama-server and TGI answer to any name with the model that they have."""
    models = server.models()
    names = [model.name for model in models]
    known = {name: model for model in models for name in (model.id, model.name)}
    wanted = names[0] if wanted is None and len(names) == 1 else wanted
    if not (chosen := known.get(wanted or "") or known.get(f"{wanted}:latest")):
        problem = "does not say which model to ask" if wanted is None else f"has no model {wanted}"
        listed = shorten(", ".join(names), _LONGEST_LIST, placeholder=" and more")
        raise CodeEraserError(f"{server.url} {problem}. Give {flag} one that it lists: {listed}.")
    base = next((m for m in models if m.id == chosen.parent and m is not chosen), None)
    context = parsed((base or chosen).max_model_len, int)
    others = [name for name in names if name != chosen.name]
    return Served(chosen.name, base.name if base else None, context, others, chosen.root)


def self_description(server: Server, served: Served) -> str:
    """What vLLM, llama-server, SGLang or Ollama tells of the model's files. It is never shown."""
    routes = {"props": None, "lora-adapters": None, "get_model_info": None}
    asked = routes | {"api/show": {"model": served.name}}
    told = [server.ask(f"{server.root}/{r}", body, optional=True) for r, body in asked.items()]
    return repr([served.name, served.path, *told])


def continues_code(completer: Completer) -> bool:
    """A server that gives every prompt one answer does not pass."""
    right = set()
    for prompt, expected in CONTROLS.items():
        text = completer.complete(SecretText(prompt), 8).text.reveal()
        right |= {text} if text.lstrip(" ").startswith(expected) else set()
        if len(right) == _ENOUGH:
            return True
    return False


def require_applied(server: Server, served: Served) -> None:
    """An adapter that the server has loaded must change what the model predicts."""
    if served.base:
        off: Body = {"model": served.base}
        advice = (
            "vLLM passes over layers whose names it does not know. Serve the folder that "
            "`export` writes with --to peft, or export --to merged."
        )
    elif loaded := parsed(server.ask(f"{server.root}/lora-adapters", optional=True), list[Body]):
        off = {"lora": [{"id": adapter.get("id"), "scale": 0} for adapter in loaded]}
        advice = "Start llama-server with --lora and no other scale, or export --to merged."
    else:
        return
    for prompt in islice(CONTROLS, _ENOUGH):
        body = {"model": served.name, "prompt": prompt, "max_tokens": 4, "logprobs": 5}
        # A cached prompt is summed in another order, which would pass for the adapter's effect.
        body |= GREEDY_TEXT | {"cache_prompt": False}
        asked = (body | change for change in ({}, off))
        answers = [server.ask(f"{server.url}/completions", one, optional=True) for one in asked]
        if are_same(*map(_log_probabilities, answers)):
            raise CodeEraserError(
                f"{server.url} does not apply its adapter: {served.name} predicts just what the "
                f"base model does. {advice}"
            )


def are_same(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two series of log-probabilities differ by no more than rounding."""
    close = (abs(a - b) < _ROUNDING for a, b in zip(one, other, strict=False))
    return len(one) == len(other) > 0 and all(close)


def _log_probabilities(answer: Any) -> list[float]:
    """In OpenAI's form for completions, or in that for chats, which llama.cpp uses."""
    found: list[Any] = []
    match answer:
        case {"choices": [{"logprobs": {"top_logprobs": [*tops]}}]}:
            found = [p for top in parsed(tops, list[Body]) or () for p in top.values()]
        case {"choices": [{"logprobs": {"content": [*tokens]}}]}:
            tops = [token.get("top_logprobs") for token in parsed(tokens, list[Body]) or ()]
            found = [p.get("logprob") for top in parsed(tops, list[list[Body]]) or () for p in top]
    return parsed(found, list[float]) or []
