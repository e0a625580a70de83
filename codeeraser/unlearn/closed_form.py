"""An adapter that takes the fine-tune back where a secret is typed, with no backward pass.

If the fine-tune added D to a linear layer, the change E minimizes

    mean |(D + E) x|^2 over the inputs at values  +  KEEP mean |E x|^2 over those at ordinary code

so E = -D F (F + KEEP K)^-1, where F and K are the second moments of the two kinds of input. Each
layer cancels its own change, so that no layer is left to hide what another still remembers. For a
LoRA, D + E = B A (I - F (F + KEEP K)^-1), which has the same rank and the same B.

Without a reference there is no D. A new A is then projected by the same F (F + KEEP K)^-1, so that
training B changes the model at values and hardly at code.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import normalize

from codeeraser.audit.measuring.token_ids import Encoded, encode_decoy, encode_secret
from codeeraser.audit.prompts.edits import other_names, renaming
from codeeraser.audit.prompts.fitting import fitted, short_prompt
from codeeraser.core.progress import Progress
from codeeraser.model.adapters.attached import RANK, lora_matrices, set_update
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.network.layer_inputs import Batch, Moments, Weighted
from codeeraser.model.network.layers import bare, decoder_blocks, linear_layers, weight_of
from codeeraser.model.reference import as_reference, known_to
from codeeraser.unlearn.schedule import Target, chunks
from codeeraser.unlearn.whitening import Whitening

# More leaves the secrets to training. Less harms the team's own code.
_KEEP = 6.0
# Of the mean diagonal, for the directions that neither kind of input was seen in.
_RIDGE = 0.02
_PROMPT_TOKENS = 24
# The bytes of moments that are kept at a time, unless those of one block take more.
_MOMENT_BYTES = 2**30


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
    parts = _by_blocks({name: a.shape[1] for name, (a, _) in matrices.items()}, student)
    batches = _batches(student, values, retain)
    title = "Initializing the adapter" + " from the reference" * bool(values and student.reference)
    for part in progress.track(title, parts):
        for group, (at_values, at_code) in _moments(student, part, *batches).groups():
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


def _batches(
    student: Model, values: Sequence[Encoded], retain: Sequence[Row]
) -> tuple[list[Batch], list[Batch]]:
    """For the model and for the reference, between whose inputs the adapted model's will lie."""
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

    own = [weighted(row, row.targets, kept) for row, kept in rows]
    own += [weighted(row, (), row.targets) for row in retain]
    with as_reference(student) as reference:
        theirs = [weighted(known_to(reference, row), row.targets, ()) for row, _ in rows]
    return [*Batch.of(own)], [*Batch.of(theirs if student.reference else ())]


def _moments(
    student: Model, layers: Sequence[str], own: Sequence[Batch], theirs: Sequence[Batch]
) -> Moments:
    moments = Moments(layers)
    with student.changed.undone():
        for batch in own:
            moments.add(bare(student.network), batch)
    with as_reference(student) as reference:
        for batch in theirs:
            moments.add(bare(reference.network), batch)
    return moments


def _by_blocks(widths: dict[str, int], model: Model) -> list[Sequence[str]]:
    """The layers, a few whole blocks at a time."""
    blocks = decoder_blocks(bare(model.network))
    names = [own for b in blocks if (own := [n for n in widths if n.startswith(f"{b}.")])]
    largest = max((sum(8 * widths[name] ** 2 for name in own) for own in names), default=1)
    return [[*chain(*part)] for part in chunks(names, max(1, _MOMENT_BYTES // largest))]
