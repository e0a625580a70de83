"""Parsing, within limits, into trees whose offsets count code points."""

import importlib
import time
from functools import cache
from typing import TYPE_CHECKING

from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import file_type
from codeeraser.scan.text.lines import LineIndex

if TYPE_CHECKING:
    from tree_sitter import Language, Tree

MOST_PARSED_CHARS = 512 * 1024
# Ordinary code of that size takes a quarter of this; error recovery on junk can take minutes.
MOST_CPU_SECONDS = 0.3
_CHUNK = 1024

# The others' is called `language`.
_ENTRY_POINTS = ("typescript", "tsx", "php", "xml")
_NOT_PLAIN = expression(r"[^\x01-\x7f]")
_LONE_RETURN = expression(r"\r(?!\n)")

# The grammars share these endings for their node types.
_UNITS = (
    *("_statement", "_definition", "_declaration", "_item", "_directive", "_spec"),
    *("pair", "element", "table", "keyed_element", "preproc_def", "preproc_include"),
)
# Ruby, Bash, Kotlin, Swift and HCL have plain expressions as statements, inside these.
_BODIES = {"program", "source_file", "body_statement", "body", "statements", "do_group"}


def can_parse(text: str, grammar: str | None) -> bool:
    return grammar is not None and len(text) <= MOST_PARSED_CHARS


def parse(text: str, grammar: str | None) -> "Tree | None":
    """None where there is no grammar, or the text is past a limit."""
    if not can_parse(text, grammar):
        return None
    from tree_sitter import Parser

    # One byte for each code point, so that no offset needs converting.
    plain = text if text.isascii() and "\0" not in text else _NOT_PLAIN.sub("x", text)
    data = _LONE_RETURN.sub("\n", plain).encode()
    parser = Parser(_language(grammar))
    deadline = time.thread_time() + MOST_CPU_SECONDS

    def read(offset: int, _point: object) -> bytes:
        return data[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    def is_late(_offset: int, _has_error: bool) -> bool:
        return time.thread_time() >= deadline

    try:
        tree = parser.parse(read, progress_callback=is_late)
    except ValueError:  # how a cancelled parse ends
        return None
    return tree if time.thread_time() < deadline else None


@cache
def _language(grammar: str) -> "Language":
    from tree_sitter import Language

    package = importlib.import_module(f"tree_sitter_{grammar.replace('tsx', 'typescript')}")
    function = f"language_{grammar}" if grammar in _ENTRY_POINTS else "language"
    return Language(getattr(package, function)())


def boundaries(text: str, path: str) -> list[int]:
    """The offsets at which a statement, a definition or a mapping entry starts, in order.

    Lines stand in for them where there is no grammar or the text does not parse.
    """
    tree = parse(text, file_type(path, text).grammar)
    if tree is None:
        return _line_starts(text, 0, len(text))
    starts = set()
    pending = [(tree.root_node, False)]
    while pending:
        node, in_body = pending.pop()
        if node.is_error:
            starts.update(_line_starts(text, node.start_byte, node.end_byte))
            continue
        if in_body or node.type.endswith(_UNITS):
            starts.add(node.start_byte)
        pending += [(child, node.type in _BODIES) for child in node.named_children]
    return sorted(s for s in starts if s < len(text)) or _line_starts(text, 0, len(text))


def _line_starts(text: str, start: int, end: int) -> list[int]:
    return [start + s for s in LineIndex(text[start:end]).starts if start + s < end]
