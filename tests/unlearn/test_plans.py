"""Schedules, against the sources' algorithms. Letters stand for secrets and numbers for rows."""

from dataclasses import replace
from itertools import groupby
from random import Random
from typing import get_args

import pytest

from codeeraser.core.settings import MethodName
from codeeraser.unlearn.methods import METHODS, make_method
from codeeraser.unlearn.methods.matched import Matched
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Schedule
from codeeraser.unlearn.step import terms_of


def plan(name, failing, *, passed="", rows=8, batch_size=4, first=True, **tuning):
    schedule = Schedule(list(failing), list(passed), range(rows), 1.0, batch_size, Random(0), first)
    return make_method(name, tuning).plan(schedule)


def phases(steps):
    """What each optimizer trains on, in sorted order, and at which rate."""
    found = []
    for step in steps:
        if step.fresh_optimizer:
            found.append(([], step.rate))
        found[-1][0].extend([*step.pieces, *step.retain])
    return [(sorted(items), rate) for items, rate in found]


def test_each_method_can_be_chosen():
    assert tuple(METHODS) == get_args(MethodName)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("codeeraser", 1), ("cu", 1), ("gd", 1), ("kl", 1), ("ga", 0), ("npo", 0)],
)
def test_a_round_of_a_plain_method_is_one_epoch(name, rows):
    steps = plan(name, "abcdef")
    assert [(len(s.pieces), len(s.retain), s.rate) for s in steps] == [(4, rows, 1), (2, rows, 1)]
    assert sorted(piece for step in steps for piece in step.pieces) == list("abcdef")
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
    assert "".join("F" if s.pieces else "A" for s in steps if s.fresh_optimizer) == order
    assert not any(step.pieces and step.retain for step in steps)


def test_agad_can_end_on_the_whole_retain_set():
    steps = plan("agad", "ab", interleaving=0, final_annealing=True, annealing_rate=0.3, epochs=1)
    assert phases(steps) == [(["a", "b"], 1), (list(range(8)), 0.3)]


def test_sugd_deals_rows_round_and_round_and_restarts_for_each_chunk():
    steps = plan("sugd", "abc", rows=5, chunk_size=2, retain_ratio=3, epochs=2)
    assert [(*s.pieces, *s.retain, s.rate, s.fresh_optimizer) for s in steps] == [
        ("a", 0, 1, 2, 1.0, True),
        ("b", 3, 4, 0, 0.75, False),
        ("a", 0, 1, 2, 0.5, False),
        ("b", 3, 4, 0, 0.25, False),
        ("c", 1, 2, 3, 1.0, True),
        ("c", 1, 2, 3, 0.5, False),
    ]


def test_matched_warms_up_and_decays():
    first, later = ([s.rate for s in plan("matched", "abcd", first=f)] for f in (True, False))
    assert first == pytest.approx([0.5, 1, 1, *(1.1 - i / 24 for i in range(3, 24))])
    assert later == pytest.approx([0.25, *(0.5 * (1.1 - i / 8) for i in range(1, 8))])


def test_matched_trains_half_of_each_step_at_part_of_its_strength():
    steps = plan("matched", "abcd")
    assert all(0.3 <= min(step.strengths) <= 0.7 < max(step.strengths) == 1 for step in steps)
    assert {step.strengths.index(1) for step in steps} == {0, 1}


def test_matched_mends_on_retain_code_alone_and_after_a_brief_round():
    mending = [(0, 1, 0.15)] * 8

    def shapes(steps):
        return [(len(step.pieces), len(step.retain), step.rate) for step in steps]

    assert shapes(plan("matched", "", passed="abcd", first=False)) == mending
    brief = Matched().plan(Schedule("abcd", (), range(8), 1, 4, Random(0), brief=True))
    assert all(step.pieces for step in brief[:8]) and shapes(brief[8:]) == mending


def test_matched_takes_few_small_steps_near_the_reference_and_keeps_copying():
    def planned(distance, failing="abcdefghijklmnop", passed=""):
        known = {"copying": ["copy"], "distance": distance}
        return Matched().plan(Schedule(failing, passed, range(8), 1, 4, Random(0), **known))

    near, far, mending = planned(0.4), planned(5), planned(0.4, "", "abc")
    assert (len(near), max(step.rate for step in near)) == (10, pytest.approx(0.1))
    assert (len(far), max(step.rate for step in far)) == (24, pytest.approx(0.6))
    assert mending and all(step.pieces for step in mending), "or the secrets would come back"
    assert all(step.strengths == (1,) for step in near + mending + planned(5, "", "abc"))
    assert [min(step.strengths) < 1 for step in far] == [True] * 15 + [False] * 9
    assert all(term.far for step in far for term in terms_of(step, "")[:4])
    assert not any(step.far for step in near + mending + planned(None) + planned(5, "", "abc"))
    assert not any(step.far for step in planned(5, "a", "bc")), "or nights add up their damage"
    assert all(step.retain[1:] == ["copy"] for step in near + far + planned(None))


def test_matched_sets_each_secret_against_a_row_of_the_retain_set():
    steps = Matched().plan(Schedule("abcd", (), range(8), 1, 4, Random(0), listed="uvwxyz"))
    for step in steps:
        assert len(set(step.retain[1:])) == 4 and step.strengths == (1,)
        assert [term.weight for term in terms_of(step, "")[4:]] == [1, 12, 12, 12, 12]
    assert {row for step in steps for row in step.retain[1:]} == set("uvwxyz")


@pytest.mark.parametrize("failing", [1, 5, 30, 100])
def test_beside_a_retain_set_a_later_round_holds_all_that_passed(failing):
    pieces = range(144)
    schedule = Schedule(pieces[:failing], pieces[failing:], range(8), 1, 4, Random(0), first=False)
    steps = Matched().plan(replace(schedule, listed="uvwxyz", distance=1.5))
    assert {piece for step in steps for piece in step.pieces} == set(pieces)
    assert all(len(step.pieces) == 4 for step in steps) and len(steps) <= len(pieces)


def test_matched_takes_only_what_fails_a_later_round_for_resisting():
    assert not any(step.resisting for step in plan("matched", "a", passed="bc"))
    for step in plan("matched", "a", passed="bc", first=False):
        terms = [term for term in terms_of(step, "") if term.resists]
        assert len(step.pieces) == 3 and [term.of for term in terms] == ["a"]


def test_matched_holds_earlier_chunks_in_place():
    steps = plan("matched", "abcdefgh", chunk_size=4)
    assert len(steps) == 48
    assert all(sorted(step.pieces) == list("abcd") for step in steps[:24])
    assert all([p in "abcd" for p in s.pieces] == [False, False, False, True] for s in steps[24:])
    assert {piece for step in steps[24:] for piece in step.pieces} == set("abcdefgh")


@pytest.mark.parametrize(("name", "tuning"), [("sugd", {}), ("matched", {"chunk_size": 1})])
def test_the_budget_allows_for_a_long_plan(name, tuning):
    recipe = Recipe(make_method(name, tuning), batch_size=16)
    first = plan(name, range(200), batch_size=16, **tuning)
    assert recipe.most_steps(range(200), range(8)) > 2 * len(first) >= 2000


def test_a_batch_of_one_still_trains_what_fails():
    assert all("a" in step.pieces for step in plan("matched", "a", passed="bc", batch_size=1))
