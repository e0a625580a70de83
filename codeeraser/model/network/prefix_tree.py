"""Token sequences that share beginnings, run through a model with each beginning read once.

A secret and its decoys follow one prompt, and EL's continuations branch off one text. Laid out
as a tree and flattened into a single sequence, with a mask that lets each token see only its
ancestors, they cost one token per node and no padding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import DynamicCache

from codeeraser.model.loaded import Model
from codeeraser.model.network.block_mask import BlockMask
from codeeraser.model.network.windows import visible_by_kind

ROOT = -1


def reads_trees(model: Model) -> bool:
    return model.slow_path is None


class PrefixTree:
    """Add sequences, then ask for logits. A `growing` tree may be asked again after more."""

    def __init__(self, model: Model, *, growing: bool = False) -> None:
        self._model = model
        self._growing = growing
        self._children: dict[tuple[int, int], int] = {}
        self._tokens: list[int] = []
        self._parents: list[int] = []
        self._depths: list[int] = []
        # Made without the model's configuration, so that no sliding window drops old nodes.
        self._cache = DynamicCache() if growing else None
        self._cached = 0

    def __len__(self) -> int:
        return len(self._tokens)

    def add(self, tokens: Sequence[int]) -> tuple[int, ...]:
        """The node of each token."""
        node, path = ROOT, []
        for token in tokens:
            if (node, token) not in self._children:
                self._children[node, token] = self.branch(node, token)
            node = self._children[node, token]
            path.append(node)
        return tuple(path)

    def branch(self, parent: int, token: int) -> int:
        """A new node, which is never shared."""
        node = len(self._tokens)
        self._tokens.append(token)
        self._parents.append(parent)
        self._depths.append(0 if parent == ROOT else self._depths[parent] + 1)
        return node

    def logits(self, nodes: Sequence[int]) -> Tensor:
        """A float32 row for the token after each node. The nodes are new since the last call."""
        run = self._as_tree if reads_trees(self._model) else self._path_by_path
        return run(nodes).float()

    def _as_tree(self, nodes: Sequence[int]) -> Tensor:
        network, first = self._model.network, self._cached
        visible = np.zeros((len(self) - first, len(self)), dtype=bool)
        for row, parent in enumerate(self._parents[first:]):
            if parent >= first:
                visible[row] = visible[parent - first]
            else:
                visible[row, self._path(parent)] = True
            visible[row, first + row] = True
        # On the CPU, the positions serve for a head on any device.
        wanted = torch.tensor([node - first for node in nodes])
        # The hook spares the other logits, and keeps whatever scaling the model applies to them.
        with network.get_output_embeddings().register_forward_pre_hook(
            lambda _head, inputs: inputs[0][:, wanted]
        ):
            output = network(
                input_ids=self._tensor([self._tokens[first:]]),
                position_ids=self._tensor([self._depths[first:]]),
                attention_mask=self._mask(visible),
                cache=self._cache,
                use_cache=self._growing,
            )
        if self._growing:
            self._cached = len(self)
        logits: Tensor = output.logits[0]
        return logits

    def _mask(self, ancestors: NDArray[np.bool_]) -> Tensor | dict[str, Tensor]:
        """A model with several kinds of attention takes a mask for each."""
        dtype, masks = self._model.network.get_input_embeddings().weight.dtype, {}
        for kind, visible in visible_by_kind(self._model, ancestors, self._depths).items():
            mask = torch.zeros(1, 1, *visible.shape, dtype=dtype, device=self._model.device)
            mask.masked_fill_(self._tensor(~visible), torch.finfo(dtype).min)
            masks[kind] = BlockMask.of(mask, visible) if mask.is_cpu else mask
        return masks if len(masks) > 1 else masks.popitem()[1]

    def _path_by_path(self, nodes: Sequence[int]) -> Tensor:
        paths: list[list[int]] = []
        row_of: dict[int, int] = {}
        for node in sorted(nodes, reverse=True):
            if node not in row_of:
                paths.append(self._path(node))
                row_of |= dict.fromkeys(paths[-1], len(paths) - 1)
        found: dict[int, Tensor] = {}
        for row, path in enumerate(paths):
            here = [node for node in nodes if row_of[node] == row]
            ids = self._tensor([[self._tokens[node] for node in path]])
            logits = self._model.network(input_ids=ids, use_cache=False).logits[0]
            found |= dict(zip(here, logits[[self._depths[n] for n in here]], strict=True))
        return torch.stack([found[node] for node in nodes])

    def _path(self, node: int) -> list[int]:
        path = []
        while node != ROOT:
            path.append(node)
            node = self._parents[node]
        return path[::-1]

    def _tensor(self, data: Any) -> Tensor:
        return torch.as_tensor(data, device=self._model.device)
