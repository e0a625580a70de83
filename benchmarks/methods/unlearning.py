"""Running a method as its paper does, and finding the learning rate that suits it."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from benchmarks.planted import PLANTED, planted_benchmark
from benchmarks.stored import stored
from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.policies import GATE, THRESHOLDS
from codeeraser.audit.utility import measure_utility
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.jobs.run import Run, open_run
from codeeraser.model.adapters.attached import new_adapter, save_adapter
from codeeraser.model.corpus import HeldOut
from codeeraser.model.loaded import Model
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.methods import METHODS
from codeeraser.unlearn.methods.agad import Alternating
from codeeraser.unlearn.methods.matched import Matched
from codeeraser.unlearn.methods.sugd import Sequential
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.stopping_rule import Watch
from codeeraser.unlearn.trainer import State, Trainer

TUNING_SEED, SEED = 0, 1
RATES = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3)
# What `tuned` chose for each of the papers' methods, and where its walk begins.
_FIRST_RATE = 3e-4
# A round is an epoch, but a whole pass of the algorithm for these two.
_MOST_ROUNDS = {Alternating: 5, Sequential: 2}
_MOST_EPOCHS = 30


@contextmanager
def planted_run(results: Path, seed: int) -> Iterator[Run]:
    planted = planted_benchmark(seed, Progress())
    flags = {"model": str(planted.model), "state": results / "state"}
    paths = [planted.repository / path for path in PLANTED]
    with open_run(paths, load_settings(planted.repository, **flags), Progress()) as run:
        yield run


def train(run: Run, student: Model, method: Method, every: int) -> dict[str, Any]:
    """On each `every`th secret and retain row, with no mending of damage. The default method
    stops by the quick look of the full gate, and the others at the first paper's thresholds.
    """
    corpus = run.corpus(with_numbers=not method.uses_decoys)
    policy = GATE if method.uses_decoys else THRESHOLDS
    targets = [Target([piece]) for s in run.secrets[::every] for piece in pieces_to_check(s)]
    state, began = State(failing=[*range(len(targets))]), time.process_time()
    corpus = replace(corpus, retain=corpus.retain[::every])
    trainer = Trainer(Recipe(method), corpus, run.progress, 10_000, state)
    for number in range(_MOST_ROUNDS.get(type(method), _MOST_EPOCHS)):
        trainer.train_round(student, targets, new=True)
        state.retain_weights.append(1)
        watch = Watch()
        watch.look(Audit(student, policy, run.thresholds, run.progress, str(number)), targets)
        state.failing = watch.failing(targets)
        if not state.failing:
            break
    return {
        "rate": state.rate,
        "finished": not state.failing,
        "steps": len(state.losses),
        "seconds": time.process_time() - began,
        "peak_bytes": _peak_bytes(student),
    }


def _peak_bytes(model: Model) -> int:
    """On a CPU it is Linux's own figure. That of `getrusage` includes what the parent once held."""
    if model.device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def unlearn(results: Path, name: str, method: Method) -> dict[str, Any]:
    with planted_run(results, SEED) as run, new_adapter(run.model, 0) as student:
        outcome = train(run, student, method, every=1)
        save_adapter(student, results / name / "adapter")
    return outcome


def as_tuned(name: str) -> Method:
    return Matched() if name == "matched" else METHODS[name](_FIRST_RATE)


def tuned(results: Path, name: str) -> Method:
    """With the rates that finish with the lowest perplexity, on four secrets of another set."""
    # The two passes of SUGD are only 10 epochs, so the walk would force a ruinous rate on it.
    if name in ("matched", "sugd"):
        return as_tuned(name)
    if name != "agad":
        return _walk(results / name / "tuning", METHODS[name], _FIRST_RATE)
    # First with the thesis's ratio between the two phases, then annealing's rate by itself.
    first = _walk(
        results / name / "tuning", lambda r: Alternating(r, annealing_rate=2 * r), _FIRST_RATE
    )
    return _walk(
        results / name / "tuning-annealing", lambda r: replace(first, annealing_rate=r), RATES[0]
    )


def _walk(stem: Path, method_at: Callable[[float], Method], start: float) -> Method:
    """Along the grid, for as long as a neighbour does better."""

    def attempt(rate: float) -> dict[str, Any]:
        with planted_run(stem.parents[1], TUNING_SEED) as run, new_adapter(run.model, 0) as student:
            outcome = train(run, student, method_at(rate), every=4)
            utility = measure_utility(
                student, HeldOut(run.corpus().held_out.first(12)), run.progress
            )
        return outcome | {"damage": utility.damage}

    def cost(index: int) -> float:
        if index not in range(len(RATES)):
            return math.inf
        found = stored(Path(f"{stem}-{RATES[index]}.json"), lambda: attempt(RATES[index]))
        return float(found["damage"]) if found["finished"] else math.inf

    first = RATES.index(start)
    at = next((index for index in range(first, len(RATES)) if cost(index) < math.inf), None)
    if at is None:
        raise SystemExit(f"{stem.parent.name} finishes at no rate from {start} to {RATES[-1]}.")
    while cost(at - 1) < cost(at):
        at -= 1
    while at >= first and cost(at + 1) < cost(at):
        at += 1
    return method_at(RATES[at])
