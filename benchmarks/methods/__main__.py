"""Write the table of the methods in docs/benchmarks.md.

    python -m benchmarks.methods [--tune] [METHOD...]

It takes 75 minutes on one core, and goes on where it was stopped. Naming methods runs those
alone, and writes nothing. To start afresh, remove the folder that it names.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.methods.measuring import measure
from benchmarks.methods.table import table, write_into_docs
from benchmarks.methods.unlearning import SEED, TUNING_SEED, as_tuned, planted_run, tuned, unlearn
from benchmarks.planted import planted_benchmark
from benchmarks.stored import stored
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.model.loader import load_model
from codeeraser.unlearn.methods import METHODS


def untrained_row(results: Path, seed: int) -> dict[str, Any]:
    """The benchmark's secrets, on the model that learned the files with the values of `seed`."""
    model = str(planted_benchmark(seed, Progress()).model)
    with planted_run(results, SEED) as run:
        run.calibrate()
        files = planted_benchmark(SEED, Progress()).planted
        return measure(load_model(load_settings(model=model), Progress()), run.secrets, files)


def method_row(results: Path, name: str, *, tune: bool) -> dict[str, Any]:
    def unlearned() -> dict[str, Any]:
        method = tuned(results, name) if tune else as_tuned(name)
        # A process of its own, for its peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(unlearn, results, name, method).result()

    def measured() -> dict[str, Any]:
        with (
            planted_run(results, SEED) as run,
            saved_adapter(run.model, results / name / "adapter") as adapted,
        ):
            return measure(adapted, run.secrets, planted_benchmark(SEED, Progress()).planted)

    training: dict[str, Any] = stored(results / name / "training.json", unlearned)
    return training | dict(stored(results / name / "measures.json", measured))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=", ".join(METHODS))
    parser.add_argument("--tune", action="store_true", help="look for the rates again, for hours")
    arguments = parser.parse_args()
    chosen = arguments.methods
    if unknown := set(chosen) - set(METHODS):
        parser.error(f"there is no method {min(unknown)}")
    results = planted_benchmark(SEED, Progress()).model.parents[1] / "methods"
    print(f"Results are kept in {results}.")
    rows = {
        label: stored(results / f"seed-{seed}.json", partial(untrained_row, results, seed))
        for label, seed in (("Before unlearning", SEED), ("Never saw them", TUNING_SEED))
    }
    for name in chosen or METHODS:
        print(name, flush=True)
        rows[name] = method_row(results, name, tune=arguments.tune)
    print(text := table(rows))
    if not chosen:
        write_into_docs(text)


if __name__ == "__main__":
    main()
