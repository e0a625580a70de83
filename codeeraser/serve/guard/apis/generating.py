"""Telling a route that generates text, which must not be passed on unfiltered."""

import re
from contextlib import suppress

from codeeraser.serve.guard.frames import loads

# As OpenAI, Anthropic, Ollama, llama.cpp, vLLM, SGLang, TGI, KServe and Bedrock name them.
# llama.cpp's /slots shows what each client was sent.
_GENERATES = re.compile(
    r"complet|generat|chat|infill|fim|respons|messages|invo[ck]|predict|infer|converse|realtime"
    r"|transcri|translat|batches|edits|threads|slots",
    re.IGNORECASE,
)
_ONLY_COUNTS = re.compile(r".*(?:count_tokens|input_tokens|tokenize)")
_FIELDS = {"choices", "candidates", "completion", "generated_text", "response", "output"}
_FIELDS |= {"stop_reason", "stop_type", "finish_reason", "done_reason", "predictions"}


def generates_text(path: str) -> bool:
    return bool(_GENERATES.search(path)) and not _ONLY_COUNTS.fullmatch(path)


def is_generated(reply: bytes, content_type: str) -> bool:
    """For a route whose name does not tell, as TGI's `/`."""
    if content_type.startswith("text/event-stream"):
        return True
    # Of JSON lines, the first will do.
    for data in reply, reply.partition(b"\n")[0]:
        with suppress(ValueError):
            items = body if isinstance(body := loads(data), list) else [body]
            return any(isinstance(item, dict) and _FIELDS & item.keys() for item in items)
    return False
