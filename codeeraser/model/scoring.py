"""What a model predicts along given token sequences, and where it goes from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from codeeraser.errors import CodeEraserError
from codeeraser.model.forest import Forest
from codeeraser.model.loaded import Model

# Attention over a flattened forest is quadratic, so more tokens per pass would be slower.
_TOKENS_PER_PASS = 640
_TOKENS_PER_DECODING = 1400


# Token ids are the secret too, hence no repr on these.
@dataclass(frozen=True, repr=False)
class Row:
    """Token ids, and the positions (from 1 up, in order) whose token is to be predicted."""

    ids: tuple[int, ...]
    targets: tuple[int, ...]

    @property
    def labels(self) -> list[int]:
        return [self.ids[position] for position in self.targets]


@dataclass(frozen=True, repr=False)
class Reading:
    """By position: the true token's negative log-likelihood in nats, and the model's top choice."""

    nll: dict[int, float]
    top: dict[int, int]


def log_probabilities(model: Model, rows: Sequence[Row]) -> list[Tensor]:
    """For each row, a (targets, vocabulary) tensor. One pass, with gradients if they are on."""
    forest = Forest(model)
    nodes = []
    for row in rows:
        if row.targets:
            path = forest.add(row.ids[: row.targets[-1]])
            nodes += [path[position - 1] for position in row.targets]
    return list(forest.logits(nodes).log_softmax(-1).split([len(row.targets) for row in rows]))


def token_nll(log_probs: Tensor, row: Row) -> Tensor:
    labels = torch.tensor(row.labels, dtype=torch.long, device=log_probs.device)
    return -log_probs.gather(-1, labels[:, None])[:, 0]


def kl_divergence(original: Tensor, updated: Tensor) -> Tensor:
    """KL(original || updated) at each position, from log-probabilities."""
    return (original.exp() * (original - updated)).sum(-1)


@torch.no_grad()
def read(model: Model, rows: Sequence[Row]) -> list[Reading]:
    readings = []
    for part in _parts([row.ids for row in rows], [0] * len(rows), _TOKENS_PER_PASS):
        for row, log_probs in zip(rows[part], log_probabilities(model, rows[part]), strict=True):
            nll = token_nll(log_probs, row)
            # NaN is below no threshold and above none, so it would pass for "not memorized".
            if not nll.isfinite().all():
                raise CodeEraserError(
                    "The model's outputs are not finite numbers, so nothing can be measured. "
                    "Its weights or adapter are damaged, or overflow here: try --device cpu."
                )
            readings.append(
                Reading(
                    dict(zip(row.targets, nll.tolist(), strict=True)),
                    dict(zip(row.targets, log_probs.max(-1).indices.tolist(), strict=True)),
                )
            )
    return readings


@torch.no_grad()
def continue_greedily(
    model: Model, starts: Sequence[tuple[int, ...]], lengths: Sequence[int]
) -> list[list[int]]:
    """The next `lengths[i]` top choices after `starts[i]`. End-of-text does not stop it."""
    generated: list[list[int]] = [[] for _ in starts]
    for part in _parts(starts, lengths, _TOKENS_PER_DECODING):
        forest = Forest(model, growing=True)
        tips = {i: forest.add(starts[i])[-1] for i in range(len(starts))[part] if lengths[i]}
        while tips:
            choices = forest.logits(list(tips.values())).max(-1).indices.tolist()
            for i, token in zip(list(tips), choices, strict=True):
                generated[i].append(token)
                if len(generated[i]) < lengths[i]:
                    tips[i] = forest.branch(tips[i], token)
                else:
                    del tips[i]
    return generated


def _parts(
    sequences: Sequence[tuple[int, ...]], extra: Sequence[int], budget: int
) -> Iterator[slice]:
    """Runs of neighbours that add about `budget` tokens to the first, sharing where they can."""
    first = cost = 0
    for index in range(1, len(sequences)):
        new = len(sequences[index]) - _shared(sequences[index - 1], sequences[index])
        cost += new + extra[index]
        if cost > budget:
            yield slice(first, index)
            first, cost = index, 0
    if sequences:
        yield slice(first, len(sequences))


def _shared(a: tuple[int, ...], b: tuple[int, ...]) -> int:
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
