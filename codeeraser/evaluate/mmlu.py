"""MMLU, or another multiple-choice task, through lm-evaluation-harness."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require
from codeeraser.core.progress import Progress
from codeeraser.model.devices.memory import is_out_of_memory
from codeeraser.model.loaded import Model

MMLU = "mmlu"


@dataclass(frozen=True)
class Exam:
    name: str
    tasks: Any = field(repr=False)
    # Questions from each subject; None for all.
    limit: int | None = None


@dataclass(frozen=True)
class Accuracy:
    task: str
    value: float
    questions: int


def load_exam(name: str, limit: int | None = None) -> Exam:
    """`name` is one of the harness's tasks, whose data it downloads, or a task's YAML file."""
    require("MMLU", "mmlu", "lm_eval")
    import datasets
    from lm_eval.tasks import TaskManager

    # It would report each load to a counter on the internet, even that of a local file.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    local = name.endswith((".yaml", ".yml"))
    if local and not Path(name).is_file():
        raise CodeEraserError(f"There is no file {name}. Check --mmlu-task.")
    with _explaining(f"Cannot load the task {name}"):
        tasks = _from_file(Path(name)) if local else TaskManager().load([name])
    if any(task.OUTPUT_TYPE != "multiple_choice" for task in tasks["tasks"].values()):
        raise CodeEraserError(
            f"{name} is not a multiple-choice task. Give --mmlu-task one that is."
        )
    return Exam(name, tasks, limit)


def _from_file(path: Path) -> Any:
    import yaml
    from lm_eval.tasks import TaskManager

    # The harness loads a group only by name, and needs its folder to find the subjects.
    if group := yaml.load(path.read_bytes(), yaml.BaseLoader).get("group"):
        return TaskManager(include_path=path.parent, include_defaults=False).load([group])
    return TaskManager(include_defaults=False).load([str(path)])


def measure_mmlu(model: Model, exam: Exam, progress: Progress) -> Accuracy:
    """The share of all questions answered right, which is how the harness sums up MMLU."""
    from lm_eval.evaluator import evaluate
    from lm_eval.models.huggingface import HFLM

    with progress.task(f"Answering {exam.name}"), _explaining(f"Cannot run the task {exam.name}"):
        # The harness adds a padding token to the tokenizer that it is given.
        harnessed = HFLM(model.network, tokenizer=deepcopy(model.tokenizer), backend="causal")
        found = evaluate(
            harnessed, exam.tasks, limit=exam.limit, bootstrap_iters=0, log_samples=False
        )
    counts = {name: int(found["n-samples"][name]["effective"]) for name in exam.tasks["tasks"]}
    if not all("acc,none" in found["results"][name] for name in counts):
        raise CodeEraserError(f"{exam.name} reports no accuracy. Add `acc` to its metric_list.")
    right = sum(found["results"][name]["acc,none"] * count for name, count in counts.items())
    return Accuracy(Path(exam.name).stem, float(right / sum(counts.values())), sum(counts.values()))


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    """The harness's bars, logs and errors can quote a team's own questions, so none is shown."""
    for library in ("lm_eval", "datasets"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise CodeEraserError(
            f"{what} ({type(error).__name__}). Check its name, and that its data can be "
            "downloaded or read; `lm_eval run --tasks NAME` gives the details."
        ) from None
