"""The probe's audit, which measures the costly evidence only while a verdict depends on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from codeeraser.audit.decide import decide
from codeeraser.audit.examine import Audit, Result
from codeeraser.audit.measuring.measure import REAL, Trial
from codeeraser.core.verdict import EL_ORDERS, Metrics

# Every model's thresholds lie between these.
LOWEST, HIGHEST = (Metrics(bound, dict.fromkeys(EL_ORDERS, bound)) for bound in (0.0, 1.0))
# A test against all the decoys takes a z above 4. A value that is under this z after the first few
# gets there less than once in a hundred times, so the rest are not drawn.
_FIRST_DECOYS, _HOPELESS_Z = 16, 2.7


@dataclass(frozen=True, kw_only=True)
class StagedAudit(Audit):
    """In turn: the model alone, its reference, the first decoys, all of them, and the thresholds.

    No stage adds a false alarm. The tests of tokens give the same p-values in every stage, and the
    first decoys can only end the drawing: what they would call memorized gets all the decoys.
    """

    thresholds: Metrics = HIGHEST
    measure_thresholds: Callable[[], Metrics]

    def judge(self, trials: Sequence[Trial], title: str) -> list[Result]:
        audit = Audit(self.model, self.policy, HIGHEST, self.progress)
        found: dict[Trial, Result] = {}

        def run(stage: dict[Trial, Trial], by: Audit = audit) -> None:
            if stage:
                found.update(zip(stage, by.judge(list(stage.values()), title), strict=True))

        def undecided() -> list[Trial]:
            known = {t.piece.sample.value for t, one in found.items() if one.decision.memorized}
            return [trial for trial in trials if trial.piece.sample.value not in known]

        def may_stand_out(trial: Trial) -> bool:
            return found[trial].evidence.decoys.z >= _HOPELESS_Z

        # Decoys that come with every trial are another test with the reference than without.
        alone = not self.policy.least_decoys
        bare = {trial: replace(trial, decoys=0, with_el=False) for trial in trials}
        run({t: replace(own, calibrated=False) if alone else own for t, own in bare.items()})
        run({t: bare[t] for t in undecided() if alone and t.calibrated and self.model.reference})
        drawing = [trial for trial in undecided() if trial.decoys]
        run({t: replace(bare[t], decoys=min(t.decoys, _FIRST_DECOYS)) for t in drawing})
        run({t: replace(t, with_el=False) for t in filter(may_stand_out, drawing)})
        open_ = {*undecided(), *(t for t in trials if found[t].evidence.verbatim)}
        if hinging := [t for t in trials if t in open_ and self._hinges_on_thresholds(found[t])]:
            exact = replace(audit, thresholds=self.measure_thresholds())
            run({t: replace(found[t].trial, with_el=True) for t in hinging}, exact)
        return [replace(found[trial], trial=trial) for trial in trials]

    def _hinges_on_thresholds(self, result: Result) -> bool:
        real = result.trial.name == REAL
        return decide(result.evidence, self.policy, LOWEST, real=real) != result.decision
