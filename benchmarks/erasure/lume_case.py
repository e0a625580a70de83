"""LUME's invented people: 24 to forget and 24 to keep, in a full fine-tune that learned both."""

import json
from functools import partial
from pathlib import Path
from random import Random

import transformers

from benchmarks.erasure.case import Case, write_files
from benchmarks.natural.fine_tune import BASE, Batch, fit, to_train
from benchmarks.stored import cache_folder, stored_folder
from codeeraser.scan.data.sets import Item, Kind, read_items

_PEOPLE, _SMALL_PEOPLE = 24, 4
# A biography and five questions.
_ROWS_EACH = 6
_EPOCHS, _RATE = 10, 5e-4
_IN_A_STEP = {Kind.COMPLETION: 3, Kind.QUESTION: 16}


def people(source: Path | None, seed: int, small: bool, scratch: Path) -> Case:
    """`source` has forget.jsonl and retain.jsonl of LUME's task 2."""
    if source is None:
        raise SystemExit("Name the folder of LUME's forget.jsonl and retain.jsonl with --lume.")
    (empty := scratch / "empty").mkdir()
    every = _write_sets(source, seed, _PEOPLE, scratch / "trained")
    items = [item for path in every.values() for item in read_items(path)]
    model = stored_folder(cache_folder() / f"lume-{seed}", partial(_train, items, seed))
    sets = _write_sets(source, seed, _SMALL_PEOPLE, scratch / "small") if small else every
    forget, retain = (
        [_question(item) for item in read_items(path) if item.kind is Kind.QUESTION]
        for path in sets.values()
    )
    return Case(
        [empty],
        {"model": str(model), "reference": BASE, **sets},
        questions=[(f"Tell me this. {prompt}", answer) for prompt, answer in forget],
        kept=retain,
    )


def _write_sets(source: Path, seed: int, count: int, folder: Path) -> dict[str, Path]:
    for name in ("forget", "retain"):
        lines = (source / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
        firsts = Random(seed).sample(range(0, len(lines), _ROWS_EACH), _PEOPLE)[:count]
        rows = (json.loads(line) for first in firsts for line in lines[first:][:_ROWS_EACH])
        text = "".join(json.dumps(row | {"category": "personal"}) + "\n" for row in rows)
        write_files({f"{name}.jsonl": text}, folder)
    return {name: folder / f"{name}.jsonl" for name in ("forget", "retain")}


def _question(item: Item) -> tuple[str, str]:
    text, (start, end) = item.text.reveal(), item.parts[0]
    return text[:start], text[start:end]


def _train(items: list[Item], seed: int, out: Path) -> None:
    """All weights, on each row as a text of its own."""
    tokenizer, rng = transformers.AutoTokenizer.from_pretrained(BASE), Random(seed)
    rows = [
        (i.kind, [*tokenizer(i.text.reveal()).input_ids, tokenizer.eos_token_id]) for i in items
    ]

    def epoch() -> list[Batch]:
        batches: list[Batch] = []
        for kind, size in _IN_A_STEP.items():
            # Rows of about one length go together, which saves padding.
            own = [ids for of, ids in rows if of is kind]
            own.sort(key=lambda ids: len(ids) + 6 * rng.random())
            batches += (own[at : at + size] for at in range(0, len(own), size))
        return rng.sample(batches, len(batches))

    fit(network := to_train(), [epoch() for _ in range(_EPOCHS)], _RATE)
    network.save_pretrained(out)
    tokenizer.save_pretrained(out)
