"""Several processes under torchrun or `accelerate launch`, each with the model or a shard.

The first one runs the whole job, and is the only one that reads the repository or writes
anything. The others wait for a share of its work, so no result depends on their number.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from codeeraser.core.bugs import describe_bug
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.model.devices.memory import explaining_memory
from codeeraser.model.distributed.sharding import shard, wait_for_all
from codeeraser.model.loaded import Change, Model
from codeeraser.model.loader import load_model, with_network

# The others wait through the first one's scans and downloads.
_PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class _Mirror:
    """How to come by the first process's model."""

    settings: Settings
    weights: str
    change: Callable[[Model], Any] | None


@dataclass(frozen=True, repr=False)
class _Task:
    work: Callable[[Model, Any], Any]
    shares: Sequence[Any]
    with_gradients: bool


# The model that the others have a copy of.
_mirrored: list[tuple[ModelId, Change | None]] = []


@contextmanager
def joined() -> Iterator[int]:
    """The number of processes, in the first one. Any other gets 0, once the first has finished."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    dist.init_process_group(backend, timeout=_PATIENCE)
    if dist.get_rank() == 0:
        yield dist.get_world_size()
        _broadcast(None)
    else:
        # If the first one is gone, it has said why.
        with suppress(RuntimeError):
            _serve()
        yield 0
    dist.destroy_process_group()


def load_sharded(settings: Settings, progress: Progress) -> Model:
    """The others load theirs at once, since no pass can run without them."""
    model = _load(settings, progress)
    progress.say(f"Each process holds 1/{dist.get_world_size()} of the model's blocks.")
    _have_mirrored(model)
    return model


def share_out(
    model: Model, work: Callable[[Model, Any], Any], shares: Sequence[Any], with_gradients: bool
) -> list[Any]:
    _have_mirrored(model)
    return _carry_out(model, _broadcast(_Task(work, shares, with_gradients)))


def _load(settings: Settings, progress: Progress) -> Model:
    if settings.fsdp:
        return shard(with_network(load_model(settings, progress, dist.get_world_size()), progress))
    return load_model(settings, progress)


def _have_mirrored(model: Model) -> None:
    if _mirrored != [(model.model_id, model.change)]:
        again = model.change.again if model.change else None
        _broadcast(_Mirror(model.settings, model.model_id.weights, again))
        _answers(lambda: None)
        _mirrored[:] = [(model.model_id, model.change)]


def _carry_out(model: Model, assignment: _Task) -> list[Any]:
    weights = list(model.change.weights.values()) if model.change else []
    for weight in weights:
        dist.broadcast(weight.data, 0)
    own = assignment.shares[dist.get_rank() :][:1]
    answers = _answers(lambda: [assignment.work(model, part) for part in own])
    for weight in weights if assignment.with_gradients else ():
        gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
        dist.reduce(gradient, 0)
        weight.grad = gradient if dist.get_rank() == 0 else None
    return [result for answer in answers for result in answer]


def _answers(task: Callable[[], Any]) -> list[Any]:
    """What `task` gives in each process. If it fails in one, it fails in all."""
    try:
        with explaining_memory():
            answer = task()
    except Exception as error:
        expected = isinstance(error, CodeEraserError)
        answer = error if expected else CodeEraserError(describe_bug(error))
    answers: list[Any] = [None] * dist.get_world_size()
    wait_for_all()
    dist.all_gather_object(answers, answer)
    if failure := next((a for a in answers if isinstance(a, CodeEraserError)), None):
        raise failure
    return answers


def _broadcast(message: Any) -> Any:
    box = [message]
    wait_for_all()
    dist.broadcast_object_list(box, 0)
    return box[0]


def _serve() -> None:
    loaded: list[Model] = []
    with ExitStack() as changes:

        def mirror(wanted: _Mirror) -> None:
            changes.close()
            if not loaded or loaded[0].settings != wanted.settings:
                loaded[:] = [with_network(_load(wanted.settings, Progress()), Progress())]
            if loaded[0].model_id.weights != wanted.weights:
                raise CodeEraserError(
                    f"Process {dist.get_rank()} has other weights under the name "
                    f"{wanted.settings.model}. Give every machine the same model."
                )
            loaded[1:] = [changes.enter_context(wanted.change(loaded[0]))] if wanted.change else []

        while message := _broadcast(None):
            # The first process has the same error, and reports it.
            with suppress(CodeEraserError):
                if isinstance(message, _Mirror):
                    _answers(lambda: mirror(message))
                else:
                    _carry_out(loaded[-1], message)
