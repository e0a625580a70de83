"""A file's text, unless it is binary."""

import codecs

# How much of a file decides whether it is text.
HEAD_BYTES = 8192
# UTF-32's mark begins with UTF-16's.
_WIDE = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


def decode(data: bytes) -> str | None:
    """Without BOM and NULs, and with its own line ends. NULs would hide a secret in UTF-16 that
    has no BOM, as when PowerShell appends to a file.
    """
    wide = (name for name, marks in _WIDE.items() if data.startswith(marks))
    try:
        text = data.decode(next(wide, "utf-8")).removeprefix("\ufeff")
    except UnicodeDecodeError:
        # Latin-1 stands for every code page: it keeps each byte, where a guess that changed with
        # the rest of the file would change a secret's fingerprint.
        text = data.decode("latin-1")
    if 0 not in data:
        return text
    text = text.replace("\0", "")
    # Compressed data is 10% controls. A stray NUL does not make a log or a script binary.
    head = text[:HEAD_BYTES].encode(errors="replace")
    controls = len(head) - len(head.translate(None, _CONTROLS))
    binary = data.startswith(b"%PDF") or controls > len(head) // 100 or not text
    return None if binary and 0 in data[:HEAD_BYTES] else text


def is_binary(head: bytes) -> bool:
    return 0 in head[:HEAD_BYTES] and decode(head[:HEAD_BYTES]) is None
