"""The first pass: the files of a source, where their secrets are, and which values those are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import with_warning
from codeeraser.scan.data.chunks import Chunk
from codeeraser.scan.data.json_rows import parse_row
from codeeraser.scan.data.marking import CACHE, with_data_sets, with_declared
from codeeraser.scan.data.texts import scan_row, texts_of
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.contents import read_entries
from codeeraser.scan.files.entries import BINARY, Entry, real_path
from codeeraser.scan.files.listing import list_files
from codeeraser.scan.pool import in_order
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.filetypes import DATA_ENDINGS
from codeeraser.scan.trees import Trees
from codeeraser.scan.workers import Batch, batches, tracked, weight
from codeeraser.scrub.planting import has_room
from codeeraser.scrub.rewriting import Hit, Known, is_distinctive, renamed, with_uncovered

# Of a text in its batch: its row or 0, and its number there.
Place = tuple[int, int]

_NAMED = 3
_ABOUT_DATA = (".md", ".json")
_TOKEN_IDS = 'it has "input_ids", which spell the secrets too; scrub the text before tokenizing it'


def list_source(source: Path, settings: Settings) -> tuple[list[Entry], list[Skipped]]:
    """Fields say that the source is a data set, whatever its name."""
    source = real_path(source) if source.is_dir() else source
    settings = replace(settings, data=(*settings.data, source)) if settings.field else settings
    listed = list_files([source], settings.root, (trees := Trees(settings)).excluded)
    declared = [*with_declared(listed.items, [source], settings), *trees.unusable()]
    items = list(with_data_sets(declared, settings.field, strict=True))
    return [i for i in items if isinstance(i, Entry)], [i for i in items if isinstance(i, Skipped)]


def list_known(source: Path, settings: Settings) -> tuple[list[Entry], list[Skipped]]:
    """No summary counts what is left out of `known`, so a data file must not be."""
    entries, left_out = list_source(source, settings)
    excluded = Trees(settings).excluded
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


def texts_in_batch(batch: Batch) -> Iterator[tuple[Place, Document | Skipped, bytes]]:
    """Without findings, and a file's with its bytes."""
    if isinstance(batch, Chunk):
        rows = groupby(
            texts_of(batch), lambda t: t.row.number if isinstance(t, Document) and t.row else 0
        )
        for row, own in rows:
            yield from (((row, number), text, b"") for number, text in enumerate(own))
        return
    for number, (entry, data) in enumerate(zip(batch, read_entries(batch), strict=True)):
        if isinstance(data, Skipped):
            yield (0, number), data, b""
        elif (text := decode(data)) is None:
            yield (0, number), Skipped(entry.path, BINARY), b""
        else:
            yield (0, number), Document(entry.path, SecretText(text), ()), data


@dataclass
class Places:
    """Of one batch. It holds no secret, so it can wait on disk for the second pass."""

    hits: dict[Place, list[Hit]] = field(default_factory=dict)
    # The texts that have room for a canary.
    roomy: list[Place] = field(default_factory=list)


@dataclass
class _Surveyor:
    trees: Trees
    personal: bool
    for_canaries: bool
    # A data set's README is not trained on, and a fixture among code need not be.
    mostly_rows: bool

    def __call__(self, batch: Batch) -> tuple[Places, dict[SecretText, str], list[Skipped]]:
        places = Places()
        values, skipped = dict[SecretText, str](), _token_ids(batch)
        for place, text, _ in texts_in_batch(batch):
            if isinstance(text, Skipped):
                # A row that was not read cannot be left out of the copy, as a file can.
                skipped.append(replace(text, failed=text.failed or isinstance(batch, Chunk)))
                continue
            if self.for_canaries and bool(text.row) == self.mostly_rows and has_room(text):
                places.roomy.append(place)
            scanner = self.trees.scanner(text.path)
            if text.row:
                found = scan_row(text, scanner, personal=self.personal)
            else:
                found = scanner.scan_text(text.text.reveal(), text.path, personal=self.personal)
            skipped += (item for item in with_warning(found) if isinstance(item, Skipped))
            if found.findings and (hits := self._hits(found, scanner)):
                places.hits[place] = hits
                for hit in hits:
                    if is_distinctive(value := text.text.reveal()[hit.start : hit.end], hit.rule):
                        values.setdefault(SecretText(value), hit.rule)
        return places, values, skipped

    def _hits(self, found: Document, scanner: Scanner) -> list[Hit]:
        """An allowed secret is learned like any other. One marked as not a secret is left."""
        kept = self.trees.with_marks(found).findings
        marked = {f.span for f in found.findings} - {f.span for f in kept}
        hits = with_uncovered(found, scanner, personal=self.personal)
        return [hit for hit in hits if (hit.start, hit.end) not in marked]


def survey(
    entries: Sequence[Entry],
    left_out: Sequence[Skipped],
    settings: Settings,
    progress: Progress,
    *,
    personal: bool,
    for_canaries: bool = False,
    note: Callable[[Places], object] = lambda _places: None,
) -> tuple[Known, list[Skipped]]:
    """Raises if anything that should have been read could not be. `note` sees each batch's."""
    scanner, size = Scanner(settings.rules), weight(list(entries))
    scanner.scan_text("", "", personal=personal)  # compiled once, for every forked worker
    in_rows = sum(
        entry.size * (-1 if entry.fields is None else 1)
        for entry in entries
        if entry.fields is not None or not entry.path.endswith(_ABOUT_DATA)
    )
    surveyor = _Surveyor(Trees(settings), personal, for_canaries, mostly_rows=in_rows > 0)
    done = in_order(surveyor, batches(entries), size, settings.jobs)
    rules, skipped = dict[SecretText, str](), list(left_out)
    failed = [item for item in skipped if item.failed]
    for _, (places, values, unread) in tracked(done, size, progress, "Scanning", weight):
        note(places)
        for value, rule in values.items():
            rules.setdefault(value, rule)
        skipped += unread
        failed += (item for item in unread if item.failed)
        if len(failed) > _NAMED:
            break
    known = Known(rules, bulk=True)
    if failed:
        named = (f"{renamed(s.path, known, scanner)}: {s.reason}." for s in failed[:_NAMED])
        more = " `codeeraser scan` lists the others." if len(failed) > _NAMED else ""
        raise CodeEraserError(f"{' '.join(named)}{more} Nothing was scrubbed.")
    return known, skipped


def _token_ids(batch: Batch) -> list[Skipped]:
    for number, row in enumerate(batch.rows, batch.first) if isinstance(batch, Chunk) else ():
        record = parse_row(row) if isinstance(row, str) and '"input_ids"' in row else row
        if isinstance(batch, Chunk) and isinstance(record, dict) and "input_ids" in record:
            return [Skipped(batch.entry.path, f"row {number}: {_TOKEN_IDS}", failed=True)]
    return []
