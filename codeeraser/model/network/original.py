"""What the unchanged model predicts on ordinary code, worked out once for each row."""

from collections.abc import Sequence

import torch
from torch import Tensor

from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model, Switch
from codeeraser.model.network.logits import log_probabilities
from codeeraser.model.network.prefix_tree import reads_trees

_MOST_ROWS = 512


@torch.no_grad()
def original_log_probabilities(model: Model, switch: Switch, rows: Sequence[Row]) -> list[Tensor]:
    """Within `switch`. The output head's input is what is kept, since logits are far larger."""
    memory, head = model.memory, model.network.get_output_embeddings()
    kind = None if switch is model.changed.undone else switch
    hidden = {row: memory[kind, row] for row in rows if (kind, row) in memory}
    new = [row for row in dict.fromkeys(rows) if row not in hidden]

    def keep(_head: object, inputs: tuple[Tensor], _output: Tensor) -> None:
        hidden.update(zip(new, inputs[0].split([len(row.targets) for row in new], 1), strict=True))
        if len(memory) < _MOST_ROWS:
            memory.update(((kind, row), hidden[row]) for row in new)

    def kept(_head: object, inputs: tuple[Tensor]) -> Tensor:
        return torch.cat([hidden[row].to(inputs[0].dtype) for row in old], 1)

    with switch():
        if not reads_trees(model):
            return log_probabilities(model, rows)
        found, old = dict[Row, Tensor](), list(hidden)
        if new:
            with head.register_forward_hook(keep):
                found |= zip(new, log_probabilities(model, new), strict=True)
        if old:
            # A pass over one token, so that whatever the model does to its logits is done.
            with head.register_forward_pre_hook(kept):
                one = torch.tensor([rows[0].ids[:1]], device=model.device)
                logits: Tensor = model.network(input_ids=one, use_cache=False).logits[0]
            parts = logits.float().log_softmax(-1).split([len(row.targets) for row in old])
            found |= zip(old, parts, strict=True)
    return [found[row] for row in rows]
