"""Why a request got no reply. No message quotes a prompt or generated text."""

from typing import Any

# By the word for programs and for the metrics: the status and the message.
_FAILURES = {
    "bad_request": (400, "{}"),
    "route_refused": (404, "The guard does not filter this route. {}"),
    "model_not_found": (404, "The server lists no such model. See /v1/models."),
    "request_too_large": (413, "The body is larger than 16 MB. Send less."),
    "guard_failed": (500, "The guard failed, and so passed nothing more on. See its log."),
    "upstream_error": (502, "The model server answered with HTTP {}. {}"),
    "upstream_down": (502, "The guard cannot reach the model server. Check it, and --upstream."),
    "upstream_cut_off": (502, "The model server broke off its reply. Try again, and see its log."),
    "upstream_redirect": (502, "The guard follows no redirect: give --upstream the final address."),
    "upstream_timeout": (504, "The model server gave no answer in {:g} s. Raise --timeout."),
    "reply_too_large": (502, "The reply is larger than 16 MB. Ask for fewer tokens."),
    "unfiltered_text": (502, "This route generates text. Use one that the guard filters."),
    "unscannable_reply": (502, "A line has more possible secrets than can be checked. Try again."),
    "unreadable_reply": (
        502,
        "The model server's reply is not in this API's form, so it was not passed on. Check that "
        "--upstream names a server that offers this route.",
    ),
}


class GuardError(Exception):
    def __init__(self, code: str, *details: object, status: int | None = None) -> None:
        super().__init__(code)
        usual, message = _FAILURES[code]
        self.code, self.status, self.message = code, status or usual, message.format(*details)
        # The server's own `type`, `code` and counts, by which clients trim their context.
        self.theirs: dict[str, str | int] = {}

    def body(self, path: str) -> dict[str, Any]:
        """In the form of the API that `path` belongs to."""
        if path.startswith("/api/"):
            return {"error": self.message}
        is_anthropic = path.startswith("/v1/messages")
        failed = "api_error" if is_anthropic else "server_error"
        kind = "invalid_request_error" if self.status < 500 else failed
        own = {"message": self.message, "type": kind} | self.theirs
        if is_anthropic:
            return {"type": "error", "error": own}
        if not path.startswith("/v1/"):
            return {"error": {"code": self.status} | own}
        own = {"code": self.code} | own
        # A stream of the Responses API has its error's code and message at the top.
        top = own | {"type": "error"} if path == "/v1/responses" else {}
        return top | {"error": {"param": None} | own}
