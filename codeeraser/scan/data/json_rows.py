"""The rows of JSON Lines, of a JSON array, and of an object around arrays, as `{"data": [...]}`.

The contents tell which a file is, not its name.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from io import StringIO
from itertools import islice
from typing import Any, TextIO

from codeeraser.scan.data.chunks import (
    BOM,
    CHUNK_BYTES,
    LARGEST_ROW,
    NAME,
    OVERSIZED,
    Fault,
    RawRow,
)
from codeeraser.scan.data.layouts import TEXT_FIELDS, has_layout
from codeeraser.scan.records import Keys
from codeeraser.scan.text.expressions import expression

# What stands between rows. Files that were joined keep their byte order marks.
_BETWEEN = expression(rf"[][\s,{BOM}]*+")
_SPANS_LINES = expression(rf"[\s{BOM}]*+(?:\[[\s\[]*+(?:[{{\]]|null)|\{{[ \t]*+[\r\n])")
_SCALAR = expression(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[^][{}\s,:"\ufeff]++')
_STARTS_OBJECT = expression(rf'[\s{BOM}]*+\{{(?=\s*+")')
_NEXT_OBJECT = expression(rf"\}}[ \t]*+[\r\n][\s{BOM}]*+\{{")
_ARRAY = expression(rf"[\s{BOM}]*+\[[\s\[]*+\{{")
_CHAT = expression(r'[^[]*?"(?:messages|conversations?)"\s*:\s*\[\s*\{\s*"(?:role|from|content)"')
_MEMBER = expression(r'"((?:[^"\\]++|\\.)*+)"\s*+:\s*+')
_ROWS = expression(r"\[\s*+\{")
_AFTER_A_VALUE = expression(r"\s*+[],}]")
# The object's other members may come before its rows.
_FIRST_ROWS = 16
_SURROGATE = expression("[\ud800-\udfff]")
_NOT_JSON = "it is not valid JSON; mend it or remove it"


class _RepeatedName(ValueError):
    pass


def split_json(text: TextIO) -> Iterator[tuple[RawRow, str]]:
    """A row is left as text, for a worker to parse."""
    head = text.read(CHUNK_BYTES)
    if _wraps_rows(head):
        opening = head[: head.index("{") + 1]
        rows = _values(head[len(opening) :], text, _member_or_row)
        return ((row, opening * (n == 0) + written) for n, (row, written) in enumerate(rows))
    return _values(head, text, _value) if _SPANS_LINES.match(head) else _lines(head, text)


def holds_rows(text: str) -> bool:
    """As arrays of objects, JSON Lines and a chat do, and settings do not."""
    is_plain = _ARRAY.match(text) or _NEXT_OBJECT.search(text) or _CHAT.match(text)
    return bool(is_plain) or _wraps_rows(text[:CHUNK_BYTES])


def _wraps_rows(head: str) -> bool:
    """Whether this begins a lone object with an array of rows that have a known layout."""
    opening = _STARTS_OBJECT.match(head)
    if not opening or _NEXT_OBJECT.search(head) or not _ROWS.search(head):
        return False
    first = islice(_values(head[opening.end() :], StringIO(), _member_or_row), _FIRST_ROWS)
    records = (parse_row(written) for row, written in first if row == written)
    return any(isinstance(r, dict) and has_layout(r, with_words=True) for r in records)


def parse_row(written: str) -> dict[str, Any] | Fault | None:
    try:
        record, end = _DECODER.raw_decode(written, _after_gap(written, 0))
    except _RepeatedName:
        return Fault("a field is given twice; keep one", written)
    except (ValueError, RecursionError):
        return Fault(_NOT_JSON, written)
    if _after_gap(written, end) < len(written):
        return Fault(_NOT_JSON, written)
    is_row = record is None or isinstance(record, dict)
    return record if is_row else Fault("it is not a JSON object; mend it or remove it", written)


def rewrite_json(row: str, written: str, new: Mapping[Keys, str]) -> str:
    """Only those values and names are written anew, so that spacing stays as it is."""
    places = _scalars(parse_row(row), (), new)

    def replaced(scalar: Any) -> str:
        old, value = scalar[0], next(places)
        if value is None or not old.startswith('"'):
            return str(old if value is None else int(value) if value.isdecimal() else 0)
        # Half a surrogate pair is either a byte that is no UTF-8, or was written as an escape.
        string = json.dumps(value, ensure_ascii=old.isascii())
        return _SURROGATE.sub(lambda c: c[0] if c[0] in old else ascii(c[0])[1:-1], string)

    return _SCALAR.sub(replaced, written)


def _lines(head: str, text: TextIO) -> Iterator[tuple[RawRow, str]]:
    for source in (StringIO(head + text.readline(LARGEST_ROW + 1), newline=""), text):
        while line := source.readline(LARGEST_ROW + 1):
            if len(line) <= LARGEST_ROW:
                yield line if _after_gap(line, 0) < len(line) else None, line
                continue
            while line and line[-1] not in "\r\n":
                line = source.readline(CHUNK_BYTES) or text.readline(CHUNK_BYTES)
            yield OVERSIZED, ""


def _values(
    buffer: str, text: TextIO, read: Callable[[str, int], tuple[RawRow, int]]
) -> Iterator[tuple[RawRow, str]]:
    """Each value with the gap before it. Nothing after a broken one can be told apart."""
    at = 0
    while True:
        try:
            row, end = read(buffer, at)
        except (ValueError, RecursionError):
            row, end = buffer[at:], len(buffer)
        if end < len(buffer):
            yield row, buffer[at:end]
            at = end
        elif end - at > LARGEST_ROW:
            yield Fault(f"{_NOT_JSON}, or split it if it is over {LARGEST_ROW >> 20} MB"), ""
            return
        elif more := text.read(max(CHUNK_BYTES, end - at)):
            buffer, at = buffer[at:] + more, 0
        else:
            yield row if _after_gap(buffer, at) < end else None, buffer[at:]
            return


def _value(text: str, at: int) -> tuple[RawRow, int]:
    end = _SKIMMER.raw_decode(text, _after_gap(text, at))[1]
    return text[at:end], end


def _member_or_row(text: str, at: int) -> tuple[RawRow, int]:
    """A member is a row of one field. If it holds rows, it ends where they begin."""
    if text.startswith("}", start := _after_gap(text, at)):
        return None, start + 1
    if text.startswith("{", start):
        return _value(text, at)
    member = _MEMBER.match(text, start)
    if member and _ROWS.match(text, member.end()) and member[1].lower() not in TEXT_FIELDS:
        return f"{{{member[0]}[]}}", member.end()
    end = _SKIMMER.raw_decode(text, member.end() if member else start)[1]
    if not _AFTER_A_VALUE.match(text, end):
        raise ValueError
    row = f"{{{text[start:end]}}}" if member else text[at:end]
    fault = parse_row(row)
    return Fault(fault.reason, text[at:end]) if isinstance(fault, Fault) else row, end


def _after_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _BETWEEN.match(text, at)) else at


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a name that is given twice, one value would go unread."""
    if len(record := dict(pairs)) < len(pairs):
        raise _RepeatedName
    return record


_SKIMMER = json.JSONDecoder(strict=False)
_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _scalars(value: Any, keys: Keys, new: Mapping[Keys, str]) -> Iterator[str | None]:
    """For each name and value, in the order in which they are written, its new text if any."""
    if isinstance(value, dict):
        taken = set(value)
        for number, (key, inner) in enumerate(value.items(), 1):
            # Names that differed must not become one.
            name = new.get((*keys, key, NAME))
            taken.add(name := f"{name}_{number}" if name and name in taken else name)
            yield name
            yield from _scalars(inner, (*keys, key), new)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _scalars(inner, (*keys, index), new)
    else:
        yield new.get(keys)
