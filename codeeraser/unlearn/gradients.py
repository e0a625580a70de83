"""A step's gradient, taken in as many passes and processes as memory and the launcher ask for."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from transformers.modeling_layers import GradientCheckpointingLayer

from codeeraser.model.devices.memory import is_out_of_memory
from codeeraser.model.distributed.process_group import share, world_size
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.network.precision import mixed_precision
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.schedule import chunks
from codeeraser.unlearn.step import Term, loss_of


@dataclass(frozen=True, order=True)
class MemoryPlan:
    """Ways to the same gradient in less memory and more time."""

    # Recompute each layer's activations in the backward pass, rather than keep them.
    checkpointing: bool = False
    passes: int = 1


def take_gradient(
    model: Model, method: Method, terms: Sequence[Term], memory_plan: MemoryPlan
) -> tuple[float, MemoryPlan]:
    """Leave the gradient in the model. Returns the loss, and the memory plan that it took."""
    count = min(world_size(), len(terms))
    shares = [terms[first::count] for first in range(count)]
    results = share(model, partial(_backing_off, method, memory_plan), shares, with_gradients=True)
    return sum(loss for loss, _ in results), max(taken for _, taken in results)


def _backing_off(
    method: Method, memory_plan: MemoryPlan, model: Model, terms: Sequence[Term]
) -> tuple[float, MemoryPlan]:
    while True:
        model.network.zero_grad()
        try:
            return _accumulate(method, memory_plan, model, terms), memory_plan
        except Exception as error:
            if not is_out_of_memory(error) or (
                memory_plan.passes >= len(terms) and memory_plan.checkpointing
            ):
                raise
        if memory_plan.passes < len(terms):
            memory_plan = MemoryPlan(
                memory_plan.checkpointing, min(2 * memory_plan.passes, len(terms))
            )
        else:
            memory_plan = MemoryPlan(True, memory_plan.passes)


def _accumulate(
    method: Method, memory_plan: MemoryPlan, model: Model, terms: Sequence[Term]
) -> float:
    total = 0.0
    with _checkpointing(model) if memory_plan.checkpointing else nullcontext():
        for part in chunks(terms, math.ceil(len(terms) / memory_plan.passes)):
            # Retain rows go by themselves, which lowers the peak of memory.
            for _, group in groupby(sorted(part, key=_is_retain), _is_retain):
                with mixed_precision(model.network, model.network.dtype):
                    loss = loss_of(model, method, list(group))
                loss.backward()
                total += loss.item()
    return total


def _is_retain(term: Term) -> bool:
    return isinstance(term.of, Row)


@contextmanager
def _checkpointing(model: Model) -> Iterator[None]:
    layers = [m for m in model.network.modules() if isinstance(m, GradientCheckpointingLayer)]
    if not layers:
        yield
        return
    model.network.activation_checkpointing_enable()
    # A layer checkpoints only in training mode. Its dropout modules stay out of that mode.
    for layer in layers:
        layer.training = True
    try:
        yield
    finally:
        model.network.eval().activation_checkpointing_disable()
        model.network.disable_input_require_grads()
