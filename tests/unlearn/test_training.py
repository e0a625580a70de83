"""The loop, on a model that really has memorized."""

import time
from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import pytest
import torch

from codeeraser.audit.measuring.measure import REAL, Trial
from codeeraser.audit.measuring.scores import Score
from codeeraser.audit.measuring.token_ids import encode_secret
from codeeraser.audit.pieces import cut_pieces
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.audit.prompts.forms import WHOLE_FILE
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.progress import Callback, Progress
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.adapters.lora import read_lora
from codeeraser.model.corpus import build_corpus
from codeeraser.model.likelihoods import read
from codeeraser.model.network.logits import log_probabilities
from codeeraser.unlearn import checkpoint
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.methods import METHODS
from codeeraser.unlearn.methods.matched import Matched
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.rounds import Task, unlearn
from codeeraser.unlearn.schedule import FULL_ROUND, Target
from codeeraser.unlearn.trainer import State, Trainer, copy_weights, set_weights
from tests.loading import load, secrets_in, texts
from tests.state.records import LIMITS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pieces(tiny):
    return [p for secret in secrets_in(texts(tiny.planted)) for p in cut_pieces(secret.samples[0])]


@pytest.fixture(scope="module")
def corpus(memorizer):
    whole = build_corpus(memorizer, [], lambda _: True)
    return replace(whole, retain=whole.retain[:16])


def ma(model, pieces):
    encoded = [encode_secret(model, piece, real_prompt(model, piece)) for piece in pieces]
    readings = read(model, [e.row(e.scored) for e in encoded])
    return fmean(Score(*pair).ma for pair in zip(encoded, readings, strict=True))


def trainer_of(recipe, corpus, steps, *more, **named):
    return Trainer(recipe, corpus, Progress(), steps, State(failing=[0, 1, 2, 3]), *more, **named)


def train(student, trainer, pieces):
    """Until the model predicts under half of the secrets' tokens."""
    while trainer.may_go_on and ma(student, pieces) > 0.5:
        trainer.train_round(student, [Target([piece]) for piece in pieces])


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
def test_each_recipe_lowers_memorization(memorizer, pieces, corpus, recipe, tmp_path):
    with recipe.student(memorizer, 0) as student:
        train(student, trainer_of(recipe, corpus, 200), pieces)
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


def test_a_whole_file_is_trained_on_with_fewer_activations_kept(memorizer, pieces, corpus):
    def first_step(name):
        sizes, trainer = [], trainer_of(Recipe(Matched(learning_rate=1e-3)), corpus, 1)
        targets = [Target([p], failed=Trial(p, real_prompt(memorizer, p), name)) for p in pieces]
        with (
            adapters.new_adapter(memorizer, 0) as student,
            torch.autograd.graph.saved_tensors_hooks(
                lambda tensor: sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
            ),
        ):
            trainer.train_round(student, targets)
        return sum(sizes), trainer.state.losses

    (usual, losses), (fewer, same_losses) = first_step(REAL), first_step(WHOLE_FILE)
    assert fewer < usual / 2
    assert same_losses == pytest.approx(losses, rel=1e-4)


