"""The ways in which programs write a value, each by the library that does so."""

import base64
import html
import json
from urllib.parse import quote, quote_plus


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


SPELLINGS = {
    "plain": str,
    "percent": lambda text: quote(text, safe=""),
    "web form": quote_plus,
    "every byte": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "JSON": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "XML": html.escape,
    "character references": lambda text: "".join(
        c if c.isalnum() else f"&#{ord(c)};" for c in text
    ),
    "shell": lambda text: "".join("\\" * (c.isascii() and not c.isalnum()) + c for c in text),
    "bytes": lambda text: repr(b'"' + text.encode())[3:-1],
    "base64": in_base64,
}
