"""An adapter that takes the fine-tune back where a secret is typed, with no backward pass.

If the fine-tune added D to a linear layer, the adapter's E minimizes

    mean |(D + E) x|^2 over the inputs at values  +  KEEP mean |E x|^2 over those at ordinary code

so E = -D F (F + KEEP K)^-1, where F and K are the second moments of the two kinds of input. Each
layer cancels its own change, so that no layer is left to hide what another still remembers.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random
from typing import Any

import torch
from torch import Tensor

from codeeraser.audit.edits import other_names, renaming
from codeeraser.audit.pieces import Piece, places_of
from codeeraser.audit.prompts import fitted, short_prompt
from codeeraser.audit.token_ids import Encoded, encode_decoy, encode_secret
from codeeraser.audit.utility import measure_utility
from codeeraser.core.progress import Progress
from codeeraser.model.adapters import RANK, adapted_layers, set_update
from codeeraser.model.corpus import HeldOut
from codeeraser.model.hardware import free_memory
from codeeraser.model.layer_inputs import Moments, Weighted
from codeeraser.model.layers import bare, linear_layers, weight_of
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.reference import as_reference
from codeeraser.scan.split import Context

# More leaves the secrets to training. At 2, it harms the team's own code nearly twice as much.
KEEP = 6.0
# Of the diagonal, for the directions that neither kind of input was seen in.
_RIDGE = 1e-3
_PROMPT_TOKENS = 32
_PLACES = 2
# Without these, memory is cancelled after a secret's own context, and shows again after another.
_RENAMED_PROMPTS, _RENAMED_TOKENS, _RENAMED_SHARE = 10, 16, 0.8
# Decoys make it hold for values in general, so that the secrets are not set apart from them.
_FEWEST_DECOYS, _MOST_DECOYS = 8, 48
_RETAIN_ROWS = 48
_SHARE_OF_MEMORY = 0.25
# Unless the model comes from the reference, their difference means nothing, and does this harm.
# So it does to a retain set that is too like the values for a linear map to tell them apart.
_MOST_DAMAGE = 0.15


def revert_fine_tune(
    student: Model,
    pieces: Sequence[Piece],
    retain: Sequence[Row],
    rng: Random,
    progress: Progress,
    listed: Sequence[Row] = (),
) -> None:
    """Set the student's new adapter, which keeps the first `retain` rows and all the `listed`.
    A layer that the reference lacks is left as it is.
    """
    with as_reference(student) as reference:
        before, vocabulary = bare(reference.network), len(reference.tokenizer)
    # Our rank is too low for a full fine-tune even in the real contexts.
    named = retain[:_RETAIN_ROWS] if student.base_adapter else ()
    names = other_names(" ".join(student.tokenizer.decode(row.ids) for row in named))
    values = list(_values(student, pieces, names, rng))
    # A few values take up few directions, which little code is enough to tell from its own.
    code = retain[: min(_RETAIN_ROWS, _RETAIN_ROWS // 3 + len(values))]
    own, theirs = _weighted(values, [*code, *listed])
    theirs = [row for row in theirs if max(row.ids) < vocabulary]
    network, updates = bare(student.network), {}
    shapes, known = (linear_layers(one) for one in (network, before))
    layers = [name for name in adapted_layers(student) if name in shapes.keys() & known.keys()]
    widths = {name: shapes[name][0] for name in layers if known[name] == shapes[name]}
    parts = list(_fitting(widths, student))
    with progress.task("Taking the fine-tune back at the secrets", 3 * len(parts)) as advance:
        for part in parts:
            moments = Moments(part)
            # The adapted model's inputs will lie between those of the two.
            with student.changed.undone():
                moments.add(network, own)
            advance(1)
            with as_reference(student):
                moments.add(before, theirs)
            advance(1)
            for group, (at_values, at_code) in moments.groups():
                total = at_values + KEEP * at_code
                total.diagonal().mul_(1 + _RIDGE).add_(_RIDGE**2 * total.diagonal().mean())
                factor = torch.linalg.cholesky(total)
                for name in group:
                    updates[name] = low_rank(_change(student, before, name), at_values, factor)
            advance(1)
    weights = {weight: weight.data.clone() for weight in student.changed.weights.values()}
    for name, (a, b) in updates.items():
        set_update(student, name, a, b)
    for rows, cause in (
        (retain[-4:], "The model seems not to come from the reference."),
        (listed[:12], "Taking the fine-tune back would erase the retain set too."),
    ):
        held_out = HeldOut(tuple(rows))
        if rows and measure_utility(student, held_out, Progress()).damage > _MOST_DAMAGE:
            progress.say(f"{cause} Training starts afresh.")
            for weight, value in weights.items():
                weight.data.copy_(value)
            return


def low_rank(change: Sequence[Tensor], at_values: Tensor, factor: Tensor) -> tuple[Tensor, Tensor]:
    """A and B of the best E = B A of our rank. `change` has factors of D, and `factor` is the
    Cholesky factor of F + KEEP K, under which the objective is a plain sum of squares.
    """
    *outer, inner = (matrix.to(factor.device) for matrix in change)
    whitened = torch.linalg.solve_triangular(factor, at_values @ inner.T, upper=False).T
    whitened = outer[0] @ whitened if outer else whitened
    left = torch.svd_lowrank(whitened, min(2 * RANK, *whitened.shape))[0][:, :RANK]
    a = torch.linalg.solve_triangular(factor, left.T @ whitened, upper=False, left=False)
    return a, -left


def _change(student: Model, before: Any, name: str) -> list[Tensor]:
    """D, as B and A where it is the base adapter's alone."""
    network, base = bare(student.network), student.base_adapter
    pair = base.lora.get(name) if base else None
    if pair and before is network:
        return [pair[1], pair[0]]
    change = weight_of(network, name)
    change = change - weight_of(before, name).to(change.device)
    return [change + (pair[1] @ pair[0]).to(change.device) if pair else change]


