"""What a model predicts along given token sequences, and where it goes from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.loaded import Model
from codeeraser.model.prefix_tree import PrefixTree

# Attention over a flattened tree is quadratic, so more tokens per pass would be slower.
_TOKENS_PER_PASS = 512
_TOKENS_PER_DECODING = 1536
# Logits are the largest tensors of a pass.
_TARGETS_PER_PASS = 768


# Token ids are the secret too, hence no repr on these.
@dataclass(frozen=True, repr=False)
class Row:
    """Token ids, and the positions (from 1 up, in order) whose token is to be predicted."""

    ids: tuple[int, ...]
    targets: tuple[int, ...]
    # For each target, or for none: other tokens to score in its place. They cost no further pass.
    alternatives: tuple[tuple[int, ...], ...] = ()

    @property
    def labels(self) -> list[int]:
        return [self.ids[position] for position in self.targets]

    def first(self, tokens: int) -> "Row":
        return Row(self.ids[:tokens], tuple(at for at in self.targets if at < tokens))


@dataclass(frozen=True, repr=False)
class Reading:
    """By position: the true token's negative log-likelihood in nats, and the model's top choice."""

    nll: dict[int, float]
    top: dict[int, int]
    # Those of the row's alternatives. They are empty from a server that cannot score them.
    alternative_nll: dict[int, NDArray[np.float32]] = field(default_factory=dict)
    # For a row with alternatives: how many tokens are likelier than the true one, and how many
    # are less likely.
    ranks: dict[int, tuple[int, int]] = field(default_factory=dict)


def log_probabilities(model: Model, rows: Sequence[Row]) -> list[Tensor]:
    """For each row, a (targets, vocabulary) tensor. One pass, with gradients if they are on."""
    return list(joined_log_probabilities(model, rows).split([len(row.targets) for row in rows]))


def joined_log_probabilities(model: Model, rows: Sequence[Row]) -> Tensor:
    """Row after row. Each copy to or from a GPU waits for it, so rows are best scored together."""
    tree = PrefixTree(model)
    nodes = []
    for row in rows:
        if row.targets:
            path = tree.add(row.ids[: row.targets[-1]])
            nodes += [path[position - 1] for position in row.targets]
    return tree.logits(nodes).log_softmax(-1)


def token_nll(log_probs: Tensor, *rows: Row) -> Tensor:
    labels = [label for row in rows for label in row.labels]
    at = torch.tensor(labels, dtype=torch.long, device=log_probs.device)
    return -log_probs.gather(-1, at[:, None])[:, 0]


def kl_divergence(original: Tensor, updated: Tensor) -> Tensor:
    """KL(original || updated) at each position, from log-probabilities."""
    return (original.exp() * (original - updated)).sum(-1)


def alternative_nll(log_probs: Tensor, *rows: Row) -> Tensor:
    """Of all the rows' alternatives, target after target."""
    each = [tokens for row in rows for tokens in row.alternatives or [()] * len(row.targets)]
    targets = [index for index, tokens in enumerate(each) for _ in tokens]
    at = torch.tensor([targets, [*chain(*each)]], dtype=torch.long, device=log_probs.device)
    return -log_probs[tuple(at)]


@torch.no_grad()
def read(model: Model, rows: Sequence[Row]) -> list[Reading]:
    """Rows with the same beginning go into the same pass, in whatever order they come."""
    if model.remote:
        return model.remote.read(rows)
    readings: dict[int, Reading] = {}
    sizes = [len(row.targets) for row in rows]
    for part in _passes([row.ids for row in rows], sizes, _TOKENS_PER_PASS, decoding=False):
        readings |= dict(zip(part, _read_at_once(model, [rows[i] for i in part]), strict=True))
    return [readings[index] for index in range(len(rows))]


def _read_at_once(model: Model, rows: Sequence[Row]) -> Iterator[Reading]:
    """The values stay on the device until the whole pass is done."""
    joined = joined_log_probabilities(model, rows)
    nll, others = token_nll(joined, *rows), alternative_nll(joined, *rows)
    # NaN is below no threshold and above none, so it would pass for "not memorized".
    if not nll.isfinite().all():
        raise CodeEraserError(
            "The model's outputs are not finite numbers, so nothing can be measured. "
            "Its weights or adapter are damaged, or overflow here: try --device cpu."
        )
    losses, choices = iter(nll.tolist()), iter(joined.max(-1).indices.tolist())
    sizes = [len(tokens) for row in rows for tokens in row.alternatives]
    alternatives = (part.numpy() for part in others.cpu().split(sizes))
    ranks = _ranks(joined, nll, rows)
    for row in rows:
        yield Reading(
            {position: next(losses) for position in row.targets},
            {position: next(choices) for position in row.targets},
            {position: next(alternatives) for position in row.targets if row.alternatives},
            {position: next(ranks) for position in row.targets if row.alternatives},
        )


def _ranks(joined: Tensor, nll: Tensor, rows: Sequence[Row]) -> Iterator[tuple[int, int]]:
    sizes = [len(row.targets) for row in rows]
    each = zip(rows, joined.split(sizes), (-nll)[:, None].split(sizes), strict=True)
    counts = [
        torch.stack([(own > true).count_nonzero(-1), (own < true).count_nonzero(-1)], 1)
        for row, own, true in each
        if row.alternatives
    ]
    yield from map(tuple, torch.cat(counts).tolist())


@torch.no_grad()
def continue_greedily(
    model: Model, starts: Sequence[tuple[int, ...]], lengths: Sequence[int]
) -> list[list[int]]:
    """The next `lengths[i]` top choices after `starts[i]`. End-of-text does not stop it."""
    if model.remote:
        return model.remote.continue_greedily(starts, lengths)
    generated: list[list[int]] = [[] for _ in starts]
    for part in _passes(starts, lengths, _TOKENS_PER_DECODING, decoding=True):
        tree = PrefixTree(model, growing=True)
        tips = {i: tree.add(starts[i])[-1] for i in part if lengths[i]}
        while tips:
            choices = tree.logits(list(tips.values())).max(-1).indices.tolist()
            for i, token in zip(list(tips), choices, strict=True):
                generated[i].append(token)
                if len(generated[i]) < lengths[i]:
                    tips[i] = tree.branch(tips[i], token)
                else:
                    del tips[i]
    return generated


def _passes(
    sequences: Sequence[tuple[int, ...]], outputs: Sequence[int], budget: int, *, decoding: bool
) -> Iterator[list[int]]:
    """Groups of indices, each of about `budget` tokens. A group grows beyond that rather than
    have the next one read a long beginning again.
    """
    part: list[int] = []
    tokens = targets = 0
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        shared = _shared(sequences[part[-1]], sequences[index]) if part else 0
        own = len(sequences[index]) + (outputs[index] if decoding else 0)
        tokens, targets = tokens + own - shared, targets + (1 if decoding else outputs[index])
        if part and (tokens > budget + 2 * shared or targets > _TARGETS_PER_PASS):
            yield part
            part, tokens, targets = [], own, 1 if decoding else outputs[index]
        part.append(index)
    if part:
        yield part


def _shared(a: tuple[int, ...], b: tuple[int, ...]) -> int:
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
