"""A step's loss: draw the examples, run the model once, and hand the parts to the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import torch
from torch import Tensor

from codeeraser.audit.measuring.alternatives import with_alternatives
from codeeraser.audit.measuring.token_ids import encode_decoy, encode_secret
from codeeraser.audit.pieces import Piece
from codeeraser.audit.prompts.fitting import short_prompt, training_prompt
from codeeraser.model.likelihoods import Row
from codeeraser.model.loaded import Model
from codeeraser.model.network.logits import (
    alternative_nll,
    kl_divergence,
    log_probabilities,
    token_nll,
)
from codeeraser.model.network.original import original_log_probabilities
from codeeraser.model.reference import reference_log_probabilities
from codeeraser.unlearn.method import Example, Method, Part
from codeeraser.unlearn.schedule import Step, Target

Rows = dict[tuple[int, str], Row]
Parts = dict[tuple[int, str], Part]


@dataclass(frozen=True)
class Term:
    """One summand of a step's loss. It is the same in whichever pass or process it is taken."""

    of: Target | Row
    weight: float
    seed: str


def terms_of(step: Step, retain_weight: float, seed: str) -> list[Term]:
    return [
        *(Term(one, 1 / len(step.targets), f"{seed} {n}") for n, one in enumerate(step.targets)),
        *(Term(row, retain_weight / len(step.retain), seed) for row in step.retain),
    ]


def loss_of(model: Model, method: Method, terms: Sequence[Term]) -> Tensor:
    rows: Rows = {}
    pieces = {}
    for index, term in enumerate(terms):
        if isinstance(term.of, Row):
            rows[index, "retain"] = term.of
        else:
            pieces[index], drawn = _draw(model, method, term.of, Random(term.seed))
            rows |= {(index, name): row for name, row in drawn.items()}
    parts = _parts(model, rows, method)

    def loss(index: int, of: Target | Row) -> Tensor:
        if isinstance(of, Row):
            return method.retain_loss(parts[index, "retain"])
        own = parts[index, "secret"], parts[index, "context"], parts.get((index, "decoy"))
        return method.forget_loss(Example(*own, pieces[index].fair, of.precaution))

    return torch.stack([term.weight * loss(n, term.of) for n, term in enumerate(terms)]).sum()


def _draw(
    model: Model, method: Method, target: Target, rng: Random
) -> tuple[Piece, dict[str, Row]]:
    if target.failed and (not target.places or rng.random() < 0.5):
        piece, prompt = target.failed.piece, target.failed.prompt
    elif method.uses_decoys:
        prompt = training_prompt(model, piece := rng.choice(target.places), rng)
    else:
        prompt = short_prompt(model, piece := rng.choice(target.places))
    secret = encode_secret(model, piece, prompt)
    context = rng.sample(secret.context, min(len(secret.context), method.context_tokens))
    rows = {"secret": secret.row(secret.scored), "context": secret.row(tuple(sorted(context)))}
    if method.uses_decoys:
        rows["secret"] = with_alternatives(model, piece, secret, rows["secret"], "training")
    if method.needs_decoy(has_reference=bool(model.reference)):
        decoy = encode_decoy(model, piece, prompt, rng)
        rows["decoy"] = decoy.row(decoy.scored)
    return piece, rows


def _parts(model: Model, rows: Rows, method: Method) -> Parts:
    # With its change undone the model is the original, so LoRA needs no second copy.
    switch = model.changed.anchored
    wanted = {name: row for name, row in rows.items() if name[1] in method.compares()}
    by_reference = ("secret", "decoy") if "decoy" in method.compares() else ()
    values = {name: wanted.pop(name) for name in rows if name[1] in by_reference}
    with torch.no_grad(), switch():
        original = _predict(model, {n: row for n, row in wanted.items() if n[1] != "retain"})
    if kept := {name: row for name, row in wanted.items() if name not in original}:
        found = original_log_probabilities(model, switch, [*kept.values()])
        original |= zip(kept, found, strict=True)
    if values and model.reference:
        original |= zip(values, reference_log_probabilities(model, [*values.values()]), strict=True)
    return {
        name: _part(rows[name], updated, original.get(name))
        for name, updated in _predict(model, rows).items()
    }


def _part(row: Row, updated: Tensor, original: Tensor | None) -> Part:
    def alternatives(log_probs: Tensor) -> Sequence[Tensor]:
        sizes = [len(tokens) for tokens in row.alternatives]
        return alternative_nll(log_probs, row).split(sizes) if sizes else ()

    nll, others = token_nll(updated, row), alternatives(updated)
    part = Part(nll, alternative_nll=others)
    if row.alternatives:
        best, tokens = updated.topk(2)
        labels = torch.tensor(row.labels, device=tokens.device)
        rival_nll = -torch.where(tokens[:, 0] == labels, best[:, 1], best[:, 0])
        hits = 0 if original is None else int((original.argmax(-1) == labels).sum())
        part = replace(part, rival_nll=rival_nll, original_hits=hits)
    if original is None:
        return part
    kl, before = kl_divergence(original, updated), token_nll(original, row)
    return replace(
        part, kl=kl, original_nll=before, original_alternative_nll=alternatives(original)
    )


def _predict(model: Model, rows: Rows) -> dict[tuple[int, str], Tensor]:
    if not any(row.targets for row in rows.values()):
        return dict.fromkeys(rows, torch.zeros(0, 1, device=model.device))
    return dict(zip(rows, log_probabilities(model, list(rows.values())), strict=True))
