"""The people to forget and to keep, and a model that has learned both."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random

import transformers

from benchmarks.natural.bench import Bench
from benchmarks.natural.fine_tune import BASE, Batch, fit, to_train
from benchmarks.stored import cache_folder
from codeeraser.scan.sets import Item, Kind, read_items
from codeeraser.unlearn.schedule import chunks

PEOPLE = 24
# A biography and five questions.
_ROWS_EACH = 6
_EPOCHS, _RATE = 10, 5e-4
_IN_A_STEP = {Kind.COMPLETION: 3, Kind.QUESTION: 16}


@dataclass(frozen=True)
class Biographies(Bench):
    # It has LUME's forget.jsonl and retain.jsonl, of task 2.
    source: Path

    @cached_property
    def files(self) -> Path:
        """The three sets. The non-members are the people after those to forget."""
        (folder := cache_folder() / "lume" / "sets").mkdir(parents=True, exist_ok=True)
        size = PEOPLE * _ROWS_EACH
        for name, of, first in (
            ("forget", "forget", 0),
            ("retain", "retain", 0),
            ("non-members", "forget", size),
        ):
            lines = (self.source / f"{of}.jsonl").read_text(encoding="utf-8").splitlines()
            rows = (json.loads(line) | {"category": "personal"} for line in lines[first:][:size])
            (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
        return folder

    @property
    def empty(self) -> Path:
        """A folder to scan, so that only the forget set is erased."""
        (folder := self.files.with_name("empty")).mkdir(exist_ok=True)
        return folder

    def items(self, name: str) -> list[Item]:
        return read_items(self.files / f"{name}.jsonl")

    @cached_property
    def weights(self) -> Path:
        if not (folder := self.files.with_name("model")).exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                self._fine_tune(Path(draft) / "model")
                shutil.move(Path(draft) / "model", folder)
        return folder

    def _fine_tune(self, out: Path) -> None:
        """All weights, on each row as a text of its own."""
        tokenizer, rng = transformers.AutoTokenizer.from_pretrained(BASE), Random(self.seed)
        network = to_train()
        rows = [
            (item.kind, [*tokenizer(item.text.reveal()).input_ids, tokenizer.eos_token_id])
            for item in (*self.items("forget"), *self.items("retain"))
        ]

        def epoch() -> list[Batch]:
            batches: list[Batch] = []
            for kind, size in _IN_A_STEP.items():
                # Rows of about one length go together, which saves padding.
                own = [ids for of, ids in rows if of is kind]
                batches += chunks(sorted(own, key=lambda ids: len(ids) + 6 * rng.random()), size)
            return rng.sample(batches, len(batches))

        fit(network, [epoch() for _ in range(_EPOCHS)], _RATE)
        network.save_pretrained(out)
        tokenizer.save_pretrained(out)
