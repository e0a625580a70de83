"""The memory that the jobs need on the device, estimated from a model's shape."""

from dataclasses import dataclass
from typing import Any

from codeeraser.core.settings import Settings
from codeeraser.model.adapters import RANK
from codeeraser.model.layers import decoder_blocks
from codeeraser.model.placement import Placement

# Positions with logits, times the float32 copies of them that are alive at once.
_PROBE_LOGITS, _STEP_LOGITS = 768 * 3, 560 * 6
_STEP_TOKENS = 1500
# The weight, its gradient and two moments, in float32.
_BYTES_PER_TRAINED_WEIGHT = 16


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
        held *= 2 if settings.reference else 1
        # A token leaves each matrix an input and an output, and meets only some of the experts.
        matrices = [w for block in blocks for w in block.parameters() if w.ndim > 1]
        routed = getattr(config, "num_experts_per_tok", None) or 1
        widths = sum(sum(w.shape[-2:]) * (routed if w.ndim > 2 else 1) for w in matrices)
        activations = _STEP_TOKENS * widths * 2 * placement.dtype.itemsize
        adapter = (
            _BYTES_PER_TRAINED_WEIGHT * RANK * sum(sum(w.shape) for w in matrices if w.ndim == 2)
        )
        probe = held + 4 * _PROBE_LOGITS * config.vocab_size
        step = held + adapter + 4 * _STEP_LOGITS * config.vocab_size
        one_block = activations // len(blocks)
        return Needs(probe, step + activations, step + 2 * one_block)
