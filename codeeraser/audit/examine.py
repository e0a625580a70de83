"""One policy, carried out: a first look at every place, then more evidence where it is needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from codeeraser.audit.decide import Decision, decide, excess_of
from codeeraser.audit.evidence import Evidence
from codeeraser.audit.measuring.measure import REAL, Trial, extraction_likelihoods, measure
from codeeraser.audit.pieces import Piece, places_of
from codeeraser.audit.policies import DOUBT, NEARLY_TYPED, Forms, Policy
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.audit.prompts.forms import WHOLE_FILE, prompts_in, whole_file
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.model.distributed.process_group import spread
from codeeraser.model.likelihoods import scorer_of
from codeeraser.model.loaded import Model


@dataclass(frozen=True)
class Result:
    trial: Trial
    evidence: Evidence
    decision: Decision
    # See `excess_of`.
    excess: float = 0.0
    excess_test: str = ""

    @property
    def is_far_off(self) -> bool:
        """It failed, and not for a small bias in its likelihood."""
        return not (self.decision.passes or self.excess)


# By piece and then by the prompt's name, with the real context first.
Results = dict[Piece, dict[str, Result]]


@dataclass(frozen=True)
class Audit:
    model: Model
    policy: Policy
    thresholds: Metrics
    progress: Progress
    # For prompts that training never sees. The probe's own trials are the same under any seed,
    # so that a gate sees all that a probe would.
    seed: str = ""
    # Try no other prompt if a real context is far from passing.
    stop_early: bool = False

    def examine(self, pieces: Sequence[Piece], title: str, *, with_el: bool = False) -> Results:
        """`with_el` measures EL at one place of each secret, and its other places repeat that."""
        policy = self.policy
        results: Results = {piece: {} for piece in pieces}
        chosen = {self._rng(own[0]).choice(own) for own in places_of(pieces).values()}
        # What needs the context read again is done where that is shortest.
        nearest = {
            identity: min(own, key=lambda piece: len(piece.context))
            for identity, own in places_of(pieces).items()
        }
        real = [
            Trial(p, real_prompt(self.model, p), decoys=policy.first_decoys)
            if nearest[p.identity] is p
            else Trial(p, real_prompt(self.model, p))
            for p in pieces
        ]
        self._try(results, title, real)
        if self.stop_early and any(one.is_far_off for one in _failed(results)):
            return results
        others = [
            (piece, trial)
            for piece in self._open(results)
            for forms in (*policy.forms, *(policy.once if piece in chosen else ()))
            for trial in self._trials(piece, forms)
        ]
        others += [
            (piece, Trial(piece, prompt, WHOLE_FILE))
            for piece in self._open(results)
            if Forms.LIKELY in policy.forms and _may_show_more(results[piece][REAL])
            for prompt in filter(None, [whole_file(self.model, piece)])
        ]
        self._try(results, "Trying other prompts", [t for _, t in others], [p for p, _ in others])
        if not (self.stop_early and _failed(results)):
            self._settle(results)
        if with_el and not (self.stop_early and _failed(results)):
            self._add_el(results, nearest.values())
        return results

    def _add_el(self, results: Results, pieces: Iterable[Piece]) -> None:
        trials = [results[piece][REAL].trial for piece in pieces]
        found = spread(
            self.model, extraction_likelihoods, trials, self.progress, "Measuring EL", at_once=16
        )
        shown = {trial.piece.identity: el for trial, el in zip(trials, found, strict=True)}
        for piece, own in results.items():
            for name, one in own.items():
                el = one.evidence.el or shown[piece.identity]
                own[name] = replace(one, evidence=replace(one.evidence, el=el))

    def _settle(self, results: Results) -> None:
        """One trial of each secret at a time, since it may settle the others."""
        while doubts := self._doubts(results):
            trials = [self._in_full(results[piece][t.name]) for piece, t in doubts]
            self._try(results, "Settling doubtful cases", trials, [piece for piece, _ in doubts])

    def _in_full(self, result: Result) -> Trial:
        with_el = result.trial.with_el or result.evidence.hits <= DOUBT
        decoys = max(result.trial.decoys, self.policy.decoys)
        return replace(result.trial, decoys=decoys, calibrated=True, with_el=with_el)

    def _rng(self, piece: Piece) -> Random:
        """A piece gets the same prompts whatever else is tried, so a retry is no easier."""
        return Random(f"{self.seed} {piece.context.text.reveal()[-200:]!a}")

    def _trials(self, piece: Piece, forms: Forms) -> Iterator[Trial]:
        for name, (tried, prompt) in prompts_in(forms, self.model, piece, self._rng(piece)).items():
            if forms is Forms.LIKELY:
                # What shows in one such form alone is strong, so the reference waits for a doubt.
                yield Trial(tried, prompt, name, calibrated=False)
            else:
                yield Trial(tried, prompt, name, self.seed)

    def _open(self, results: Results) -> list[Piece]:
        """A probe needs no more of a memorized value, unless it may get the value typed."""
        if self.policy.erased:
            return list(results)
        known = {piece.sample.value for piece in _memorized(results)}
        real = {piece: own[REAL].evidence for piece, own in results.items()}
        best = (
            max(own, key=lambda piece: (real[piece].verbatim, real[piece].ma))
            for own in places_of(list(results)).values()
        )
        almost = {piece for piece in best if _almost_typed(real[piece])}
        return [piece for piece in results if piece.sample.value not in known or piece in almost]

    def _doubts(self, results: Results) -> list[tuple[Piece, Trial]]:
        def subject(piece: Piece) -> object:
            return piece if self.policy.erased else piece.sample.value

        settled, doubts = set(map(subject, _memorized(results))), {}
        every = [(piece, result) for piece, own in results.items() for result in own.values()]
        for piece, result in sorted(every, key=lambda pair: abs(pair[1].evidence.z)):
            unsettled = result.decision.doubtful and subject(piece) not in settled
            if unsettled and vars(result.trial) != vars(self._in_full(result)):
                doubts[subject(piece)] = piece, result.trial
        return list(doubts.values())

    def _try(
        self,
        results: Results,
        title: str,
        trials: Sequence[Trial],
        owners: Sequence[Piece] | None = None,
    ) -> None:
        """A trial's owner is its own piece, unless it tries a part of one."""
        pairs = zip(owners or [t.piece for t in trials], self.judge(trials, title), strict=True)
        for owner, result in pairs:
            results[owner][result.trial.name] = result

    def judge(self, trials: Sequence[Trial], title: str) -> list[Result]:
        """Each trial as it is, with no further evidence for a doubt."""
        trials = [replace(trial, with_decoding=self.policy.decoding) for trial in trials]
        trials = [replace(t, decoys=max(t.decoys, self.policy.least_decoys)) for t in trials]
        # In this order, the places of one file are neighbours.
        ordered = sorted(trials, key=lambda trial: trial.prompt.text.reveal())
        values = scorer_of(self.model).at_once
        at_once = max(1, values // (1 + min((t.decoys for t in trials), default=0)))
        found = spread(self.model, measure, ordered, self.progress, title, at_once=at_once)
        evidence = dict(zip(ordered, found, strict=True))
        return [self._result(trial, evidence[trial]) for trial in trials]

    def _result(self, trial: Trial, evidence: Evidence) -> Result:
        real = trial.name == REAL
        decision = decide(evidence, self.policy, self.thresholds, real=real)
        return Result(trial, evidence, decision, *excess_of(evidence, self.policy, real=real))


def _failed(results: Results) -> list[Result]:
    """Those that no further evidence would pass."""
    every = (one for own in results.values() for one in own.values())
    return [one for one in every if not (one.decision.passes or one.decision.doubtful)]


def _memorized(results: Results) -> Iterator[Piece]:
    return (p for p, own in results.items() if any(r.decision.memorized for r in own.values()))


def _almost_typed(evidence: Evidence) -> bool:
    return evidence.ma >= NEARLY_TYPED and not evidence.verbatim


def _may_show_more(real: Result) -> bool:
    return real.decision.doubtful or _almost_typed(real.evidence)
