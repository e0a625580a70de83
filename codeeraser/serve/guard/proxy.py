"""One request, from the client to the server and back."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from aiohttp import ClientResponse, web

from codeeraser.core.bugs import describe_bug
from codeeraser.serve.guard.apis import EMBEDDING, MODELS, ONE_MODEL, ROUTES, usual_path
from codeeraser.serve.guard.apis.describing import Description
from codeeraser.serve.guard.bodies import LARGEST_BODY, dumps
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.monitor import ACTIVE, REQUESTS, Monitor
from codeeraser.serve.guard.pinning import Pin
from codeeraser.serve.guard.relay import EVENTS, LINES, StreamRelay, frame, refusal, relay_whole
from codeeraser.serve.guard.requests import for_upstream, parse_request
from codeeraser.serve.guard.unfiltered import generates_text, is_generated
from codeeraser.serve.guard.upstream import Upstream

T = TypeVar("T")

# More bytes than this at once are filtered in a thread, so that the other streams go on.
_WORTH_A_THREAD = 2048
_MOST_REFUSALS, _LONGEST_PATH = 100, 100
_PATHS = {"/", *(path for _, path in ROUTES)}
_OLLAMA_RUNS = b"Ollama is running"


class _Answer:
    """The status goes out with the first bytes, so that an early failure still has its own."""

    def __init__(self, request: web.Request) -> None:
        self.request, self.path = request, usual_path(request.path)
        self.response, self.headers = web.StreamResponse(), dict[str, str]()

    def whole(self, status: int, data: bytes, kind: str = "application/json") -> None:
        headers = self.headers | {"content-type": kind}
        self.response = web.Response(status=status, body=data, headers=headers)

    async def part(self, data: bytes, kind: str) -> None:
        # Where the client has gone, the request is about to be cancelled.
        with suppress(ConnectionError):
            if not self.response.prepared:
                own = {"content-type": kind, "cache-control": "no-cache", "x-accel-buffering": "no"}
                self.response.headers.update(self.headers | own)
                await self.response.prepare(self.request)
            await self.response.write(data)

    async def fail(self, error: GuardError) -> None:
        if not self.response.prepared:
            return self.whole(error.status, dumps(error.body(self.path)))
        kind = self.response.content_type
        return await self.part(frame(error.body(self.path), kind), kind)


class Proxy:
    """`allowed` are the paths that the operator lets through unfiltered."""

    def __init__(
        self,
        upstream: Upstream,
        detector: Detector,
        monitor: Monitor,
        pinned: str | None,
        allowed: Collection[str],
    ) -> None:
        self.upstream, self._detector, self.monitor = upstream, detector, monitor
        self._pin, self._allowed = Pin(upstream, pinned, monitor.warn), allowed
        self._refused: set[str] = set()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        answer, outcome = _Answer(request), "cancelled"
        try:
            with ACTIVE.track_inprogress():
                await self._dispatch(answer)
            outcome = "ok"
        except GuardError as error:
            outcome = error.code
            await answer.fail(error)
        except Exception as error:
            self.monitor.warn(describe_bug(error))
            await answer.fail(GuardError(outcome := "guard_failed"))
        finally:
            # A client's own words would make a new series of metrics each time.
            is_known = answer.path in _PATHS or answer.path in self._allowed
            REQUESTS.labels(answer.path if is_known else "other", outcome).inc()
        return answer.response

    async def _dispatch(self, answer: _Answer) -> None:
        method, path = answer.request.method, answer.path
        if (method, path) in ROUTES:
            await self._guard(answer)
        elif path in self._allowed:
            await self._pass(answer)
        elif path in _PATHS and (method == "OPTIONS" or (path == "/" and method != "POST")):
            await self._greet(answer)
        else:
            raise self._refusal(method, path)

    async def _guard(self, answer: _Answer) -> None:
        request, path = answer.request, answer.path
        kind, posts = ROUTES[request.method, path], request.method == "POST"
        named = {"id": request.path.removeprefix(f"{MODELS}/")}
        body = parse_request(await _body_of(request)) if posts else named
        pinned = await self._pin.model(request.headers) if path not in EMBEDDING else None
        route = kind(for_upstream(body, pinned), self._detector, partial(self.monitor.masked, path))
        target = MODELS if path == ONE_MODEL else path
        # llama.cpp's router has properties for each model.
        if path == "/props" and (model := pinned or request.query.get("model")):
            target += f"?model={quote(model, safe='')}"
        async with self._ask(answer, target, dumps(route.request) * posts) as response:
            if response.status != 200:
                self._pin.doubt()
                raise refusal(route, response.status, await self.upstream.read(response))
            if response.content_type in (EVENTS, LINES):
                return await _stream(response, StreamRelay(route, response.content_type), answer)
            data = await self.upstream.read(response)
        # The server's health may be an empty body, as vLLM's is.
        is_empty = not data and path == "/health"
        shown = b"" if is_empty else await _computed(len(data), relay_whole, route, data)
        return answer.whole(200, shown)

    async def _greet(self, answer: _Answer) -> None:
        """A browser's preflight, or a look whether the server runs. No web page is passed on."""
        async with self._ask(answer, answer.path, b"") as response:
            is_ollama = await self.upstream.read(response) == _OLLAMA_RUNS
        status = response.status if answer.request.method == "OPTIONS" else 200
        answer.whole(status, _OLLAMA_RUNS * is_ollama, "text/plain")

    async def _pass(self, answer: _Answer) -> None:
        request = answer.request
        async with self._ask(answer, str(request.rel_url), await _body_of(request)) as response:
            data = await self.upstream.read(response)
        if is_generated(data, response.content_type):
            raise GuardError("unfiltered_text")
        answer.whole(response.status, data, response.content_type)

    @asynccontextmanager
    async def _ask(self, answer: _Answer, path: str, body: bytes) -> AsyncIterator[ClientResponse]:
        """The server decides which web pages may call it."""
        request = answer.request
        async with self.upstream.ask(request.method, path, request.headers, body) as response:
            for name, value in response.headers.items():
                if name.lower().startswith(("access-control-", "vary")):
                    answer.headers[name] = value
            yield response

    def _refusal(self, method: str, path: str) -> GuardError:
        advice = "If it changes nothing and generates no text, pass it with --allow-route."
        if generates_text(path):
            advice = "It generates text, so have the client use a route that the guard filters."
        name = f"{method} {quote(path[:_LONGEST_PATH], errors='replace')}"
        if name not in self._refused and len(self._refused) < _MOST_REFUSALS:
            self._refused.add(name)
            masked = Description({}, self._detector, lambda _secret: None).reply.whole(name)
            self.monitor.warn(f"Refused {masked}. {advice}")
        return GuardError("route_refused", advice)


async def _body_of(request: web.Request) -> bytes:
    with suppress(web.HTTPRequestEntityTooLarge):
        if (request.content_length or 0) <= LARGEST_BODY:
            return await request.read()
    raise GuardError("request_too_large")


async def _stream(response: ClientResponse, relay: StreamRelay, answer: _Answer) -> None:
    async def send(events: Iterable[bytes], size: int) -> None:
        ready: list[bytes] = []
        try:
            await _computed(size, ready.extend, events)
        finally:
            if ready:
                await answer.part(b"".join(ready), response.content_type)

    async for chunk in response.content.iter_any():
        await send(relay.feed(chunk), len(chunk))
    await send(relay.finish(), 0)


async def _computed(size: int, compute: Callable[..., T], *given: Any) -> T:
    return await asyncio.to_thread(compute, *given) if size > _WORTH_A_THREAD else compute(*given)
