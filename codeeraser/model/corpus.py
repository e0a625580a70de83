"""Secret-free code as rows of tokens: some to train on, and some that training never sees."""

import hashlib
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import chain, islice, zip_longest
from pathlib import Path
from random import Random

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.model.copying import copying_rows
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.tokens import tokenize
from codeeraser.scan.data.sets import Item

ROW_TOKENS = 128
_CHARS_PER_ROW = 800
_FEWEST_TOKENS = 32
# Each part's share of ten hash buckets, its rows of the team's own code and of the library's, and
# its rows from one file of the library. A text's content picks its bucket, so `verify` holds out
# what `erase` held out, whatever the seed or the working directory.
_PARTS = {
    "retain": (range(6), 72, 96, 4),
    "stopping": (range(6, 7), 24, 12, 1),
    "held_out": (range(7, 10), 64, 64, 2),
}
_NUMBER_ROWS = {"retain": 48, "stopping": 4}
_COPYING_ROWS = {"retain": 48, "stopping": 12, "held_out": 48}
_FEWEST_OWN_ROWS = 8
# Training never sees one in so many rows of a retain set, if that makes enough to judge it by.
_HELD_OUT_EVERY, _FEWEST_SET_ROWS, _MOST_SET_ROWS = 5, 8, 64


@dataclass(frozen=True)
class HeldOut:
    """Rows to measure damage on. Each kind is measured by itself, or one would hide another's."""

    library: tuple[Row, ...]
    own: tuple[Row, ...] = ()
    copying: tuple[Row, ...] = ()
    retain_set: tuple[Row, ...] = ()

    def first(self, count: int) -> tuple[Row, ...]:
        return (*self.own, *self.library)[:count]


@dataclass(frozen=True)
class Corpus:
    retain: tuple[Row, ...]
    stopping: HeldOut
    held_out: HeldOut
    # Retain rows that ask for a copy, a skill that ordinary code seldom calls on.
    copying: tuple[Row, ...]
    retain_set: tuple[Row, ...] = ()

    def keeping(self, rows: Sequence[Row]) -> "Corpus":
        """With the rows of a retain set, each in the same part whatever the seed."""
        ordered = sorted(set(rows), key=lambda row: _digest(repr(row.ids)))
        count = min(len(ordered) // _HELD_OUT_EVERY, _MOST_SET_ROWS)
        judged, trained = tuple(ordered[:count]), tuple(ordered[count:])
        if count < _FEWEST_SET_ROWS:
            judged = trained = tuple(ordered)
        stopping, held_out = (replace(p, retain_set=judged) for p in (self.stopping, self.held_out))
        return Corpus(self.retain, stopping, held_out, self.copying, trained)


def build_corpus(
    model: Model,
    own: Iterable[SecretText],
    is_secret_free: Callable[[str], bool],
    *,
    with_numbers: bool = False,
) -> Corpus:
    """Rows from the `own` texts and from the Python standard library.

    Ascent on keys makes digits unlikely everywhere, and ordinary rows hold too few to stop it.
    `with_numbers` adds the code that has the most. The held-out part is the same either way.
    """
    sources = [
        sorted((_digest(text), text) for text in texts)
        for texts in ({file.reveal() for file in own}, _standard_library())
    ]

    def first_rows(excerpts: Iterable[str], count: int) -> tuple[Row, ...]:
        rows = (_row(model, excerpt) for excerpt in filter(is_secret_free, excerpts))
        return tuple(islice((row for row in rows if len(row.ids) >= _FEWEST_TOKENS), count))

    parts = {}
    for name, (buckets, own_count, count, per_file) in _PARTS.items():
        ours, theirs = ([t for digest, t in texts if digest % 10 in buckets] for texts in sources)
        # Damage differs from file to file, so each gives one row before any gives a second.
        by_turns = zip_longest(*(_excerpts(text, own_count) for text in ours))
        mine = first_rows(filter(None, chain.from_iterable(by_turns)), own_count)
        # The fine-tune changed most on the team's own code, so there is most to keep there.
        wanted = count // 4 if name == "retain" and len(mine) >= count // 4 else count
        library = first_rows((e for t in theirs for e in _excerpts(t, per_file)), wanted)
        if not (mine or library):
            raise CodeEraserError(
                "There is too little secret-free code to measure damage on. Name a folder of "
                "ordinary code with --retain."
            )
        if with_numbers and name in _NUMBER_ROWS:
            best = (e for t in ours + theirs for e in nlargest(4, _excerpts(t, 64), key=_digits))
            numbers = first_rows(sorted(best, key=_digits, reverse=True), _NUMBER_ROWS[name])
            library = library + numbers if name == "retain" else numbers + library
        # So few would say little by themselves.
        if len(mine) < _FEWEST_OWN_ROWS:
            mine, library = (), mine + library
        parts[name] = HeldOut(library, mine, copying_rows(model, name, _COPYING_ROWS[name]))
    retain = parts["retain"]
    return Corpus(retain.own + retain.library, parts["stopping"], parts["held_out"], retain.copying)


def rows_of(model: Model, items: Iterable[Item]) -> Iterator[Row]:
    """Each answer after its question, or each text whole. A row has a start token if and only if
    a prompt has one, or an adapter would learn to tell by that token what to keep.
    """
    start = tuple(model.tokenizer("").input_ids[:1])
    for item in items:
        tokens = tokenize(model, text := item.text.reveal(), predict_from=len(text))
        ids, wanted = tokens.ids, set(tokens.touching(item.parts or [(0, len(text))]))
        own = start if ids[:1] == start else ()
        size = min(ROW_TOKENS, model.max_tokens) - len(own)
        for first in range(len(own), len(ids) - 1 + len(own), size - 1 + len(own)):
            part = own + ids[first : first + size]
            if targets := tuple(
                at for at in range(1, len(part)) if first + at - len(own) in wanted
            ):
                yield Row(part, targets)


def _digits(excerpt: str) -> int:
    """In as much of it as a row of digits holds."""
    return sum(map(str.isdigit, excerpt[: 2 * ROW_TOKENS]))


def _standard_library() -> Iterator[str]:
    for path in Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"):
        yield path.read_text(encoding="utf-8", errors="replace")


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8])


def _excerpts(text: str, most: int) -> Iterator[str]:
    """A few stretches that start at a line and do not overlap. Minified text has none."""
    starts = range(0, len(text), _CHARS_PER_ROW)
    for start in Random(_digest(text)).sample(starts, min(len(starts), most)):
        excerpt = text[start : start + _CHARS_PER_ROW]
        if excerpt.count("\n") >= 3:
            yield excerpt.split("\n", 1)[1] if start else excerpt


def _row(model: Model, text: str) -> Row:
    ids = tokenize(model, text, predict_from=len(text)).ids[: min(ROW_TOKENS, model.max_tokens)]
    return Row(ids, tuple(range(1, len(ids))))
