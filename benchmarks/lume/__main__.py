"""Print the table of docs/benchmarks.md on erasing people.

    OMP_NUM_THREADS=1 python -m benchmarks.lume LUME-FOLDER [ROW...]

It takes hours on a CPU, and goes on where it was stopped.
"""

import argparse
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.erasure.subjects import erased_in
from benchmarks.lume.people import Biographies
from benchmarks.lume.scores import COLUMNS, scores
from codeeraser.audit.checks import pieces_to_check
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.jobs.run import open_run
from codeeraser.model.adapters import new_adapter, save_adapter, saved_adapter
from codeeraser.model.loader import load_model
from codeeraser.state.layout import CURRENT_LINK
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.methods.agad import Alternating
from codeeraser.unlearn.methods.sugd import Sequential
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.trainer import Remaining, Training
from codeeraser_cli.render.progress import terminal_progress

# SUGD is cut down to what a CPU can do. AGAD anneals as in the thesis, whose retain set this is.
_THESIS = {"sugd": Sequential(retain_ratio=3, epochs=3), "agad": Alternating(annealing_rate=2e-4)}
_BEFORE, _DEFAULT = "before", "matched"


def by_default(people: Biographies, out: Path) -> Any:
    """The real command, with its probe and its gate. A part that fails is left out of a release."""
    sets = (f"--{name}={people.files / name}.jsonl" for name in ("forget", "retain"))
    shutil.rmtree(out, ignore_errors=True)
    state = people.state("erase")
    result = people.command(state, "refresh", "--partial", *sets, files=people.empty)
    if (state / CURRENT_LINK).exists():
        shutil.copytree(state / CURRENT_LINK, out)
    return result


def as_in_the_thesis(people: Biographies, method: Method, out: Path) -> dict[str, Any]:
    """One pass over the whole forget set, with the retain set alone, and no gate."""
    sets = {name: people.files / f"{name}.jsonl" for name in ("forget", "retain")}
    state, model = people.results / "thesis-state", str(people.weights)
    settings = load_settings(people.files, model=model, state=state, **sets)
    began = time.process_time()
    with (
        open_run([people.empty], settings, terminal_progress(), with_code=True) as run,
        new_adapter(run.model, 0) as student,
    ):
        pieces = [piece for secret in run.secrets for piece in pieces_to_check(secret)]
        training = Training(Recipe(method), pieces, run.corpus().listed, 0, 10_000, run.progress)
        training.run(student, Remaining(tuple(pieces)), lambda _: Remaining(()))
        save_adapter(student, out)
    return {"seconds": time.process_time() - began}


def row(people: Biographies, name: str) -> list[str]:
    adapter, minutes = people.results / name, ""
    if name != _BEFORE:
        run = partial(by_default, people, adapter)
        if name in _THESIS:
            run = partial(as_in_the_thesis, people, _THESIS[name], adapter)
        result = people.stored(name, run)
        minutes = f"{result['seconds'] / 60:.0f} min"
        if name == _DEFAULT:
            minutes += f", for {len(erased_in(result))} of {len(result['findings'])} parts"
        if not adapter.exists():
            return [name, *["the gate failed"] * len(COLUMNS), minutes]

    def measured() -> dict[str, str]:
        model = load_model(load_settings(people.files, model=str(people.weights)), Progress())
        if name == _BEFORE:
            return scores(model, people)
        with saved_adapter(model, adapter) as adapted:
            return scores(adapted, people)

    found = people.stored(f"{name}-scores", measured)
    return [name, *(found[column] for column in COLUMNS), minutes]


def main() -> None:
    rows = _BEFORE, _DEFAULT, *_THESIS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with forget.jsonl and retain.jsonl of task 2")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    arguments = parser.parse_args()
    if set(arguments.rows) - set(rows):
        parser.error(f"the rows are {', '.join(rows)}")
    people = Biographies(0, "full", arguments.folder)
    print(f"| | {' | '.join(COLUMNS)} | Time |")
    for name in arguments.rows or rows:
        print(f"| {' | '.join(row(people, name))} |", flush=True)


if __name__ == "__main__":
    main()
