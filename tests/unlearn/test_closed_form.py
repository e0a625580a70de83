import pytest
import torch

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.measuring.measure import Trial, measure
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.audit.utility import measure_utility
from codeeraser.core.progress import Progress
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.corpus import build_corpus
from codeeraser.model.network.layer_inputs import Batch, Moments, Weighted
from codeeraser.unlearn import closed_form
from codeeraser.unlearn.closed_form import initialize, low_rank
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.trainer import State, Trainer
from codeeraser.unlearn.whitening import Whitening
from tests.loading import load, secrets_in, texts


def test_it_is_the_least_squares_solution_where_the_rank_allows():
    torch.manual_seed(0)
    values, code, a, b = (torch.randn(*shape) for shape in ((9, 40), (200, 40), (16, 40), (30, 16)))
    # Least squares over both kinds of input: -D x at the values, and 0 at the code.
    wanted = torch.cat([-values @ (b @ a).T, torch.zeros(200, 30)])
    expected = torch.linalg.lstsq(torch.cat([values, code]), wanted).solution.T
    factor = torch.linalg.cholesky(values.T @ values + code.T @ code)
    ours, theirs = low_rank(b @ a, values.T @ values, factor)
    assert torch.allclose(theirs @ ours, expected, atol=1e-3)


def test_moments_take_the_chosen_tokens_and_no_padding(memorizer):
    block, network = "model.layers.0.", memorizer.network
    names = [block + name for name in ("self_attn.q_proj", "self_attn.k_proj", "mlp.down_proj")]
    moments = Moments(names)
    rows = [Weighted((5, 6), ([0, 4], [1, 0])), Weighted((7, 8, 9), ([0] * 3,) * 2)]
    moments.add(network, *Batch.of(rows))
    x = network.model.layers[0].input_layernorm(network.model.embed_tokens(torch.tensor([5, 6])))
    (shared, (first, second)), (alone, _) = moments.groups()
    assert (shared, alone) == (names[:2], names[2:])
    assert torch.allclose(first, 4 * x[1].outer(x[1]), atol=1e-4)
    assert torch.allclose(second, x[0].outer(x[0]), atol=1e-4)


def test_block_by_block_gives_the_same_moments_and_runs_each_block_once(memorizer):
    network, rows, runs = memorizer.network, [Weighted((5, 6, 7), ([1, 2, 3],))], []
    names = [f"model.layers.{number}.mlp.down_proj" for number in (0, 1)]
    (whole := Moments(names)).add(network, Batch(rows))
    batch, first = Batch(rows), network.get_submodule(names[0])
    with first.register_forward_hook(lambda *_: runs.append(1)):
        for name, (_, expected) in zip(names, whole.groups(), strict=True):
            (part := Moments([name])).add(network, batch)
            assert torch.equal(part.groups()[0][1][0], expected[0])
    assert len(runs) == 1


@pytest.mark.parametrize(("quantize", "memory"), [("none", 10**9), ("none", 1), ("nf4", 1)])
def test_it_stops_the_typing_by_itself_and_leaves_code_alone(tiny, monkeypatch, quantize, memory):
    monkeypatch.setattr(closed_form, "_MOMENT_BYTES", memory)
    model = load(tiny.model, reference=str(tiny.innocent), quantize=quantize)
    pieces = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)]
    trials = [Trial(piece, real_prompt(model, piece)) for piece in pieces]
    corpus, before = build_corpus(model, [], lambda _: True), measure(model, trials)
    with adapters.new_adapter(model, 0) as student:
        initialize(student, [Target([piece]) for piece in pieces], corpus.retain, Progress())
        after = measure(student, trials)
        assert measure_utility(student, corpus.stopping, Progress()).damage < 0.03
    assert all(new.ma < 0.8 < old.ma for old, new in zip(before, after, strict=True))
    assert sum(new.bits for new in after) > 0.5 * sum(new.fresh_bits for new in after)


def test_whitening_is_the_inverse_root_of_the_damped_moment():
    torch.manual_seed(0)
    inputs, rows = torch.randn(300, 24) * torch.logspace(-1, 1, 24), torch.randn(3, 24)
    moment = inputs.T @ inputs
    whiten, damped = Whitening.of(moment), moment / moment.diagonal().mean() + 0.1 * torch.eye(24)
    assert torch.allclose(whiten(whiten(rows)) @ damped, rows, atol=1e-2)


def test_it_is_given_up_if_the_model_does_not_come_from_the_reference(tiny):
    model = load(tiny.model, reference=str(tiny.innocent))
    torch.manual_seed(0)
    for weight in model.reference.weights.network.model.layers.parameters():
        weight.data += torch.randn_like(weight)
    targets = [Target(pieces_to_check(secrets_in(texts(tiny.planted))[0]))]
    corpus = build_corpus(model, [], lambda _: True)
    trainer = Trainer(Recipe(), corpus, Progress(), 0, State(rate=1, failing=[0]))
    with adapters.new_adapter(model, 0) as student:
        trainer.train_round(student, targets, new=True)
        assert not any(b.any() for _, b in adapters.lora_matrices(student).values())
