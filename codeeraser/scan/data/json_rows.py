"""The rows of JSON Lines and of a JSON array. The contents tell which a file is, not its name."""

import json
from collections.abc import Iterator, Mapping
from io import StringIO
from typing import Any, TextIO

from codeeraser.scan.data.chunks import CHUNK_BYTES, LARGEST_ROW, NAME, OVERSIZED, Fault, RawRow
from codeeraser.scan.data.streams import BOM
from codeeraser.scan.expressions import expression
from codeeraser.scan.records import Keys

# What stands between rows. Files that were joined keep their byte order marks.
_BETWEEN = expression(rf"[][\s,{BOM}]*+")
_SPANS_LINES = expression(rf"[\s{BOM}]*+(?:\[[\s\[]*+(?:[{{\]]|null)|\{{[ \t]*+[\r\n])")
_SCALAR = expression(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[^][{}\s,:"\ufeff]++')
_SURROGATE = expression("[\ud800-\udfff]")
_NOT_JSON = "it is not valid JSON; mend it or remove it"


class _RepeatedName(ValueError):
    pass


def split_json(text: TextIO) -> Iterator[tuple[RawRow, str]]:
    """A row is left as text, for a worker to parse."""
    head = text.read(CHUNK_BYTES)
    return (_values if _SPANS_LINES.match(head) else _lines)(head, text)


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


def rewrite_json(_row: object, written: str, new: Mapping[Keys, str]) -> str:
    """Only those values and names are written anew, so that spacing stays as it is."""
    places = _scalars(parse_row(written), (), new)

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


def _values(buffer: str, text: TextIO) -> Iterator[tuple[RawRow, str]]:
    """Each value with the gap before it. Nothing after a broken one can be told apart."""
    at, skim = 0, json.JSONDecoder(strict=False).raw_decode
    while True:
        try:
            end = skim(buffer, _after_gap(buffer, at))[1]
        except (ValueError, RecursionError):
            end = len(buffer)
        if end < len(buffer):
            yield (written := buffer[at:end]), written
            at = end
        elif end - at > LARGEST_ROW:
            yield Fault(f"{_NOT_JSON}, or split it if it is over {LARGEST_ROW >> 20} MB"), ""
            return
        elif more := text.read(max(CHUNK_BYTES, end - at)):
            buffer, at = buffer[at:] + more, 0
        else:
            yield buffer[at:] if _after_gap(buffer, at) < end else None, buffer[at:]
            return


def _after_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _BETWEEN.match(text, at)) else at


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a name that is given twice, one value would go unread."""
    if len(record := dict(pairs)) < len(pairs):
        raise _RepeatedName
    return record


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
