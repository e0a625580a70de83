"""An adapter that takes the fine-tune back where a secret is typed, with no backward pass.

If the fine-tune added D to a linear layer, the change E minimizes

    mean |(D + E) x|^2 over the inputs at values  +  KEEP mean |E x|^2 over those at ordinary code

so E = -D F (F + KEEP K)^-1, where F and K are the second moments of the two kinds of input. Each
layer cancels its own change, so that no layer is left to hide what another still remembers. For a
LoRA, D + E = B A (I - F (F + KEEP K)^-1), which has the same rank and the same B.

Without a reference there is no D. A new A is then projected by the same F (F + KEEP K)^-1, so that
training B changes the model at values and hardly at code.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import normalize

from codeeraser.audit.edits import other_names, renaming
from codeeraser.audit.prompts import fitted, short_prompt
from codeeraser.audit.token_ids import Encoded, encode_decoy, encode_secret
from codeeraser.core.progress import Progress
from codeeraser.model.adapters import RANK, lora_matrices, set_update
from codeeraser.model.hardware import free_memory
from codeeraser.model.layer_inputs import Moments, Weighted
from codeeraser.model.layers import bare, linear_layers, weight_of
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.reference import as_reference, known_to
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.whitening import Whitening

# More leaves the secrets to training. Less harms the team's own code.
_KEEP = 6.0
# Of the mean diagonal, for the directions that neither kind of input was seen in.
_RIDGE = 0.02
_PROMPT_TOKENS = 24
_SHARE_OF_MEMORY = 0.25


def initialize(
    student: Model, targets: Sequence[Target], retain: Sequence[Row], progress: Progress
) -> dict[str, Whitening]:
    """Apply the closed form for the `targets`, if there are any. Returns each layer's whitening,
    which comes from the same pass. A layer that the reference lacks is left as it is.
    """
    names = other_names(" ".join(student.tokenizer.decode(row.ids) for row in retain))
    values = [value for target in targets for value in _values(student, target, names or ["x"])]
    matrices, whitenings = lora_matrices(student), dict[str, Whitening]()
    solved: dict[str, tuple[Tensor, Tensor | None]] = {}
    parts = list(_fitting({name: a.shape[1] for name, (a, _) in matrices.items()}, student))
    title = "Initializing the adapter" + " from the reference" * bool(values and student.reference)
    for part in progress.track(title, parts):
        for group, (at_values, at_code) in _moments(student, part, values, retain).groups():
            whitenings |= dict.fromkeys(group, Whitening.of(at_code))
            if values:
                total = at_values + _KEEP * at_code
                total.diagonal().add_(_RIDGE * total.diagonal().mean())
                factor = torch.linalg.cholesky(total)
                solved |= {n: _solved(student, n, matrices[n][0], at_values, factor) for n in group}
    for name, (a, b) in solved.items():
        if b is None:
            matrices[name][0].data.copy_(a)
        else:
            set_update(matrices[name], a, b)
    return whitenings


def low_rank(change: Tensor, at_values: Tensor, factor: Tensor) -> tuple[Tensor, Tensor]:
    """A and B of the best E = B A of our rank. `change` is D, and `factor` is the Cholesky factor
    of F + KEEP K, under which the objective is a plain sum of squares.
    """
    whitened = torch.linalg.solve_triangular(factor, at_values @ change.T, upper=False).T
    left = torch.svd_lowrank(whitened, min(2 * RANK, *whitened.shape))[0][:, :RANK]
    a = torch.linalg.solve_triangular(factor, left.T @ whitened, upper=False, left=False)
    return a, -left


def _solved(
    student: Model, name: str, a: Tensor, at_values: Tensor, factor: Tensor
) -> tuple[Tensor, Tensor | None]:
    """The layer's new A, and its new B unless that stays."""
    a = a.data.to(factor.device)
    if student.base_adapter or not student.reference:
        at_values_alone = torch.cholesky_solve(at_values @ a.T, factor).T
        if student.base_adapter:
            return a - at_values_alone, None
        return normalize(at_values_alone) * a.norm(dim=1, keepdim=True), None
    with as_reference(student) as reference:
        now, before = bare(student.network), bare(reference.network)
    if linear_layers(before).get(name) != linear_layers(now)[name]:
        return a, None
    change = weight_of(now, name).to(a.device) - weight_of(before, name).to(a.device)
    return low_rank(change, at_values, factor)


def _values(model: Model, target: Target, names: Sequence[str]) -> Iterator[Encoded]:
    """The secret after two real contexts, and after two renamed ones, or its memory would show
    again after a change of names. A decoy keeps it from being set apart from fresh values.
    """
    rng = Random(f"{model.settings.seed} {target.places[0].context.text.reveal()[-200:]!a}")
    places = cycle(rng.sample(target.places, len(target.places)))
    for share, piece in zip((0, 0, 0.8, 0.8), places, strict=False):
        prompt = short_prompt(model, piece, _PROMPT_TOKENS).edited(renaming(rng, share, names))
        yield encode_secret(model, piece, prompt := fitted(model, piece, prompt))
    yield encode_decoy(model, piece, prompt, rng)


def _moments(
    student: Model, layers: Sequence[str], values: Sequence[Encoded], retain: Sequence[Row]
) -> Moments:
    """The adapted model's inputs at values will lie between its own and the reference's."""
    rows = [(value.unguessable_row, value.context) for value in values]
    at_value = 0.5 / max(sum(len(row.targets) for row, _ in rows), 1)
    at_code = 1 / (sum(len(row.targets) for row in retain) + sum(len(kept) for _, kept in rows))

    def weighted(row: Row, reverted: Sequence[int], kept: Sequence[int]) -> Weighted:
        # A token's input predicts the next token. That of the first is huge, and is left out.
        following = range(2, len(row.ids))
        return Weighted(
            row.ids[:-1],
            (
                [0, *(at_value * (position in reverted) for position in following)],
                [0, *(at_code * (position in kept) for position in following)],
            ),
        )

    moments, own = Moments(layers), [weighted(row, row.targets, kept) for row, kept in rows]
    with student.changed.undone():
        moments.add(bare(student.network), own + [weighted(r, (), r.targets) for r in retain])
    with as_reference(student) as reference:
        theirs = [weighted(known_to(reference, row), row.targets, ()) for row, _ in rows]
        moments.add(bare(reference.network), theirs if student.reference else [])
    return moments


def _fitting(widths: dict[str, int], model: Model) -> Iterator[list[str]]:
    """As many layers at a time as there is memory for the moments of."""
    needed = sum(8 * width**2 for width in widths.values())
    count = math.ceil(needed / (_SHARE_OF_MEMORY * free_memory(model.device, needed)))
    names = list(widths)
    size = math.ceil(len(names) / max(count, 1)) or 1
    return (names[first : first + size] for first in range(0, len(names), size))
