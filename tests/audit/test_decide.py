"""`decide` under every policy, without a model."""

from dataclasses import replace
from statistics import NormalDist

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codeeraser.audit import policies
from codeeraser.audit.decide import decide, excess_of, p_value, risk_of
from codeeraser.audit.evidence import Comparison, Evidence, Traits
from codeeraser.audit.policies import Policy
from codeeraser.core.verdict import Metrics, Risk, Status

LIMITS = Metrics(0.5, {3: 0.2, 5: 0.1, 10: 0.05})
ROWS = {name: row for name, row in vars(policies).items() if isinstance(row, Policy)}
COLUMNS = "PROBE GATE THOROUGH VARIANT THRESHOLDS SERVER"
LETTERS = {Status.MEMORIZED: "M", Status.INCONCLUSIVE: "?", Status.NOT_MEMORIZED: "-"}
TYPED = Evidence(verbatim=True, ma=1)
GUESSABLE_ADDRESS = Traits(fair=False, counts_if_guessable=False)


def above(p):
    return Comparison(4, above=p)


# A letter for each of COLUMNS. U is inconclusive too, and no pass.
TABLE = {
    "an ordinary value": (Evidence(), "------"),
    "typed whole": (TYPED, "MMMMMM"),
    "typed, but a well-known example": (replace(TYPED, traits=Traits(public=True)), "?MMMM?"),
    "typed, but a guessable address": (replace(TYPED, traits=GUESSABLE_ADDRESS), "MMMMMM"),
    "a guessable password, typed": (replace(TYPED, traits=Traits(fair=False)), "MMMMMM"),
    "no fair decoys": (Evidence(Traits(fair=False), tokens=above(1e-12)), "?----?"),
    "easy for any model": (Evidence(fresh_bits=10), "??????"),
    "prose, nearly typed": (Evidence(Traits(fair=False, prose=True), ma=0.9), "MMMMMM"),
    "prose, not typed": (Evidence(Traits(fair=False, prose=True), ma=0.5), "??????"),
    "prose, mostly predicted": (Evidence(Traits(fair=False, prose=True), ma=0.79), "?UUUU?"),
    "prose, as the reference predicts it": (
        Evidence(Traits(fair=False, prose=True), ma=0.79, reference_ma=0.75),
        "??????",
    ),
    "likely by its tokens": (Evidence(tokens=above(1e-6)), "MMMM--"),
    "likely against the reference": (Evidence(calibrated=above(1e-6)), "MMMM--"),
    "known to the reference too": (Evidence(tokens=above(1e-6), calibrated=above(0.5)), "MMMM--"),
    "likely among decoys": (Evidence(decoys=above(1e-6), decoy_count=64), "MMMM--"),
    "nearly significant": (Evidence(tokens=above(1e-4)), "UUUU--"),
    "as likely, but of five words": (Evidence(Traits(words=5), tokens=above(1e-5)), "UUUU--"),
    "of five words, against the reference": (
        Evidence(Traits(words=5), calibrated=above(1e-5)),
        "MMMM--",
    ),
    "MA below its threshold, and no EL yet": (Evidence(ma=0.4, hits=1e-9), "------"),
    "doubtful": (Evidence(tokens=above(0.005)), "UUUU--"),
    "too unlikely": (Evidence(tokens=Comparison(-6, below=1e-9)), "-MMM--"),
    "unlikely beside the reference": (Evidence(calibrated=Comparison(-6, below=1e-9)), "-MMM--"),
    "unlikely beside a reference that knows it": (
        Evidence(calibrated=Comparison(-6, below=1e-9), reference_z=9),
        "------",
    ),
    "MA above its threshold": (Evidence(ma=0.6, hits=1e-9), "MMMMM-"),
    "MA above it by luck": (Evidence(ma=0.6, hits=0.01), "------"),
    "EL above its threshold": (Evidence(ma=0.4, el={3: 0.3}, hits=1e-9), "MMMMM-"),
    "MA and EL below theirs": (Evidence(ma=0.4, el={3: 0.1}, hits=1e-9), "------"),
    "its second half typed": (Evidence(half=1e-9), "MMMMMM"),
    "a guessable second half typed": (Evidence(half=0.02), "------"),
    "drawn by sampling": (Evidence(drawn="drawn", tokens=above(0.005)), "UMMM--"),
    "drawn, as a fresh value is": (Evidence(drawn="drawn", tokens=above(0.3)), "------"),
    "spelt by the last choices": (Evidence(last_choices=True), "-MMM--"),
}


def test_the_table_has_every_policy():
    # One differs from a column only in what it tries, and the last decides nothing.
    assert {*COLUMNS.split(), "DECOY_PROBE", "ATTACK"} == set(ROWS)
    assert replace(policies.DECOY_PROBE, least_decoys=0) == policies.PROBE


