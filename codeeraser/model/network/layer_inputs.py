"""The second moments of what linear layers get as input, at chosen tokens."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from codeeraser.model.devices.placement import device_of
from codeeraser.model.network.layers import decoder_blocks
from codeeraser.model.network.precision import products_like

_TOKENS_PER_PASS = 768


@dataclass(frozen=True, repr=False)
class Weighted:
    """Token ids, and for each sum that is kept, how much the input at each token counts."""

    ids: tuple[int, ...]
    weights: tuple[Sequence[float], ...]


class Batch:
    """Rows that go through a network a few blocks at a time. Each block is run once."""

    def __init__(self, rows: Sequence[Weighted]) -> None:
        self.rows, self._blocks_done = rows, 0
        self._output: Any = None

    @staticmethod
    def of(rows: Sequence[Weighted]) -> Iterator["Batch"]:
        rows = sorted(rows, key=lambda row: len(row.ids), reverse=True)
        while rows:
            count = max(1, _TOKENS_PER_PASS // len(rows[0].ids))
            yield Batch(rows[:count])
            rows = rows[count:]

    @contextmanager
    def continued(self, network: Any, layers: Sequence[str]) -> Iterator[None]:
        """The network runs only the blocks from where it last stopped up to these `layers`. The
        others return the latest output, so its own code still makes their masks and positions.
        """
        blocks = decoder_blocks(network)
        own = (n for n, b in enumerate(blocks, 1) if any(x.startswith(f"{b}.") for x in layers))
        # Where later blocks read the keys and values of earlier ones, those have to run again.
        shares = getattr(network.config.get_text_config(), "num_kv_shared_layers", 0)
        wanted = range(0 if shares else self._blocks_done, max(own, default=len(blocks)))
        with ExitStack() as stack:
            for number, block in enumerate(blocks.values()):
                if number in wanted:
                    stack.enter_context(block.register_forward_hook(self._keep))
                else:
                    stack.enter_context(patch.object(block, "forward", self._latest))
            yield
        self._blocks_done = wanted.stop

    def _keep(self, _block: object, _inputs: object, output: object) -> None:
        self._output = output

    def _latest(self, *_inputs: object, **_named: object) -> Any:
        return self._output


@dataclass(repr=False)
class Moments:
    """Sums of weight x x^T. Layers that read the same tensor, as q, k and v do, share theirs."""

    layers: Sequence[str]
    _sums: dict[str, list[Tensor]] = field(default_factory=dict)
    _first_reader: dict[str, str] = field(default_factory=dict)

    def groups(self) -> list[tuple[list[str], list[Tensor]]]:
        """A layer that does not see every token, such as an expert, is in none."""
        readers = self._first_reader
        return [([n for n in readers if readers[n] == k], sums) for k, sums in self._sums.items()]

    @torch.no_grad()
    def add(self, network: Any, batch: Batch) -> None:
        rows = batch.rows
        # Padding comes last, where a causal model needs no mask for it.
        length = len(rows[0].ids)
        ids = torch.tensor([[*row.ids, *[0] * (length - len(row.ids))] for row in rows])
        padded = [[[*own, *[0.0] * (length - len(own))] for own in row.weights] for row in rows]
        weights = torch.tensor(padded).transpose(0, 1).flatten(1)
        device = device_of(network.get_input_embeddings())
        counted = [(w.nonzero()[:, 0], w[w > 0, None].sqrt()) for w in weights]
        counted = [(tokens.to(device), roots.to(device)) for tokens, roots in counted]
        last: list[Any] = [None, ""]

        def note(name: str, _layer: object, inputs: tuple[Tensor, ...]) -> None:
            if inputs[0].shape[:-1].numel() != ids.numel():
                return
            first = self._first_reader.setdefault(name, last[1] if inputs[0] is last[0] else name)
            if first == name:
                last[:] = inputs[0], name
                self._accumulate(name, inputs[0].flatten(0, -2), counted)

        with ExitStack() as hooks, batch.continued(network, self.layers):
            for name in self.layers:
                layer = network.get_submodule(name)
                hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
            head = network.get_output_embeddings()
            # No logits are needed. Given a slice with gaps, torch would copy the head's weights.
            one_token = head.register_forward_pre_hook(lambda _, x: x[0][0, 0].view(1, 1, -1))
            hooks.enter_context(one_token)
            network(input_ids=ids.to(device), use_cache=False)

    def _accumulate(self, name: str, inputs: Tensor, counted: list[tuple[Tensor, Tensor]]) -> None:
        """For each sum, the tokens that count and the roots of their weights."""
        if name not in self._sums:
            shape = inputs.shape[1], inputs.shape[1]
            self._sums[name] = [torch.zeros(shape, device=inputs.device) for _ in counted]
        for total, (tokens, roots) in zip(self._sums[name], counted, strict=True):
            # The model and the reference may have this layer on different devices.
            device = total.device
            scaled = inputs.to(device)[tokens.to(device)].float() * roots.to(device)
            with products_like(inputs.dtype):
                total.addmm_(scaled.T, scaled)
