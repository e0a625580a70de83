"""The loop, on a model that really has memorized."""

import time
from dataclasses import replace
from statistics import fmean

import pytest
import torch

from codeeraser.audit.pieces import cut_pieces
from codeeraser.audit.prompts import real_prompt
from codeeraser.audit.scores import Score
from codeeraser.audit.token_ids import encode_secret
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.progress import Progress
from codeeraser.model import adapters
from codeeraser.model.corpus import build_corpus
from codeeraser.model.likelihoods import log_probabilities, read
from codeeraser.model.lora import read_lora
from codeeraser.unlearn import checkpoint
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.methods import METHODS
from codeeraser.unlearn.methods.matched import Matched
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.rounds import Task, _training
from codeeraser.unlearn.trainer import Remaining, Training
from tests.loading import load, secrets_in, texts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pieces(tiny):
    return [p for secret in secrets_in(texts(tiny.planted)) for p in cut_pieces(secret.samples[0])]


@pytest.fixture(scope="module")
def retain(memorizer):
    return build_corpus(memorizer, [], lambda _: True).retain[:16]


def ma(model, pieces):
    encoded = [encode_secret(model, piece, real_prompt(model, piece)) for piece in pieces]
    readings = read(model, [e.row(e.scored) for e in encoded])
    return fmean(Score(*pair).ma for pair in zip(encoded, readings, strict=True))


def train(student, training):
    """Until the model predicts under half of the secrets' tokens."""
    every = Remaining(tuple(training.pieces))
    todo = training.resume(student) or every
    return training.run(
        student, todo, lambda _: every if ma(student, training.pieces) > 0.5 else Remaining(())
    )


@pytest.mark.parametrize(
    "recipe",
    [
        *(Recipe(method()) for method in METHODS.values()),
        Recipe(Matched(chunk_size=2)),
        Recipe(train="lora-last-k", layers=1),
        Recipe(train="last-k", layers=1),
        Recipe(train="all"),
    ],
    ids=lambda recipe: f"{type(recipe.method).__name__}-{recipe.train}",
)
def test_each_recipe_lowers_memorization(memorizer, pieces, retain, recipe, tmp_path):
    with recipe.student(memorizer, 0) as student:
        train(student, Training(recipe, pieces, retain, 0, 200, Progress()))
        recipe.save(student, tmp_path)
    with recipe.reloaded(memorizer, tmp_path) as changed:
        assert ma(changed, pieces) <= 0.5
        assert recipe.layers is None or all(".layers.1." in n for n in changed.changed.weights)
        with changed.changed.undone():
            assert ma(changed, pieces) == 1
    assert ma(memorizer, pieces) == 1, "the loaded model is as it was"
    assert (tmp_path / recipe.last_file).exists()


def test_lora_holds_no_second_copy_of_the_model(memorizer):
    loaded = {weight.data_ptr() for weight in memorizer.network.parameters()}
    with Recipe().student(memorizer, 0) as student, student.changed.anchored():
        now = {w.data_ptr() for n, w in student.network.named_parameters() if ".lora_" not in n}
    assert now == loaded


def test_half_precision_weights_are_trained_in_full_precision(tiny):
    model = load(tiny.model)
    model.network.bfloat16()
    with Recipe(train="last-k", layers=1).student(model, 0) as student:
        assert {weight.dtype for weight in student.network.parameters()} == {torch.float32}
    assert {weight.dtype for weight in model.network.parameters()} == {torch.bfloat16}


@pytest.mark.parametrize(
    ("flags", "recipe", "message"),
    [
        ({"quantize": "nf4"}, {"train": "all"}, "cannot change quantized weights"),
        ({}, {"layers": 1}, "--layers goes with"),
        ({}, {"train": "last-k", "layers": 3}, "only 2 layers"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(tiny, flags, recipe, message):
    model = load(tiny.model, **flags)
    with pytest.raises(CodeEraserError, match=message):
        Recipe(**recipe).require_fit(model)
        Recipe(**recipe).student(model, 0).__enter__()


def test_a_killed_run_goes_on_where_it_was(memorizer, pieces, retain, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_OVERHEAD", 1)

    def run(job, steps):
        training = Training(
            Recipe(), pieces, retain, 0, steps, Progress(), Checkpoint(tmp_path, job)
        )
        with adapters.new_adapter(memorizer, 0) as student:
            resumed = training.resume(student) is not None
            train(student, training)
        return resumed, training.losses

    (_, unbroken), (other_job, _), (same_job, broken) = run("a", 6), run("b", 5), run("b", 6)
    assert (other_job, same_job) == (False, True)
    # The sixth loss depends on the weights and the plan, and not yet on the fresh optimizer.
    assert broken == pytest.approx(unbroken)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert not run("b", 1)[0], "a damaged checkpoint is passed over"


def test_a_run_with_another_reference_or_other_retain_code_starts_afresh(
    tiny, memorizer, pieces, tmp_path
):
    corpus = build_corpus(memorizer, [], lambda _: True)

    def training(model, corpus):
        task = Task([], [], None, corpus, Recipe(max_steps=1), tmp_path)
        return _training(model, task, {"all": pieces}, load_key(), Progress())

    with adapters.new_adapter(memorizer, 0) as student:
        train(student, training(memorizer, corpus))
        assert training(memorizer, corpus).resume(student)
        assert not training(memorizer, replace(corpus, retain=corpus.retain[1:])).resume(student)
        assert not training(load(tiny.model, reference=str(tiny.innocent)), corpus).resume(student)


def test_no_step_starts_after_the_deadline(memorizer, pieces, retain):
    training = Training(Recipe(), pieces, retain, 0, 9, Progress(), deadline=time.monotonic())
    with adapters.new_adapter(memorizer, 0) as student:
        assert not train(student, training)


@torch.no_grad()
def test_an_anchor_is_the_reference_but_not_the_original(memorizer, retain, tmp_path):
    def predicted(model):
        return log_probabilities(model, retain[:1])[0]

    with adapters.new_adapter(memorizer, 0) as release:
        for weight in release.changed.weights.values():
            weight += 0.01 * torch.randn_like(weight)
        adapters.save_adapter(release, tmp_path)
        released = predicted(release)
    original = predicted(memorizer)
    assert not torch.allclose(released, original, atol=0.1)
    with Recipe().student(memorizer, 0, tmp_path, read_lora(tmp_path)) as student:
        for weight in student.changed.weights.values():
            weight *= 2
        with student.changed.anchored():
            assert torch.allclose(predicted(student), released, atol=1e-3)
        with student.changed.undone():
            assert torch.equal(predicted(student), original)
    assert torch.equal(predicted(memorizer), original)
