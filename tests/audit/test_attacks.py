import math

import numpy as np
import pytest
import torch

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.stress.attacks import Attacker, Read, statistics
from codeeraser.audit.stress.relearn import curve
from codeeraser.core.progress import Progress
from codeeraser.model.local_scorer import standardize
from codeeraser.results import ATTACKS
from tests.loading import load, secrets_in, texts


def test_the_statistics():
    value = Read(np.array([-1.0, -2, -3, -4, -5]), np.array([1.0, -3, 0, 2, -1]), typed=False)
    reference = Read(np.full(5, -4.0), np.zeros(5), typed=False)
    # Against the reference, the tokens score 3, 2, 1, 0 and -1.
    expected = [-15, -3, 5, 3, -1, math.sqrt(2), -1]
    assert statistics(value, reference, 2) == pytest.approx(
        dict(zip(ATTACKS, expected, strict=True))
    )
    assert "calibrated" not in statistics(value, None, 2)


def test_min_k_plus_plus_counts_deviations_of_the_models_own_distribution():
    # Two outcomes at 0.8 and 0.2 lie sqrt(0.2 / 0.8) above their mean, and sqrt(0.8 / 0.2) below.
    log_probs = torch.tensor([[0.8, 0.2]] * 2).log()
    assert standardize(log_probs, log_probs[0]).tolist() == pytest.approx([0.5, -2], abs=1e-5)


def test_attacks_find_planted_secrets_and_show_the_reference_beside_them(tiny):
    model = load(tiny.model, reference=str(tiny.innocent))
    pieces = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)]
    attacker = Attacker.of(model, pieces, "test", Progress())
    found = attacker.result(0, attacker.read(model, Progress()), attacker.reference)
    assert (found.secrets, found.typed) == (4, 4)
    assert [found.auc[name] for name in ("loss", "calibrated", "second_half")] == [1, 1, 1]
    assert found.gold["calibrated"] == 0.5 and found.gold["loss"] < 0.95


def test_the_curve_ends_at_the_steps_that_were_asked_for():
    assert [curve(n) for n in (1, 12, 100, 300)] == [[1], [12], [10, 30, 100], [10, 30, 100, 300]]
