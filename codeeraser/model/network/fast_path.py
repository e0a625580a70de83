"""Whether a model reads a prefix tree as it reads each of the tree's sequences alone."""

from dataclasses import replace
from random import Random

import torch
from torch import Tensor

from codeeraser.model.devices.memory import is_out_of_memory
from codeeraser.model.loaded import Model
from codeeraser.model.network.prefix_tree import PrefixTree
from codeeraser.model.network.windows import ATTENTION, layer_kinds, narrow_window

_TRUNK, _BRANCHES, _BRANCH = 6, 3, 3
# A model outside transformers' attention interface may have a mask of its own, of a fixed size.
_SHORT_DETOUR, _LONGEST_DETOUR = 16, 2048
# The error that rounding may cause, as a share of what reading the tree as plain text does.
_EXACT, _ROUNDED = 0.01, 0.3


def checked(model: Model) -> Model:
    return replace(model, slow_path=_why_slow(replace(model, slow_path=None)))


def _why_slow(model: Model) -> str | None:
    if others := sorted(set(layer_kinds(model)) - set(ATTENTION)):
        return f"it has layers of the kind {others[0]}"
    if model.config._attn_implementation not in ("sdpa", "eager"):
        return "its attention kernel takes no mask"
    try:
        error = tree_error(model)
    except Exception as failure:
        if is_out_of_memory(failure):
            raise
        return "it does not take a custom mask, positions and cache"
    exact = model.network.dtype == torch.float32 and model.model_id.quantize != "int8"
    # NaN is for the reading itself to report.
    return "it scores a tree differently" if error > (_EXACT if exact else _ROUNDED) else None


@torch.no_grad()
def tree_error(model: Model) -> float:
    """0 if each token sees just its ancestors, and about 1 if it sees all that lie before it."""
    rng, size = Random(0), model.vocabulary

    def draw(count: int) -> list[int]:
        return rng.choices(range(size // 10, size // 2), k=count)

    standard = model.network._supports_attention_backend
    length = _SHORT_DETOUR if standard else min(model.max_tokens, _LONGEST_DETOUR)
    trunk, detour = draw(_TRUNK + narrow_window(model)), draw(length)
    branches = [draw(_BRANCH) for _ in range(_BRANCHES)]
    tree = PrefixTree(model, growing=True)
    fork = tree.add(trunk)[-1]
    for token in detour:
        tree.branch(fork, token)
    paths = [tree.add(trunk + branch[:-1])[len(trunk) :] for branch in branches]
    first = tree.logits([node for path in paths for node in path]).unflatten(0, (_BRANCHES, -1))
    tips = [tree.branch(path[-1], branch[-1]) for path, branch in zip(paths, branches, strict=True)]
    as_tree = torch.cat([first, tree.logits(tips)[:, None]], 1)
    alone = _last_logits(model, [trunk + branch for branch in branches])
    run_on = _last_logits(model, [trunk + detour[:_SHORT_DETOUR] + branch for branch in branches])
    return float(_distance(as_tree, alone) / _distance(run_on, alone))


def _last_logits(model: Model, rows: list[list[int]]) -> Tensor:
    head = model.network.get_output_embeddings()
    # Given a view with gaps, torch would copy the head's weights for each row.
    with head.register_forward_pre_hook(lambda _, inputs: inputs[0][:, -_BRANCH:].contiguous()):
        output = model.network(input_ids=torch.tensor(rows, device=model.device), use_cache=False)
    return torch.as_tensor(output.logits).float()


def _distance(one: Tensor, other: Tensor) -> Tensor:
    """The median, since rounding can send a token to another expert."""
    return (one - other).std(-1).median()
