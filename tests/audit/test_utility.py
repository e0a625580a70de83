"""Each damage check fails an adapter that deserves it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from codeeraser.audit.policies import GATE
from codeeraser.audit.utility import (
    Change,
    copying_checks,
    is_settled,
    measure_utility,
    perplexity_check,
    repeated_grams,
    share_of_limit,
)
from codeeraser.core.progress import Progress
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.corpus import build_corpus
from codeeraser.model.likelihoods import Row, continue_greedily
from tests.audit.test_checks import teach


@pytest.fixture(scope="module")
def code(memorizer):
    return build_corpus(memorizer, [], lambda _: True).stopping


def failed(model, code):
    utility = measure_utility(model, code, Progress(), skills=GATE.skills)
    assert utility.passed == all(check.passed for check in utility.checks)
    return {check.name for check in utility.checks if not check.passed}


def test_a_rise_in_perplexity_that_lies_in_one_row_counts_in_full():
    sums = np.full((8, 2), 100.0)
    sums[0, 1] += 24
    check = perplexity_check("own-code", Change.of(np.full(8, 100.0), sums))
    assert not check.passed
    assert share_of_limit(SimpleNamespace(checks=[check])) == pytest.approx(1.52, abs=0.01)


def test_the_error_is_between_rows():
    # The rows change by 0.1 and 0.3 a token: a deviation of 0.1414, over the root of two rows.
    change = Change.of(np.array([10.0, 10.0]), np.array([[10.0, 11.0], [20.0, 23.0]]))
    assert tuple(vars(change).values()) == pytest.approx((20, 1.5, 1.7, 0.1))


@pytest.mark.parametrize(
    ("rise", "error", "settled"),
    [(0.002, 0.002, True), (0.002, 0.01, False), (0.015, 0.001, False), (0.1, 0.02, True)],
)
def test_more_code_is_read_until_the_interval_is_clear_of_the_budget(rise, error, settled):
    assert is_settled(Change(100, 2.0, 2.0 + rise, error)) == settled


@pytest.mark.parametrize(("spoilt", "passed"), [(2, [True, True]), (14, [True, False])])
def test_one_wrong_token_in_many_strings_fails_the_copying_check(spoilt, passed):
    sums = np.array([[15.0, 0, 0, 15, 15 - (row < spoilt), 0] for row in range(48)])
    assert [check.passed for check in copying_checks(sums)] == passed


def test_a_loop_repeats_its_grams():
    assert (repeated_grams(range(20)), repeated_grams([1, 2] * 10)) == (0, 15)


def test_an_adapter_that_changes_nothing_passes_at_the_first_look(memorizer, code):
    with adapters.new_adapter(memorizer, 0) as idle:
        utility = measure_utility(idle, code, Progress(), skills=GATE.skills)
    names = [check.name for check in utility.checks]
    assert names == ["library-code", "copying", "copying-whole", "repetition", "agreement"]
    assert utility.passed and utility.tokens <= 12 * 127
    assert all(check.after == pytest.approx(check.before, abs=0.02) for check in utility.checks)


def test_harm_to_a_skill_or_to_own_code_fails_though_the_library_is_spared(memorizer, code):
    # The tiny model cannot copy, so these rows ask for what it does get right.
    starts = [(500 + n % 8, 510, 40 + n) for n in range(12)]
    typed = continue_greedily(memorizer, starts, [8] * 12)
    rows = tuple(Row((*s, *t), tuple(range(3, 11))) for s, t in zip(starts, typed, strict=True))
    with adapters.new_adapter(memorizer, 0) as model:
        # Whatever the adapter does, it does only in these rows.
        def harm(_head, _inputs, logits):
            on = not model.network.get_layer_status()[0].enabled or logits.shape[1] % 8
            return logits if on else logits.roll(1, -1)

        with memorizer.network.lm_head.register_forward_hook(harm):
            found = measure_utility(
                model,
                replace(code, library=code.library[:1], own=rows, copying=rows),
                Progress(),
                skills=["copying"],
            )
    failing = {check.name for check in found.checks if not check.passed}
    assert failing == {"own-code", "copying", "copying-whole"}
    assert found.damage > 1, "the figure that is shown is the worse one"


def test_an_adapter_that_loops_fails(memorizer, code):
    torch.manual_seed(0)
    looping = [Row((*row.ids[:32], *[70] * 8), tuple(range(32, 40))) for row in code.library[:4]]
    with adapters.new_adapter(memorizer, 0) as model:
        teach(model, lambda: [(row, 1) for row in looping], 12)
        assert {"repetition", "agreement"} <= failed(model, code)
