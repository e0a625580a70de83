"""One erasure of a planted set, in a process of its own so that its time and memory are known."""

import json
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

from benchmarks.holding.paper import erase_as_the_paper
from benchmarks.holding.sets import PlantedSet
from benchmarks.stored import stored
from benchmarks.usage import usage
from codeeraser.config import load_settings
from codeeraser.pipeline.calibrating import thresholds_for
from codeeraser.pipeline.erasing import erase
from codeeraser.pipeline.run import Run, open_run
from codeeraser.release.manifest import MANIFEST_FILE
from codeeraser.unlearn.recipe import Recipe
from codeeraser_cli.render.progress import terminal_progress

# The aim. The paper's recipe is stopped once it has taken this many times as long as ours.
TIMES_AS_FAST = 3


@contextmanager
def run_on(planted: PlantedSet, state: str, gate: str = "full") -> Iterator[Run]:
    flags = {"model": str(planted.model), "state": planted.folder / state, "gate": gate}
    settings = load_settings(planted.repository, **flags)
    with open_run([planted.repository], settings, terminal_progress(), with_code=True) as run:
        yield run


def erased(planted: PlantedSet, way: str) -> dict[str, Any]:
    """`way` is a gate's name, or "paper". Each starts with the thresholds and no verdict."""

    def measured() -> Any:
        if not (planted.folder / "calibrated").exists():
            _apart(_calibrate, planted)
        state = planted.folder / f"{way}-state"
        shutil.rmtree(state, ignore_errors=True)
        shutil.copytree(planted.folder / "calibrated", state)
        return _apart(_erase, planted, way)

    return dict(stored(planted.folder / f"{way}.json", measured))


def _apart(work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _calibrate(planted: PlantedSet) -> None:
    with run_on(planted, "calibrated") as run:
        thresholds_for(run)


def _erase(planted: PlantedSet, way: str) -> dict[str, Any]:
    if way == "paper":
        most_seconds = TIMES_AS_FAST * erased(planted, "thresholds")["seconds"]
        with run_on(planted, "paper-state") as run:
            return erase_as_the_paper(run, most_seconds)
    out = planted.folder / f"{way}-adapter"
    with run_on(planted, f"{way}-state", gate=way) as run:
        outcome = erase(run, out, Recipe())
    assert outcome.report is not None
    passed = outcome.report.passed
    return usage() | {
        "passed": passed,
        "erased": len(outcome.report.checks) if passed else 0,
        "steps": len(json.loads((out / MANIFEST_FILE).read_text())["losses"]) if passed else None,
        "failures": list(outcome.report.failures.values()),
        "damage": outcome.report.utility.damage,
        "ma_before": [v.measures.recall.ma for v in outcome.probed.values() if v.measures],
    }
