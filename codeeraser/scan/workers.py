"""Reading and scanning many entries, in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import nsmallest
from itertools import chain, groupby
from typing import NamedTuple, TypeVar
from zlib import crc32

from codeeraser.core.progress import Progress
from codeeraser.scan.data.chunks import Chunk
from codeeraser.scan.data.forms import read_chunks
from codeeraser.scan.data.texts import from_entry, scan_row, texts_of
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.contents import BYTES_PER_FILE, in_batches, read_entries
from codeeraser.scan.files.entries import BINARY, Entry
from codeeraser.scan.pool import in_order
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.trees import Trees

T = TypeVar("T")
R = TypeVar("R")

# What it takes to repay a progress bar.
_WORTH_SHOWING = 64 << 20
# Of the rows without findings, so many are kept where text is wanted.
_KEPT_ROWS = 1000
# A wrong form makes every row a bad one.
MOST_BAD_ROWS = 20

# A file without findings comes back as the entry it was, so that its text is not sent around.
# So does every data file, after the documents of its rows.
Result = Document | Skipped | Entry
# Some files, or some rows of one.
Batch = list[Entry] | Chunk


class Search(NamedTuple):
    """What to look for, in a form that can be sent to another process."""

    trees: Trees
    personal: bool


def scan_entries(
    items: Sequence[Entry | Skipped], search: Search, jobs: int, progress: Progress
) -> Iterator[Result]:
    """The skipped items, then the results of each entry. `jobs` is 0 for one process a core."""
    yield from (item for item in items if isinstance(item, Skipped))
    entries = [item for item in items if isinstance(item, Entry)]
    done = in_order(partial(scan_batch, search=search), batches(entries), weight(entries), jobs)
    kept, scanned = list[Document](), tracked(done, weight(entries), progress, "Scanning", weight)
    for entry, own in groupby(scanned, lambda pair: data_set_of(pair[0])):
        results = (result for _, found in own for result in found)
        yield from _of_rows(entry, results, kept) if entry else results
    yield from _sample(kept)


def _of_rows(entry: Entry, results: Iterable[Result], kept: list[Document]) -> Iterator[Result]:
    """The rows without findings go into `kept`."""
    bad_rows, failed, clean = 0, False, True
    for result in results:
        clean = False
        if isinstance(result, Skipped):
            bad_rows, failed = bad_rows + 1, failed or result.failed
            yield from [result] if bad_rows <= MOST_BAD_ROWS else ()
        elif isinstance(result, Document) and (result.findings or result.incomplete):
            yield result
        elif isinstance(result, Document) and entry.keep:
            kept.append(result)
            if len(kept) > 4 * _KEPT_ROWS:
                kept[:] = _sample(kept)
    if bad_rows > MOST_BAD_ROWS:
        yield Skipped(entry.path, f"{bad_rows - MOST_BAD_ROWS:,} more bad rows", failed)
    yield entry._replace(clean=clean)


def data_set_of(batch: Batch) -> Entry | None:
    return batch.entry if isinstance(batch, Chunk) else None


def tracked(
    done: Iterator[tuple[T, R]],
    total: int,
    progress: Progress,
    title: str,
    size: Callable[[T], int],
) -> Iterator[tuple[T, R]]:
    # The workers start with the first batch, before a progress bar starts its thread.
    if (first := next(done, None)) is None:
        return
    yield first
    with (progress if total >= _WORTH_SHOWING else Progress()).task(title, total) as advance:
        advance(size(first[0]))
        for batch, result in done:
            yield batch, result
            advance(size(batch))


def scan_bytes(data: bytes, entry: Entry, scanner: Scanner, *, personal: bool) -> Result:
    text = decode(data)
    if text is None:
        return Skipped(entry.path, BINARY)
    document = scanner.scan_text(text, entry.path, personal=personal, imported=entry.imported)
    if not (document.findings or document.incomplete or entry.keep):
        return entry._replace(clean=not document.hurried)
    return from_entry(document, entry) if entry.blob else document


def batches(entries: Iterable[Entry]) -> Iterator[Batch]:
    for by_rows, own in groupby(entries, lambda entry: entry.fields is not None):
        run = list(own)
        yield from chain.from_iterable(map(read_chunks, run)) if by_rows else in_batches(run)


def weight(batch: Batch) -> int:
    if isinstance(batch, Chunk):
        return batch.size
    return sum(entry.size + BYTES_PER_FILE * (entry.fields is None) for entry in batch)


def scan_batch(batch: Batch, search: Search) -> list[Result]:
    scanner = search.trees.scanner
    if isinstance(batch, Chunk):
        return list(_scan_rows(batch, scanner(batch.entry.path), search))
    return [
        data
        if isinstance(data, Skipped)
        else scan_bytes(data, entry, scanner(entry.path), personal=search.personal)
        for entry, data in zip(batch, read_entries(batch), strict=True)
    ]


def _scan_rows(chunk: Chunk, scanner: Scanner, search: Search) -> Iterator[Result]:
    for text in texts_of(chunk):
        if isinstance(text, Skipped):
            yield text
            continue
        found = scan_row(text, scanner, personal=search.personal)
        is_wanted = chunk.entry.keep and found.row and found.row.trained
        if found.findings or found.incomplete or found.hurried or is_wanted:
            yield found


def _sample(rows: Iterable[Document]) -> list[Document]:
    """The same ones however the rows are ordered or sharded."""
    return nsmallest(_KEPT_ROWS, rows, lambda row: crc32(row.text.reveal().encode()))
