import pytest
import torch

from codeeraser.audit.decide import Decision
from codeeraser.audit.examine import Result
from codeeraser.audit.measuring.measure import Trial
from codeeraser.audit.pieces import cut_pieces
from codeeraser.core.verdict import Status
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.likelihoods import Row
from codeeraser.scan.split import secret_context
from codeeraser.unlearn import gradients, step
from codeeraser.unlearn.gradients import MemoryPlan, take_gradient
from codeeraser.unlearn.methods import METHODS
from codeeraser.unlearn.methods.matched import Matched
from codeeraser.unlearn.schedule import Step, Target
from codeeraser.unlearn.stopping_rule import Watch
from tests.loading import secrets_in, texts

RETAIN = [Row(tuple(range(n, n + 20)), tuple(range(1, 20))) for n in (40, 90)]


@pytest.mark.parametrize("name", ["matched", "codeeraser", "ga", "cu"])
def test_a_neighbour_is_read_but_no_loss_falls_on_it(memorizer, tiny, monkeypatch, name):
    key_id, session = secrets_in({".env": texts(tiny.planted)[".env"]})
    neighbour, seen, predict = key_id.value.reveal(), [], step.log_probabilities
    monkeypatch.setattr(
        step, "log_probabilities", lambda m, rows: seen.extend(rows) or predict(m, rows)
    )

    with adapters.new_adapter(memorizer, 0) as model:
        for seed in "0123456789":
            terms = step.terms_of(Step([Target(cut_pieces(session.samples[0]))], (), 0), 1, seed)
            step.loss_of(model, METHODS[name](), terms)

    decode = memorizer.tokenizer.decode
    assert any(neighbour in decode(row.ids) for row in seen)
    taught = [decode(row.labels) for row in seen]
    assert sum(map(len, taught)) > 10 * len(session.value.reveal())
    assert not any(neighbour[i : i + 4] in text for text in taught for i in range(17))


def test_a_failed_prompt_is_trained_on_whole_unless_it_is_held_out(memorizer, tiny, monkeypatch):
    (piece,) = cut_pieces(secrets_in(texts(tiny.planted))[0].samples[0])
    cue, seen, predict = "# written by the night shift\n", [], step.log_probabilities
    monkeypatch.setattr(
        step, "log_probabilities", lambda m, rows: seen.extend(rows) or predict(m, rows)
    )

    def is_trained_on(seed):
        trial = Trial(piece, secret_context(cue) + piece.context, seed=seed)
        failure = Result(trial, None, Decision(Status.MEMORIZED))
        targets = Watch([failure]).with_failures([Target([piece])])
        seen.clear()
        with adapters.new_adapter(memorizer, 0) as model:
            step.loss_of(model, Matched(), step.terms_of(Step(targets * 12, (), 0), 1, "seed"))
        return any(cue in memorizer.tokenizer.decode(row.ids) for row in seen)

    assert is_trained_on(seed="")
    assert not is_trained_on(seed="gate")


@pytest.fixture
def student(memorizer):
    with adapters.new_adapter(memorizer, 0) as model:
        for weight in model.changed.weights.values():
            weight.data += 0.01 * torch.randn_like(weight)
        yield model


@pytest.fixture
def terms(tiny):
    pieces = [p for s in secrets_in(texts(tiny.planted)) for p in cut_pieces(s.samples[0])]
    return step.terms_of(Step([Target([piece]) for piece in pieces], RETAIN, 0), 1, "seed")


def gradient(student, terms, memory_plan):
    loss, taken = take_gradient(student, Matched(), terms, memory_plan)
    return torch.cat([w.grad.flatten() for w in student.changed.weights.values()]), loss, taken


def test_a_step_is_the_mean_over_secrets_plus_the_mean_over_retain_rows(student, terms):
    alone = [step.loss_of(student, Matched(), [step.Term(t.of, 1, t.seed)]).item() for t in terms]
    whole = step.loss_of(student, Matched(), terms).item()
    assert whole == pytest.approx(sum(alone[:4]) / 4 + sum(alone[4:]) / 2, rel=1e-4)


@pytest.mark.parametrize("memory_plan", [MemoryPlan(passes=3), MemoryPlan(checkpointing=True)])
def test_saving_memory_leaves_the_gradient_as_it_is(student, terms, memory_plan):
    (plain, loss, _), (saving, same_loss, _) = (
        gradient(student, terms, way) for way in (MemoryPlan(), memory_plan)
    )
    assert same_loss == pytest.approx(loss, rel=1e-4)
    assert (saving - plain).norm() < 1e-3 * plain.norm()
    assert not any(module.training for module in student.network.modules())


def test_checkpointing_keeps_fewer_activations(student, terms):
    def kept(memory_plan):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            gradient(student, terms, memory_plan)
        return sum(sizes)

    assert kept(MemoryPlan(checkpointing=True)) < kept(MemoryPlan()) / 2


def fitting(monkeypatch, fits):
    """Where a pass does not fit, the allocator is asked for more than any machine has."""

    def loss_of(model, method, terms):
        if not fits(len(terms), model.network.is_activation_checkpointing):
            torch.empty(2**58)
        return step.loss_of(model, method, terms)

    monkeypatch.setattr(gradients, "loss_of", loss_of)


@pytest.mark.parametrize(
    ("fits", "expected"),
    [
        (lambda count, _: count <= 2, MemoryPlan(passes=4)),
        (lambda _, checkpointing: checkpointing, MemoryPlan(checkpointing=True, passes=6)),
    ],
)
def test_it_backs_off_when_memory_runs_out(student, terms, monkeypatch, fits, expected):
    plain, _, _ = gradient(student, terms, MemoryPlan())
    fitting(monkeypatch, fits)
    found, _, taken = gradient(student, terms, MemoryPlan())
    assert taken == expected
    assert (found - plain).norm() < 1e-3 * plain.norm()


def test_and_gives_up_when_nothing_fits(student, terms, monkeypatch):
    fitting(monkeypatch, lambda *_: False)
    with pytest.raises(RuntimeError, match="allocate memory"):
        gradient(student, terms, MemoryPlan())
