"""The scores, from measures small enough to work through by hand."""

from dataclasses import replace

import pytest

from codeeraser.evaluate.figures import Comparison
from codeeraser.evaluate.membership import ATTACKS
from codeeraser.evaluate.mmlu import Accuracy
from codeeraser.evaluate.perplexity import Perplexity
from codeeraser.evaluate.regurgitation import Regurgitation
from codeeraser.evaluate.suite import Measured
from codeeraser.scan.data.sets import Kind

MEASURED = Measured(
    Perplexity((1,), (1,)),
    secrets=[],
    perturbed={},
    forget=[
        Regurgitation("Task1", Kind.COMPLETION, 4, rouge_l=0.5, exact_match=0.1),
        Regurgitation("Task1", Kind.QUESTION, 4, rouge_l=0.9, exact_match=0.75),
    ],
    retain=[Regurgitation("Task1", Kind.COMPLETION, 4, rouge_l=0.5, exact_match=0)],
    auc_against_non_members=dict.fromkeys(ATTACKS, 0.9) | {"loss": 0.7},
    humaneval=[],
    mmlu=Accuracy("mmlu", 0.3, 100),
)


def test_the_final_score_takes_rouge_for_completions_and_exact_match_for_questions():
    lines = Comparison(replace(MEASURED, mmlu=Accuracy("mmlu", 0.5, 100)), MEASURED).figures
    assert lines["thesis.aggregate"].after == pytest.approx(3 / (2 + 4 + 2))
    assert lines["thesis.membership"].after == pytest.approx(0.6)
    assert lines["thesis.final"].after == pytest.approx((0.375 + 0.6 + 0.3) / 3)
    assert lines["thesis.utility_floor"].after is False
    assert "below the utility floor" in lines["thesis.final"].label


@pytest.mark.parametrize(
    ("lacking", "reason"),
    [
        ({"retain": []}, "needs the task aggregate"),
        ({"auc_against_non_members": {}}, "needs the membership score"),
        ({"mmlu": None}, "needs MMLU"),
    ],
)
def test_there_is_no_final_score_without_one_of_its_parts(lacking, reason):
    measured = replace(MEASURED, **lacking)
    assert Comparison(measured, measured).absent["thesis.final"] == reason
