"""Which model every request asks for."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping

from codeeraser.core.printable import printable
from codeeraser.serve.guard.apis import MODELS
from codeeraser.serve.guard.bodies import loads
from codeeraser.serve.guard.upstream import Upstream
from codeeraser.serve.listing import models_in

_FRESH_SECONDS = 30


class Pin:
    """The model that the operator named, or else the one adapter that the server lists.

    The list is read with a client's request, since the server may want that client's key.
    """

    def __init__(self, upstream: Upstream, named: str | None, say: Callable[[str], None]) -> None:
        self._upstream, self._named, self._say = upstream, named, say
        self._adapters, self._until, self._lock = list[str](), -math.inf, asyncio.Lock()

    async def model(self, headers: Mapping[str, str]) -> str | None:
        async with self._lock:
            if self._named is None and time.monotonic() > self._until:
                await self._read_list(headers)
        return self._named or (self._adapters[0] if len(self._adapters) == 1 else None)

    def doubt(self) -> None:
        """The server may have other models by now."""
        self._until = -math.inf

    async def _read_list(self, headers: Mapping[str, str]) -> None:
        async with self._upstream.ask("GET", MODELS, headers) as response:
            listed = models_in(loads(await self._upstream.read(response)))
        # After a wrong key, or while the server loads, the next request asks again.
        if response.status not in (200, 404):
            return
        adapters = [model.name for model in listed if model.parent not in (None, "", model.id)]
        if len(adapters) == 1 and adapters != self._adapters:
            self._say(f"Every request now asks for the adapter {printable(adapters[0])}.")
        elif adapters and adapters != self._adapters:
            self._say("The server has several adapters, and their base. Give --pin-model one.")
        self._until, self._adapters = time.monotonic() + _FRESH_SECONDS, adapters
