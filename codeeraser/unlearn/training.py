"""The one training loop: rounds of steps, until the stopping rule finds nothing left to do."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import TypeVar

import torch

from codeeraser.errors import CodeEraserError
from codeeraser.model.loaded import Model
from codeeraser.model.scoring import Row
from codeeraser.probe.pieces import Piece
from codeeraser.progress import Progress
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.step import step_loss

T = TypeVar("T")
PIECES_PER_STEP = 4
_USUAL_WIDTH = 576
# With no secret left to unlearn, this many steps count as an epoch.
_MENDING_STEPS = 4
# Perplexity has doubled: no further round will mend that.
RUINED = 1.0


@dataclass(frozen=True)
class Remaining:
    """The stopping rule's answer."""

    pieces: tuple[Piece, ...]
    # The relative rise in perplexity, and whether that is too much.
    damage: float = 0.0
    too_damaged: bool = False

    def __bool__(self) -> bool:
        return bool(self.pieces) or self.too_damaged


class Training:
    """One erasure's training, which may be taken up again after a failed gate."""

    def __init__(
        self, method: Method, width: int, retain: Sequence[Row], seed: int, max_steps: int
    ) -> None:
        self.method = method
        # A step of LoRA moves a wider layer's output further.
        scaled = method.usual_rate * math.sqrt(_USUAL_WIDTH / width)
        self.learning_rate = method.learning_rate or scaled
        self.losses: list[float] = []
        self._max_steps = max_steps
        self._rng = Random(f"training {seed}")
        self._retain = _endlessly(retain, self._rng)
        self._trained: list[Piece] = []

    @property
    def steps_left(self) -> int:
        return self._max_steps - len(self.losses)

    def run(
        self,
        model: Model,
        todo: Remaining,
        ask: Callable[[Sequence[Piece]], Remaining],
        progress: Progress,
    ) -> None:
        """Train `model`'s adapter until the steps run out, or `ask`, given the pieces just
        trained on, returns nothing.
        """
        weights = [p for p in model.network.parameters() if p.requires_grad]
        optimizer = torch.optim.AdamW(weights, betas=(0.8, 0.99), weight_decay=0, foreach=True)
        while todo and self.steps_left:
            batches, rates = self._plan(todo.pieces)
            title = "Unlearning" if todo.pieces else "Mending the damage to ordinary code"
            for rate in progress.track(title, rates[: self.steps_left]):
                loss = step_loss(model, self.method, next(batches), next(self._retain), self._rng)
                loss.backward()
                if not (loss + torch.nn.utils.clip_grad_norm_(weights, 1.0)).isfinite():
                    raise self._diverged("the loss is no longer a finite number")
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
                optimizer.zero_grad()
                self.losses.append(loss.item())
            todo = ask(todo.pieces)
            if not todo.damage < RUINED:
                raise self._diverged("perplexity on ordinary code has more than doubled")

    def _plan(self, failing: Sequence[Piece]) -> tuple[Iterator[list[Piece]], list[float]]:
        """Each batch has failing pieces and, where the method allows, some to hold in place."""
        passed = [p for p in self._trained if p not in failing] if self.method.bounded else []
        held = min(len(passed), max(1, PIECES_PER_STEP - len(failing)))
        fresh = min(len(failing), PIECES_PER_STEP - held)
        epoch = math.ceil(len(failing) / fresh) if fresh else _MENDING_STEPS
        rates = [self.learning_rate * r for r in self.method.schedule(epoch, first=not self.losses)]
        self._trained += [piece for piece in failing if piece not in self._trained]
        to_erase, to_hold = _endlessly(failing, self._rng), _endlessly(passed, self._rng)
        return ([*islice(to_erase, fresh), *islice(to_hold, held)] for _ in rates), rates

    def _diverged(self, sign: str) -> CodeEraserError:
        return CodeEraserError(
            f"Training diverged by step {len(self.losses) + 1}: {sign}. No adapter was written. "
            "Try a lower --learning-rate."
        )


def _endlessly(items: Sequence[T], rng: Random) -> Iterator[T]:
    while items:
        yield from rng.sample(items, len(items))