def _values(
    model: Model, pieces: Sequence[Piece], names: Sequence[str], rng: Random
) -> Iterator[Encoded]:
    """Secrets and decoys after their real contexts, and after those rewritten with any `names`."""

    def real(piece: Piece) -> Context:
        return short_prompt(model, piece, _PROMPT_TOKENS)

    def renamed(piece: Piece) -> Context:
        prompt = short_prompt(model, piece, _RENAMED_TOKENS)
        return fitted(model, piece, prompt.edited(renaming(rng, _RENAMED_SHARE, names)))

    places = [rng.sample(own, len(own)) for own in places_of(pieces).values()]
    for own in places:
        prompts = [real] * min(len(own), _PLACES) + [renamed] * (_RENAMED_PROMPTS if names else 0)
        for prompt, piece in zip(prompts, cycle(own)):
            yield encode_secret(model, piece, prompt(piece))
    decoys = islice(cycle(places), min(max(2 * len(places), _FEWEST_DECOYS), _MOST_DECOYS))
    for own, prompt in zip(decoys, cycle([real, renamed] if names else [real])):
        piece = rng.choice(own)
        yield encode_decoy(model, piece, prompt(piece), rng)


def _weighted(
    values: Sequence[Encoded], code: Sequence[Row]
) -> tuple[list[Weighted], list[Weighted]]:
    """The rows for the model and for the reference. A token's input predicts the next token."""
    rows = [(value.unguessable_row, value.context) for value in values]
    at_value = 0.5 / sum(len(row.targets) for row, _ in rows)
    at_code = 1 / (sum(len(row.targets) for row in code) + sum(len(kept) for _, kept in rows))

    def weighted(row: Row, reverted: Sequence[int], kept: Sequence[int]) -> Weighted:
        following = range(1, len(row.ids))
        return Weighted(
            row.ids[:-1],
            (
                [at_value * (position in reverted) for position in following],
                [at_code * (position in kept) for position in following],
            ),
        )

    own = [weighted(row, row.targets, kept) for row, kept in rows]
    theirs = [weighted(row, row.targets, ()) for row, _ in rows]
    return own + [weighted(row, (), row.targets) for row in code], theirs


def _fitting(widths: dict[str, int], model: Model) -> Iterator[list[str]]:
    """As many layers at a time as there is memory for the moments of."""
    needed = sum(8 * width**2 for width in widths.values())
    count = math.ceil(needed / (_SHARE_OF_MEMORY * free_memory(model.device, needed)))
    names = list(widths)
    size = math.ceil(len(names) / max(count, 1)) or 1
    return (names[first : first + size] for first in range(0, len(names), size))
