import json
from pathlib import Path

import pytest

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.evaluate.mmlu import Accuracy, load_exam, measure_mmlu
from codeeraser.model.adapters.attached import new_adapter
from tests.evaluate.exams import write_exam

pytestmark = pytest.mark.slow


def test_the_harness_marks_a_local_task_with_and_without_an_adapter(memorizer, tmp_path, capfd):
    exam = load_exam(write_exam(tmp_path))
    assert measure_mmlu(memorizer, exam, Progress()) == Accuracy("exam", 0.75, 4)
    with new_adapter(memorizer, seed=0) as adapted:
        assert measure_mmlu(adapted, exam, Progress()) == Accuracy("exam", 0.75, 4)
    assert measure_mmlu(memorizer, load_exam(exam.name, limit=2), Progress()) == Accuracy(
        "exam", 1, 2
    )
    assert capfd.readouterr() == ("", "")


def test_a_task_that_cannot_serve_is_explained(tmp_path):
    with pytest.raises(CodeEraserError, match="no file"):
        load_exam(str(tmp_path / "missing.yaml"))
    with pytest.raises(CodeEraserError, match="not a multiple-choice"):
        load_exam(write_exam(tmp_path, output_type="loglikelihood"))
    with pytest.raises(CodeEraserError, match="Cannot load the task"):
        load_exam(write_exam(tmp_path, test_split="absent"))


def test_subjects_are_weighted_by_their_size(memorizer, tmp_path):
    whole = json.loads(Path(write_exam(tmp_path)).read_text())
    subjects = [whole, whole | {"task": "short", "test_split": "short"}]
    (tmp_path / "short.jsonl").write_text((tmp_path / "exam.jsonl").read_text().splitlines()[-1])
    whole["dataset_kwargs"]["data_files"]["short"] = str(tmp_path / "short.jsonl")
    (tmp_path / "both.yaml").write_text(json.dumps({"group": "both", "task": subjects}))
    exam = load_exam(str(tmp_path / "both.yaml"))
    assert measure_mmlu(memorizer, exam, Progress()) == Accuracy("both", 3 / 5, 5)
