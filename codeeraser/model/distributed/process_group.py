"""Sharing work among the processes that a launcher started. With one, it needs no torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.model import loader
from codeeraser.model.loaded import Model

T = TypeVar("T")
R = TypeVar("R")
# A program that calls the API may have a process group of its own, which knows nothing of ours.
_size: ContextVar[int] = ContextVar("size", default=1)


def world_size() -> int:
    return _size.get()


@contextmanager
def alone() -> Iterator[None]:
    """For work on a model that other machines could not load."""
    token = _size.set(1)
    try:
        yield
    finally:
        _size.reset(token)


@contextmanager
def process_group() -> Iterator[int]:
    """Under torchrun: the number of processes in the first one, and 0 in those that assist it."""
    from codeeraser.model.distributed.workers import joined

    with joined() as count:
        _size.set(count)
        yield count


def spread(
    model: Model,
    work: Callable[[Model, Sequence[T]], Sequence[R]],
    items: Sequence[T],
    progress: Progress,
    title: str,
    *,
    at_once: int = 1,
) -> list[R]:
    """A result for each item. `work` gets the same groups of `at_once` however many share them."""
    groups = [items[first : first + at_once] for first in range(0, len(items), at_once)]
    results: list[R] = []
    for first in progress.track(title, range(0, len(groups), world_size())):
        for answer in share(model, work, groups[first : first + world_size()]):
            results += answer
    return results


def share(
    model: Model,
    work: Callable[[Model, T], R],
    shares: Sequence[T],
    *,
    with_gradients: bool = False,
) -> list[R]:
    """Do one share in each process, and add up their gradients here if asked to."""
    # The others would put an adapter on the unpacked weights, and not on the file.
    if len(shares) == 1 or model.engine:
        return [work(model, part) for part in shares]
    from codeeraser.model.distributed.workers import share_out

    return share_out(model, work, shares, with_gradients)


def load_in_group(settings: Settings, progress: Progress) -> Model:
    """Under --fsdp, the other processes load their shards too."""
    if settings.fsdp and world_size() > 1:
        from codeeraser.model.distributed.workers import load_sharded

        return load_sharded(settings, progress)
    if settings.fsdp:
        progress.say("--fsdp has no effect on one process. Start several with torchrun.")
    return loader.load_model(settings, progress)
