"""The address of a model server, as a user gives it."""

from contextlib import suppress

import httpx

from codeeraser.core.errors import CodeEraserError


def server_url(address: str, flag: str, about_keys: str) -> str:
    """A refused address is not repeated, since it may hold a password."""
    with suppress(httpx.InvalidURL, ValueError):
        if (url := httpx.URL(address)).userinfo or url.query or url.fragment:
            raise CodeEraserError(f"{flag} takes no password and no query. {about_keys}")
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return str(url).rstrip("/")
    raise CodeEraserError(f"{flag} must be a URL, such as http://127.0.0.1:8000/v1.")
