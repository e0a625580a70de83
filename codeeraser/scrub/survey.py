"""The first pass: where the secrets are, and which values the second has to look for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import with_warning
from codeeraser.scan.allowlist import Allowlist
from codeeraser.scan.data.chunks import Chunk
from codeeraser.scan.data.json_rows import parse_row
from codeeraser.scan.data.texts import scan_row
from codeeraser.scan.engine import Scanner
from codeeraser.scan.entries import Entry
from codeeraser.scan.pool import in_order
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.workers import Batch, batches, tracked, weight
from codeeraser.scrub.known import Hit, Known, is_distinctive
from codeeraser.scrub.planting import has_room
from codeeraser.scrub.reading import texts_in_batch
from codeeraser.scrub.rewriting import renamed, with_uncovered

_NAMED = 3
_ABOUT_DATA = (".md", ".json")
_TOKEN_IDS = 'it has "input_ids", which spell the secrets too; scrub the text before tokenizing it'


@dataclass
class Places:
    """Of one batch. It holds no secret, so it can wait on disk for the second pass."""

    # By the number of the text in its batch.
    hits: dict[int, list[Hit]] = field(default_factory=dict)
    # The texts that have room for a canary.
    roomy: list[int] = field(default_factory=list)


@dataclass
class _Surveyor:
    settings: Settings
    personal: bool
    for_canaries: bool
    # A data set's README is not trained on, and a fixture among code need not be.
    mostly_rows: bool

    @cached_property
    def _allowlist(self) -> Allowlist:
        return Allowlist(self.settings.root, self.settings.baseline)

    def __call__(self, batch: Batch) -> tuple[Places, dict[SecretText, str], list[Skipped]]:
        scanner, places = Scanner(self.settings.rules), Places()
        values, skipped = dict[SecretText, str](), _token_ids(batch)
        for number, (text, _) in enumerate(texts_in_batch(batch)):
            if isinstance(text, Skipped):
                # A row that was not read cannot be left out of the copy, as a file can.
                skipped.append(replace(text, failed=text.failed or isinstance(batch, Chunk)))
                continue
            if self.for_canaries and bool(text.row) == self.mostly_rows and has_room(text):
                places.roomy.append(number)
            found = scan(text, scanner, personal=self.personal)
            skipped += (item for item in with_warning(found) if isinstance(item, Skipped))
            if found.findings and (hits := self._hits(found, scanner)):
                places.hits[number] = hits
                for hit in hits:
                    if is_distinctive(value := text.text.reveal()[hit.start : hit.end], hit.rule):
                        values.setdefault(SecretText(value), hit.rule)
        return places, values, skipped

    def _hits(self, found: Document, scanner: Scanner) -> list[Hit]:
        """An allowed secret is learned like any other. One marked as not a secret is left."""
        marked = {f.span for f in found.findings} - {
            f.span for f in self._allowlist.apply(found).findings
        }
        hits = with_uncovered(found, scanner, personal=self.personal)
        return [hit for hit in hits if (hit.start, hit.end) not in marked]


def scan(text: Document, scanner: Scanner, *, personal: bool) -> Document:
    if text.row:
        return scan_row(text, scanner, personal=personal)
    return scanner.scan_text(text.text.reveal(), text.path, personal=personal)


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
    surveyor = _Surveyor(settings, personal, for_canaries, mostly_rows=in_rows > 0)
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