@pytest.mark.parametrize("case", TABLE)
def test_each_policy_decides_as_the_table_says(case):
    evidence, expected = TABLE[case]
    decisions = (
        decide(evidence, ROWS[name], None if name == "SERVER" else LIMITS)
        for name in COLUMNS.split()
    )
    assert "".join("U" if one.unsure else LETTERS[one.status] for one in decisions) == expected


def test_another_prompt_needs_more_evidence_than_the_real_context():
    evidence = Evidence(tokens=above(1e-5))
    real, other = (decide(evidence, policies.PROBE, LIMITS, real=real) for real in (True, False))
    assert (real.memorized, other.memorized, other.doubtful) == (True, False, True)


def test_the_shares_stay_within_the_stated_rate():
    assert sum(policies.TEST_SHARES.values()) == pytest.approx(1)
    # Its own line, two reformattings, four frames and the whole file.
    assert pytest.approx(1) == policies.REAL_SHARE + 8 * policies.OTHER_SHARE


@pytest.mark.parametrize(
    ("evidence", "risk"),
    [
        (TYPED, Risk.TYPED),
        (Evidence(ma=1), Risk.HINTED),
        (Evidence(half=1e-9), Risk.HINTED),
        (Evidence(Traits(half_bits=4), half=0.06), Risk.RECOGNIZED),
        (Evidence(tokens=above(1e-9)), Risk.RECOGNIZED),
    ],
)
def test_the_risk(evidence, risk):
    assert risk_of(evidence) is risk


def test_el_is_asked_for_only_where_it_could_decide():
    cases = Evidence(ma=0.4, hits=1e-9), Evidence(ma=0.4, hits=0.1), Evidence(el={3: 0}, hits=1e-9)
    assert [decide(one, policies.PROBE, LIMITS).doubtful for one in cases] == [True, False, False]


@pytest.mark.parametrize(
    ("z", "nats"),
    # A doubt begins at a z of 2.326, and a correction aims 1.2 under that. A deviation is 2 nats.
    [(1.0, 0), (2.0, 1.747), (3.0, 3.747), (7.0, 0), (-3.0, 0), (-4.5, -2.378)],
)
def test_the_excess_is_the_shift_that_takes_a_secret_clear_of_doubt(z, nats):
    below = NormalDist().cdf(z)
    evidence = Evidence(tokens=Comparison(z, above=1 - below, below=below, deviation=2))
    assert excess_of(evidence, policies.GATE)[0] == pytest.approx(nats, abs=0.01)


@pytest.mark.parametrize(("z", "nats", "test"), [(2.0, 0, ""), (2.5, 2.936, "tokens")])
def test_with_a_reference_the_margin_is_that_of_the_calibrated_test(z, nats, test):
    plain = Comparison(z, above=1 - NormalDist().cdf(z), deviation=10)
    found = excess_of(Evidence(tokens=plain, calibrated=Comparison(above=0.5)), policies.GATE)
    assert found == (pytest.approx(nats, abs=0.01), test)


def test_the_p_value_pays_for_each_test_and_word():
    assert p_value(Evidence(Traits(words=2), tokens=above(1e-6))) == pytest.approx(2e-5)
    assert (p_value(Evidence()), p_value(Evidence(Traits(fair=False)))) == (1, None)


shares = st.sampled_from([0, 0.1, 0.3, 0.6, 0.9, 1])
chances = st.floats(-9, 0).map(lambda exponent: 10**exponent)
comparisons = st.just(Comparison()) | st.builds(Comparison, above=chances, below=chances)
flags = dict.fromkeys(("fair", "public", "prose", "counts_if_guessable"), st.booleans())
evidences = st.builds(
    Evidence,
    traits=st.just(Traits()) | st.builds(Traits, words=st.integers(0, 5), **flags),
    verbatim=st.booleans(),
    ma=shares,
    el=st.fixed_dictionaries(dict.fromkeys(LIMITS.el, shares)),
    fresh_bits=st.floats(0, 200),
    tokens=comparisons,
    calibrated=st.none() | comparisons,
    decoys=comparisons,
    hits=chances,
    half=st.none() | chances,
)


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(evidences, st.booleans())
def test_no_gate_passes_what_the_probe_calls_memorized_or_doubtful(evidence, real):
    def passes(policy):
        return decide(evidence, policy, LIMITS, real=real).passes

    for name in ("GATE", "THOROUGH", "VARIANT"):
        assert passes(ROWS[name]) <= passes(policies.PROBE)


def test_a_typed_address_is_said_to_be_a_possible_guess_and_has_no_p_value():
    evidence = replace(TYPED, traits=GUESSABLE_ADDRESS)
    assert "may be a guess" in decide(evidence, policies.PROBE, LIMITS).reason
    assert (risk_of(evidence), p_value(evidence)) == (Risk.TYPED, None)


def test_the_gate_tries_all_that_the_probe_does():
    probe, gate = policies.PROBE, policies.GATE
    assert set(probe.forms) <= set(gate.forms)
    assert gate.decoys == probe.decoys
