"""The JSON of requests and replies, and the fields that cannot hold generated text."""

import json
from typing import Any

from codeeraser.scan.detectors.names import word_set
from codeeraser.serve.guard.failures import GuardError

Body = dict[str, Any]
# Of a request, of a whole reply, and of one event of a stream.
LARGEST_BODY = 16 << 20

_HARMLESS = word_set(
    "id object type role model index created created_at completed_at system_fingerprint "
    "service_tier status phase reason finish_reason stop_reason stop_sequence item_id output_index "
    "content_index summary_index previous_response_id parallel_tool_calls temperature top_p "
    "max_output_tokens store truncation id_slot stop stop_type stopping_word has_new_line "
    "truncated tokens_predicted tokens_evaluated tokens_cached done done_reason total_duration "
    "load_duration prompt_eval_count prompt_eval_duration eval_count eval_duration"
)
_COUNTS = word_set("usage timings prompt_progress generation_settings")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def loads(data: bytes | str) -> Any:
    """None if it is no JSON."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def dumps(value: Any) -> bytes:
    # Half of a surrogate pair has no UTF-8, and this spells it as JSON does.
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def harmless(source: Body) -> Body:
    """Any other field is left out, since it could hold the text once more, or its tokens."""
    return {
        name: _numbers(value) if name in _COUNTS else value
        for name, value in source.items()
        if name in _COUNTS or (name in _HARMLESS and not isinstance(value, (list, dict)))
    }


def as_object(value: Any) -> Body:
    if not isinstance(value, dict):
        raise GuardError("unreadable_reply")
    return value


def as_objects(value: Any) -> list[Body]:
    if not isinstance(value, list):
        raise GuardError("unreadable_reply")
    return [as_object(item) for item in value]


def index_of(item: Body, default: int = 0) -> int:
    # SGLang can number a tool call -1.
    if not isinstance(index := item.get("index", default), int) or index < -1:
        raise GuardError("unreadable_reply")
    return index


def _numbers(value: Any) -> Any:
    """A list of numbers could be token ids."""
    if isinstance(value, dict):
        return {key: _numbers(item) for key, item in value.items()}
    return value if isinstance(value, int | float) else None
