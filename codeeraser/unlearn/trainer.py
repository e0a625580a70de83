"""Taking a round's steps, at a learning rate that suits the model."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from random import Random

import torch

from codeeraser.audit.utility import measure_utility
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.model.adapters import lora_matrices
from codeeraser.model.corpus import Corpus, HeldOut
from codeeraser.model.likelihoods import joined_log_probabilities, kl_divergence
from codeeraser.model.loaded import Model
from codeeraser.model.precision import mixed_precision
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.closed_form import initialize
from codeeraser.unlearn.gradients import MemoryPlan, take_gradient
from codeeraser.unlearn.methods.matched import CODE_TOKENS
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
    # Of the peak rate, for the present round.
    rate_share: float = 1.0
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

    @property
    def may_go_on(self) -> bool:
        return len(self.state.losses) < self.max_steps and time.monotonic() < self.deadline

    def resume(self, student: Model) -> None:
        """Go back to where a killed run of the same job was."""
        if saved := self.checkpoint and self.checkpoint.restore(student.changed.weights):
            self.state = State(**saved)
            self.progress.say(f"Resuming from step {len(self.state.losses)} of an earlier run.")

    def train_round(self, student: Model, targets: Sequence[Target], *, new: bool = False) -> bool:
        """False if the budget ran out first, or there was no step to take: not every method can
        mend damage. A `new` adapter starts in closed form.
        """
        state, method = self.state, self.recipe.method
        if self._whitenings is None:
            self._prepare(student, targets if new and not state.losses else ())
        state.rate = state.rate or method.learning_rate or self._suitable_rate(student, targets)
        # Adam's steps do harm by their size alone, whatever the retain term weighs. A rate that a
        # paper or the user has set is taken as it is, until there is damage.
        is_measured = method.uses_decoys and not method.learning_rate
        share = state.rate_share if is_measured else state.retain_weights[0]
        rate = state.rate * share / state.retain_weights[-1]
        steps, optimizer = self._plan(student, targets, rate), self._optimizer(student)
        title = f"Unlearning, round {len(state.retain_weights)}"
        for step in self.progress.track(title, steps[state.step :]):
            if not self.may_go_on:
                return False
            optimizer = self._optimizer(student) if step.fresh_optimizer else optimizer
            loss = self._take_gradient(student, step)
            if not math.isfinite(loss + optimizer.step(step.rate)):
                raise self.diverged("the loss is no longer a finite number")
            state.losses.append(loss)
            state.step += 1
            if self.checkpoint:
                self.checkpoint.save_if_due(student.changed.weights, asdict(state))
        student.network.zero_grad()
        state.step = 0
        return bool(steps)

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
        self._take_gradient(student, self._plan(student, targets, rate)[0])
        for _ in range(3):
            self._optimizer(student).step(rate)
            kl = kl_divergence(before, predictions()).mean().nan_to_num(100).clamp(1e-3, 100)
            set_weights(student, weights)
            rate *= math.sqrt(_TRIAL_KL / float(kl))
        return _STEP_SHARE * rate

    def _take_gradient(self, student: Model, step: Step) -> float:
        seed = f"step {student.settings.seed} {len(self.state.losses)}"
        terms = terms_of(step, self.state.retain_weights[-1], seed)
        loss, memory_plan = take_gradient(student, self.recipe.method, terms, self._memory_plan)
        if memory_plan != self._memory_plan:
            self._memory_plan = memory_plan
            also = ", with gradient checkpointing" if memory_plan.checkpointing else ""
            self.progress.say(
                f"Memory ran out, so a step now takes {memory_plan.passes} passes{also}."
            )
        return loss


def copy_weights(student: Model) -> dict[str, torch.Tensor]:
    return {name: w.data.to("cpu", copy=True) for name, w in student.changed.weights.items()}


def set_weights(student: Model, weights: dict[str, torch.Tensor]) -> None:
    for name, weight in weights.items():
        student.changed.weights[name].data.copy_(weight)
