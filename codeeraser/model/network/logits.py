"""A transformers model's distributions over the next token, and that model as a scorer."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor
from transformers import DynamicCache

from codeeraser.model.loaded import Model
from codeeraser.model.local_scorer import Decoding, LocalScorer, Matrix, PassSize
from codeeraser.model.network.prefix_tree import PrefixTree, reads_trees
from codeeraser.model.network.windows import SLIDING, layer_kinds, longest_sequence
from codeeraser.model.scorer import Ids, Row


def log_probabilities(model: Model, rows: Sequence[Row]) -> list[Tensor]:
    """For each row, a (targets, vocabulary) tensor. One pass, with gradients if they are on."""
    return list(joined_log_probabilities(model, rows).split([len(row.targets) for row in rows]))


def joined_log_probabilities(model: Model, rows: Sequence[Row]) -> Tensor:
    """Row after row. Each copy to or from a GPU waits for it, so rows are best scored together."""
    tree = PrefixTree(model)
    nodes = []
    for row in rows:
        if row.targets:
            path = tree.add(row.ids[: row.targets[-1]])
            nodes += [path[position - 1] for position in row.targets]
    return tree.logits(nodes).log_softmax(-1)


def token_nll(log_probs: Tensor, *rows: Row) -> Tensor:
    labels = [label for row in rows for label in row.labels]
    at = torch.tensor(labels, dtype=torch.long, device=log_probs.device)
    return -log_probs.gather(-1, at[:, None])[:, 0]


def kl_divergence(original: Tensor, updated: Tensor) -> Tensor:
    """KL(original || updated) at each position, from log-probabilities."""
    return (original.exp() * (original - updated)).sum(-1)


def alternative_nll(log_probs: Tensor, *rows: Row) -> Tensor:
    """Of all the rows' alternatives, target after target."""
    each = [tokens for row in rows for tokens in row.alternatives or [()] * len(row.targets)]
    targets = [index for index, tokens in enumerate(each) for _ in tokens]
    at = torch.tensor([targets, [*chain(*each)]], dtype=torch.long, device=log_probs.device)
    return -log_probs[tuple(at)]


class NetworkScorer(LocalScorer):
    def __init__(self, model: Model) -> None:
        self._model, self.max_tokens = model, longest_sequence(model)
        size = PassSize.on(model.device.type)
        self.size = size if reads_trees(model) else replace(size, sequences=1)

    @torch.no_grad()
    def log_probabilities(self, rows: Sequence[Row]) -> Matrix:
        return _matrix(joined_log_probabilities(self._model, rows))

    def decoding(self, starts: Sequence[Ids], room: int) -> Decoding:
        return self._as_tree(starts) if reads_trees(self._model) else self._alone(list(starts[0]))

    @torch.no_grad()
    def _as_tree(self, starts: Sequence[Ids]) -> Decoding:
        tree = PrefixTree(self._model, growing=True)
        tips = {index: tree.add(start)[-1] for index, start in enumerate(starts)}
        while True:
            chosen = yield _matrix(tree.logits(list(tips.values())))
            tips = {index: tree.branch(tips[index], token) for index, token in chosen.items()}

    @torch.no_grad()
    def _alone(self, ids: list[int]) -> Decoding:
        """On the model's own kind of cache, if it returns one. That cache would drop tokens by a
        sliding window that the configuration names, even if the architecture has none.
        """
        cache, done = DynamicCache() if layer_kinds(self._model) == [SLIDING] else None, 0
        while True:
            given = torch.tensor([ids[done:]], device=self._model.device)
            output = self._model.network(input_ids=given, use_cache=True, cache=cache)
            cache = getattr(output, "cache", None)
            done = 0 if cache is None else len(ids)
            ids += (yield _matrix(output.logits[:, -1].float())).values()


def _matrix(scores: Tensor) -> Matrix:
    """On a CPU, numpy searches and compares several times faster than torch."""
    return scores.numpy() if scores.is_cpu else scores
