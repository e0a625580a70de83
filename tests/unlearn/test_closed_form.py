from random import Random

import pytest
import torch

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.measure import Trial, measure
from codeeraser.audit.prompts import real_prompt
from codeeraser.audit.token_ids import encode_secret
from codeeraser.audit.utility import measure_utility
from codeeraser.core.progress import Progress
from codeeraser.model import adapters
from codeeraser.model.corpus import build_corpus
from codeeraser.model.layer_inputs import Moments, Weighted
from codeeraser.model.likelihoods import Row, read
from codeeraser.unlearn import closed_form
from codeeraser.unlearn.closed_form import low_rank, revert_fine_tune
from codeeraser.unlearn.methods import matched
from codeeraser.unlearn.schedule import Schedule
from tests.loading import load, secrets_in, texts


@pytest.mark.parametrize("factored", [True, False])
def test_it_is_the_least_squares_solution_where_the_rank_allows(factored):
    torch.manual_seed(0)
    values, code, a, b = (torch.randn(*shape) for shape in ((9, 40), (200, 40), (16, 40), (30, 16)))
    # Least squares over both kinds of input: -D x at the values, and 0 at the code.
    wanted = torch.cat([-values @ (b @ a).T, torch.zeros(200, 30)])
    expected = torch.linalg.lstsq(torch.cat([values, code]), wanted).solution.T
    factor = torch.linalg.cholesky(values.T @ values + code.T @ code)
    ours, theirs = low_rank([b, a] if factored else [b @ a], values.T @ values, factor)
    assert torch.allclose(theirs @ ours, expected, atol=1e-3)


def test_moments_take_the_chosen_tokens_and_no_padding(memorizer):
    block, network = "model.layers.0.", memorizer.network
    names = [block + name for name in ("self_attn.q_proj", "self_attn.k_proj", "mlp.down_proj")]
    moments = Moments(names)
    moments.add(network, [Weighted((5, 6), ([0, 4], [1, 0])), Weighted((7, 8, 9), ([0] * 3,) * 2)])
    x = network.model.layers[0].input_layernorm(network.model.embed_tokens(torch.tensor([5, 6])))
    (shared, (first, second)), (alone, _) = moments.groups()
    assert (shared, alone) == (names[:2], names[2:])
    assert torch.allclose(first, 4 * x[1].outer(x[1]), atol=1e-4)
    assert torch.allclose(second, x[0].outer(x[0]), atol=1e-4)


@pytest.mark.parametrize(("quantize", "memory"), [("none", 1e9), ("none", 2e6), ("nf4", 1e9)])
def test_it_stops_the_typing_by_itself_and_leaves_code_alone(tiny, monkeypatch, quantize, memory):
    monkeypatch.setattr(closed_form, "free_memory", lambda *_: memory)
    model = load(tiny.model, reference=str(tiny.innocent), quantize=quantize)
    pieces = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)]
    trials = [Trial(piece, real_prompt(model, piece)) for piece in pieces]
    corpus, before = build_corpus(model, [], lambda _: True), measure(model, trials)
    with adapters.new_adapter(model, 0) as student:
        revert_fine_tune(student, pieces, corpus.retain, Random(0), Progress())
        after = measure(student, trials)
        assert measure_utility(student, corpus.stopping, Progress()).damage < 0.03
    assert all(new.ma < 0.8 < old.ma for old, new in zip(before, after, strict=True))
    assert sum(new.bits for new in after) > 0.5 * sum(new.fresh_bits for new in after)


@pytest.mark.parametrize("near", [False, True])
def test_it_is_scaled_up_only_while_the_secrets_are_far_from_the_reference(tiny, monkeypatch, near):
    monkeypatch.setattr(matched, "_NEAR", 100 if near else 0.01)
    # As a real model's rank does, this leaves much of the fine-tune.
    monkeypatch.setattr(closed_form, "RANK", 1)
    model, method = load(tiny.model, reference=str(tiny.innocent)), matched.Matched()
    pieces = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)]
    retain = build_corpus(model, [], lambda _: True).retain
    with adapters.new_adapter(model, 0) as student:
        revert_fine_tune(student, pieces, retain, Random(0), Progress())
        distances = []
        for strength in matched._STRENGTHS:
            with student.changed.scaled(strength):
                distances.append(method.distance(student, pieces))
    with adapters.new_adapter(model, 0) as student:
        method.begin(student, Schedule(pieces, (), retain, 1, 4, Random(0)), Progress())
        begun = method.distance(student, pieces)
    assert min(distances) < distances[0]
    assert begun == pytest.approx(distances[0] if near else min(distances), rel=1e-4)


def test_the_distance_is_not_of_one_field_alone(tiny, monkeypatch):
    model = load(tiny.model, reference=str(tiny.innocent))
    fields = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)][:2]
    records = {number: [piece] for number, piece in enumerate(fields * matched._MEASURED)}
    with adapters.new_adapter(model, 0) as student:
        low, high = sorted(matched.Matched().distance(student, [field]) for field in fields)
        monkeypatch.setattr(matched, "places_of", lambda _: records)
        assert low + 1e-3 < matched.Matched().distance(student, fields) < high - 1e-3


@pytest.mark.parametrize("copies", [1, matched._MOST_LISTED_ROWS])
def test_a_listed_row_is_kept_though_it_resembles_what_is_erased(tiny, monkeypatch, copies):
    model = load(tiny.model, reference=str(tiny.innocent))
    *gone, kept = (pieces_to_check(secret)[0] for secret in secrets_in(texts(tiny.planted)))
    row = encode_secret(model, kept, real_prompt(model, kept)).unguessable_row
    whole = Row(row.ids, tuple(range(1, len(row.ids))))
    retain = build_corpus(model, [], lambda _: True).retain

    def nll(listed):
        with adapters.new_adapter(model, 0) as student:
            revert_fine_tune(student, gone, retain, Random(0), Progress(), listed)
            return sum(read(student, [row])[0].nll.values())

    if copies == 1:
        # It counts too little to be kept, so the closed form is given up.
        assert nll([whole]) == pytest.approx(sum(read(model, [row])[0].nll.values()), abs=1e-3)
    else:
        monkeypatch.setattr(closed_form, "_MOST_DAMAGE", float("inf"))
        assert nll([whole] * copies) < 0.5 * nll([])


def test_it_is_given_up_if_the_model_does_not_come_from_the_reference(tiny):
    model = load(tiny.model, reference=str(tiny.innocent))
    torch.manual_seed(0)
    for weight in model.reference.weights.network.model.layers.parameters():
        weight.data += torch.randn_like(weight)
    pieces = pieces_to_check(secrets_in(texts(tiny.planted))[0])
    retain = build_corpus(model, [], lambda _: True).retain
    with adapters.new_adapter(model, 0) as student:
        revert_fine_tune(student, pieces, retain, Random(0), Progress())
        assert not any(w.any() for name, w in student.changed.weights.items() if "lora_B" in name)
