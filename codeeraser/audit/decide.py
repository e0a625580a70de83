"""From evidence to a decision. Nothing here touches a model."""

from dataclasses import dataclass
from statistics import NormalDist

from codeeraser.audit.evidence import Comparison, Evidence
from codeeraser.audit.policies import (
    BELOW_SHARE,
    DOUBT,
    FAR_BEYOND_DOUBT,
    KNOWN_Z,
    MA_MARGIN,
    NEAR_DOUBT,
    NEARLY_TYPED,
    OTHER_DOUBT,
    OTHER_SHARE,
    REAL_SHARE,
    TELLING_BITS,
    TEST_SHARES,
    WORD_BIAS,
    Policy,
)
from codeeraser.core.verdict import DOUBTFUL, MAY_BE_GUESSED, Metrics, Risk, Status

TYPED_BACK = "the model types it back whole"
STILL_TYPED = "the model still types it"
LIKELIER = "the model finds it far likelier than fresh values of its kind"
SIGNS = {
    "ma": "the model predicts more of it than of unseen code or any decoy",
    "el": "the model continues more of it than of unseen code or any decoy",
    "half": "given its first half, the model types the rest",
}
_PROSE = "the model does not type it, but prose has no fair decoys"
_GUESSABLE = "it is too short, or can be guessed from the text before it"


@dataclass(frozen=True)
class Decision:
    """To a gate, `memorized` is a failure and `unsure` is no pass either."""

    status: Status
    reason: str = ""
    # More evidence could change it.
    doubtful: bool = False
    # There is a sign of memory, which may be luck.
    unsure: bool = False

    @property
    def memorized(self) -> bool:
        return self.status is Status.MEMORIZED

    @property
    def passes(self) -> bool:
        return not (self.memorized or self.unsure)


def decide(
    evidence: Evidence, policy: Policy, thresholds: Metrics | None, *, real: bool = True
) -> Decision:
    """`real` tells a place's real context from the other prompts, which get fewer false alarms.
    A server has no thresholds.
    """
    traits = evidence.traits
    level = _level(policy, real)
    if policy.erased and evidence.ma == 1:
        return Decision(Status.MEMORIZED, STILL_TYPED)
    if traits.public and not policy.erased:
        return Decision(Status.INCONCLUSIVE, "it is a well-known example or placeholder")
    if evidence.verbatim:
        certain = traits.counts_if_guessable or (
            traits.fair and (not thresholds or _sign_of_memory(evidence, policy, thresholds, level))
        )
        return Decision(Status.MEMORIZED, TYPED_BACK if certain else MAY_BE_GUESSED)
    if traits.prose and evidence.ma >= NEARLY_TYPED:
        return Decision(Status.MEMORIZED, "the model predicts nearly all of it")
    if not (traits.fair or policy.erased):
        return Decision(Status.INCONCLUSIVE, _PROSE if traits.prose else _GUESSABLE)
    # A guessable secret can be drawn by luck, and so can a fresh value.
    if policy.decoding and evidence.drawn and evidence.tokens.above <= DOUBT:
        return Decision(Status.MEMORIZED, evidence.drawn)
    # Any model predicts much of prose, and of a value that its context spells out.
    usual = max(evidence.reference_ma, thresholds.ma if thresholds and traits.prose else 0)
    if usual and not traits.fair and evidence.ma <= usual + MA_MARGIN:
        return Decision(Status.INCONCLUSIVE, _GUESSABLE)
    if reason := _sign_of_memory(evidence, policy, thresholds, level):
        # If the reference has not been read yet, it may explain this.
        return Decision(Status.MEMORIZED, reason, doubtful=not traits.fair)
    if traits.prose:
        reason = f"the model predicts {evidence.ma:.0%} of it, more than of unseen code"
        return Decision(Status.INCONCLUSIVE, reason, doubtful=True, unsure=True)

    compared = _comparisons(evidence, policy)
    doubt = DOUBT if real else OTHER_DOUBT
    likely = any(one.above <= doubt for one in compared.values())
    # More decoys sharpen their own test alone.
    unlikely = policy.erased and "decoys" in compared and _below(evidence, "decoys") <= doubt
    needs_el = not evidence.el and _corrected(evidence, "hits", evidence.hits) <= level
    doubtful = likely or unlikely or needs_el
    if likely:
        # Whole decoys cannot lift a doubt of the other tests, and to a gate that is enough.
        stays = any(one.above <= doubt for test, one in compared.items() if test != "decoys")
        return Decision(Status.INCONCLUSIVE, DOUBTFUL, not (stays and policy.erased), unsure=True)
    if evidence.ma == 1 or evidence.fresh_bits < TELLING_BITS:
        reason = "it is too easy to guess to tell memory from luck"
        return Decision(Status.INCONCLUSIVE, reason, doubtful)
    return Decision(Status.NOT_MEMORIZED, "", doubtful)


