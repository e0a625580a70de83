"""Whether a model that is loaded in a 16-bit type predicts as it would in float32."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from codeeraser.core.progress import Progress
from codeeraser.model.devices.memory import is_out_of_memory
from codeeraser.model.loaded import Model
from codeeraser.model.network.logits import kl_divergence
from codeeraser.model.tokens import tokenize

_ROWS = (
    'def total(orders):\n    """The sum of all open orders."""\n    return sum(o.amount for o in',
    'const client = new Client({ host: "db.internal", token: "k9Qz-47_xW", retries: 12 });',
    "# This file is part of the billing service. Questions about it go to the platform team, who",
)
_TOKENS = 16
# The median KL divergence, in nats. With it, a token's log-probability is off by about 0.14.
_MOST_DIVERGENCE = 0.01
_COLUMNS_AT_ONCE = 1024
_HALF = (torch.bfloat16, torch.float16)


def agrees_with_float32(model: Model, progress: Progress) -> bool:
    if (dtype := model.network.dtype) not in _HALF:
        return True
    name, kind = model.model_id.name, str(dtype).removeprefix("torch.")
    try:
        # An overflow gives NaN, which does not agree.
        agrees = divergence_from_float32(model) <= _MOST_DIVERGENCE
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        progress.say(
            f"{name} runs in {kind}, which its layers do not allow to compare with float32. Pass "
            "--dtype float32 if there is memory for it: rounding can hide a secret."
        )
        return True
    if not agrees:
        progress.say(
            f"In {kind}, {name} predicts otherwise than in float32, which can hide a secret. It is "
            "loaded again in a more exact type. To overrule that, pass --dtype bfloat16."
        )
    return agrees


@torch.no_grad()
def divergence_from_float32(model: Model) -> float:
    """The median, since rounding can send a token to another expert."""
    rows = [tokenize(model, text).ids[:_TOKENS] for text in _ROWS]
    ids = torch.tensor([row[: min(map(len, rows))] for row in rows], device=model.device)

    def predicted() -> Tensor:
        logits: Tensor = model.network(input_ids=ids, use_cache=False).logits
        return logits.float().log_softmax(-1)

    with _InFloat32():  # type: ignore[no-untyped-call]
        exact = predicted()
    return float(kl_divergence(exact, predicted()).median())


class _InFloat32(TorchDispatchMode):
    """Activations are float32 from the embeddings on. A weight is converted only for the one
    operation in which it meets them, so the model is never in memory twice. Where a model
    rounds them itself, as on the way to its experts, it still does.
    """

    def __torch_dispatch__(
        self,
        func: Any,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        dtypes = {one.dtype for one in args if isinstance(one, Tensor)}
        is_mixed = torch.float32 in dtypes and not dtypes.isdisjoint(_HALF)
        if is_mixed and func is torch.ops.aten.mm.default:
            # The head alone can be a third of a small model.
            parts = args[1].split(_COLUMNS_AT_ONCE, 1)
            return torch.cat([args[0].float() @ part.float() for part in parts], 1)
        if is_mixed and func.namespace == "aten" and not func._schema.is_mutable:
            args = [one.float() if getattr(one, "dtype", None) in _HALF else one for one in args]
        result = func(*args, **(kwargs or {}))
        return result.float() if func is torch.ops.aten.embedding.default else result
