"""The one loop: rounds of training and the gate, until that passes or training stops gaining."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeeraser.audit.checks import SecretCheck, pieces_to_check
from codeeraser.audit.gate import GateReport, finish_gate, gate_secrets
from codeeraser.audit.pieces import places_of
from codeeraser.audit.utility import measure_utility, share_of_limit
from codeeraser.core.forecast import roughly
from codeeraser.core.keys import Key
from codeeraser.core.model_id import ModelId, adapter_hash
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.model.corpus import Corpus
from codeeraser.model.loaded import Model
from codeeraser.model.lora import read_lora
from codeeraser.scan.split import Secret
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.stopping_rule import Patience, look
from codeeraser.unlearn.trainer import State, Trainer, copy_weights, set_weights

# The share of the gate's limits on damage that training aims to stay under.
_DAMAGE_AIM = 0.5
# The first and least retain weight where no reference holds the model in place.
_WEIGHT_WITHOUT_REFERENCE = 3.0
# The default budget is so many steps, and so many epochs besides.
_SPARE_STEPS, _MOST_EPOCHS = 120, 30
# A large step on a few secrets disturbs those that have passed. So a later round begins at this
# share of the peak rate, which doubles for as long as they go on failing.
_LATER_SHARE, _MOST_SHARE = 0.3, 2.0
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
        loop.learn_from({}, report.failures.keys(), too_damaged=not report.utility.passed)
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
        self._least_weight = _WEIGHT_WITHOUT_REFERENCE if is_free else 1.0
        checkpoint = Checkpoint(task.checkpoints, key.digest("job", repr(job)))
        self.trainer = Trainer(
            recipe,
            task.corpus,
            progress,
            recipe.max_steps or _SPARE_STEPS + _MOST_EPOCHS * epoch,
            State(retain_weights=[self._least_weight], failing=fresh),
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
        while state.failing or self._too_damaged:
            if self._has_stalled or not trainer.may_go_on:
                return False
            if not trainer.train_round(student, self._targets, new=is_new):
                return False
            seed = f"stopping {student.settings.seed} {len(state.losses)}"
            failing = [self._targets[index] for index in state.failing]
            left = look(student, failing, task.thresholds, self._progress, seed)
            state.failing = [n for n, short in zip(state.failing, left, strict=True) if short]
            share = min(state.rate_share * (2 if state.failing else 1), _MOST_SHARE)
            state.rate_share = share if len(state.retain_weights) > 1 else 2 * _LATER_SHARE
            damage = self._damage(student)
            title = f"Round {len(state.retain_weights)}"
            self._report(title, f"damage at {damage:.0%} of its limit")
            self._weigh(damage, state.retain_weights[-1])
            self._has_stalled = patience.has_run_out(sum(left) + damage, len(state.losses))
        return trainer.may_go_on and not self._has_stalled

    def learn_from(
        self,
        checks: Mapping[str, SecretCheck],
        memorized: Collection[str] = (),
        *,
        too_damaged: bool = False,
    ) -> None:
        """From a failed gate. `memorized` has those of the other secrets that have become so."""
        for secret in (other for other in self._task.others if other.fingerprint in memorized):
            if secret not in self._owners:
                self._add(secret)
            own = (self._targets[n] for n, owner in enumerate(self._owners) if owner is secret)
            self.pieces[secret.fingerprint] = [piece for target in own for piece in target.places]
        # Any step moves the evidence a little, so what only just passed is trained on too.
        failures = [
            one for check in checks.values() for one in (*check.failures, *check.near_misses)
        ]
        state = self.trainer.state
        for index, (target, owner) in enumerate(zip(self._targets, self._owners, strict=True)):
            failed = [failure for failure in failures if failure.piece in target.places]
            if failed or owner.fingerprint in memorized:
                z = max([target.reference_z, *(failure.reference_z for failure in failed)])
                self._targets[index] = Target(target.places, False, [f.trial for f in failed], z)
                state.failing.append(index)
        assert state.failing or too_damaged, "a failed gate leaves something to train on"
        state.rate_share = _LATER_SHARE
        if too_damaged:
            self._weigh(1, state.retain_weights.pop())
        self._report("The gate failed", "too much damage" * too_damaged)
        self._has_stalled = self._gates.has_run_out(len(state.failing) + 1, len(state.losses))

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

    def _weigh(self, damage: float, last: float) -> None:
        """The next round's weight on the retain term, which at most doubles or halves."""
        self._too_damaged = damage > _DAMAGE_AIM
        # While secrets fail, they come first, and all of the limit may be used.
        aim = 1 if self.trainer.state.failing else _DAMAGE_AIM
        weight = last * min(max(1.25 * damage / aim, 0.5), 2)
        self.trainer.state.retain_weights.append(round(max(weight, self._least_weight), 2))

    def _report(self, title: str, damage: str) -> None:
        trainer, state = self.trainer, self.trainer.state
        names = [*dict.fromkeys(str(self._owners[n].label.places[0]) for n in state.failing)]
        which = f" ({', '.join(names[:_NAMED])}{', ...' * (len(names) > _NAMED)})" * bool(names)
        done, now = len(state.losses), time.monotonic()
        seconds = (now - self._began) / max(done, 1) * (trainer.max_steps - done)
        left = roughly(max(min(seconds, self._task.deadline - now), 1))
        self._progress.say(
            f"{title}: {len(names)} still to erase{which}{damage and f', and {damage}'}. "
            f"After step {done} of at most {trainer.max_steps}, the budget has {left} left."
        )
