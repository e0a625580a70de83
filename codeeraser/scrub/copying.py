"""The second pass: each file and row is written anew, with its secrets replaced."""

import re
import shutil
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from codeeraser.core.keys import Key
from codeeraser.scan.canaries import Canary
from codeeraser.scan.data.chunks import NAME, Chunk, Heading
from codeeraser.scan.data.forms import form_of
from codeeraser.scan.data.layouts import learned_part
from codeeraser.scan.embedded import JSON_ESCAPE, unescaped
from codeeraser.scan.engine import Scanner
from codeeraser.scan.entries import path_in
from codeeraser.scan.filetypes import TABLE_ENDINGS
from codeeraser.scan.records import Document, Keys, Row
from codeeraser.scan.workers import Batch, data_set_of
from codeeraser.scrub.known import Hit
from codeeraser.scrub.planting import with_canaries
from codeeraser.scrub.reading import texts_in_batch
from codeeraser.scrub.rewriting import Edit, Rewriter, apart, edited, renamed

_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "latin-1")


class Task(NamedTuple):
    batch: Batch
    # Both by the number of the text in its batch.
    hits: dict[int, list[Hit]]
    canaries: dict[int, list[Canary]]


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
        self.files += other.files
        self.rows += other.rows
        self.copies += other.copies
        self.replaced.update(other.replaced)
        self.broken += other.broken
        self.fixed += other.fixed


class Done(NamedTuple):
    tally: Tally
    changes: dict[int, dict[Keys, str]]


@dataclass(frozen=True)
class Copier:
    """A worker writes files itself, and hands back the changes to rows."""

    rewriter: Rewriter
    key: Key
    # A folder, or a file that is named alone.
    source: Path
    draft: Path

    def __call__(self, task: Task) -> Done:
        done, batch = Done(Tally(), {}), task.batch
        for number, (text, data) in enumerate(texts_in_batch(batch)):
            if not isinstance(text, Document):
                continue
            hits, canaries = task.hits.get(number, []), task.canaries.get(number, [])
            edits, broke = self.rewriter.rewrite(text.text.reveal(), text.file_name, hits)
            done.tally.replaced.update(edit.rule for edit in edits)
            done.tally.copies += max(0, len(edits) - len(apart(hits)))
            done.tally.broken += [(text.path, text.row.number if text.row else 0)] * broke
            if not (text.row and isinstance(batch, Chunk)):
                self._write_file(text, data, edits, canaries)
                done.tally.files += 1
            elif edits or canaries:
                changes = done.changes.setdefault(text.row.number - batch.first, {})
                changes.update(_changed_parts(text, text.row, edits, canaries))
                if text.path.lower().endswith(TABLE_ENDINGS) and any(NAME in k for k in changes):
                    done.tally.fixed.append((text.path, text.row.number))
                    changes.clear()
        return done

    def write(self, done: Iterable[tuple[Task, Done]]) -> Tally:
        """The rows of each data file, in order."""
        tally = Tally()
        for entry, own in groupby(done, lambda pair: data_set_of(pair[0].batch)):
            if entry is None:
                for _, result in own:
                    tally.add(result.tally)
                continue
            with form_of(entry.path).writing(entry, out := self._target(entry.path)) as write:
                for (chunk, _, _), result in own:
                    assert isinstance(chunk, Chunk)
                    write(chunk, result.changes)
                    tally.add(result.tally)
                    tally.rows += sum(not isinstance(row, Heading | None) for row in chunk.rows)
            shutil.copymode(entry.path, out)
            tally.files += 1
        return tally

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


@cache
def _scanner() -> Scanner:
    return Scanner()


def _changed_parts(
    text: Document, row: Row, edits: list[Edit], canaries: list[Canary]
) -> Iterator[tuple[Keys, str]]:
    learned = learned_part(row) if canaries else None
    for part in (*row.parts, *row.names):
        first = bisect_right(edits, part.span[0], key=lambda edit: edit.end)
        own = edits[first : bisect_left(edits, part.span[1], key=lambda edit: edit.start)]
        new = edited(part.value, own, part.span[0])
        if (new := with_canaries(new, text, canaries) if part is learned else new) != part.value:
            yield part.keys, JSON_ESCAPE.sub(_character, new) if part.escaped else new


def _character(escape: re.Match[str]) -> str:
    return unescaped(escape[0])


def _encoded(new: str, old: str, data: bytes) -> bytes:
    """As `old` is in `data`. A file that mixes encodings, or has stray NULs, becomes UTF-8."""
    for encoding in _ENCODINGS:
        for mark in ("", "\ufeff"):
            if (mark + old).encode(encoding, "replace") == data:
                return (mark + new).encode(encoding, "replace")
    return new.encode(errors="replace")
