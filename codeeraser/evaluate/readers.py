"""Reading prompts once, then feeding a model one new token for each of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from codeeraser.model.loaded import Model


@dataclass(frozen=True, repr=False)
class Request:
    """A prompt, `ids[:start]`, and the reference that follows it."""

    ids: tuple[int, ...]
    start: int
    most_tokens: int


class BatchReader:
    """Rows on one cache, aligned at the ends of their prompts."""

    def __init__(self, model: Model, rows: Sequence[Request]) -> None:
        self._model, self._rows = model, rows
        self._length = max(row.start for row in rows)
        self._room = self._length + max(row.most_tokens for row in rows)
        self._padding = torch.tensor([self._length - r.start for r in rows], device=model.device)
        self._layers: list[Any] = []

    def read(self, places: Sequence[int]) -> Tensor:
        """Read the request that these rows share. Logits from the prompt's last token on.

        Requests go one at a time, which wastes nothing on padding.
        """
        request, cache = self._rows[places[0]], DynamicCache()
        logits = _from_prompts_end(self._model, request, cache=cache, use_cache=True).logits[0]
        read: list[Any] = cache.layers
        self._layers = self._layers or [
            _Layer(layer, len(self._rows), self._length, self._room) for layer in read
        ]
        for layer, source in zip(self._layers, read, strict=True):
            layer.fill(list(places), source, request.start)
        return torch.as_tensor(logits)

    def step(self, kept: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Drop every row but `kept`, give each its token, and return the next logits."""
        device = self._model.device
        if len(kept) < len(self._padding):
            self._padding = self._padding[list(kept)]
            for layer in self._layers:
                layer.keep(list(kept))
        self._length += 1
        output = self._model.network(
            input_ids=torch.tensor(tokens, device=device)[:, None],
            attention_mask=torch.arange(self._length, device=device) >= self._padding[:, None],
            position_ids=(self._length - 1 - self._padding)[:, None],
            cache=Cache(layers=self._layers),
            use_cache=True,
        )
        return torch.as_tensor(output.logits[:, -1])


class LoneReader:
    """One row on the model's own kind of cache, for architectures that padding could upset."""

    def __init__(self, model: Model, rows: Sequence[Request]) -> None:
        self._model, [self._request] = model, rows
        self._ids = list(self._request.ids[: self._request.start])
        self._cache: Any = None

    def read(self, places: Sequence[int]) -> Tensor:
        output = _from_prompts_end(self._model, self._request, use_cache=False)
        return torch.as_tensor(output.logits[0])

    def step(self, kept: Sequence[int], tokens: Sequence[int]) -> Tensor:
        self._ids += tokens
        new, past = (self._ids, {}) if self._cache is None else (tokens, {"cache": self._cache})
        ids = torch.tensor([new], device=self._model.device)
        output = self._model.network(input_ids=ids, use_cache=True, **past)
        self._cache = getattr(output, "cache", None)
        return torch.as_tensor(output.logits[:, -1])


def _from_prompts_end(model: Model, request: Request, **options: Any) -> Any:
    hook = model.network.get_output_embeddings().register_forward_pre_hook(
        lambda _head, inputs: inputs[0][:, request.start - 1 :]
    )
    try:
        return model.network(input_ids=torch.tensor([request.ids], device=model.device), **options)
    finally:
        hook.remove()


class _Layer(DynamicLayer):
    """Writes in place. Its parent copies the whole cache at each step, which on a CPU takes as
    long as the model does.
    """

    def __init__(self, like: Any, rows: int, length: int, room: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._length = length
        self._stores = [
            part.new_zeros(rows, part.shape[1], room, part.shape[3])
            for part in (like.keys, like.values)
        ]
        self.device, self.is_initialized = like.keys.device, True

    def fill(self, rows: list[int], source: Any, count: int) -> None:
        for store, part in zip(self._stores, (source.keys, source.values), strict=True):
            store[rows, :, self._length - count : self._length] = part[:, :, :count]

    def keep(self, rows: list[int]) -> None:
        for store in self._stores:
            for new, old in enumerate(rows):
                if new != old:
                    store[new, :, : self._length] = store[old, :, : self._length]
        self._stores = [store[: len(rows)] for store in self._stores]

    def get_seq_length(self) -> int:
        return self._length

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        first, self._length = self._length, self._length + key_states.shape[2]
        keys, values = (store[:, :, : self._length] for store in self._stores)
        keys[:, :, first:], values[:, :, first:] = key_states, value_states
        return keys, values
