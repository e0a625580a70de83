"""The real command with 100,000 known secrets, in front of a mock server on loopback."""

import asyncio
import json
import re
import secrets
import socket
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from codeeraser.serve.guard.server import listen, url_of


@dataclass
class Script:
    """What the mock answers to one request, and when it sent each token."""

    tokens: Sequence[str]
    interval: float
    # It starts only once all the streams that share this are open.
    together: asyncio.Barrier | None = None
    sent: list[float] = field(default_factory=list)

    async def events(self) -> AsyncIterator[str]:
        if self.together:
            await self.together.wait()
        for token in self.tokens:
            self.sent.append(time.perf_counter())
            yield f"data: {json.dumps(_choice(token, None))}\n\n"
            await asyncio.sleep(self.interval)
        self.sent.append(time.perf_counter())
        yield f"data: {json.dumps(_choice('', 'length'))}\n\ndata: [DONE]\n\n"


@dataclass(frozen=True)
class Guard:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        """Of its event loop, from Linux, whose other counters go in steps of 10 ms."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9


class Mock:
    """A completions server, and a client of it or of a guard in front of it."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self.client, self._scripts = client, dict[int, Script]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "GET":
            return await JSONResponse({"data": []})(scope, receive, send)
        body = await Request(scope, receive).json()
        script = self._scripts.pop(body["seed"])
        response: Response = (
            StreamingResponse(script.events(), media_type="text/event-stream")
            if body["stream"]
            else JSONResponse(_choice("".join(script.tokens), "length"))
        )
        return await response(scope, receive, send)

    async def texts(
        self, url: str, prompt: str, script: Script, *, stream: bool = True
    ) -> AsyncIterator[str]:
        """The text of each event."""
        self._scripts[id(script)] = script
        body = {"prompt": prompt, "stream": stream, "seed": id(script)}
        async with self.client.stream("POST", f"{url}/v1/completions", json=body) as response:
            async for line in response.raise_for_status().aiter_lines():
                if (data := line.removeprefix("data: ")) not in ("", "[DONE]"):
                    yield json.loads(data)["choices"][0]["text"]


@asynccontextmanager
async def mock_server() -> AsyncIterator[tuple[Mock, str]]:
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(limits=limits, timeout=120, trust_env=False) as client:
        with listen("127.0.0.1", 0) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            mock = Mock(client)
            config = uvicorn.Config(mock, lifespan="off", log_level="error", interface="asgi3")
            server = uvicorn.Server(config)
            serving = asyncio.create_task(server.serve([listener]))
            try:
                yield mock, url_of(listener)
            finally:
                server.should_exit = True
                await serving


@asynccontextmanager
async def guard(upstream: str, known: Sequence[str]) -> AsyncIterator[Guard]:
    """It scans once: a later scan would compete with the mock for the other core."""
    with TemporaryDirectory() as folder:
        # As erasure requests, since a scan would take a few of the values for no secret.
        requests, code = Path(folder, "forget.jsonl"), Path(folder, "code")
        rows = (json.dumps({"text": f"x = {value}", "forget": [value]}) for value in known)
        requests.write_text("\n".join(rows))
        code.mkdir()
        began = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "codeeraser_cli", "guard", "--upstream", upstream),
            *("--port", "0", "--rescan", "86400"),
            cwd=code,
            env=environ
            | {"CODEERASER_KEY": secrets.token_hex(32), "CODEERASER_FORGET": str(requests)},
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        assert process.stderr
        said = ""
        while not (ready := re.search(r" at (http\S+)\. (.*)", said)):
            if not (line := await process.stderr.readline()):
                raise SystemExit(said)
            said += line.decode()
        print(f"{ready[2]} Ready in {time.perf_counter() - began:.0f} s.")
        try:
            yield Guard(ready[1], process.pid)
        finally:
            process.terminate()
            await process.wait()


def _choice(text: str, reason: str | None) -> dict[str, Any]:
    return {"id": "1", "choices": [{"index": 0, "text": text, "finish_reason": reason}]}
