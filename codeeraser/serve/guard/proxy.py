"""The ASGI application: one request, from the client to the server and back."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TypeVar

import anyio
import httpx
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from codeeraser.core.bugs import describe_bug
from codeeraser.serve.guard.apis import ROUTES, nearest_route
from codeeraser.serve.guard.apis.generating import is_generated
from codeeraser.serve.guard.apis.openai import Models, only_model
from codeeraser.serve.guard.apis.route import Route
from codeeraser.serve.guard.failures import GuardError, RedirectError
from codeeraser.serve.guard.frames import LARGEST_BODY, JsonLines, dumps
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.reply import Reply
from codeeraser.serve.guard.monitor import Monitor
from codeeraser.serve.guard.relay import StreamRelay, refusal, relay_whole
from codeeraser.serve.guard.requests import for_upstream, parse_request, sent_text
from codeeraser.serve.guard.upstream import Upstream

T = TypeVar("T")

# More bytes than this at once are filtered in a thread, so that the other streams go on.
_WORTH_A_THREAD = 2048


class _Answer:
    """The status goes out with the first bytes, so that an early failure still has its own."""

    def __init__(self, request: Request, send: Send) -> None:
        self._request, self._send = request, send
        self.framing: JsonLines | None = None
        self._started = False

    async def whole(self, status: int, data: bytes, kind: str | None = "application/json") -> None:
        response = Response(data, status, media_type=kind)
        await response(self._request.scope, self._request.receive, self._send)

    async def part(self, data: bytes, *, last: bool = False) -> None:
        if not self._started and self.framing:
            self._started = True
            headers = [
                (b"content-type", self.framing.content_type.encode()),
                (b"cache-control", b"no-cache"),
                (b"x-accel-buffering", b"no"),
            ]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def fail(self, route: Route, error: GuardError) -> None:
        data = dumps(route.error(error))
        if self._started and self.framing:
            await self.part(self.framing.frame(data), last=True)
        else:
            await self.whole(error.status, data)


class Proxy:
    """`allowed` are the paths that the operator lets through unfiltered."""

    def __init__(
        self,
        upstream: Upstream,
        detector: Detector,
        monitor: Monitor,
        pinned: str | None = None,
        allowed: Collection[str] = (),
    ) -> None:
        self._upstream, self._detector, self._monitor = upstream, detector, monitor
        self._pinned, self._allowed = pinned, allowed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        answer, route = _Answer(request, send), ROUTES.get((request.method, path))
        if path == "/healthz":
            status, health = self._monitor.health()
            return await answer.whole(status, dumps(health))
        if path == "/metrics":
            return await answer.whole(200, self._monitor.metrics(), CONTENT_TYPE_LATEST)
        # A client's own words would make a new series of metrics each time.
        name = path if route or path in self._allowed else "other"
        with self._monitor.active.track_inprogress():
            try:
                outcome = await self._answer(request, route, answer)
            except Exception as error:
                failure = error if isinstance(error, GuardError) else self._bug(error)
                outcome = failure.code
                await answer.fail(route or nearest_route(path), failure)
        return self._monitor.requests.labels(name, outcome).inc()

    async def _answer(self, request: Request, route: Route | None, answer: _Answer) -> str:
        if route is None and request.scope["path"] not in self._allowed:
            raise GuardError(
                404,
                "route_refused",
                "The guard does not filter this route, and so refuses it. If it generates no "
                "text, the operator can pass it with --allow-route.",
            )
        try:
            data = await _body_of(request)
        except ClientDisconnect:
            return "cancelled"
        if route is None:
            work = partial(self._pass, request, data, answer)
        else:
            work = partial(self._guard, request, data, route, answer)
        return "ok" if await _while_connected(request, work) else "cancelled"

    async def _guard(self, request: Request, data: bytes, route: Route, answer: _Answer) -> None:
        path, lists = request.scope["path"], isinstance(route, Models)
        body = {} if lists else for_upstream(parse_request(data), self._pinned)
        on_mask = partial(self._monitor.masked, path)
        reply = Reply(self._detector, sent_text(body), route.cursors(body), on_mask)
        content = b"" if lists else dumps(body)
        async with self._upstream.ask(request.method, path, request.headers, content) as response:
            if response.status_code != 200:
                raise refusal(response.status_code, await self._upstream.read(response), reply)
            if framing := route.framing(body, response.headers.get("content-type", "")):
                answer.framing = framing
                return await _stream(response, StreamRelay(route, reply, framing), answer)
            whole = await self._upstream.read(response)
        filtered = await _computed(len(whole), partial(relay_whole, route, reply, whole))
        if lists and self._pinned is not None:
            filtered = only_model(filtered, self._pinned)
        return await answer.whole(200, dumps(filtered))

    async def _pass(self, request: Request, data: bytes, answer: _Answer) -> None:
        query = request.scope["query_string"].decode("latin-1")
        target = request.scope["path"] + (f"?{query}" if query else "")
        async with self._upstream.ask(request.method, target, request.headers, data) as response:
            status, whole = response.status_code, await self._upstream.read(response)
        if response.is_redirect:
            raise RedirectError(status)
        if is_generated(whole, (kind := response.headers.get("content-type")) or ""):
            raise GuardError(
                502,
                "unfiltered_text",
                "This route generates text, which the guard cannot filter there. Use a route that "
                "it filters.",
            )
        await answer.whole(status, whole, kind)

    def _bug(self, error: Exception) -> GuardError:
        self._monitor.warn(describe_bug(error))
        message = "The guard failed, and so passed nothing more on. See its log."
        return GuardError(500, "guard_failed", message)


async def _body_of(request: Request) -> bytes:
    too_large = GuardError(
        413, "request_too_large", f"The body is larger than {LARGEST_BODY >> 20} MB. Send less."
    )
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > LARGEST_BODY:
            raise too_large
    return bytes(data)


async def _stream(response: httpx.Response, relay: StreamRelay, answer: _Answer) -> None:
    async def send(events: Iterable[bytes], size: int) -> None:
        ready: list[bytes] = []
        try:
            await _computed(size, partial(ready.extend, events))
        except GuardError:
            await _send_all(ready, answer)
            raise
        await _send_all(ready, answer)

    async for chunk in response.aiter_raw():
        await send(relay.feed(chunk), len(chunk))
    await send(relay.finish(), 0)
    await answer.part(b"", last=True)


async def _send_all(events: Sequence[bytes], answer: _Answer) -> None:
    if events:
        await answer.part(b"".join(events))


async def _computed(size: int, compute: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(compute) if size > _WORTH_A_THREAD else compute()


async def _while_connected(request: Request, work: Callable[[], Awaitable[None]]) -> bool:
    """Do `work`, unless the client goes away first. Whether it was done."""
    done, failure = False, None

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(watch)
        try:
            await work()
            done = True
        except Exception as error:  # raised outside, where no exception group wraps it
            failure = error
        group.cancel_scope.cancel()
    if failure:
        raise failure
    return done
