"""The memory that the jobs need on the device, estimated from a model's shape."""

import math
from dataclasses import dataclass
from typing import Any

from codeeraser.core.adapter_folder import read_outline
from codeeraser.core.settings import Settings
from codeeraser.model.adapters.attached import RANK
from codeeraser.model.devices.placement import Placement
from codeeraser.model.loading.files import is_merged
from codeeraser.model.local_scorer import PassSize
from codeeraser.model.network.layers import decoder_blocks

# Positions with logits, times the float32 copies of them that are alive at once.
_PROBE_COPIES, _STEP_LOGITS = 3, 560 * 6
_STEP_TOKENS = 1500
# In float32: the weight, its gradient, two moments, its whitened form and the last good copy.
_BYTES_PER_TRAINED_WEIGHT = 24
# Square matrices as wide as a layer's input, which initializing the adapter holds at once.
_MOMENT_COPIES = 5
# Python, torch and the scanner, where the model shares main memory with them.
_LIBRARIES = 600_000_000


@dataclass(frozen=True)
class Needs:
    probe: int
    erase: int
    # With gradient checkpointing, which training falls back on.
    slow_erase: int

    @staticmethod
    def of(network: Any, placement: Placement, settings: Settings) -> "Needs":
        config, blocks = network.config.get_text_config(), decoder_blocks(network).values()
        held = placement.weight_bytes
        if placement.offloads and settings.max_memory:
            held = min(held, int(settings.max_memory * 1e9))
        held *= 2 if settings.reference or is_merged(settings) else 1
        held += _LIBRARIES * (placement.device.type == "cpu")
        # A token leaves each matrix an input and an output, and meets only some of the experts.
        matrices = [w for block in blocks for w in block.parameters() if w.ndim > 1]
        routed = getattr(config, "num_experts_per_tok", None) or 1
        widths = sum(sum(w.shape[-2:]) * (routed if w.ndim > 2 else 1) for w in matrices)
        activations = _STEP_TOKENS * widths * 2 * placement.dtype.itemsize
        one_block, size = activations // len(blocks), PassSize.on(placement.device.type)
        trained = RANK * sum(sum(w.shape) for w in matrices if w.ndim == 2)
        if settings.base_adapter and not is_merged(settings):
            trained = sum(map(math.prod, read_outline(settings.base_adapter)[1].values()))
            held += (4 + placement.dtype.itemsize) * trained
        heads = getattr(config, "num_attention_heads", 1)
        shared = (getattr(config, "num_key_value_heads", None) or heads) / heads
        cache = 2 * len(blocks) * config.hidden_size * shared * placement.dtype.itemsize
        reading = 4 * _PROBE_COPIES * size.targets * config.vocab_size
        probe = held + max(reading, int(cache * size.decoded))
        held += _BYTES_PER_TRAINED_WEIGHT * trained
        solving = held + 4 * _MOMENT_COPIES * max(w.shape[-1] for w in matrices) ** 2
        step = held + 4 * _STEP_LOGITS * config.vocab_size
        return Needs(probe, max(solving, step + activations), max(solving, step + 2 * one_block))
