"""A step's loss: draw the examples, run the model once, and hand the parts to the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from random import Random

import torch
from torch import Tensor

from codeeraser.audit.alternatives import with_alternatives
from codeeraser.audit.pieces import Piece
from codeeraser.audit.prompts import short_prompt, training_prompt
from codeeraser.audit.token_ids import encode_decoy, encode_secret
from codeeraser.model.likelihoods import (
    Row,
    alternative_nll,
    kl_divergence,
    log_probabilities,
    token_nll,
)
from codeeraser.model.loaded import Model
from codeeraser.model.original import original_log_probabilities
from codeeraser.model.reference import reference_log_probabilities
from codeeraser.unlearn.method import Example, Method, Part
from codeeraser.unlearn.schedule import Step

Rows = dict[tuple[int, str], Row]
Parts = dict[tuple[int, str], Part]


@dataclass(frozen=True)
class Term:
    """One summand of a step's loss. It is the same in whichever pass or process it is taken."""

    of: Piece | Row
    weight: float
    seed: str
    strength: float = 1.0
    resists: bool = False
    far: bool = False


def terms_of(step: Step, seed: str) -> list[Term]:
    pieces = enumerate(zip(step.pieces, cycle(step.strengths)))
    share = 1 / max(len(step.pieces), 1)
    weights = step.retain_weights or [1 / len(step.retain) for _ in step.retain]
    return [
        *(
            Term(piece, share, f"{seed} {index}", strength, piece in step.resisting, step.far)
            for index, (piece, strength) in pieces
        ),
        *(Term(row, weight, seed) for row, weight in zip(step.retain, weights, strict=True)),
    ]


def loss_of(model: Model, method: Method, terms: Sequence[Term]) -> Tensor:
    rows: Rows = {}
    shares = {}
    for index, term in enumerate(terms):
        if isinstance(term.of, Row):
            rows[index, "retain"] = term.of
        else:
            drawn, shares[index] = _draw(model, method, term.of, term.strength, Random(term.seed))
            rows |= {(index, name): row for name, row in drawn.items()}
    parts = _parts(model, rows, method)
    losses = [
        method.forget_loss(_example(parts, index, shares[index], term))
        if index in shares
        else method.retain_loss(parts[index, "retain"])
        for index, term in enumerate(terms)
    ]
    return torch.stack([t.weight * loss for t, loss in zip(terms, losses, strict=True)]).sum()


def _example(parts: Parts, index: int, shares: Tensor, term: Term) -> Example:
    own = {name: part for (of, name), part in parts.items() if of == index}
    closings = [part.nll for name, part in own.items() if name.endswith("closing")]
    decoy = own.get("decoy")
    return Example(own["secret"], own["context"], shares, decoy, closings, term.resists, term.far)


def _draw(
    model: Model, method: Method, piece: Piece, strength: float, rng: Random
) -> tuple[dict[str, Row], Tensor]:
    prompt = training_prompt(model, piece, rng) if method.bounded else short_prompt(model, piece)
    secret = encode_secret(model, piece, prompt)
    context = rng.sample(secret.context, min(len(secret.context), method.context_tokens))
    rows = {"secret": secret.row(secret.scored), "context": secret.row(tuple(sorted(context)))}
    if method.bounded:
        decoy = encode_decoy(model, piece, prompt, rng)
        # A few seeds will do, and spare most of the tokenizing.
        seed = f"training {rng.randrange(8)}"
        rows["secret"] = with_alternatives(model, piece, secret, rows["secret"], seed)
        rows["decoy"] = decoy.row(decoy.scored)
        rows["closing"] = secret.row(secret.following[:1])
        rows["decoy's closing"] = decoy.row(decoy.following[:1])
        # After either value, so that the code does not tell them apart. An adapter that is
        # scaled down does little harm, so nothing is spent on that.
        bearer = rng.choice((secret, decoy))
        kept = (*rows["context"].targets, *bearer.following[1:])
        rows["context"] = bearer.row(kept if strength == 1 else ())
    return rows, torch.tensor(secret.shares, device=model.device)


def _parts(model: Model, rows: Rows, method: Method) -> Parts:
    # With its change undone the model is the original, so LoRA needs no second copy.
    switch = model.changed.anchored
    wanted = {name: row for name, row in rows.items() if name[1] in method.compares()}
    with torch.no_grad(), switch():
        original = _predict(model, {n: row for n, row in wanted.items() if n[1] != "retain"})
    if kept := {name: row for name, row in wanted.items() if name not in original}:
        found = original_log_probabilities(model, switch, [*kept.values()])
        original |= zip(kept, found, strict=True)
    values = {name: row for name, row in rows.items() if name[1] in ("secret", "decoy")}
    if values and method.bounded and model.reference:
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
    if original is None:
        return Part(nll, alternative_nll=others)
    before = token_nll(original, row)
    return Part(nll, kl_divergence(original, updated), before, others, alternatives(original))


def _predict(model: Model, rows: Rows) -> dict[tuple[int, str], Tensor]:
    if not any(row.targets for row in rows.values()):
        return dict.fromkeys(rows, torch.zeros(0, 1, device=model.device))
    return dict(zip(rows, log_probabilities(model, list(rows.values())), strict=True))
