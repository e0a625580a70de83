"""What goes upstream of a client's request, and what the request tells about the reply."""

import re
from typing import Any

from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.serve.guard.bodies import Body, loads
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.mask.redactor import Cursor

_MOST_CHOICES = 128
_DROPPED = re.compile(
    # They choose or scale an adapter.
    r".*(?:lora|adapter).*"
    # They have the reply spell its text out in tokens, or in fields of another shape.
    r"|.*probs|return_token.*|response_fields|verbose"
    # Ollama's earlier turns, as token ids.
    r"|context"
)
# The fill-in-the-middle marks of Qwen, CodeGemma, StarCoder, Seed-Coder, GLM, DeepSeek,
# Code Llama and Codestral.
_MARK = re.compile(
    r"<[|\[]?(?:fim|code)[_-](prefix|suffix|middle)[|\]]?>"
    r"|<\uff5cfim\u2581(begin|hole|end)\uff5c>| ?<(PRE|SUF|MID)>|\[(PREFIX|SUFFIX|MIDDLE)\]"
)
_OPENS_PREFIX, _OPENS_SUFFIX = ("prefix", "begin", "pre"), ("suffix", "hole", "suf")


def parse_request(data: bytes) -> Body:
    if not isinstance(body := loads(data), dict):
        raise GuardError("bad_request", "The body must be a JSON object.")
    return body


def for_upstream(body: Body, pinned: str | None) -> Body:
    # Ollama would read `Model` as `model`, and no API has a field with a capital.
    kept = {k: v for k, v in body.items() if k == k.casefold() and not _DROPPED.fullmatch(k)}
    if pinned is None:
        return kept
    # Ollama's /api/show also takes the model as `name`.
    return kept | {"model": pinned} | ({"name": pinned} if "name" in kept else {})


def sent_text(body: Body) -> SecretText:
    """Every string of the request, apart. Those that are JSON, as tool calls are, count twice."""
    strings: list[str] = []
    pending: list[Any] = [body]
    while pending:
        match value := pending.pop():
            case str():
                strings.append(value)
            case list():
                pending += value
            case {"arguments": str(arguments), **others}:
                pending += arguments, loads(arguments), others
            case dict():
                pending += *value, *value.values()
    return SecretText(encodable("\0".join(strings)))


def text_of(body: Body, field: str) -> str:
    if isinstance(value := body.get(field), str | None):
        return value or ""
    raise GuardError("bad_request", f"`{field}` must be text. The guard takes no token ids.")


def prompt_cursors(body: Body) -> list[Cursor]:
    """One for each choice. `prompt` may be a list of prompts."""
    prompts = body["prompt"] if isinstance(body.get("prompt"), list) else [body.get("prompt")]
    each = body.get("n_cmpl") or body.get("n") or 1
    if not isinstance(each, int) or not 0 < each * len(prompts) <= _MOST_CHOICES:
        raise GuardError("bad_request", f"Ask for 1 to {_MOST_CHOICES} completions at a time.")
    suffix = text_of(body, "suffix")
    cursors = [cursor_in(text_of({"prompt": prompt}, "prompt"), suffix) for prompt in prompts]
    return [cursor for cursor in cursors for _ in range(each)]


def chat_cursor(messages: Any) -> Cursor:
    match messages:
        case [*_, {"content": content} as last]:
            parts = content if isinstance(content, list) else [{"text": content}]
            texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
            text = "".join(text for text in texts if isinstance(text, str))
            return Cursor(SecretText(text), answers=last.get("role") != "assistant")
        case list() | None:
            return Cursor(SecretText(""))
    raise GuardError("bad_request", "The messages must be a list.")


def cursor_in(prompt: str, suffix: str = "") -> Cursor:
    """In a fill-in-the-middle prompt, the model goes on from the prefix and not from the end."""
    marks = list(_MARK.finditer(prompt))
    ends = [mark.start() for mark in marks] + [len(prompt)]
    before = [prompt[: ends[0]]]
    for mark, end in zip(marks, ends[1:], strict=True):
        name, section = mark[mark.lastindex or 0].lower(), prompt[mark.end() : end]
        if name in _OPENS_SUFFIX:
            suffix = section
        elif name in _OPENS_PREFIX:
            before = [section]
        else:
            before.append(section)
    # A mark that only stands in the file's text leaves the prompt as it is.
    is_filled = marks and marks[-1][marks[-1].lastindex or 0].lower() not in _OPENS_SUFFIX
    return Cursor(SecretText("".join(before) if is_filled else prompt), SecretText(suffix))
