"""Attention by blocks gives what attention under the whole mask does."""

import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as attend
from torch.utils.flop_counter import FlopCounterMode

from codeeraser.model.network.block_mask import BlockMask


def random_tree(rng, size):
    visible = np.eye(size, dtype=bool)
    for node in range(1, size):
        parent = node - 1 if rng.random() < 0.95 else rng.integers(-1, node)
        if parent >= 0:
            visible[node] |= visible[parent]
    return visible


def masks(visible):
    plain = torch.where(torch.tensor(visible), 0.0, torch.finfo(torch.float32).min)[None, None]
    return plain, BlockMask.of(plain, visible)


@pytest.mark.parametrize("seed", range(12))
def test_outputs_and_gradients_are_those_of_the_plain_mask(seed):
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    keys = int(rng.integers(1, 600))
    # As in decoding, the queries may be the last few nodes.
    queries = keys if seed % 2 else int(rng.integers(1, keys + 1))
    inputs = [
        torch.randn(1, 2, count, 8, generator=generator, requires_grad=True)
        for count in (queries, keys, keys)
    ]
    results = []
    for mask in masks(random_tree(rng, keys)[-queries:]):
        output = attend(*inputs, attn_mask=mask, scale=0.7)
        assert type(output) is torch.Tensor
        results.append([output, *torch.autograd.grad(output.square().sum(), inputs)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_unrelated_rows_cost_what_they_would_alone():
    states, counts = torch.ones(1, 1, 512, 8), []
    for mask in masks(np.tril(np.kron(np.eye(4), np.ones((128, 128)))).astype(bool)):
        with (
            torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            attend(states, states, states, attn_mask=mask)
        counts.append(counter.get_total_flops())
    assert counts[0] == 4 * counts[1] > 0


def test_any_other_operation_gets_the_plain_mask():
    plain, blocked = masks(random_tree(np.random.default_rng(0), 200))
    assert type(blocked[..., :150] + 1) is torch.Tensor
    assert torch.equal(blocked[..., :150] + 1, plain[..., :150] + 1)
