"""The texts in a chunk's rows, and the findings in those."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from codeeraser.core.secret_text import encodable
from codeeraser.scan.data.chunks import LARGEST_ROW, OVERSIZED, Chunk, Fault, Heading
from codeeraser.scan.data.forms import read_chunks
from codeeraser.scan.data.json_rows import parse_row
from codeeraser.scan.data.layouts import as_written, field_name, texts_in
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.records import Document, Finding, Part, Position, Skipped
from codeeraser.scan.text.spans import Span

_TOO_DEEP = Fault("it is nested too deeply; flatten it or remove it")
_OPENS_A_LITERAL, _CLOSES_A_LITERAL = ("'", '"', "`", "="), ("'", '"', "`", "\r", "\n")


def read_texts(entry: Entry) -> Iterator[Document | Skipped]:
    """Every text in a data file, without findings, and every row that cannot be read."""
    return (text for chunk in read_chunks(entry) for text in texts_of(chunk))


def records_of(chunk: Chunk) -> Iterator[tuple[int, dict[str, Any] | Heading | Fault]]:
    """Each row that is not blank, with its number."""
    for number, row in enumerate(chunk.rows, chunk.first):
        if (record := parse_row(row) if isinstance(row, str) else row) is not None:
            yield number, record


def texts_of(chunk: Chunk) -> Iterator[Document | Skipped]:
    for number, record in records_of(chunk):
        for text in _texts(record, chunk.entry, number):
            if isinstance(text, Document) and len(text.text.reveal()) <= LARGEST_ROW:
                yield from_entry(text, chunk.entry) if chunk.entry.blob else text
                continue
            fault = text if isinstance(text, Fault) else OVERSIZED
            failed = chunk.entry.strict or not fault.binary
            yield Skipped(chunk.entry.path, f"row {number}: {fault.reason}", failed)


def from_entry(document: Document, entry: Entry) -> Document:
    """With the place in git that it was read from."""
    findings = tuple(replace(finding, commit=entry.commit) for finding in document.findings)
    placed = replace(document, commit=entry.commit, blob=entry.blob, repository=entry.repository)
    return replace(placed, findings=findings)


def _texts(
    record: dict[str, Any] | Heading | Fault, entry: Entry, number: int
) -> list[Document | Fault]:
    """A broken row is read as it is written, since it may hold a secret."""
    if isinstance(record, dict):
        try:
            return list(texts_in(record, entry.path, number, entry.fields or ()))
        except RecursionError:
            return [_TOO_DEEP]
    faults = [record] if isinstance(record, Fault) and (entry.strict or not record.text) else []
    return [*faults, as_written(record.text, entry.path, number)] if record.text else [*faults]


def scan_row(text: Document, scanner: Scanner, *, personal: bool) -> Document:
    """Fields that a trainer joins without a space are also read alone, lest a word hide a value."""
    assert text.row
    scan = partial(scanner.scan_text, path=text.row.name, personal=personal)
    scanned = scan(whole := text.text.reveal())
    findings, others, spans = scanned.findings, list[Span](), [p.span for p in text.row.parts]
    seams = [end for (_, end), (start, _) in pairwise(spans) if 0 < end == start < len(whole)]
    if seams and not any(map(str.isspace, whole[seams[0] - 1 : seams[0] + 1])):
        alone = [_shifted(f, at) for at, end in spans for f in scan(whole[at:end]).findings]
        findings, others = _at_seam(whole, seams[0], findings, alone)
    incomplete = scanned.incomplete
    for part in (part for part in text.row.parts if part.label):
        named = _under_its_name(whole, part, partial(scan, path=""))
        if new := [finding for finding in named.findings if not _overlapping(finding, findings)]:
            findings = tuple(sorted((*findings, *new), key=lambda finding: finding.span))
        incomplete |= named.incomplete
    if not (findings or incomplete or scanned.hurried):
        return text
    placed = in_row(text, findings)
    return replace(placed, incomplete=incomplete, hurried=scanned.hurried, others=tuple(others))


def _under_its_name(whole: str, part: Part, scan: Callable[[str], Document]) -> Document:
    """The part's first line as the value of its key. The findings' spans count in `whole`."""
    value, before = whole[slice(*part.span)].lstrip(), f'"{encodable(part.label)}": "'
    line, shift = value.partition("\n")[0].rstrip(), part.span[1] - len(value) - len(before)
    scanned, first, last = scan(f'{before}{line}",\n'), len(before), len(before) + len(line)
    inside = (f for f in scanned.findings if first <= f.span[0] and f.span[1] <= last)
    return replace(scanned, findings=tuple(_shifted(f, shift) for f in inside))


def _shifted(finding: Finding, shift: int) -> Finding:
    return replace(finding, span=(finding.span[0] + shift, finding.span[1] + shift))


def in_row(text: Document, findings: Iterable[Finding]) -> Document:
    """With these findings. Their line is the row's number, and their columns count in the field."""
    row, placed = text.row, []
    assert row
    for finding in findings:
        start, end = finding.span
        part = row.part_at(start)
        first = min(start, part.span[0]) if part else 0
        begins, ends = (Position(row.number, at - first + 1) for at in (start, end))
        field = field_name(part.keys) if part and part.keys else None
        found = replace(finding, path=text.path, start=begins, end=ends, commit=text.commit)
        placed.append(replace(found, row=row.number, field=field))
    return replace(text, findings=tuple(placed))


def _at_seam(
    text: str, seam: int, joined: Iterable[Finding], alone: list[Finding]
) -> tuple[tuple[Finding, ...], list[Span]]:
    """A value that is whole in one field goes on into the next only if it is written as a literal.

    The spans are those of the findings in `alone` that lost.
    """
    kept = []
    for finding in joined:
        start, end = finding.span
        is_literal = text.endswith(_OPENS_A_LITERAL, 0, start) and text.startswith(
            _CLOSES_A_LITERAL, end
        )
        if not start < seam < end or is_literal or not _overlapping(finding, alone):
            kept.append(finding)
    spans = {finding.span for finding in kept}
    new = [finding for finding in alone if finding.span not in spans]
    lost = [finding.span for finding in new if _overlapping(finding, kept)]
    kept += [finding for finding in new if finding.span not in lost]
    return tuple(sorted(kept, key=lambda finding: finding.span)), lost


def _overlapping(one: Finding, others: Iterable[Finding]) -> bool:
    return any(f.span[0] < one.span[1] and one.span[0] < f.span[1] for f in others)
