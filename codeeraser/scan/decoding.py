"""From a file's bytes to its text, however it was saved."""

import codecs

# How much of a file decides whether it is text.
HEAD_BYTES = 8192

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])


def decode(data: bytes) -> str | None:
    """The text without BOM and with its own line ends, or None for a binary file."""
    encoding = _encoding(data[:HEAD_BYTES])
    if encoding is None:
        return None
    if encoding != "utf-8":
        return data.decode(encoding, errors="replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def is_binary(head: bytes) -> bool:
    return _encoding(head[:HEAD_BYTES]) is None


def _encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if 0 not in head:
        return "utf-8"
    for encoding, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        zeros = head[high::2].count(0)
        if zeros * 4 > len(head) // 2 and head[low::2].count(0) * 4 < zeros:
            narrow = head.decode(encoding, errors="ignore").encode()
            if _controls(narrow) * 100 <= len(narrow):
                return encoding
    # A stray NUL does not make a log or a script binary. Compressed data is 10% controls.
    if _controls(head) <= max(2, len(head) // 100) and not head.startswith((b"\x89PNG", b"%PDF")):
        return "utf-8"
    return None


def _controls(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROLS))
