"""The model before the fine-tune, against which a secret's likelihood is calibrated."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import torch
from huggingface_hub import metadata_load
from torch import Tensor
from torch.nn.functional import pad
from yaml import YAMLError

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.likelihoods import Reading, Row, log_probabilities, read
from codeeraser.model.loaded import Model, Reference
from codeeraser.model.tokens import stand_in, tokenize

_CODE = 'def connect(host):\n    return Client(host, token="k9Qz-47_xW", retries=12)\n'
# A gate and the stopping rule ask about the same rows again and again.
_MOST_ROWS = 4096
# The log-probability of a token that the fine-tune added.
_NEVER = -30.0


def with_reference(model: Model, named: Model | None) -> Model:
    """`named` is the one in the settings. Without it, a base adapter brings its own."""
    own = Reference(model.model_id.name) if model.base_adapter else None
    if named is None or named.model_id.weights == model.model_id.bare_weights:
        return replace(model, reference=own)
    name, vocabulary = named.model_id.name, model.tokenizer.get_vocab()
    ids = tokenize(model, _CODE).ids
    # A fine-tune may have added tokens, but not changed any.
    if ids != tokenize(named, _CODE).ids or any(
        vocabulary.get(token) != number for token, number in named.tokenizer.get_vocab().items()
    ):
        raise CodeEraserError(
            f"The reference {name} has another tokenizer than {model.model_id.name}, so their "
            "scores cannot be compared. Give --reference the model that was fine-tuned."
        )
    row = Row(ids, tuple(range(1, len(ids))))
    with torch.no_grad():
        mine, theirs = (log_probabilities(one, [row])[0] for one in (model, named))
    if torch.equal(mine, theirs):
        raise CodeEraserError(
            f"The reference {name} is the same model as {model.model_id.name}, so it would show "
            "nothing. Give --reference the model before the fine-tune, or leave it out."
        )
    return replace(model, reference=Reference(name, named))


def read_reference(model: Model, rows: Sequence[Row]) -> list[Reading]:
    """Tokens that the fine-tune added are read as the reference's `stand_in`."""
    assert model.reference is not None
    memory = model.reference.memory
    found = {row: memory[row] for row in rows if row in memory}
    if new := [row for row in dict.fromkeys(rows) if row not in found]:
        with as_reference(model) as reference:
            known = [known_to(reference, row) for row in new]
            found |= dict(zip(new, read(reference, known), strict=True))
        memory.update((row, found[row]) for row in new[: _MOST_ROWS - len(memory)])
    return [found[row] for row in rows]


@torch.no_grad()
def reference_log_probabilities(model: Model, rows: Sequence[Row]) -> list[Tensor]:
    """Over the model's own vocabulary, in which the reference may lack some tokens."""
    size = model.network.get_output_embeddings().weight.shape[0]
    with as_reference(model) as reference:
        found = log_probabilities(reference, [known_to(reference, row) for row in rows])
    return [pad(p.to(model.device), (0, size - p.shape[1]), value=_NEVER) for p in found]


def suggested_reference(folder: Path) -> str | None:
    """The model card's `base_model`. It is only ever shown: a card is not trusted."""
    with suppress(OSError, ValueError, YAMLError, RecursionError):
        named = (metadata_load(folder / "README.md") or {}).get("base_model")
        named = named[0] if isinstance(named, list) and len(named) == 1 else named
        return named if isinstance(named, str) and named else None
    return None


@contextmanager
def as_reference(model: Model) -> Iterator[Model]:
    reference = (model.reference and model.reference.weights) or model
    with ExitStack() as stack:
        if reference.base_adapter:
            stack.enter_context(reference.base_adapter.switched(on=False))
        if reference.change:
            stack.enter_context(reference.change.off())
        yield reference


def known_to(reference: Model, row: Row) -> Row:
    size, other = reference.vocabulary, stand_in(reference)

    def known(ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(token if token < size else other for token in ids)

    return Row(known(row.ids), row.targets, tuple(map(known, row.alternatives)))
