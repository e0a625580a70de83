"""Listening, until the process is told to stop."""

import gc
import logging
import socket
import sys

from aiohttp import web

from codeeraser.core.errors import CodeEraserError
from codeeraser.serve.guard.bodies import LARGEST_BODY
from codeeraser.serve.guard.proxy import Proxy

# How long streams get to end by themselves. aiohttp waits twice.
_GRACE = 5 / 2


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "no such host"
        raise CodeEraserError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(proxy: Proxy, listener: socket.socket) -> None:
    app, monitor = web.Application(client_max_size=LARGEST_BODY), proxy.monitor
    app.add_routes([web.get("/healthz", monitor.health), web.get("/metrics", monitor.metrics)])
    app.router.add_route("*", "/{path:.*}", proxy.answer)
    app.on_cleanup.append(lambda _app: proxy.upstream.session.close())
    # Its log would quote requests and exceptions, either of which could hold a secret.
    logging.getLogger("aiohttp.server").disabled = True
    # A full collection would walk every known secret, and stall the streams while it did.
    gc.collect()
    gc.freeze()
    # While a thread filters a long reply, each step of another stream waits this long.
    sys.setswitchinterval(0.0005)
    web.run_app(
        app,
        sock=listener,
        backlog=2048,
        shutdown_timeout=_GRACE,
        handler_cancellation=True,
        access_log=None,
        print=None,
    )
    # It returns only after a signal.
    raise KeyboardInterrupt