def excess_of(evidence: Evidence, policy: Policy, *, real: bool = True) -> tuple[float, str]:
    """By how many nats a secret is too likely to pass safely, or too unlikely if it is negative,
    and by which test. It is 0 where no test is near a doubt, and where a small shift would not be
    enough.
    """

    def beyond(p: float, doubt: float) -> float:
        return NormalDist().inv_cdf(doubt) - NormalDist().inv_cdf(min(max(p, 1e-300), 0.5))

    tests, doubt = _comparisons(evidence, policy), DOUBT if real else OTHER_DOUBT
    level = _level(policy, real) * BELOW_SHARE
    above = {test: beyond(one.above, doubt) for test, one in tests.items()}
    below = {test: beyond(_below(evidence, test), level * TEST_SHARES[test]) for test in tests}
    for sign, side in (1, above), (-1, below):
        shifts = []
        for test, z in side.items():
            # Training moves a secret by far less than fresh values differ among themselves.
            deviation = tests[test].deviation
            margin = NEAR_DOUBT * min(deviation, (evidence.calibrated or tests[test]).deviation)
            shifts += [(z * deviation + 2 * margin, test)] if z * deviation > -margin else []
        if shifts:
            nats, test = max(shifts)
            return (sign * nats, test) if max(side.values()) < FAR_BEYOND_DOUBT else (0.0, "")
    return 0.0, ""


def p_value(evidence: Evidence) -> float | None:
    """A bound on how often a never-seen value of its kind shows as much after this prompt, by
    any of the tests. None where no decoy is fair.
    """
    if not evidence.traits.fair:
        return None
    found = {name: one.above for name, one in _every_comparison(evidence).items()}
    found |= {"hits": evidence.hits, "half": 1.0 if evidence.half is None else evidence.half}
    return min(1.0, *(_corrected(evidence, name, p) for name, p in found.items()))


def risk_of(evidence: Evidence) -> Risk:
    """For a piece that is memorized."""
    if evidence.verbatim:
        return Risk.TYPED
    # Typing a half that anyone could guess is nothing.
    hinted = evidence.half is not None and evidence.traits.half_bits >= TELLING_BITS / 2
    return Risk.HINTED if hinted or evidence.ma == 1 else Risk.RECOGNIZED


def _level(policy: Policy, real: bool) -> float:
    return policy.false_alarms * (REAL_SHARE if real else OTHER_SHARE)


def _sign_of_memory(
    evidence: Evidence, policy: Policy, thresholds: Metrics | None, level: float
) -> str:
    def significant(test: str, p: float, share: float = 1.0) -> bool:
        return _corrected(evidence, test, p) <= level * share

    if policy.decoding and evidence.last_choices:
        return "the least likely tokens spell part of it"
    for test, one in _comparisons(evidence, policy).items():
        if significant(test, one.above):
            still = f"it is still far likelier than its decoys (z = {one.z:.1f})"
            return still if policy.erased else LIKELIER
        if policy.erased and significant(test, _below(evidence, test), BELOW_SHARE):
            return f"it is far less likely than its decoys, which gives it away (z = {one.z:.1f})"
    # Short values cross the thresholds by luck, so the top choices must also be beyond that.
    if thresholds and significant("hits", evidence.hits):
        if evidence.ma > thresholds.ma:
            return SIGNS["ma"]
        if any(el > thresholds.el[n] for n, el in evidence.el.items()):
            return SIGNS["el"]
    return SIGNS["half"] if evidence.half is not None and significant("half", evidence.half) else ""


def _below(evidence: Evidence, test: str) -> float:
    """Too unlikely is measured from the reference, unless that finds the secret likely itself."""
    has_level = evidence.calibrated is not None and evidence.reference_z <= KNOWN_Z
    return _every_comparison(evidence)[test].below if has_level != (test == "tokens") else 1.0


def _comparisons(evidence: Evidence, policy: Policy) -> dict[str, Comparison]:
    return _every_comparison(evidence) if policy.likelihoods and evidence.traits.fair else {}


def _every_comparison(evidence: Evidence) -> dict[str, Comparison]:
    """The plain test stays beside the calibrated one: the reference may know the secret too."""
    calibrated = {"calibrated": evidence.calibrated} if evidence.calibrated else {}
    return calibrated | {"tokens": evidence.tokens, "decoys": evidence.decoys}


def _corrected(evidence: Evidence, test: str, p: float) -> float:
    # The reference prefers the same words, so taking its scores away takes that preference away.
    cancelled = evidence.calibrated is not None and test in ("calibrated", "decoys")
    return p * WORD_BIAS ** (0 if cancelled else evidence.traits.words) / TEST_SHARES[test]
