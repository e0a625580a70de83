"""What the operator sees: metrics, health, and a record of each masked value."""

import time
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, generate_latest

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.serve.guard.mask.known import Found, KnownSecrets
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.state.catches import Catch, record_catch

Say = Callable[[str], None]

REQUESTS = Counter("codeeraser_guard_requests", "Requests.", ["route", "outcome"])
ACTIVE = Gauge("codeeraser_guard_active_requests", "Requests being answered.")
_MASKED = Counter("codeeraser_guard_masked", "Masked values.", ["rule"])
_KNOWN = Gauge("codeeraser_guard_known_secrets", "Secrets that scans have found.")
_SCANNED = Gauge("codeeraser_guard_last_scan_timestamp_seconds", "When a scan last read all.")


class Monitor:
    """`log` gets each masked value's record, and `warn` what needs the operator."""

    def __init__(self, known: KnownSecrets, key: Key, state: Path, log: Say, warn: Say) -> None:
        self._known, self._key, self._state, self._log, self.warn = known, key, state, log, warn
        self._problem: str | None = None

    def masked(self, route: str, secret: Secret) -> None:
        _MASKED.labels(secret.rule).inc()
        catch = Catch.now(route, secret.rule, self._key.fingerprint(secret.value), self._key.id)
        self._log(catch.to_line())
        try:
            record_catch(self._state, catch)
        except CodeEraserError as error:  # the value is masked all the same
            self.warn(str(error))

    def scanned(self, found: Found) -> None:
        self._known.learn(found)
        _KNOWN.set(len(self._known))
        if found.problem is None:
            _SCANNED.set(time.time())
        elif found.problem != self._problem:
            self.warn(f"New secrets may be missed. {found.problem}")
        self._problem = found.problem

    async def health(self, _request: web.Request) -> web.Response:
        """The cause stays in the log, since it names files."""
        status, word = (200, "ok") if self._problem is None else (503, "stale")
        return web.json_response({"status": word, "known_secrets": len(self._known)}, status=status)

    async def metrics(self, _request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"content-type": CONTENT_TYPE_LATEST})
