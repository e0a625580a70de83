"""Talking to the model server, and to no other host."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cached_property

import aiohttp

from codeeraser.serve.guard.bodies import LARGEST_BODY
from codeeraser.serve.guard.failures import GuardError
from codeeraser.serve.urls import server_url

# Ollama judges by the origin whether a web page may call it.
_PASSED_HEADERS = (
    *("authorization", "x-api-key", "api-key", "anthropic-version", "anthropic-beta", "origin"),
    *("access-control-request-method", "access-control-request-headers"),
)
# Servers close an idle connection after 5 seconds, and a request sent just then would be lost.
_CONNECT_SECONDS, _IDLE_SECONDS = 10.0, 2.0


class Upstream:
    def __init__(self, address: str, timeout: float) -> None:
        url = server_url(address, "--upstream", "Clients send their own API keys.")
        self.url, self._timeout = url.removesuffix("/v1"), timeout

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        """It keeps no cookies and reads no proxy variable. It needs a running event loop."""
        connect = min(self._timeout, _CONNECT_SECONDS)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"content-type": "application/json", "accept-encoding": "identity"},
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(sock_connect=connect, sock_read=self._timeout),
        )

    @asynccontextmanager
    async def ask(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b""
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving the block early closes the connection, at which a server stops generating."""
        passed = {name: headers[name] for name in _PASSED_HEADERS if name in headers}
        try:
            async with self.session.request(
                method, self.url + target, headers=passed, data=body or None, allow_redirects=False
            ) as response:
                if 300 <= response.status < 400:
                    raise GuardError("upstream_redirect")
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise GuardError("upstream_down") from None
        except TimeoutError:
            raise GuardError("upstream_timeout", self._timeout) from None
        except aiohttp.ClientError:
            raise GuardError("upstream_cut_off") from None

    async def read(self, response: aiohttp.ClientResponse) -> bytes:
        data = bytearray()
        # A server that trickles would never exceed the time for one read.
        async with asyncio.timeout(self._timeout):
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > LARGEST_BODY:
                    raise GuardError("reply_too_large")
        return bytes(data)
