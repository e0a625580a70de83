"""The one loop: rounds of training and the gate, until that passes or training stops gaining."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeeraser.audit.checks import SecretCheck, pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import GateReport, finish_gate, gate_secrets
from codeeraser.audit.pieces import places_of
from codeeraser.audit.policies import GATES
from codeeraser.audit.utility import measure_utility, share_of_limit
from codeeraser.core.forecast import roughly
from codeeraser.core.gate_result import DAMAGE_CHECKS
from codeeraser.core.keys import Key
from codeeraser.core.model_id import ModelId, adapter_hash
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.model.adapters.lora import read_lora
from codeeraser.model.corpus import Corpus
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Secret
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.stopping_rule import Patience, Watch
from codeeraser.unlearn.trainer import State, Trainer, copy_weights, set_weights

# The first retain weight where no reference holds the model in place. What pre-training left
# yields to small steps, and larger ones also undo the recall of the text around it.
_WEIGHT_WITHOUT_REFERENCE = 10.0
# The default budget is so many steps, and so many epochs besides.
_SPARE_STEPS, _MOST_EPOCHS = 120, 30
# After so many corrections, a secret that still fails gets a round of training.
_CORRECTIONS = 4
# Above this share of the gate's limit, the loop works against the damage.
_HIGH_DAMAGE = 0.5
_NAMED = 3


@dataclass(frozen=True)
class Task:
    # These must pass the gate.
    secrets: Sequence[Secret]
    # These must not become memorized. One that does is erased too.
    others: Sequence[Secret]
    thresholds: Metrics
    corpus: Corpus
    recipe: Recipe
    checkpoints: Path
    # Those of the `others` that are taken back to the reference all the same.
    precautions: frozenset[str] = frozenset()
    # An adapter to train on from, and the fingerprints that it covers. Those are replayed.
    start: Path | None = None
    covered: frozenset[str] = frozenset()
    # Stay near `start` rather than the original, which would pull back what only `start` hides.
    anchored: bool = False
    # A value of `time.monotonic` after which no more training starts. The gate still runs.
    deadline: float = math.inf


@dataclass(frozen=True)
class Unlearned:
    """What is in the draft folder, whether or not it passed."""

    model_id: ModelId
    report: GateReport
    settings: Mapping[str, Any]
    losses: Sequence[float]
    # The precautions that have had a whole round.
    taken_back: frozenset[str] = frozenset()


def unlearn(model: Model, task: Task, draft: Path, key: Key, progress: Progress) -> Unlearned:
    """A failed gate sends training back to what failed. Every gate has the same prompts."""
    loop, recipe, seed = _Loop(model, task, key, progress), task.recipe, model.settings.seed
    anchor, weights = read_lora(task.start) if task.start and task.anchored else None, None
    while True:
        with recipe.student(model, seed, task.start, anchor) as student:
            if weights:
                set_weights(student, weights)
            else:
                loop.trainer.resume(student)
            may_retry = loop.train(student)
            recipe.save(student, draft)
            weights = copy_weights(student)
        others = [secret for secret in task.others if secret.fingerprint not in loop.pieces]
        with recipe.reloaded(model, draft) as adapted:
            asked = loop.pieces, task.thresholds, progress, f"erase {seed}"
            checks = gate_secrets(adapted, *asked, stop_early=may_retry)
            if may_retry and any(check.failures for check in checks.values()):
                loop.learn_from(checks)
                continue
            code = task.corpus.held_out
            report = finish_gate(adapted, checks, others, task.thresholds, code, progress)
        if report.passed or not may_retry:
            break
        harmed = [check.name for check in report.utility.checks if not check.passed]
        loop.learn_from({}, report.failures.keys(), harmed)
    state = loop.trainer.state
    used = {
        "learning_rate": state.rate,
        "retain_weights": state.retain_weights[:-1],
        "max_steps": loop.trainer.max_steps,
        "seed": seed,
    }
    taken_back = task.precautions - loop.unfinished - loop.pieces.keys() - report.failures.keys()
    settings = recipe.to_json(model) | used
    return Unlearned(adapted.model_id, report, settings, state.losses, taken_back)


class _Loop:
    def __init__(self, model: Model, task: Task, key: Key, progress: Progress) -> None:
        self._task, self._progress, self._began = task, progress, time.monotonic()
        self.pieces = {secret.fingerprint: pieces_to_check(secret) for secret in task.secrets}
        # Each target, and the secret that it is a piece of.
        self._targets: list[Target] = []
        self._owners: list[Secret] = []
        for secret in (
            *task.secrets,
            *(s for s in task.others if s.fingerprint in task.precautions),
        ):
            self._add(secret)
        self._too_damaged, self._has_stalled, self._gates = False, False, Patience()
        self._watch = Watch()
        recipe, settings = task.recipe, model.settings
        job = (
            (model.model_id.key, recipe.to_json(model), settings.seed, settings.gate),
            (task.start and adapter_hash(task.start), sorted(task.covered), task.anchored),
            (settings.reference_name, [row.ids for row in task.corpus.retain]),
            [[piece.sample.context_id for piece in target.places] for target in self._targets],
        )
        fresh = [n for n, one in enumerate(self._owners) if one.fingerprint not in task.covered]
        epoch = math.ceil(len(self._targets) / recipe.batch_size)
        is_free = recipe.method.uses_decoys and not model.reference
        checkpoint = Checkpoint(task.checkpoints, key.digest("job", repr(job)))
        self.trainer = Trainer(
            recipe,
            task.corpus,
            progress,
            recipe.max_steps or _SPARE_STEPS + _MOST_EPOCHS * epoch,
            State(retain_weights=[_WEIGHT_WITHOUT_REFERENCE if is_free else 1.0], failing=fresh),
            checkpoint if recipe.writes_adapter else None,
            task.deadline,
        )

    @property
    def unfinished(self) -> set[str]:
        return {self._owners[index].fingerprint for index in self.trainer.state.failing}

    def train(self, student: Model) -> bool:
        """Until the quick look finds nothing left. False if training has come to its end."""
        trainer, task, patience = self.trainer, self._task, Patience()
        state, is_new = trainer.state, task.start is None and task.recipe.writes_adapter
        state.failing = [index for index in state.failing if index < len(self._targets)]
        while not self._has_stalled and trainer.may_go_on:
            if not (state.failing or self._too_damaged):
                self._correct(student)
                state.failing = self._watch.failing(self._targets)
                if not state.failing:
                    return True
            targets = self._watch.with_failures(self._targets)
            if not (steps := trainer.train_round(student, targets, new=is_new)):
                break
            trained = [self._targets[n] for n in state.failing]
            self._watch.look(self._audit(student), trained)
            damage = self._lessened(student, self._damage(student), trained)
            state.failing = self._watch.failing(self._targets, far_off=True)
            title = f"Round {len(state.retain_weights)}"
            self._report(title, state.failing, f"damage at {damage:.0%} of its limit")
            self._has_stalled = patience.has_run_out(self._watch.left + damage, steps)
            # Secrets that resist may use all of the allowed damage.
            aim = 1 if state.failing or not patience.has_gained else _HIGH_DAMAGE
            self._weigh(damage, state.retain_weights[-1], aim)
        return False

    def learn_from(
        self,
        checks: Mapping[str, SecretCheck],
        memorized: Collection[str] = (),
        harmed: Sequence[str] = (),
    ) -> None:
        """From a failed gate. `memorized` has those of the other secrets that have become so, and
        `harmed` names the checks of damage that failed.
        """
        for secret in (other for other in self._task.others if other.fingerprint in memorized):
            if secret not in self._owners:
                self._add(secret)
            own = (self._targets[n] for n, owner in enumerate(self._owners) if owner is secret)
            self.pieces[secret.fingerprint] = [piece for target in own for piece in target.places]
        state, watch = self.trainer.state, self._watch
        watch.results = [one for check in checks.values() for one in check.marginal]
        tipped = [n for n, owner in enumerate(self._owners) if owner.fingerprint in memorized]
        for index in tipped:
            self._targets[index] = Target(self._targets[index].places)
        state.failing = tipped + watch.failing(self._targets, far_off=True)
        if harmed:
            self._weigh(1, state.retain_weights.pop())
        failed = tipped + watch.failing(self._targets)
        damage = f"too much damage ({'; '.join(DAMAGE_CHECKS[name].lower() for name in harmed)})"
        self._report("Training goes on after the gate", failed, damage if harmed else "")
        self._has_stalled = self._gates.has_run_out(len(failed) + 1)

    def _correct(self, student: Model) -> None:
        """A correction is small only beside a round of the default method."""
        trainer, watch = self.trainer, self._watch
        tested = [one for one in self._targets if one.places[0].fair and not one.precaution]
        if student.reference:
            watch.calibrate(self._audit(student))
        for _ in range(_CORRECTIONS * self._task.recipe.method.uses_decoys):
            if trainer.may_go_on and trainer.has_trained and (excesses := watch.excesses()):
                own = {one.trial.piece.identity for one in excesses}
                others = [one for one in tested if one.places[0].identity not in own]
                trainer.correct(student, excesses, held=others if student.reference else ())
                watch.look_again(self._audit(student), excesses)

    def _lessened(self, student: Model, damage: float, trained: Sequence[Target]) -> float:
        """A round often goes further than its secrets need, and steps are slow to undo that. So
        half of it is tried, or half of all rounds if the damage was over its limit before this one.
        That may leave more secrets failing only if the damage is over its limit.
        """
        is_over = self._too_damaged or damage >= 1
        if not (self._task.recipe.method.uses_decoys and (is_over or damage > _HIGH_DAMAGE)):
            return damage
        weights, watch = copy_weights(student), Watch(self._watch.results)
        self.trainer.halve(student, every_round=self._too_damaged)
        if (less := self._damage(student)) < damage:
            watch.look(self._audit(student), self._targets if self._too_damaged else trained)
            before, after = (w.failing(self._targets, far_off=True) for w in (self._watch, watch))
            if is_over or len(after) <= len(before):
                self._watch = watch
                return less
        set_weights(student, weights)
        return damage

    def _audit(self, student: Model) -> Audit:
        seed = f"stopping {student.settings.seed} {len(self.trainer.state.losses)}"
        policy = GATES[student.settings.gate]
        return Audit(student, policy, self._task.thresholds, self._progress, seed)

    def _add(self, secret: Secret) -> None:
        pieces = self.pieces.get(secret.fingerprint)
        for places in places_of(pieces or pieces_to_check(secret)).values():
            self._targets.append(Target(places, precaution=pieces is None))
            self._owners.append(secret)

    def _damage(self, student: Model) -> float:
        code, skills = self._task.corpus.stopping, ("copying", "retain-set")
        full = student.settings.gate == "full"
        utility = measure_utility(student, code, self._progress, skills=skills * full)
        if not utility.damage < 1:
            raise self.trainer.diverged("perplexity on ordinary code has more than doubled")
        return share_of_limit(utility)

    def _weigh(self, damage: float, last: float, aim: float = _HIGH_DAMAGE) -> None:
        """The next round's weight on the retain term. It holds where the damage is at `aim`."""
        self._too_damaged = damage >= 1
        weight = last * min(max(damage / aim, 0.5), 2)
        self.trainer.state.retain_weights.append(round(max(weight, 1.0), 2))

    def _report(self, title: str, failing: Sequence[int], damage: str) -> None:
        trainer, state = self.trainer, self.trainer.state
        names = [*dict.fromkeys(str(self._owners[n].label.places[0]) for n in failing)]
        which = f" ({', '.join(names[:_NAMED])}{', ...' * (len(names) > _NAMED)})" * bool(names)
        done, now = len(state.losses), time.monotonic()
        seconds = (now - self._began) / max(done, 1) * (trainer.max_steps - done)
        left = roughly(max(min(seconds, self._task.deadline - now), 1))
        self._progress.say(
            f"{title}: {len(names)} still to erase{which}{damage and f', and {damage}'}. "
            f"This is step {done}. Training gives up at step {trainer.max_steps}, in {left}."
        )
