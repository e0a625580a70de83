"""Taking a round's steps, at a learning rate that suits the model."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from random import Random

import torch

from codeeraser.audit.examine import Result
from codeeraser.audit.prompts.forms import WHOLE_FILE
from codeeraser.audit.utility import measure_utility
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.model.adapters.attached import lora_matrices
from codeeraser.model.corpus import Corpus, HeldOut
from codeeraser.model.loaded import Model
from codeeraser.model.network.logits import joined_log_probabilities, kl_divergence
from codeeraser.model.network.precision import mixed_precision
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.closed_form import initialize
from codeeraser.unlearn.gradients import MemoryPlan, take_gradient
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.methods.matched import CODE_TOKENS, Correction
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Schedule, Step, Target
from codeeraser.unlearn.step import terms_of
from codeeraser.unlearn.whitening import WhitenedAdam, Whitening

# The peak rate is this share of the one at which a single step changes ordinary code by a KL of
# `_TRIAL_KL`, which is far above the noise of rounding.
_STEP_SHARE, _TRIAL_KL = 0.2, 0.1
# The closed form raises perplexity by more than this only if the model is not from the reference.
_MOST_DAMAGE = 0.25


@dataclass
class State:
    """How far training has come. A round's steps follow from it."""

    losses: list[float] = field(default_factory=list)
    rate: float = 0.0
    # That of each round so far, and last that of the present one.
    retain_weights: list[float] = field(default_factory=lambda: [1.0])
    # The round's steps that are done.
    step: int = 0
    # The indices of the targets that the round is for.
    failing: list[int] = field(default_factory=list)


