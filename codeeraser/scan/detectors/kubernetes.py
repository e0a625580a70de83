"""Values in a Kubernetes Secret that hold a credential under a name that does not say so."""

import base64
import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.names import Kind, kind_of, word_set, words_of
from codeeraser.scan.detectors.randomness import is_key_material, looks_random
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.detectors.values import is_secret
from codeeraser.scan.expressions import expression

TRIGGER = r"""kind"?: ["']?Secret"""

_KIND = expression(TRIGGER + r"\b")
_ENTRY = expression(r""": ["']?([A-Za-z0-9+/]{24,}+={0,2})["']?(?!\S)""")
_DOCUMENT = expression(r"(?:(?![\r\n]---)[\s\S])++|[\r\n]")
_DATA = expression(
    r"""(?<![^\r\n])([ ]*+)"?(data|stringData)"?:[ {]*+((?:[\r\n]++\1[ ][^\r\n]*+)++)"""
)
# A value on its name's line, or a block scalar of one word to a line.
_FIELD = expression(
    r"""(?<![\w.-])([\w.-]++)"?:\ (?:!!binary\ )?(?:[|>][-+]?[\r\n]++(?P<indent>\ ++)|["']?)
    (?P<value>[^\s"']{10,}+(?(indent)(?:[\r\n]++(?P=indent)\S++)*+))["']?,?(?![^\r\n])""",
    re.VERBOSE,
)
_BASE64 = expression(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")
_PUBLIC = word_set("crt cert ca pub public user username name namespace id host hostname url")
_IN_URL = expression(r"://[^\s/:]{0,128}+:([^\s@]{1,256}+)@")
_NAMED = expression(r"""(?<![\w.-])([\w.-]{2,60}+)["']? ?[:=] ?["']?([^\s"',;]{6,256}+)""")


def find_encoded_credentials(source: Source, _hits: Sequence[int]) -> Iterator[Match]:
    text = source.text
    if not _KIND.search(text):
        return
    for entry in _ENTRY.finditer(text):
        if len(entry[1]) % 4 == 0 and _holds_a_credential(base64.b64decode(entry[1])):
            yield Match(*entry.span(1), "kubernetes-secret")
    for document in _DOCUMENT.finditer(text):
        for data in _DATA.finditer(text, *document.span()) if _KIND.search(document[0]) else ():
            for field in _FIELD.finditer(text, *data.span(3)):
                is_public = _PUBLIC.intersection(words_of(field[1])[-1:])
                value = "".join(field["value"].split())
                if not is_public and _is_secret(value, encoded=data[2] == "data"):
                    yield Match(*field.span("value"), "kubernetes-secret")


def _is_secret(value: str, *, encoded: bool) -> bool:
    if encoded:
        data = base64.b64decode(value) if _BASE64.fullmatch(value) else b""
        if _holds_a_credential(data):
            return True
        if not data.isascii():
            return is_key_material(data)
        value = data.decode().strip()
    return is_secret(value, Kind.SECRET) and looks_random(value)


def _holds_a_credential(data: bytes) -> bool:
    """A database's URL, a registry's login, or a file of settings."""
    text = data[:4096].decode("latin-1")
    return any(is_secret(value, Kind.PASSWORD) for value in _IN_URL.findall(text)) or any(
        is_secret(value, kind_of(name), name) for name, value in _NAMED.findall(text)
    )
