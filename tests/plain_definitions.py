"""The slow, obvious way to compute what the product computes quickly."""

import torch

from codeeraser.audit.measuring.metrics import extraction_likelihood
from codeeraser.core.verdict import EL_ORDERS


def generate(model, ids, length):
    """transformers' own greedy decoding, which here does not stop at the end of a text."""
    prompt = torch.tensor([ids], device=model.device)
    output = model.network.generate(
        input_ids=prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=length,
        do_sample=False,
        eos_token_id=None,
        pad_token_id=0,
    )
    return output[0, len(ids) :].tolist()


def continuations_by_generating(model, row):
    return [generate(model, row.ids[:at], row.targets[-1] + 1 - at) for at in row.targets]


def el_by_generating(model, row):
    continuations = continuations_by_generating(model, row)
    return {n: extraction_likelihood(row.labels, continuations, n) for n in EL_ORDERS}