@dataclass
class Trainer:
    recipe: Recipe
    corpus: Corpus
    progress: Progress
    max_steps: int
    state: State
    checkpoint: Checkpoint | None = None
    # A value of `time.monotonic`.
    deadline: float = math.inf

    def __post_init__(self) -> None:
        self._memory_plan = MemoryPlan(self.recipe.gradient_checkpointing, self.recipe.accumulate)
        self._whitenings: dict[str, Whitening] | None = None
        # The weights before the first round and before the latest.
        self._untrained: dict[str, torch.Tensor] = {}
        self._before_round: dict[str, torch.Tensor] = {}

    @property
    def may_go_on(self) -> bool:
        return len(self.state.losses) < self.max_steps and time.monotonic() < self.deadline

    @property
    def has_trained(self) -> bool:
        return self._whitenings is not None

    def resume(self, student: Model) -> None:
        """Go back to where a killed run of the same job was."""
        if saved := self.checkpoint and self.checkpoint.restore(student.changed.weights):
            self.state = State(**saved)
            self.progress.say(f"Resuming from step {len(self.state.losses)} of an earlier run.")

    def train_round(self, student: Model, targets: Sequence[Target], *, new: bool = False) -> int:
        """Returns its number of steps. That is 0 if the budget ran out first, or if the method
        cannot mend damage. A `new` adapter starts in closed form.
        """
        state, method = self.state, self.recipe.method
        if self._whitenings is None:
            self._prepare(student, targets if new and not state.losses else ())
        self._before_round = copy_weights(student) if method.uses_decoys else {}
        self._untrained = self._untrained or self._before_round
        state.rate = state.rate or method.learning_rate or self._suitable_rate(student, targets)
        # Adam's steps do harm by their size alone, whatever the retain term weighs.
        rate = state.rate * state.retain_weights[0] / state.retain_weights[-1]
        steps, optimizer = self._plan(student, targets, rate), self._optimizer(student)
        title = f"Unlearning, round {len(state.retain_weights)}"
        for step in self.progress.track(title, steps[state.step :]):
            if not self.may_go_on:
                return 0
            optimizer = self._optimizer(student) if step.fresh_optimizer else optimizer
            loss = self._take_gradient(student, step, method)
            if not math.isfinite(loss + optimizer.step(step.rate)):
                raise self.diverged("the loss is no longer a finite number")
            state.losses.append(loss)
            state.step += 1
            if self.checkpoint:
                self.checkpoint.save_if_due(student.changed.weights, asdict(state))
        student.network.zero_grad()
        state.step = 0
        return len(steps)

    def correct(self, student: Model, results: Sequence[Result], held: Sequence[Target]) -> None:
        """Take away each one's excess, in a step that is just large enough. A round's steps would
        move every other secret too, and tip some into doubt.

        These steps still lower all secrets a little, and an attack on many would add that up. So
        each does only what the earlier ones have left to do, and a last one takes back what they
        changed at the secrets that are to be `held` in place.
        """
        rate, size, before = self.state.rate, self.recipe.batch_size, copy_weights(student)
        for one in sorted(results, key=lambda one: -abs(one.excess)):
            trial, method = one.trial, Correction(against_decoys=one.excess_test == "decoys")
            target = Target([trial.piece]) if trial.is_held_out else Target((), failed=trial)
            draws = size if trial.is_held_out or method.against_decoys else 1
            self._take_gradient(student, Step([target] * draws, (), rate), method)
            if (left := one.excess + _change_of_loss(student, before)) * one.excess > 0:
                self._optimizer(student).step(rate, by=left)
        if held := Random(len(self.state.losses)).sample(held, min(len(held), 3 * size)):
            self._take_gradient(student, Step(held, (), rate), Correction())
            if drift := _change_of_loss(student, before):
                self._optimizer(student).step(rate, by=drift)
        student.network.zero_grad()
        self.state.losses.append(self.state.losses[-1])

    def halve(self, student: Model, *, every_round: bool) -> None:
        """Take back half of what the latest round has changed, or `every_round`."""
        before, now = self._untrained if every_round else self._before_round, copy_weights(student)
        set_weights(student, {name: (weight + now[name]) / 2 for name, weight in before.items()})

    def diverged(self, sign: str) -> CodeEraserError:
        return CodeEraserError(
            f"Training diverged by step {len(self.state.losses) + 1}: {sign}. Nothing was "
            "written. Try a lower --learning-rate."
        )

    def _prepare(self, student: Model, reverted: Sequence[Target]) -> None:
        self._whitenings = {}
        if not (self.recipe.method.uses_decoys and self.recipe.writes_adapter):
            return
        corpus, before = self.corpus, copy_weights(student)
        code = [row.first(CODE_TOKENS) for row in corpus.retain]
        kept = [*code, *corpus.copying[: len(code) // 8], *corpus.retain_set[: 2 * len(code)]]
        torch.manual_seed(student.settings.seed)
        self._whitenings = initialize(student, reverted, kept, self.progress)
        library = HeldOut(corpus.stopping.library)
        if reverted and measure_utility(student, library, Progress()).damage > _MOST_DAMAGE:
            self.progress.say("The model seems not to come from the reference, so it starts anew.")
            set_weights(student, before)

    def _plan(self, student: Model, targets: Sequence[Target], rate: float) -> list[Step]:
        failing, number = set(self.state.failing), len(self.state.retain_weights)
        schedule = Schedule(
            [target for index, target in enumerate(targets) if index in failing],
            [target for index, target in enumerate(targets) if index not in failing],
            self.corpus,
            rate,
            self.recipe.batch_size,
            Random(f"round {student.settings.seed} {number}"),
        )
        return self.recipe.method.plan(schedule)

    def _optimizer(self, student: Model) -> WhitenedAdam:
        if not self._whitenings:
            return WhitenedAdam(dict.fromkeys(student.changed.weights.values()))
        matrices = lora_matrices(student)
        # In the team's own LoRA, any change of B would show on ordinary code.
        plain = () if student.base_adapter else (b for _, b in matrices.values())
        whitened = {a: self._whitenings.get(name) for name, (a, _) in matrices.items()}
        return WhitenedAdam(whitened | dict.fromkeys(plain))

    def _suitable_rate(self, student: Model, targets: Sequence[Target]) -> float:
        """Found by trying the first step at a few rates, and taking it back."""
        rate = self.recipe.usual_rate(student)
        if not self.recipe.method.uses_decoys:
            return rate
        rows = [row.first(CODE_TOKENS) for row in self.corpus.retain[-4:]]

        def predictions() -> torch.Tensor:
            with torch.no_grad(), mixed_precision(student.network, student.network.dtype):
                return joined_log_probabilities(student, rows)

        weights, before, rate = copy_weights(student), predictions(), 30 * rate
        self._take_gradient(student, self._plan(student, targets, rate)[0], self.recipe.method)
        for _ in range(3):
            self._optimizer(student).step(rate)
            kl = kl_divergence(before, predictions()).mean().nan_to_num(100).clamp(1e-3, 100)
            set_weights(student, weights)
            rate *= math.sqrt(_TRIAL_KL / float(kl))
        return _STEP_SHARE * rate / self.state.retain_weights[0]

    def _take_gradient(self, student: Model, step: Step, method: Method) -> float:
        seed = f"step {student.settings.seed} {len(self.state.losses)}"
        terms = terms_of(step, self.state.retain_weights[-1], seed)
        # A whole file's activations may not fit, and on a CPU the system then kills the process.
        is_long = any(one.failed and one.failed.name == WHOLE_FILE for one in step.targets)
        tried = replace(self._memory_plan, checkpointing=True) if is_long else self._memory_plan
        loss, memory_plan = take_gradient(student, method, terms, tried)
        if memory_plan != tried:
            self._memory_plan = memory_plan
            also = ", with gradient checkpointing" if memory_plan.checkpointing else ""
            self.progress.say(
                f"Memory ran out, so a step now takes {memory_plan.passes} passes{also}."
            )
        return loss


def _change_of_loss(student: Model, before: dict[str, torch.Tensor]) -> float:
    """To first order, since the weights were those `before`."""
    return sum(
        float((weight.grad * (weight.data - before[name].to(weight.device))).sum())
        for name, weight in student.changed.weights.items()
        if weight.grad is not None
    )


def copy_weights(student: Model) -> dict[str, torch.Tensor]:
    return {name: w.data.to("cpu", copy=True) for name, w in student.changed.weights.items()}


def set_weights(student: Model, weights: dict[str, torch.Tensor]) -> None:
    for name, weight in weights.items():
        student.changed.weights[name].data.copy_(weight)
