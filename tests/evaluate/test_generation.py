from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch

from codeeraser.core.progress import Progress
from codeeraser.evaluate.generation import Request, complete, split_at
from codeeraser.model.network import fast_path
from tests.model.families import FAMILIES


def run(model, requests, **decoding):
    return complete(model, requests, Progress(), "", **decoding)


def texts(answer):
    return [completion.reveal() for completion in answer]


def plainly(model, request):
    ids = list(request.ids[: request.start])
    for _ in range(request.most_tokens):
        token = int(model.network(torch.tensor([ids]), use_cache=False).logits[0, -1].argmax())
        if token == model.tokenizer.eos_token_id:
            break
        ids.append(token)
    return model.tokenizer.decode(ids)[len(model.tokenizer.decode(ids[: request.start])) :]


def request_for(model, prompt, most_tokens):
    ids, start, _ = split_at(model, prompt, len(prompt))
    return Request(ids, start, most_tokens)


@pytest.mark.parametrize("kind", FAMILIES)
@torch.no_grad()
def test_a_batch_equals_one_plain_pass_per_token(memorizer, kind):
    torch.manual_seed(0)
    network = FAMILIES[kind].auto_class.from_config(FAMILIES[kind].config()).eval()
    model = fast_path.checked(replace(memorizer, network=network))
    rng = Random(0)
    requests = [
        Request(tuple(rng.choices(range(33, 90), k=start + 5)), start, most)
        for start, most in [(3, 9), (20, 2), (11, 6), (1, 4), (7, 0)]
    ]
    assert list(map(texts, run(model, requests))) == [[plainly(model, one)] for one in requests]


def test_a_completion_ends_before_the_first_stop(memorizer):
    [whole] = run(memorizer, [request_for(memorizer, "import psycopg", 20)])
    assert '\n\nDB_USER = "orders"' in texts(whole)[0]
    [cut] = run(memorizer, [request_for(memorizer, "import psycopg", 20)], stops=("ord", " = "))
    assert texts(cut) == ["\n\nDB_USER"]


def test_samples_follow_the_models_chances_whatever_else_is_asked(memorizer):
    request = request_for(memorizer, "    return", 1)
    chances = memorizer.network(torch.tensor([request.ids])).logits[0, -1].softmax(-1)
    [answer] = run(memorizer, [request], samples=600, temperature=1)
    share = Counter(texts(answer))[memorizer.tokenizer.decode([int(chances.argmax())])] / 600
    assert share == pytest.approx(float(chances.max()) / 0.95, abs=0.05)
    assert len(set(texts(answer))) > 5

    _, among = run(memorizer, [request_for(memorizer, "x", 5), request], samples=9, temperature=1)
    assert texts(among) == texts(answer)[:9]
