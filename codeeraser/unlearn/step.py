"""One step's loss: draw the examples, run the model once, and hand the parts to the method."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from codeeraser.model.loaded import Model
from codeeraser.model.scoring import Row, kl_divergence, log_probabilities, token_nll
from codeeraser.probe.encoding import encode_decoy, encode_secret
from codeeraser.probe.pieces import Piece
from codeeraser.probe.prompts import real_prompt, training_prompt
from codeeraser.unlearn.method import Example, Method, Part

# Logits are the largest tensors of a step, so a long context is sampled.
_CONTEXT_TOKENS = 48
_RETAIN = (-1, "retain")


def step_loss(
    model: Model, method: Method, pieces: Sequence[Piece], retain: Row, rng: Random
) -> Tensor:
    rows, shares = {_RETAIN: retain}, []
    for index, piece in enumerate(pieces):
        prompt = training_prompt(model, piece, rng) if method.bounded else real_prompt(model, piece)
        secret = encode_secret(model, piece, prompt)
        context = rng.sample(secret.context, min(len(secret.context), _CONTEXT_TOKENS))
        rows[index, "secret"] = secret.row(secret.scored)
        rows[index, "context"] = secret.row(tuple(sorted(context)))
        if method.bounded:
            decoy = encode_decoy(model, piece, prompt, rng)
            rows[index, "decoy"] = decoy.row(decoy.scored)
        shares.append(torch.tensor(secret.shares, device=model.device))

    compared = {name: row for name, row in rows.items() if name[1] in ("retain", *method.compares)}
    # With the adapter off the model is the original, so no second copy is needed.
    with torch.no_grad(), model.network.disable_adapter():
        original = _predict(model, compared)
    parts = {
        name: Part(
            token_nll(log_probs, rows[name]),
            kl_divergence(original[name], log_probs) if name in original else None,
        )
        for name, log_probs in _predict(model, rows).items()
    }
    loss = method.retain_loss(parts[_RETAIN])
    for i, share in enumerate(shares):
        example = Example(parts[i, "secret"], parts[i, "context"], share, parts.get((i, "decoy")))
        loss = loss + method.forget_loss(example) / len(pieces)
    return loss


def _predict(model: Model, rows: dict[tuple[int, str], Row]) -> dict[tuple[int, str], Tensor]:
    return dict(zip(rows, log_probabilities(model, list(rows.values())), strict=True))
