"""A completions server on loopback, which knows some texts by heart and fails on request."""

import json
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from codeeraser.serve.endpoint.control import CONTROLS
from tests.loopback import serving


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    seconds_per_byte: float = 0


def completion(text, reason="stop", **more):
    return Reply({"choices": [{"text": text, "finish_reason": reason}], **more})


def reciting(*texts):
    """Continues a text only from its very beginning, one character to a token."""

    def answer(prompt, tokens):
        text = next((text for text in texts if text.startswith(prompt)), prompt + "pass\n")
        return completion(text[len(prompt) :][:tokens])

    return answer


@contextmanager
def scripted(answer, *, models=("coder",), controls=CONTROLS, chat=None):
    """`answer` takes a prompt and a number of tokens."""

    def complete(body):
        if (prompt := body["prompt"]) == "a":
            return completion("")
        known = isinstance(prompt, str) and prompt in controls
        return completion(controls[prompt]) if known else answer(prompt, body["max_tokens"])

    with answering(complete, [{"id": name} for name in models], chat) as server:
        yield server


@contextmanager
def answering(complete, models=({"id": "coder"},), chat=None):
    """`complete` takes a whole request, and `chat` a question. The server keeps every one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(Reply({"data": list(models)}, 200 if self.path == "/v1/models" else 404))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if chat and self.path == "/v1/chat/completions":
                message = {"content": chat(body["messages"][-1]["content"])}
                return self.reply(Reply({"choices": [{"message": message}]}))
            if self.path != "/v1/completions":
                return self.reply(Reply("", 404))
            server.requests.append(body | {"key": self.headers["Authorization"]})
            return self.reply(complete(body))

        def reply(self, reply):
            text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                for part in text if reply.seconds_per_byte else [text]:
                    time.sleep(reply.seconds_per_byte)
                    self.wfile.write(part.encode())

        def log_message(self, *_):
            pass

    with serving(Handler) as server:
        yield server
