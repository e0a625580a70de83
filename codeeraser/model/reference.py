"""The model before the fine-tune, against which a secret's likelihood is calibrated."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import metadata_load
from yaml import YAMLError

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.likelihoods import Reading, Row, read
from codeeraser.model.loaded import Model, Reference
from codeeraser.model.tokens import sample_row, stand_in

if TYPE_CHECKING:
    from torch import Tensor

# The log-probability of a token that the fine-tune added.
_NEVER = -30.0


def with_reference(model: Model, named: Model | None) -> Model:
    """`named` is the one in the settings. Without it, a base adapter brings its own."""
    own = Reference(model.model_id.name) if model.has_base_adapter else None
    if named is None or named.model_id.weights == model.model_id.bare_weights:
        return replace(model, reference=own)
    name, vocabulary = named.model_id.name, model.tokenizer.get_vocab()
    row = sample_row(model)
    # A fine-tune may have added tokens, but not changed any. The first may be a new end token.
    if row.labels != sample_row(named).labels or any(
        vocabulary.get(token) != number for token, number in named.tokenizer.get_vocab().items()
    ):
        raise CodeEraserError(
            f"The reference {name} has another tokenizer than {model.model_id.name}, so their "
            "scores cannot be compared. Give --reference the model that was fine-tuned."
        )
    if read(model, [row])[0].nll == read(named, [known_to(named, row)])[0].nll:
        raise CodeEraserError(
            f"The reference {name} is the same model as {model.model_id.name}, so it would show "
            "nothing. Give --reference the model before the fine-tune, or leave it out."
        )
    return replace(model, reference=Reference(name, named))


def read_reference(model: Model, rows: Sequence[Row]) -> list[Reading]:
    """Tokens that the fine-tune added are read as the reference's `stand_in`."""
    with as_reference(model) as reference:
        return read(reference, [known_to(reference, row) for row in rows])


def reference_log_probabilities(model: Model, rows: Sequence[Row]) -> "list[Tensor]":
    """Over the model's own vocabulary, in which the reference may lack some tokens."""
    import torch
    from torch.nn.functional import pad

    from codeeraser.model.network.logits import log_probabilities

    size = model.network.get_output_embeddings().weight.shape[0]
    with torch.no_grad(), as_reference(model) as reference:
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
        if reference.file:
            stack.enter_context(reference.file.using(None))
        if reference.change:
            stack.enter_context(reference.change.off())
        yield replace(reference, readings=model.reference.readings if model.reference else None)


def known_to(reference: Model, row: Row) -> Row:
    size, other = reference.vocabulary, stand_in(reference)

    def known(ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(token if token < size else other for token in ids)

    return replace(row, ids=known(row.ids), alternatives=tuple(map(known, row.alternatives)))
