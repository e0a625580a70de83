"""The second pass: each file and row is written anew, with its secrets replaced."""

import shutil
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from codeeraser.core.keys import Key
from codeeraser.scan.data.chunks import NAME, Changes, Chunk, Heading, RawRow
from codeeraser.scan.data.forms import UNICODE, writing
from codeeraser.scan.data.layouts import all_text, learned_part
from codeeraser.scan.data.texts import records_of
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import path_in
from codeeraser.scan.known.canaries import Canary
from codeeraser.scan.records import Document, Keys, Row
from codeeraser.scan.text.embedded import JSON_ESCAPE, unescaped
from codeeraser.scan.text.filetypes import TABLE_ENDINGS
from codeeraser.scan.workers import Batch, data_set_of
from codeeraser.scrub.planting import with_canaries
from codeeraser.scrub.rewriting import Edit, Hit, Rewriter, apart, edited, renamed
from codeeraser.scrub.survey import Place, texts_in_batch

_scanner = cache(Scanner)


class Task(NamedTuple):
    batch: Batch
    hits: dict[Place, list[Hit]]
    canaries: dict[Place, list[Canary]]


@dataclass
class Tally:
    files: int = 0
    rows: int = 0
    # Replacements where no rule fired.
    copies: int = 0
    # By rule.
    replaced: Counter[str] = field(default_factory=Counter)
    # The path, and the row or 0, of what parsed and no longer does.
    broken: list[tuple[str, int]] = field(default_factory=list)
    # The path and the row of a secret in the schema of a table, which all rows share.
    fixed: list[tuple[str, int]] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        for name, more in vars(other).items():
            vars(self)[name] += more


@dataclass(frozen=True)
class Copier:
    """A worker writes files itself, and hands back the changes to rows."""

    rewriter: Rewriter
    key: Key
    # A folder, or a file that is named alone.
    source: Path
    draft: Path

    def __call__(self, task: Task) -> tuple[Tally, Changes]:
        tally, rows, batch = Tally(), dict[int, dict[Keys, str]](), task.batch
        if isinstance(batch, Chunk) and not batch.entry.fields:
            batch = self._narrowed(batch, {row for row, _ in (*task.hits, *task.canaries)})
        for place, text, data in texts_in_batch(batch):
            if not isinstance(text, Document):
                continue
            hits, canaries = task.hits.get(place, []), task.canaries.get(place, [])
            edits, broke = self.rewriter.rewrite(text.text.reveal(), text.file_name, hits)
            tally.replaced.update(edit.rule for edit in edits)
            tally.copies += max(0, len(edits) - len(apart(hits)))
            tally.broken += [(text.path, text.row.number if text.row else 0)] * broke
            if not (text.row and isinstance(batch, Chunk)):
                self._write_file(text, data, edits, canaries)
                tally.files += 1
            elif edits or canaries:
                changes = rows.setdefault(text.row.number - batch.first, {})
                changes.update(_changed_parts(text, text.row, edits, canaries))
                if text.path.lower().endswith(TABLE_ENDINGS) and any(NAME in k for k in changes):
                    tally.fixed.append((text.path, text.row.number))
                    changes.clear()
        return tally, rows

    def write(self, done: Iterable[tuple[Task, tuple[Tally, Changes]]]) -> Tally:
        """The rows of each data file, in order."""
        tally = Tally()
        for entry, own in groupby(done, lambda pair: data_set_of(pair[0].batch)):
            if entry is None:
                for _, (more, _) in own:
                    tally.add(more)
                continue
            with writing(entry, out := self._target(entry.path)) as write:
                for (chunk, _, _), (more, changes) in own:
                    assert isinstance(chunk, Chunk)
                    write(chunk, changes)
                    tally.add(more)
                    tally.rows += sum(not isinstance(row, Heading | None) for row in chunk.rows)
            shutil.copymode(entry.path, out)
            tally.files += 1
        return tally

    def _narrowed(self, chunk: Chunk, changing: Container[int]) -> Chunk:
        """With blanks for the rows that stay as they are, which most do."""
        rows: list[RawRow] = [None] * len(chunk.rows)
        holds = self.rewriter.known.may_be_in
        for number, record in records_of(chunk):
            if number in changing or not isinstance(record, dict) or holds(all_text(record)):
                rows[number - chunk.first] = record
        return replace(chunk, rows=rows)

    def _write_file(
        self, text: Document, data: bytes, edits: list[Edit], canaries: list[Canary]
    ) -> None:
        if edits or canaries:
            old = text.text.reveal()
            data = _encoded(with_canaries(edited(old, edits), text, canaries), old, data)
        with (out := self._target(text.path)).open("xb") as file:
            file.write(data)
        shutil.copymode(text.path, out)

    def _target(self, path: str) -> Path:
        if (inside := path_in(self.source, path)) == ".":
            return self.draft
        out = self.draft / renamed(inside, self.rewriter.known, _scanner(), self.key)
        out.parent.mkdir(parents=True, exist_ok=True)
        return out


def _changed_parts(
    text: Document, row: Row, edits: list[Edit], canaries: list[Canary]
) -> Iterator[tuple[Keys, str]]:
    learned = learned_part(row) if canaries else None
    for part in (*row.parts, *row.names):
        first = bisect_right(edits, part.span[0], key=lambda edit: edit.end)
        own = edits[first : bisect_left(edits, part.span[1], key=lambda edit: edit.start)]
        new = edited(part.value, own, part.span[0])
        if (new := with_canaries(new, text, canaries) if part is learned else new) != part.value:
            plain = JSON_ESCAPE.sub(lambda e: unescaped(e[0]), new) if part.escaped else new
            yield part.keys, plain


def _encoded(new: str, old: str, data: bytes) -> bytes:
    """As `old` is in `data`. A file that mixes encodings, or has stray NULs, becomes UTF-8."""
    for encoding in (*UNICODE, "latin-1"):
        for mark in ("", "\ufeff"):
            if (mark + old).encode(encoding, "replace") == data:
                return (mark + new).encode(encoding, "replace")
    return new.encode(errors="replace")