def test_a_killed_run_goes_on_where_it_was(memorizer, pieces, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_OVERHEAD", 1)

    def run(job, steps):
        trainer = trainer_of(Recipe(), corpus, steps, Checkpoint(tmp_path, job))
        with adapters.new_adapter(memorizer, 0) as student:
            trainer.resume(student)
            resumed = bool(trainer.state.losses)
            trainer.train_round(student, [Target([piece]) for piece in pieces])
        return resumed, trainer.state.losses

    (_, unbroken), (other_job, _), (same_job, broken) = run("a", 4), run("b", 3), run("b", 4)
    assert (other_job, same_job) == (False, True)
    # The last loss depends on the weights and the plan, and not yet on the fresh optimizer.
    assert broken == pytest.approx(unbroken)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert not run("b", 1)[0], "a damaged checkpoint is passed over"


def told(model, tiny, corpus, recipe, folder):
    """What the loop says while it erases one secret, and what it makes."""
    secrets, said = secrets_in(texts(tiny.planted[:1])), []
    task = Task(secrets, [], LIMITS, corpus, recipe, folder / "checkpoint")
    progress = Callback(lambda message, _: said.append(message))
    result = unlearn(model, task, folder / "draft", load_key(), progress)
    return "\n".join(said), result


def test_a_run_with_another_reference_or_other_retain_code_starts_afresh(
    tiny, memorizer, corpus, tmp_path
):
    def resumes(model, corpus):
        told(memorizer, tiny, usual, Recipe(max_steps=1), tmp_path)
        return "Resuming" in told(model, tiny, corpus, Recipe(max_steps=1), tmp_path)[0]

    usual = corpus
    assert resumes(memorizer, corpus)
    assert not resumes(memorizer, replace(corpus, retain=corpus.retain[1:]))
    assert not resumes(load(tiny.model, reference=str(tiny.innocent)), corpus)


def test_training_that_gains_nothing_stops_and_names_what_fails(tiny, memorizer, corpus, tmp_path):
    recipe = Recipe(Matched(learning_rate=1e-12), max_steps=10_000)
    said, result = told(memorizer, tiny, corpus, recipe, tmp_path)
    assert not result.report.passed and len(result.losses) < 500
    assert (
        "Round 2: 1 still to erase (app/db.py:4)" in said
        and "gives up at step 10000, in about" in said
    )


def test_half_of_training_is_taken_back_only_if_that_lessens_the_damage(
    tiny, memorizer, corpus, tmp_path, monkeypatch
):
    def size(*damages):
        """Of B, after one round that is found to do these shares of the allowed damage."""
        found, folder = iter(damages), tmp_path / str(damages)
        monkeypatch.setattr("codeeraser.unlearn.rounds.share_of_limit", lambda _: next(found))
        told(memorizer, tiny, corpus, Recipe(max_steps=FULL_ROUND), folder)
        return float(sum(b.abs().sum() for _, b in read_lora(folder / "draft").values()))

    whole = size(0.1)
    assert (size(1.5, 0.4), size(1.5, 1.6)) == pytest.approx((whole / 2, whole), rel=0.01)


@pytest.mark.parametrize("every_round", [False, True])
def test_half_is_taken_back_of_the_latest_round_or_of_all(memorizer, pieces, corpus, every_round):
    trainer, weights = trainer_of(Recipe(), corpus, 99), []
    with adapters.new_adapter(memorizer, 0) as student:
        for _ in range(2):
            weights.append(copy_weights(student))
            trainer.train_round(student, [Target([piece]) for piece in pieces])
        before, trained = weights[0 if every_round else 1], copy_weights(student)
        trainer.halve(student, every_round=every_round)
        for name, weight in copy_weights(student).items():
            assert torch.allclose(2 * weight, before[name] + trained[name])
    assert any(not torch.equal(weights[0][name], weights[1][name]) for name in trained)


def test_a_correction_takes_away_the_excess_but_for_what_is_held(tiny, pieces, corpus):
    model = load(tiny.model, reference=str(tiny.innocent))
    trainer, trial = (
        trainer_of(Recipe(), corpus, 99),
        Trial(pieces[0], real_prompt(model, pieces[0])),
    )
    encoded = encode_secret(model, trial.piece, trial.prompt)

    def nats(student):
        return sum(read(student, [encoded.row(encoded.scored)])[0].nll.values())

    with adapters.new_adapter(model, 0) as student:
        trainer.train_round(student, [Target([piece]) for piece in pieces], new=True)
        weights, before = copy_weights(student), nats(student)
        for held, shift in (([], 3), ([Target((), failed=trial)], 0)):
            set_weights(student, weights)
            trainer.correct(
                student, [SimpleNamespace(trial=trial, excess=3.0, excess_test="tokens")], held
            )
            assert nats(student) - before == pytest.approx(shift, abs=1.4)


def test_no_step_starts_after_the_deadline(memorizer, pieces, corpus):
    trainer = trainer_of(Recipe(), corpus, 9, deadline=time.monotonic())
    with adapters.new_adapter(memorizer, 0) as student:
        trainer.train_round(student, [Target([piece]) for piece in pieces])
    assert not trainer.state.losses


@torch.no_grad()
def test_an_anchor_is_the_reference_but_not_the_original(memorizer, corpus, tmp_path):
    def predicted(model):
        return log_probabilities(model, corpus.retain[:1])[0]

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


def test_a_precaution_counts_only_after_a_whole_round(tiny, corpus, tmp_path):
    model = load(tiny.model, reference=str(tiny.innocent))
    others = secrets_in(texts(tiny.unplanted))
    names = frozenset(secret.fingerprint for secret in others)

    def taken_back(steps):
        task = Task([], others, LIMITS, corpus, Recipe(max_steps=steps), tmp_path / "work", names)
        return unlearn(model, task, tmp_path / str(steps), load_key(), Progress()).taken_back

    assert (taken_back(1), taken_back(100)) == (set(), names)


def test_a_precaution_that_the_gate_finds_memorized_is_trained_on_until_the_end(
    tiny, corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr("codeeraser.unlearn.trainer.Trainer._prepare", lambda *_: None)
    model, others = (
        load(tiny.model, reference=str(tiny.innocent)),
        secrets_in(texts(tiny.planted[:1])),
    )
    names, recipe = frozenset([others[0].fingerprint]), Recipe(Matched(learning_rate=1e-12))
    task = Task([], others, LIMITS, corpus, recipe, tmp_path / "work", names)
    result = unlearn(model, task, tmp_path / "draft", load_key(), Progress())
    assert result.report.checks.keys() == result.report.failures.keys() == names
    assert not result.taken_back
