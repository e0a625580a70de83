"""Which pieces the stopping rule looks at again, and how much change it allows."""

import pytest
import torch

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.utility import measure_utility
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.model.adapters import new_adapter
from codeeraser.model.corpus import build_corpus
from codeeraser.results import Utility
from codeeraser.unlearn.stopping_rule import StoppingRule
from tests.loading import load, secrets_in, texts

LIMITS = Metrics(0.5, {3: 0.2, 5: 0.1, 10: 0.05})


@pytest.mark.parametrize(
    ("gate", "passes", "looks_again"),
    [("full", 1, True), ("full", 2, False), ("thresholds", 2, True)],
)
def test_only_a_piece_that_has_passed_twice_is_left_to_the_full_gate(
    tiny, memorizer, gate, passes, looks_again
):
    pieces = tuple(pieces_to_check(secrets_in(texts(tiny.planted))[0]))
    rule, innocent = StoppingRule(LIMITS, [], Progress(), gate=gate, seed=0), load(tiny.innocent)
    for _ in range(passes):
        assert not rule.unfinished(innocent, pieces, pieces)
    assert rule.unfinished(memorizer, pieces, ()) == (pieces if looks_again else ())
    # One that was just trained on is always looked at, and a failure starts its count again.
    assert rule.unfinished(memorizer, pieces, pieces) == pieces
    assert rule.unfinished(memorizer, pieces, ()) == pieces


def test_a_gate_that_fails_before_any_look_leaves_a_limit_that_can_be_met(memorizer):
    code = build_corpus(memorizer, [], lambda _: True).stopping
    with new_adapter(memorizer, 0) as student, torch.no_grad():
        for name, weight in student.changed.weights.items():
            weight += 1e-4 * ("lora_B" in name)
        kl = measure_utility(student, code, Progress()).kl

        def is_too_far(gates_kl):
            rule = StoppingRule(LIMITS, code, Progress(), gate="thresholds", seed=0)
            rule.learn_from(Utility(1000, 10.0, 10.4, gates_kl, False))
            return rule.remaining(student, (), ()).too_damaged

        # The gate found twice the damage that it allows.
        assert (is_too_far(3 * kl), is_too_far(kl)) == (False, True)
