"""Values in a Kubernetes Secret that hold a credential under a name that does not say so."""

import base64
import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.names import Kind, kind_of
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.detectors.values import is_secret

TRIGGER = "kind: Secret"

_ENTRY = re.compile(r""": ["']?([A-Za-z0-9+/]{24,}+={0,2})["']?(?!\S)""")
_IN_URL = re.compile(r"://[^\s/:]{0,128}+:([^\s@]{1,256}+)@")
_NAMED = re.compile(r"""(?<![\w.-])([\w.-]{2,60}+)["']? ?[:=] ?["']?([^\s"',;]{6,256}+)""")


def find_encoded_credentials(source: Source, _hits: Sequence[int]) -> Iterator[Match]:
    if TRIGGER not in source.text:
        return
    for entry in _ENTRY.finditer(source.text):
        if len(entry[1]) % 4 == 0 and _holds_a_credential(base64.b64decode(entry[1])):
            yield Match(*entry.span(1), "kubernetes-secret")


def _holds_a_credential(data: bytes) -> bool:
    """A database's URL, a registry's login, or a file of settings."""
    text = data[:4096].decode("latin-1")
    return any(is_secret(value, Kind.PASSWORD) for value in _IN_URL.findall(text)) or any(
        is_secret(value, kind_of(name), name) for name, value in _NAMED.findall(text)
    )
