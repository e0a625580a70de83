"""The real command, and a model server on loopback that answers as a test tells it to."""

import json
import re
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.running import PROGRAM
from tests.guard.wire import JSON
from tests.loopback import serving


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@dataclass
class Guard:
    process: subprocess.Popen
    out: Path
    err: Path
    http: httpx.Client

    @property
    def url(self):
        return str(self.http.base_url)

    @property
    def log(self):
        return [json.loads(line) for line in self.out.read_text().splitlines()]

    @property
    def outputs(self):
        return [self.out.read_text(), self.err.read_text(), self.http.get("/metrics").text]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        wanted = f"codeeraser_guard_{name}", labels
        return sum(s.value for f in families for s in f.samples if (s.name, s.labels) == wanted)

    def ask(self, api, prompt="", *, stream, **more):
        return self.http.post(api.path, json=api.body(prompt, stream=stream) | more)


@contextmanager
def guarding(folder, upstream, *flags, output=None):
    command = [*PROGRAM, "guard", "--upstream", upstream, "--port", "0", *flags]
    with tempfile.TemporaryDirectory() as logs:
        out, err = Path(logs, "out"), Path(logs, "err")
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(command, cwd=folder, stdout=output or stdout, stderr=stderr)

        def address():
            assert process.poll() is None, err.read_text()
            return re.search(r" at (http://127\.0\.0\.1:\d+)\. ", err.read_text())

        try:
            with httpx.Client(base_url=eventually(address)[1], trust_env=False, timeout=60) as http:
                yield Guard(process, out, err, http)
        finally:
            process.terminate()
            process.wait()


@dataclass
class Answer:
    parts: list
    kind: str = JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    # After the parts it ends the body, drops the connection, or waits for the guard to hang up.
    then: str = "end"
    asked: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)


def saying(api, text, *, stream):
    if not stream:
        return Answer([api.whole(text)])
    return Answer(api.events([*re.findall("(?s).{1,3}", text), ""]), api.stream_type)


@contextmanager
def upstream_server():
    """It lists `server.models`. Other requests get `server.answer`, and go in `server.requests`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            data, answer = self.rfile.read(int(self.headers["Content-Length"] or 0)), server.answer
            self.body, self.close_connection = json.loads(data or "null"), True
            server.requests.append(self)
            answer.asked.set()
            with suppress(ConnectionError):
                if answer.parts:
                    self.begin(answer)
                for part in answer.parts + [b""] * (answer.then == "end"):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
                if answer.then == "wait":
                    self.rfile.read()
            answer.hung_up.set()

        def do_GET(self):
            if self.path != "/v1/models":
                return self.do_POST()
            self.begin(Answer([]))
            data = json.dumps({"data": server.models}).encode()
            return self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data))

        do_HEAD = do_OPTIONS = do_POST

        def begin(self, answer):
            self.send_response(answer.status)
            own = {"Content-Type": answer.kind, "Transfer-Encoding": "chunked"}
            for name, value in (own | answer.headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with serving(Handler) as server:
        server.models = []
        yield server
