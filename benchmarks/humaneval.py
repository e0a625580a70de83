"""HumanEval before and after the default erasure, on SmolLM2-360M with 16 planted secrets.

    python -m benchmarks.humaneval

It runs the code that the model writes, and goes on where it was stopped.
"""

import json
import subprocess
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.planted import Planted, planted_benchmark
from benchmarks.stored import stored
from codeeraser.core.settings import load_settings
from codeeraser.evaluate import humaneval
from codeeraser.evaluate.humaneval import Problem, ProblemResult
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.model.loaded import Model
from codeeraser.model.loader import load_model
from codeeraser.unlearn.schedule import chunks
from codeeraser_cli.render.progress import terminal_progress

BASE = "HuggingFaceTB/SmolLM2-360M"
_PROBLEMS_AT_ONCE = 82


def erase(planted: Planted, folder: Path) -> Any:
    places = "--model", planted.model, "--state", folder / "state", "--out", folder / "adapter"
    command = [sys.executable, "-m", "codeeraser_cli", "erase", *places, "--format", "json"]
    ran = subprocess.run(command, cwd=planted.repository, stdout=subprocess.PIPE, check=True)
    return json.loads(ran.stdout)


def answer(model: Model, folder: Path) -> list[ProblemResult]:
    def run(problems: list[Problem]) -> list[dict[str, Any]]:
        found = humaneval.run_humaneval(
            model, problems, run_code=True, progress=terminal_progress()
        )
        return list(map(asdict, found))

    return [
        ProblemResult(**result)
        for index, part in enumerate(chunks(humaneval.load_problems(), _PROBLEMS_AT_ONCE))
        for result in stored(folder / f"{index}.json", partial(run, part))
    ]


def main() -> None:
    planted = planted_benchmark(1, terminal_progress(), BASE)
    folder = planted.model.parent
    erased = stored(folder / "erased.json", partial(erase, planted, folder))
    model = load_model(load_settings(folder, model=str(planted.model)), terminal_progress())
    before = answer(model, folder / "humaneval-before")
    with saved_adapter(model, folder / "adapter") as adapted:
        after = answer(adapted, folder / "humaneval-after")
    print(f"{sum(f['status'] == 'erased' for f in erased['findings'])} erased; {erased['gate']}")
    for name, results in (("before", before), ("after", after)):
        print(name, f"{sum(r.passed for r in results)} passed;", humaneval.summarize(results))
    print(humaneval.compare(before, after))


if __name__ == "__main__":
    main()
