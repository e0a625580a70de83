"""Which files are data sets, to be read by rows.

A file's name, its contents and the settings decide that, and never how the file was reached.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from codeeraser.core.settings import Settings
from codeeraser.scan.data.forms import read_chunks
from codeeraser.scan.data.json_rows import holds_rows
from codeeraser.scan.data.layouts import has_field, has_layout
from codeeraser.scan.data.texts import records_of
from codeeraser.scan.files.contents import in_batches, read_entries
from codeeraser.scan.files.entries import (
    EXCLUDED,
    LARGEST_FILE,
    Entry,
    exclusion,
    file_entry,
    real_path,
    too_large,
)
from codeeraser.scan.files.listing import list_files, name_of
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.decoding import is_binary
from codeeraser.scan.text.filetypes import CSV_ENDINGS, DATA_ENDINGS, PLAIN_DATA_ENDINGS, file_type

CACHE = "a cache of `datasets`"
# So many of a file's first rows tell whether it has a known layout.
_SAMPLE = 16
# What prose and code have and a table of values has not: six words, a line end, a literal.
_TEXT = re.compile(rb""" (?:[^\s",;]{1,40}+ ){4}[^\s"]|\\[n"]|""[^\s,;|}\]]|[(=] ?'""")


def with_declared(
    items: Sequence[Entry | Skipped], named: Sequence[Path], settings: Settings
) -> Iterator[Entry | Skipped]:
    """Marks what the `data` setting covers, and the files of a saved data set that is named."""
    names, declared = set(map(name_of, named)), list(map(real_path, settings.data))
    saved = [real_path(path) for path in named if _is_saved(path)]
    whole = [*saved, *(path for path in map(real_path, named) if path in declared)]
    for item in _with_left_out(items, whole, settings) if whole else items:
        name = item.path.lower()
        if not isinstance(item, Entry) or not (declared or saved or name.endswith(".arrow")):
            yield item
            continue
        real = _located(item.path)
        if real.match("cache-*.arrow") and item.path not in names and _is_saved(real.parent):
            yield Skipped(item.path, CACHE)
        elif real_path(real) in declared:
            yield item._replace(strict=True, fields=())
        else:
            is_covered = any(map(real.is_relative_to, (*declared, *saved)))
            yield item._replace(strict=is_covered and name.endswith(DATA_ENDINGS))


def with_data_sets(
    items: Sequence[Entry | Skipped], fields: tuple[str, ...], *, strict: bool = False
) -> Iterator[Entry | Skipped]:
    """Marks those to read by rows. With `strict`, one of a known layout may have no broken row."""
    entries = [item for item in items if isinstance(item, Entry)]
    possible = [e for e in entries if e.fields is not None or e.path.lower().endswith(DATA_ENDINGS)]
    plain = (entry for entry in possible if entry.path.lower().endswith(PLAIN_DATA_ENDINGS))
    small = [entry for entry in plain if entry.fields is None and entry.size <= LARGEST_FILE]
    marked = {
        entry: _marked(entry, data, fields, strict)
        for batch in in_batches(small)
        for entry, data in zip(batch, read_entries(batch), strict=True)
    }
    marked |= {e: _marked(e, None, fields, strict) for e in possible if e not in marked}
    for item in items:
        if isinstance(item, Entry) and (data_set := marked.get(item)):
            yield data_set._replace(imported=())
            # Another scanner's findings are places in the file as it is written.
            yield from [item._replace(fields=None)] if item.imported else ()
        else:
            yield item


def as_data_set(entry: Entry, fields: tuple[str, ...]) -> Entry:
    """For a file that is known to be one."""
    return _marked(entry, None, fields, strict=False) or entry


def _marked(
    entry: Entry, contents: bytes | Skipped | None, fields: tuple[str, ...], strict: bool
) -> Entry | None:
    """None for settings and for a table of short values, which are read best as they are written.

    `fields` narrow only a file that has them all, so that none is passed over for lack of them.
    """
    if isinstance(contents, Skipped) and contents != too_large(entry.path):
        return None
    data, is_data_set = contents if isinstance(contents, bytes) else None, True
    if data is not None:
        # Without its NULs, UTF-16 reads as ASCII.
        plain, is_json = data.replace(b"\0", b""), entry.path.lower().endswith(".json")
        if is_binary(data) or (is_json and not holds_rows(plain.decode(errors="ignore"))):
            return None
        is_translation = file_type(entry.path, "").translation
        is_data_set = entry.strict or (not is_translation and bool(_TEXT.search(plain)))
    if is_data_set and not (fields or strict):
        return entry._replace(fields=())
    rows = (row for _, row in records_of(next(read_chunks(entry, data))) if isinstance(row, dict))
    head = list(islice(rows, None if fields else _SAMPLE))
    if fields and all(any(has_field(record, field) for record in head) for field in fields):
        return entry._replace(fields=fields, strict=entry.strict or strict)
    # Tables of numbers and of names have columns called `input` and `code` too.
    is_table = not is_data_set and entry.path.lower().endswith(CSV_ENDINGS)
    if any(has_layout(record, with_words=is_table) for record in head[:_SAMPLE]):
        return entry._replace(fields=(), strict=entry.strict or strict)
    return entry._replace(fields=()) if is_data_set else None


def _with_left_out(
    items: Sequence[Entry | Skipped], folders: Sequence[Path], settings: Settings
) -> Iterator[Entry | Skipped]:
    """Git often ignores a data set's files, and the hub's cache has links in their place."""
    excluded, seen = exclusion(settings.exclude, settings.root), {item.path for item in items}
    for item in items:
        path, files = Path(item.path), list[Path]()
        is_left_out = isinstance(item, Skipped) and not item.failed and item.reason != EXCLUDED
        if is_left_out and any(map(_located(item.path).is_relative_to, folders)):
            below = (file for file in path.rglob("*") if name_of(file) not in seen)
            files = [file for file in (path, *below) if file.name.lower().endswith(DATA_ENDINGS)]
        for found in list_files(files, settings.root, excluded).items if files else [item]:
            is_missed = files and isinstance(found, Skipped) and found.reason != EXCLUDED
            yield replace(found, failed=True) if is_missed and isinstance(found, Skipped) else found


def _located(path: str) -> Path:
    return real_path(Path(path).parent) / Path(path).name


def _is_saved(folder: Path) -> bool:
    """By `save_to_disk`."""
    signs = ["dataset_dict.json"], ["state.json", "dataset_info.json"]
    return any(all(file_entry(folder / name) for name in names) for names in signs)
