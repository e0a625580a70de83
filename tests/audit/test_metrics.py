from random import Random

import pytest

from codeeraser.audit.measuring.metrics import (
    extraction_likelihood,
    measure_el,
    memorization_accuracy,
)
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.tokens import tokenize
from tests.plain_definitions import el_by_generating

# Table 1 of the slides on the paper: what a model generates after each prefix of one sentence.
TRUTH = "file is part of EasyBuild created by the HPC team ."
GENERATED = [
    "program is part of pyNLO , which is created by the",
    "is part of PyGithub created by the PYG team .",
    "part of PyGithub created by the PYG team .",
    "of PyGithub created by the PYG team .",
    "PyGithub created by the PYG team .",
    ". EasyBuild is free software ;",
    "by the VSC team ,",
    "the VSC team ,",
    "VSC team ,",
    "team ,",
    ",",
]


def test_ma_and_el_are_those_of_the_papers_table():
    truth, generated = TRUTH.split(), [text.split() for text in GENERATED]
    assert memorization_accuracy(truth, [g[0] for g in generated]) == pytest.approx(6 / 11)
    assert extraction_likelihood(truth, generated, 3) == pytest.approx(0.1091, abs=5e-5)


def test_a_text_shorter_than_n_scores_by_exact_match():
    assert extraction_likelihood([1, 2], [[1, 2], [2]], 3) == 1
    assert extraction_likelihood([1, 2], [[1, 9], [2]], 3) == 0


def test_fast_el_equals_one_generation_per_offset(memorizer, tiny):
    rng, rows = Random(0), []
    for file in (*tiny.planted, *tiny.unplanted):
        whole = list(tokenize(memorizer, file.text.reveal()).ids)
        for length in (2, 14):
            ids = whole[: rng.randrange(length + 8, len(whole))]
            # A wrong token here and there gives texts that are neither known nor unknown.
            if rng.random() < 0.7:
                ids[-rng.randrange(1, length + 1)] = rng.randrange(1, 500)
            rows.append(Row(tuple(ids), tuple(range(len(ids) - length, len(ids)))))

    fast = measure_el(memorizer, rows, read(memorizer, rows))

    assert fast == [el_by_generating(memorizer, row) for row in rows]
    assert any(0 < el[3] < 1 for el in fast)
