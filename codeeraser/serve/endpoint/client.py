"""An OpenAI-compatible completions server. No error quotes it: its words could be a secret."""

import json
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

import httpx
import msgspec
import tenacity

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.serve.listing import Listed, models_in
from codeeraser.serve.urls import server_url

KEY_VARIABLE = "CODEERASER_ENDPOINT_KEY"
# Seconds before each new attempt.
RETRY_PAUSES = (1.0, 4.0)
# A shorter key is a stand-in such as "x", which a model's name can hold by chance.
_SHORTEST_KEY = 12
_LARGEST_ANSWER = 1 << 22
_BUSY = (408, 429, 502, 503, 504)
_NEXT_STEPS = {
    400: "Check that it offers completions, with a context of at least 2,048 tokens.",
    **dict.fromkeys((401, 403), f"Set {KEY_VARIABLE} to a key that it accepts."),
    **dict.fromkeys(range(300, 400), "Redirects are not followed: give --endpoint the final URL."),
    404: "Check --served-model, and that --endpoint is the API's base, such as http://HOST/v1.",
}

T = TypeVar("T")
R = TypeVar("R")
Body = dict[str, Any]


class _TransientError(Exception):
    """A failure that may be gone at the next attempt."""


@dataclass(frozen=True)
class Server:
    url: str
    http: httpx.Client
    timeout: float
    key: SecretText

    @property
    def root(self) -> str:
        """Where a server's own API stands, beside the one that they share."""
        return self.url.removesuffix("/v1")

    def models(self, patience: float = 0) -> list[Listed]:
        """A server that is starting gets so many seconds more."""
        if not (listed := models_in(self.ask(f"{self.url}/models", patience=patience))):
            raise self.not_compatible("list of models")
        key = self.key.reveal()
        return [model for model in listed if len(key) < _SHORTEST_KEY or key not in repr(model)]

    def ask(
        self, url: str, body: Body | None = None, *, optional: bool = False, patience: float = 0
    ) -> Any:
        """None if the answer is no JSON, or if the server turns an `optional` request down."""
        attempts = tenacity.stop_after_attempt(len(RETRY_PAUSES) + 1)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            stop=attempts & tenacity.stop_after_delay(patience),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, RETRY_PAUSES)),
            reraise=True,
        )
        try:
            return retrying(self._ask_once, url, body, optional)
        except _TransientError as error:
            made = retrying.statistics["attempt_number"]
            raise CodeEraserError(f"Gave up on {url} after {made} attempts: {error}") from None

    def _ask_once(self, url: str, body: Body | None, optional: bool) -> Any:
        deadline, data = time.monotonic() + self.timeout, bytearray()
        too_slow = f"no answer in {self.timeout:g} s. Raise --timeout, or check the server."
        try:
            with self.http.stream("GET" if body is None else "POST", url, json=body) as response:
                if (status := response.status_code) in _BUSY or (status == 500 and not optional):
                    raise _TransientError(f"it answers with HTTP {status}. See the server's log.")
                if status != 200 and optional:
                    return None
                if status != 200:
                    step = _NEXT_STEPS.get(status, "See the server's log.")
                    raise CodeEraserError(f"{url} answers with HTTP {status}. {step}")
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > _LARGEST_ANSWER:
                        return None
                    # httpx times each read, which a server that trickles would never exceed.
                    if time.monotonic() > deadline:
                        raise _TransientError(too_slow)
            return json.loads(data.decode(errors="replace"))
        except httpx.TimeoutException:
            raise _TransientError(too_slow) from None
        except httpx.HTTPError as error:
            raise _TransientError(
                f"the connection failed ({type(error).__name__}). Check that the server runs, "
                "and for a private certificate authority set SSL_CERT_FILE."
            ) from None
        except (ValueError, RecursionError):
            return None

    def not_compatible(self, wanted: str) -> CodeEraserError:
        return CodeEraserError(
            f"The answer of {self.url} holds no {wanted}. Give --endpoint the base of an "
            "OpenAI-compatible API, such as http://HOST/v1."
        )


@contextmanager
def connect(address: str, timeout: float, *, private: bool = False) -> Iterator[Server]:
    """A `private` connection is to carry secrets."""
    url, key = base_url(address), os.environ.get(KEY_VARIABLE, "").strip()
    if private and not is_private(url):
        raise CodeEraserError(
            f"--send-secrets would send them unencrypted to {url}. Give --endpoint an https "
            "address, or forward the server's port to 127.0.0.1, as `ssh -L` does."
        )
    if not re.fullmatch(r"[!-~]*", key):
        raise CodeEraserError(f"{KEY_VARIABLE} holds a character that no API key has. Correct it.")
    # Neither a redirect nor a proxy variable may take the prompts to a host that nobody named.
    with httpx.Client(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=timeout,
        follow_redirects=False,
        trust_env=False,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
        verify=ssl.create_default_context(),
    ) as http:
        yield Server(url, http, timeout, SecretText(key))


def is_private(address: str) -> bool:
    """Whether what is sent there is encrypted, or stays on this machine."""
    url = httpx.URL(address)
    with suppress(ValueError):
        return url.scheme == "https" or url.host == "localhost" or ip_address(url.host).is_loopback
    return False


def parsed(answer: Any, shape: type[T]) -> T | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(answer, shape)
    return None


def concurrently(work: Callable[[T], R], items: Sequence[T], most: int) -> Iterator[R]:
    """In order. An error or Ctrl-C does not wait for the requests that are under way."""
    if (threads := min(most, len(items))) <= 1:
        yield from map(work, items)
        return
    with ThreadPool(threads) as pool:
        yield from pool.imap(work, items)


def base_url(address: str) -> str:
    url = server_url(address, "--endpoint", f"Put an API key in {KEY_VARIABLE}.")
    url = url.removesuffix("/completions")
    return f"{url}/v1" if httpx.URL(url).path == "/" else url
