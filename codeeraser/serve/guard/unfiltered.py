"""Telling a route that generates text, which must not be passed on unfiltered."""

import re

from codeeraser.serve.guard.bodies import loads

# As OpenAI, Anthropic, Ollama, llama.cpp, vLLM, SGLang, TGI, KServe and Bedrock name them.
# llama.cpp's /slots shows what each client was sent.
_GENERATES = re.compile(
    r"(?i)complet|generat|chat|infill|fim|respons|messages|invo[ck]|predict|infer|converse|realtime"
    r"|transcri|translat|batches|edits|threads|slots"
)
_FIELDS = {"choices", "candidates", "completion", "generated_text", "response", "output"}
_FIELDS |= {"stop_reason", "stop_type", "finish_reason", "done_reason", "predictions"}


def generates_text(path: str) -> bool:
    return bool(_GENERATES.search(path)) and not path.endswith(("_tokens", "tokenize"))


def is_generated(reply: bytes, content_type: str) -> bool:
    """For a route whose name does not tell, as TGI's `/`. Of JSON lines, the first will do."""
    body = loads(reply) or loads(reply.partition(b"\n")[0])
    items = (
        item for item in (body if isinstance(body, list) else [body]) if isinstance(item, dict)
    )
    return content_type == "text/event-stream" or any(_FIELDS & item.keys() for item in items)
