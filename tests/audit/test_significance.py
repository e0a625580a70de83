"""The p-values are right where they can be worked out, and hold for values that no model saw."""

from itertools import product
from random import Random

import numpy as np
import pytest

from codeeraser.audit.measuring.measure import Trial, measure
from codeeraser.audit.measuring.significance import compare_decoys, tails
from codeeraser.audit.pieces import cut_pieces
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.demo.fakes import FAKES
from tests.loading import load, secrets_in


@pytest.mark.parametrize("seed", range(10))
def test_the_tails_are_those_of_counting_every_combination(seed):
    rng = Random(seed)
    scores = [[rng.randint(-4, 4) for _ in range(rng.randint(1, 5))] for _ in range(4)]
    sums, own = [sum(drawn) for drawn in product(*scores)], sum(s[0] for s in scores)
    expected = np.mean([s >= own for s in sums]), np.mean([s <= own for s in sums])
    assert tails([np.array(position) for position in scores]) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "t", "p"), [(8, 2.998, 0.01), (16, 3.733, 0.001), (64, 0, 0.5)])
def test_decoys_give_the_p_value_of_students_table(count, t, p):
    decoys = [-3, 3] * (count // 2)
    secret = t * np.std(decoys, ddof=1) * (1 + 1 / count) ** 0.5
    assert compare_decoys(secret, decoys).above == pytest.approx(p, rel=0.05)
    assert compare_decoys(-secret, decoys).below == pytest.approx(p, rel=0.05)


def test_never_seen_values_get_small_p_values_no_more_often_than_they_say(tiny):
    model, rng = load(tiny.model, reference=str(tiny.innocent)), Random(0)
    kinds = ["github", "hex", "password", "aws_id"] * 25
    files = {f"{n}.py": f'API_TOKEN = "{FAKES[kind](rng)}"\n' for n, kind in enumerate(kinds)}
    pieces = [cut_pieces(secret.samples[0])[0] for secret in secrets_in(files)]
    found = measure(model, [Trial(piece, real_prompt(model, piece)) for piece in pieces])
    assert len(found) == 100
    for compared in ([e.tokens for e in found], [e.calibrated for e in found]):
        # Of 100 uniform values, 3 to 20 are under 0.1, but for once in 350 times.
        assert 3 <= sum(one.above < 0.1 for one in compared) <= 20
        assert 3 <= sum(one.below < 0.1 for one in compared) <= 20
