"""`scrub`: a copy of a folder or a data set, with its secrets replaced."""

import os
import pickle
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import IO

from codeeraser import results
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.model_id import file_stamp
from codeeraser.core.output_folder import drafting
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.storage import writing
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import Entry, real_path
from codeeraser.scan.files.listing import name_of
from codeeraser.scan.known.canaries import MOST_CANARIES, Canary
from codeeraser.scan.pool import in_order
from codeeraser.scan.records import Skipped
from codeeraser.scan.text.filetypes import data_ending
from codeeraser.scan.workers import batches, tracked, weight
from codeeraser.scrub.copying import Copier, Tally, Task
from codeeraser.scrub.planting import choose_places
from codeeraser.scrub.rewriting import Known, Rewriter, renamed
from codeeraser.scrub.survey import Places, list_source, survey
from codeeraser.state.discovered import with_discovered


def scrub(
    source: Path,
    out: Path,
    settings: Settings,
    progress: Progress,
    *,
    decoys: bool,
    personal: bool,
    canaries: int,
) -> results.ScrubResult:
    """It reads twice, since a value may be found only after a copy of it has gone by."""
    if not 0 <= canaries <= MOST_CANARIES:
        raise CodeEraserError(f"The number of canaries must be from 0 to {MOST_CANARIES:,}.")
    key, settings = load_key(settings.root, must_last=bool(canaries)), with_discovered(settings)
    entries, left_out = list_source(source, settings)
    _require_fit(source, out, entries, settings)
    stamps, size, room = [file_stamp(Path(entry.path)) for entry in entries], weight(entries), 0
    with writing(out), drafting(out) as folder, tempfile.TemporaryFile(dir=folder) as spool:

        def note(places: Places) -> None:
            nonlocal room
            room += len(places.roomy)
            pickle.dump(places, spool)

        known, skipped = survey(
            entries, left_out, settings, progress,
            personal=personal, for_canaries=bool(canaries), note=note,
        )  # fmt: skip
        tasks = _tasks(entries, spool, choose_places(canaries, room, key))
        top = real_path(source) if source.is_dir() else Path(name_of(source))
        copier = Copier(Rewriter(known, key if decoys else None), key, top, folder / "copy")
        # The workers must have ended before the draft is removed.
        with closing(in_order(copier, tasks, size, settings.jobs)) as done:
            tally = copier.write(
                tracked(done, size, progress, "Scrubbing", lambda t: weight(t.batch))
            )
        result = _result(out, tally, known, entries, skipped, canaries, settings)
        if stamps != [file_stamp(Path(entry.path)) for entry in entries]:
            raise _changed()
        _require_new(out)
        out.parent.mkdir(parents=True, exist_ok=True)
        copier.draft.rename(out)
    return result


def _require_fit(source: Path, out: Path, entries: Sequence[Entry], settings: Settings) -> None:
    _require_new(out)
    if real_path(out).is_relative_to(real_path(source)):
        raise CodeEraserError(f"{out} lies inside the source. Name a place outside it for --out.")
    if settings.field and not any(entry.fields for entry in entries):
        raise CodeEraserError(
            "No data file of the source has text under every --field in its first rows. Check the "
            "names, or leave --field out to scrub every field."
        )
    # JSON and JSON Lines go by each other's names.
    own, new = (re.sub(r"\.(?:ndjson|jsonl)", ".json", data_ending(p.name)) for p in (source, out))
    if own and new and own != new:
        raise CodeEraserError(
            f"The copy has the source's form, which {out} is not named for. Rename it."
        )


def _require_new(out: Path) -> None:
    if os.path.lexists(out):
        raise CodeEraserError(
            f"{out} exists, and nothing is overwritten. Name a new place for --out."
        )


def _changed() -> CodeEraserError:
    return CodeEraserError(
        "The source changed while it was read, so nothing was written. Try again."
    )


def _tasks(
    entries: Sequence[Entry], spool: IO[bytes], canaries: dict[int, list[Canary]]
) -> Iterator[Task]:
    spool.seek(0)
    numbers = count()
    for batch in batches(entries):
        try:
            places: Places = pickle.load(spool)
        except EOFError:
            raise _changed() from None
        own = {text: canaries[n] for text in places.roomy if (n := next(numbers)) in canaries}
        yield Task(batch, places.hits, own)


def _result(
    out: Path,
    tally: Tally,
    known: Known,
    entries: Sequence[Entry],
    skipped: Sequence[Skipped],
    canaries: int,
    settings: Settings,
) -> results.ScrubResult:
    scanner = Scanner(settings.rules)
    if tally.fixed:
        path, row = tally.fixed[0]
        raise CodeEraserError(
            f"{renamed(path, known, scanner)}: row {row}: a secret stands in the name of a column "
            "or of a struct's field; rename it. Nothing was scrubbed."
        )
    left_out = [results.Skipped(renamed(s.path, known, scanner), s.reason) for s in skipped]
    if not tally.files:
        why = f" ({left_out[0].path}: {left_out[0].reason})" if left_out else ""
        raise CodeEraserError(f"The source has no text to scrub{why}. Name code or a data set.")
    unsplit = (e.path for e in entries if e.fields is None and data_ending(e.path))
    return results.ScrubResult(
        schema=1,
        out=str(out),
        files=tally.files,
        rows=tally.rows,
        replaced=dict(tally.replaced.most_common()),
        copies=tally.copies,
        canaries=canaries,
        unparsed=[
            renamed(path, known, scanner) + (f", row {row}" if row else "")
            for path, row in tally.broken
        ],
        without_rows=[renamed(path, known, scanner) for path in unsplit],
        skipped=left_out,
        exit_code=0,
    )
