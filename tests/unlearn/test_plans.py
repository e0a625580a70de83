"""Schedules, against the sources' algorithms. Letters stand for secrets and numbers for rows."""

from collections import Counter
from itertools import groupby
from random import Random
from typing import get_args

import pytest

from codeeraser.core.settings import MethodName
from codeeraser.model.corpus import Corpus
from codeeraser.unlearn.methods import METHODS, make_method
from codeeraser.unlearn.schedule import Schedule


class Numbered(int):
    def first(self, _tokens):
        return self


def plan(name, failing, *, passed="", rows=8, batch_size=4, **tuning):
    corpus = Corpus(tuple(map(Numbered, range(rows))), None, None, ())
    schedule = Schedule(list(failing), list(passed), corpus, 1.0, batch_size, Random(0))
    return make_method(name, tuning).plan(schedule)


def phases(steps):
    """What each optimizer trains on, in sorted order, and at which rate."""
    found = []
    for step in steps:
        if step.fresh_optimizer:
            found.append(([], step.rate))
        found[-1][0].extend([*step.targets, *step.retain])
    return [(sorted(items), rate) for items, rate in found]


def test_each_method_can_be_chosen():
    assert tuple(METHODS) == get_args(MethodName)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("codeeraser", 1), ("cu", 1), ("gd", 1), ("kl", 1), ("ga", 0), ("npo", 0)],
)
def test_a_round_of_a_plain_method_is_one_epoch(name, rows):
    steps = plan(name, "abcdef")
    assert [(len(s.targets), len(s.retain), s.rate) for s in steps] == [(4, rows, 1), (2, rows, 1)]
    assert sorted(piece for step in steps for piece in step.targets) == list("abcdef")
    assert len(plan(name, "")) == 4 * rows, "only a retain term can mend damage"


def test_agad_anneals_on_a_fraction_after_each_chunk():
    found = phases(plan("agad", "abcde", chunk_size=2, epochs=2, annealing_epochs=3))
    assert found[::2] == [(list("aabb"), 1), (list("ccdd"), 1), (list("ee"), 1)]
    for rows, rate in found[1::2]:
        # A quarter of 8 rows, three times each.
        assert ([len(list(same)) for _, same in groupby(rows)], rate) == ([3, 3], 0.1)
    assert len({tuple(rows) for rows, _ in found[1::2]}) > 1, "each phase draws its own rows"


@pytest.mark.parametrize(
    ("interleaving", "order"), [(1, "FAFAFAFAFA"), (0.5, "FFAFFAF"), (0.33, "FFFAFF"), (0, "FFFFF")]
)
def test_agad_interleaves_as_its_factor_says(interleaving, order):
    steps = plan("agad", "abcde", chunk_size=1, interleaving=interleaving)
    assert "".join("F" if s.targets else "A" for s in steps if s.fresh_optimizer) == order
    assert not any(step.targets and step.retain for step in steps)


def test_agad_can_end_on_the_whole_retain_set():
    steps = plan("agad", "ab", interleaving=0, final_annealing=True, annealing_rate=0.3, epochs=1)
    assert phases(steps) == [(["a", "b"], 1), (list(range(8)), 0.3)]


def test_sugd_deals_rows_round_and_round_and_restarts_for_each_chunk():
    steps = plan("sugd", "abc", rows=5, chunk_size=2, retain_ratio=3, epochs=2)
    assert [(*s.targets, s.rate, s.fresh_optimizer) for s in steps] == [
        ("a", 1.0, True),
        ("b", 0.75, False),
        ("a", 0.5, False),
        ("b", 0.25, False),
        ("c", 1.0, True),
        ("c", 0.5, False),
    ]
    rows = [step.retain for step in steps]
    assert (rows[0], rows[1], rows[4]) == (rows[2], rows[3], rows[5])
    assert sorted(rows[0] + rows[1][:2]) == list(range(5))


@pytest.mark.parametrize("batch_size", [1, 4])
def test_matched_draws_what_fails_more_often_than_what_passed(batch_size):
    steps = plan("matched", "ab", passed="cdefgh", batch_size=batch_size)
    drawn = Counter(target for step in steps for target in step.targets)
    assert min(drawn["a"], drawn["b"]) > max(drawn[target] for target in "cdefgh")
    assert set(drawn) == set("abcdefgh")


def test_matched_replays_the_secrets_while_it_mends_damage():
    steps = plan("matched", "", passed="abc")
    assert steps and all(step.targets and step.retain for step in steps)


def test_matched_replays_earlier_chunks():
    steps = plan("matched", "abcdefgh", chunk_size=4)
    assert set(steps[0].targets) == set("abcd") and set(steps[-1].targets) > set("efgh")
