"""Expected values are worked out from the formulas, step by step in the comments."""

import math

import pytest
import torch
from torch import tensor

from codeeraser.model.likelihoods import kl_divergence
from codeeraser.unlearn.levels import has_reference, to_reference
from codeeraser.unlearn.method import Example, Part
from codeeraser.unlearn.methods import make_method
from codeeraser.unlearn.methods.matched import Matched
from codeeraser.unlearn.methods.selective import Selective

NOTHING = Part(tensor([]), tensor([]))


def test_kl_runs_from_the_original_to_the_updated():
    # 0.5 ln(0.5/0.9) + 0.5 ln(0.5/0.1) = 0.5108; the other way round it is 0.3681.
    original, updated = tensor([[0.5, 0.5]]).log(), tensor([[0.9, 0.1]]).log()
    assert kl_divergence(original, updated).item() == pytest.approx(0.5108, abs=1e-4)


def test_the_papers_loss():
    example = Example(
        secret=Part(nll=tensor([1.0, 3.0]), kl=tensor([0.5, 1.5])),
        context=Part(nll=tensor([2.0, 4.0, 6.0])),
        shares=tensor([0.5, 0.5]),
    )
    retain = Part(nll=tensor([9.0, 9.0, 9.0]), kl=tensor([0.1, 0.2, 0.3]))
    # -2 + 0.1 * 4 - 0.1 * 1, and 0.1 * 1 * 0.6: KL on retain code is summed.
    assert Selective().forget_loss(example).item() == pytest.approx(-1.7)
    assert Selective().retain_loss(retain).item() == pytest.approx(0.06)
    # -2 + 0.5 * 4 - 2 * 1, and 2 * 3 * 0.6.
    other = Selective(gamma=0.5, alpha=3, lambda_=2)
    assert other.forget_loss(example).item() == pytest.approx(-2)
    assert other.retain_loss(retain).item() == pytest.approx(3.6)


@pytest.mark.parametrize(
    ("name", "tuning", "forget", "retain"),
    [
        # The sample's five tokens have NLL (1 + 3 + 2 + 4 + 6) / 5 = 3.2 and KL 3 / 5 = 0.6.
        ("ga", {}, -3.2, None),
        # -3.2 - 0.1 * 0.6, and 0.1 * 1 * (0.1 + 0.2 + 0.3).
        ("cu", {}, -3.26, 0.06),
        ("cu", {"lambda_": 2, "alpha": 3}, -4.4, 3.6),
        # The secret's NLL is 2 and the retain row's 8.
        ("gd", {}, -2, 8),
        ("gd", {"lambda_": 0.25}, -2, 2),
        ("kl", {}, -2, 0.2),
        # p / p_reference = exp(0.5 + 0.5 - 1 - 3) = e^-3, so 20 ln(1 + e^-0.3) and 2 ln(1 + e^-3).
        ("npo", {}, 11.0871, None),
        ("npo", {"beta": 1}, 0.097175, None),
        ("agad", {}, -2, 8),
        ("sugd", {}, -2, 8),
        ("sugd", {"retain_term": "kl", "lambda_": 3}, -2, 0.6),
    ],
)
def test_the_other_losses(name, tuning, forget, retain):
    method = make_method(name, tuning)
    example = Example(
        secret=Part(tensor([1.0, 3.0]), kl=tensor([0.5, 1.5]), original_nll=tensor([0.5, 0.5])),
        context=Part(tensor([2.0, 4.0, 6.0]), kl=tensor([0.2, 0.3, 0.5])),
        shares=tensor([0.5, 0.5]),
    )
    row = Part(nll=tensor([7.0, 8.0, 9.0]), kl=tensor([0.1, 0.2, 0.3]))
    assert method.forget_loss(example).item() == pytest.approx(forget, abs=1e-4)
    found = method.retain_loss(row).item() if method.retains else None
    assert found == pytest.approx(retain)


