"""Expected values are worked out from the formulas, step by step in the comments."""

import pytest
import torch
from torch import tensor
from torch.nn import Parameter

from codeeraser.model.network.logits import kl_divergence
from codeeraser.unlearn.method import Example, Part
from codeeraser.unlearn.methods import make_method
from codeeraser.unlearn.methods.matched import Matched, follows_reference, to_reference
from codeeraser.unlearn.methods.selective import Selective
from codeeraser.unlearn.whitening import WhitenedAdam, Whitening

NOTHING = Part(tensor([]), tensor([]))


def test_kl_runs_from_the_original_to_the_updated():
    # 0.5 ln(0.5/0.9) + 0.5 ln(0.5/0.1) = 0.5108; the other way round it is 0.3681.
    original, updated = tensor([[0.5, 0.5]]).log(), tensor([[0.9, 0.1]]).log()
    assert kl_divergence(original, updated).item() == pytest.approx(0.5108, abs=1e-4)


def test_the_papers_loss():
    example = Example(
        secret=Part(nll=tensor([1.0, 3.0]), kl=tensor([0.5, 1.5])),
        context=Part(nll=tensor([2.0, 4.0, 6.0])),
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
    )
    row = Part(nll=tensor([7.0, 8.0, 9.0]), kl=tensor([0.1, 0.2, 0.3]))
    assert method.forget_loss(example).item() == pytest.approx(forget, abs=1e-4)
    found = method.retain_loss(row).item() if method.retains else None
    assert found == pytest.approx(retain)


def test_the_matched_loss_without_a_reference():
    # Each token's alternatives have a mean of 6 and a variance of 1.
    secret = Part(
        tensor([5.0] * 4),
        alternative_nll=[tensor([5.0, 7.0])] * 4,
        rival_nll=tensor([1.0, 4.0, 4.5, 6.0]),
    )
    context = Part(tensor([7.0, 7.0]), kl=tensor([0.1, 0.3]))
    # Short of 30 bits:  (20.794 - 20) / 2       = 0.397
    # Gap:               (4 - 2) / 2             = 1
    # Leads:             (0 + 0 + 0.5 + 2) / 2   = 1.25
    # Context:                                     0.2
    assert Matched().forget_loss(Example(secret, context)).item() == pytest.approx(2.847, abs=1e-3)


def beside_reference(nll, before):
    """Each token's alternatives have an NLL of 5 in the reference."""
    now, then = [tensor([4.0, 6.0])] * len(nll), [tensor([5.0, 5.0])] * len(nll)
    rivals = torch.zeros(len(nll))
    return Part(tensor(nll), torch.full((len(nll),), 0.1), tensor(before), now, then, rivals)


@pytest.mark.parametrize(
    ("nll", "fair", "loss"),
    [
        # Each r is -2, so its distance is 0.1 + 1.5 * 2 * 2 / 2 = 3.1. Its gap is 2 by token,
        # which adds 5 * 0.3 * (2 - 0.15) = 2.775.
        (3.0, True, 3.1 + 2.775),
        (3.0, False, 3.1 + 0.4875),
        # At a distance of 0.1 it is nearer than the decoy, and is drawn no nearer.
        (5.0, True, 0.4875),
    ],
)
def test_the_matched_loss_with_a_reference(nll, fair, loss):
    # Each r is ±0.5, so its distance is 0.3 + 1.5 * 0.5 * 0.5 / 2 = 0.4875.
    decoy = Part(tensor([5.5, 4.5]), tensor([0.2, 0.4]), tensor([5.0, 5.0]))
    example = Example(beside_reference([nll] * 5, [5.0] * 5), NOTHING, decoy, fair)
    assert Matched().forget_loss(example).item() == pytest.approx(loss, abs=1e-3)


def test_prose_keeps_only_as_many_top_choices_as_the_reference_has():
    nll = tensor([0.5, 0.1, 9.0, 0.3], requires_grad=True)
    secret = Part(nll, torch.zeros(4), nll.detach(), rival_nll=torch.ones(4), original_hits=1)
    decoy = Part(tensor([5.0]), tensor([0.0]), tensor([5.0]))
    # Each 1 + lead is 1.5, 1.9, 0 and 1.7, and the greatest is left out: 3.2 / 2.
    (loss := to_reference(secret, decoy, fair=False)).backward()
    assert loss.item() == pytest.approx(1.6)
    assert nll.grad.sign().tolist() == [-1, 0, 0, -1]


@pytest.mark.parametrize(
    ("before", "traits", "follows"),
    [
        ([5.0] * 4, {}, True),
        # Far likelier than its alternatives, and then too easy to guess.
        ([4.0] * 4, {}, False),
        ([5.0] * 2, {}, False),
        ([0.1] * 4, {"precaution": True}, True),
        ([4.0] * 8, {"fair": False}, True),
        ([0.1] * 6 + [20.0] * 2, {"fair": False}, False),
    ],
)
def test_a_reference_that_would_not_pass_the_gate_is_not_aimed_at(before, traits, follows):
    example = Example(beside_reference([0.1] * len(before), before), NOTHING, NOTHING, **traits)
    assert follows_reference(example) == follows


@pytest.mark.parametrize(("nll", "push"), [(0.0, 1), (7.0, 1), (9.0, 0), (12.0, -1)])
def test_matched_moves_a_secret_towards_its_alternatives_from_either_side(nll, push):
    secret, others = torch.full((4,), nll, requires_grad=True), [tensor([8.0, 10.0])] * 4
    part = Part(secret, alternative_nll=others, rival_nll=torch.ones(4))
    Matched().forget_loss(Example(part, NOTHING)).backward()
    assert (-secret.grad).round(decimals=2).sign().tolist() == [push] * 4


@pytest.mark.parametrize("by", [0.01, -0.02])
def test_a_step_can_be_sized_by_what_it_does_to_the_loss(by):
    torch.manual_seed(0)
    a, b, x = Parameter(torch.randn(2, 8)), Parameter(torch.randn(3, 2)), torch.randn(40, 8)
    (before := (b @ a @ x[0]).sum()).backward()
    WhitenedAdam({a: Whitening.of(x.T @ x), b: None}).step(1, by=by)
    assert (before - (b @ a @ x[0]).sum()).item() == pytest.approx(by, rel=0.02)
