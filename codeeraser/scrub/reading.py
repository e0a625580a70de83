"""The files of a source, and the texts in them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.scan.contents import read_entries
from codeeraser.scan.data.chunks import Chunk
from codeeraser.scan.data.marking import CACHE, with_data_sets, with_declared
from codeeraser.scan.data.texts import texts_of
from codeeraser.scan.engine import Scanner
from codeeraser.scan.entries import BINARY, Entry, exclusion, real_path
from codeeraser.scan.files import list_files
from codeeraser.scan.filetypes import DATA_ENDINGS
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.text import decode
from codeeraser.scan.workers import Batch
from codeeraser.scrub.known import Known
from codeeraser.scrub.rewriting import renamed


def list_source(source: Path, settings: Settings) -> tuple[list[Entry], list[Skipped]]:
    """Fields say that the source is a data set, whatever its name."""
    source = real_path(source) if source.is_dir() else source
    settings = replace(settings, data=(*settings.data, source)) if settings.field else settings
    listed = list_files([source], settings.root, exclusion(settings.exclude, settings.root))
    declared = list(with_declared(listed.items, [source], settings))
    items = list(with_data_sets(declared, settings.field, strict=True))
    return [i for i in items if isinstance(i, Entry)], [i for i in items if isinstance(i, Skipped)]


def list_known(source: Path, settings: Settings) -> tuple[list[Entry], list[Skipped]]:
    """No summary counts what is left out of `known`, so a data file must not be."""
    entries, left_out = list_source(source, settings)
    excluded = exclusion(settings.exclude, settings.root)
    # Ignored folders of code have many files of these names.
    endings = tuple(e for e in DATA_ENDINGS if settings.field or e not in (".json", ".csv", ".tsv"))

    def has_data(item: Skipped) -> bool:
        files = map(str, chain([item.path], Path(item.path).rglob("*")))
        return any(file.lower().endswith(endings) and not excluded(file) for file in files)

    for item in left_out:
        if not entries or (item.reason != CACHE and not excluded(item.path) and has_data(item)):
            raise CodeEraserError(
                f"`known` leaves out {renamed(item.path, Known({}), Scanner())} ({item.reason}), "
                "so its secrets would stay. Name the real files in `known`, or `exclude` it."
            )
    if not entries:
        raise CodeEraserError(f"`known` names {source}, which has no files. Check the path.")
    return entries, left_out


def texts_in_batch(batch: Batch) -> Iterator[tuple[Document | Skipped, bytes]]:
    """Without findings, and a file's with its bytes."""
    if isinstance(batch, Chunk):
        yield from ((text, b"") for text in texts_of(batch))
        return
    for entry, data in zip(batch, read_entries(batch), strict=True):
        if isinstance(data, Skipped):
            yield data, b""
        elif (text := decode(data)) is None:
            yield Skipped(entry.path, BINARY), b""
        else:
            yield Document(entry.path, SecretText(text), ()), data
