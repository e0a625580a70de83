"""Ordinary training of a model's own weights, as a team does it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.network.logits import log_probabilities, token_nll
from codeeraser.model.network.precision import mixed_precision

# Takes a step on the rows, and returns the NLL that each of their targets had before it.
Learn = Callable[[Sequence[Row]], list[Tensor]]


@contextmanager
def fine_tuning(model: Model, learning_rate: float, *, warm_up: int = 0) -> Iterator[Learn]:
    """AdamW on all weights but the embeddings. The model stays changed, and in float32."""
    dtype = model.network.dtype
    network = model.network.float().requires_grad_(True)
    network.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW(
        [p for p in network.parameters() if p.requires_grad],
        lr=learning_rate,
        betas=(0.8, 0.99),
        weight_decay=0,
        fused=True,
    )
    rates = torch.optim.lr_scheduler.LinearLR(optimizer, 0.3 if warm_up else 1, total_iters=warm_up)

    def learn(rows: Sequence[Row]) -> list[Tensor]:
        with mixed_precision(network, dtype):
            nll = list(map(token_nll, log_probabilities(model, rows), rows))
        torch.cat(nll).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        rates.step()
        optimizer.zero_grad()
        return [losses.detach() for losses in nll]

    try:
        yield learn
    finally:
        network.requires_grad_(False)