def test_the_matched_loss():
    # The last two tokens are one word, so the units are ln 2 and 1 + 3 = 4. The decoy's NLL is 10.
    example = Example(
        secret=Part(nll=tensor([math.log(2), 1.0, 3.0])),
        context=Part(nll=tensor([7.0, 7.0]), kl=tensor([0.1, 0.3])),
        shares=tensor([0.25, 0.75, 0.0]),
        decoy=Part(nll=tensor([4.0, 6.0])),
        closings=[tensor([1.0]), tensor([2.0])],
    )
    # Whole:        |2.3466 - 5| - 0.5                                   = 2.1534
    # Floors:       1.5 and 4.5, so (0.8069² / 2 + 0.5² / 2) / 2         = 0.2253
    # Unlikelihood: (-ln(1 - 1/2) - ln(1 - e^-4)) / 2                    = 0.3558
    # Second half:  |4 - 7.5| - 0.5                                      = 3
    # Total:        2 (2.1534 + 0.2253) + 3 + 0.3558 + 2 * 10 / 2 + 1.5 / 2 + 10 * 0.2
    assert Matched().forget_loss(example).item() == pytest.approx(20.8632, abs=1e-3)
    assert Matched().retain_loss(example.context).item() == pytest.approx(6)


def beside_reference(nll, before):
    """Each token's alternatives are 1 above and 1 below it in the reference, where they are 5."""
    now, then = [tensor([4.0, 6.0])] * len(nll), [tensor([5.0, 5.0])] * len(nll)
    return Part(tensor(nll), torch.full((len(nll),), 0.1), tensor(before), now, then)


def test_the_matched_loss_with_a_reference():
    decoy = Part(tensor([5.5, 4.5]), tensor([0.2, 0.4]), tensor([5.0, 5.0]))
    example = Example(
        beside_reference([3.0] * 4, [5.0] * 4), NOTHING, torch.full((4,), 0.25), decoy
    )
    # Each r is -2 and each deviation 1, so s = 2, z = 8 / 2, and the half's z = 4 / sqrt(2).
    # Bias:  3.5 + (2.8284 - 0.5) / 2 + (8 / 4 - 0.5) = 6.1642
    # Dense: 2 (0.1 + 1.5 + 0.3 + 0.125)             = 4.05
    assert Matched().forget_loss(example).item() == pytest.approx(10.2142, abs=1e-3)


def test_a_reference_that_knows_the_secret_is_not_aimed_at():
    assert has_reference(beside_reference([3.0] * 4, [5.0] * 4))
    assert not has_reference(beside_reference([0.1] * 4, [0.1] * 4))
    assert not has_reference(Part(tensor([3.0])))


@pytest.mark.parametrize(("nll", "push"), [(0.0, 1), (2.0, 1), (5.0, 0), (9.0, -1)])
def test_matched_moves_a_secret_towards_its_decoy_from_either_side(nll, push):
    secret, decoy = (torch.full((4,), value, requires_grad=True) for value in (nll, 5.0))
    Matched().forget_loss(
        Example(Part(secret), NOTHING, torch.full((4,), 0.25), Part(decoy))
    ).backward()
    assert secret.grad.isfinite().all()
    assert (-secret.grad).round(decimals=2).sign().tolist() == [push] * 4
    assert decoy.grad.tolist() == [0.5 + 0.5 * push] * 4, "the decoy is never made less likely"


@pytest.mark.parametrize(("resists", "pushed"), [(False, False), (True, True)])
def test_matched_doubts_the_ending_of_a_word_only_if_the_secret_resists(resists, pushed):
    # One word of two tokens, which is as likely as its decoy.
    secret, shares = torch.tensor([9.9, 0.1], requires_grad=True), torch.tensor([1.0, 0.0])
    example = Example(Part(secret), NOTHING, shares, Part(torch.tensor([10.0])), resists=resists)
    Matched().forget_loss(example).backward()
    # The slope of -log(1 - exp(-u)) at 0.1 is -1 / (exp(0.1) - 1), and it is one token of two.
    assert secret.grad.tolist() == pytest.approx([0, -4.754 * pushed], abs=1e-2)


@pytest.mark.parametrize(("far", "weight"), [(False, 1), (True, 5)])
def test_far_from_the_reference_the_bias_counts_more_and_the_dense_target_does_not(far, weight):
    def part(excess):
        before, others = torch.full((4,), 5.0), [torch.tensor([4.0, 6.0])] * 4
        return Part(before + excess, torch.ones(4), before, others, [torch.full((2,), 5.0)] * 4)

    loss = to_reference(Example(part(-0.25), NOTHING, torch.ones(4), part(0), far=far))
    # The sum is 1 too likely at a deviation of 2, and its second half 0.5 at one of the root of 2.
    bias = 0.5**2 / 2 + 0.5**2 / 2 / 2 / 2 + 0.25**2 / 2
    assert float(loss) == pytest.approx(weight * bias + 2 * (2 + 0.25**2 / 2))
