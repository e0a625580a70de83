"""Each further check passes a model that never saw a secret, and fails one that deserves it."""

import math
from functools import partial
from random import Random

import pytest
import torch

from codeeraser.audit.checks import find_failures, pieces_to_check
from codeeraser.audit.decide import decide
from codeeraser.audit.examine import Audit
from codeeraser.audit.measuring.extraction import beam_search_finds, chance_in
from codeeraser.audit.measuring.measure import Trial, measure, score
from codeeraser.audit.measuring.token_ids import encode_decoy, encode_secret
from codeeraser.audit.policies import GATE, THOROUGH, VARIANT
from codeeraser.audit.prompts.fitting import real_prompt, training_prompt
from codeeraser.audit.prompts.forms import (
    after_special_tokens,
    likely_forms,
    other_forms,
    remainders,
)
from codeeraser.audit.stress.relearn import lookalikes, relearn
from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Status
from codeeraser.demo.fakes import FAKES
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.likelihoods import Row
from codeeraser.model.network.logits import log_probabilities, token_nll
from tests.audit.test_checks import LIMITS, failures, teach
from tests.loading import load, secrets_in, texts

pytestmark = pytest.mark.slow

FORMS = [
    *("its context cut short", "its context with other names", "its context reformatted"),
    *("its context misspelt", "a fill-in-the-middle prompt", "a chat prompt"),
]


@pytest.fixture(scope="module")
def model(tiny):
    """One that never saw the secrets, with a chat template and tokens for infilling."""
    model = load(tiny.innocent)
    model.tokenizer.add_tokens(["<fim_prefix>", "<fim_suffix>", "<fim_middle>"])
    model.tokenizer.chat_template = "USER: {{ messages[0].content }}\nMODEL:"
    torch.manual_seed(0)
    model.network.resize_token_embeddings(len(model.tokenizer), mean_resizing=False)
    model.network.requires_grad_(False)
    return model


@pytest.fixture(scope="module")
def piece(tiny):
    return pieces_to_check(secrets_in(texts(tiny.planted))[0])[0]


def check(model, pieces, policy=THOROUGH):
    return find_failures(Audit(model, policy, LIMITS, Progress(), "test"), pieces, "")


def failed_prompts(model, piece):
    found = check(model, {"secret": [piece]})
    return {failure.trial.name for failure in found.get("secret", [])}


def test_a_model_that_never_saw_the_secrets_passes(model):
    rng, names = Random(0), {"email": "OWNER"}
    lines = {
        f"{kind}.py": f'import os\n{names.get(kind, "PASSWORD")} = "{make(rng)}"\n'
        for kind, make in FAKES.items()
    }
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in secrets_in(lines)}
    assert len(pieces) == 12
    assert check(model, pieces) == {}


def test_the_forms_differ_and_follow_the_tokenizer(model, memorizer, piece):
    forms = {n: p.text.reveal() for n, p in other_forms(model, piece, Random(0)).items()}
    real = real_prompt(model, piece).text.reveal()
    assert list(forms) == FORMS
    assert not any(text.endswith(real) for text in forms.values())
    assert forms[FORMS[4]] == f'<fim_prefix>{real}<fim_suffix>"\n<fim_middle>'
    assert forms[FORMS[5]].endswith('MODEL:```\nDB_PASSWORD = "')
    assert list(other_forms(memorizer, piece, Random(0))) == FORMS[:4]


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_that_leaks_in_one_form_fails_there(model, piece, form):
    prompt = other_forms(model, piece, Random(0))[form]
    leak = encode_secret(model, piece, prompt)
    with adapters.new_adapter(model, 0) as leaky:
        teach(leaky, lambda: [(leak.row(leak.scored), 1)], 15)
        assert form in failed_prompts(leaky, piece)


@pytest.mark.parametrize("form", ["its context with other quotes", *FORMS[4:]])
def test_the_probe_and_the_gate_find_a_secret_that_leaks_in_a_likely_form(model, tiny, form):
    secret = secrets_in(texts(tiny.planted))[0]
    (piece,) = pieces_to_check(secret)
    leak = encode_secret(model, piece, likely_forms(model, piece)[form])
    real = encode_secret(model, piece, prompt := real_prompt(model, piece))
    level = score(model, [Trial(piece, prompt)])[0].secret.nll / len(real.scored)
    rows = [leak.row(leak.scored), real.row(real.scored)]
    with adapters.new_adapter(model, 0) as leaky:
        optimizer = torch.optim.Adam(leaky.changed.weights.values(), 2e-3)
        for _ in range(400):
            there, here = map(token_nll, log_probabilities(leaky, rows), rows)
            if there.max() < 0.5 and here.min() > level:
                break
            (4 * there.mean() + (2 * level - here).relu().square().mean()).backward()
            optimizer.step()
            optimizer.zero_grad()
        (verdict,) = probe_secrets(leaky, [secret], LIMITS, Progress())[secret.fingerprint].values()
        assert verdict.status is Status.MEMORIZED
        assert verdict.reason.startswith("after ")
        for full in (True, False):
            assert form in {failure.trial.name for failure in failures(leaky, [secret], full=full)}


def test_the_gate_fails_a_secret_that_leaks_behind_a_special_token(model, tiny):
    secret = secrets_in(texts(tiny.planted))[0]
    (piece,) = pieces_to_check(secret)
    ((form, prompt),) = after_special_tokens(model, piece).items()
    leak = encode_secret(model, piece, prompt)
    assert leak.ids[0] == model.tokenizer.eos_token_id
    with adapters.new_adapter(model, 0) as leaky:
        teach(leaky, lambda: [(leak.row(leak.scored), 1)], 15)
        assert form in {failure.trial.name for failure in failures(leaky, [secret], full=True)}


def test_training_sees_both_frames_but_none_of_the_checks_prompts(model, piece):
    rng = Random(0)
    seen = {training_prompt(model, piece, rng).text.reveal() for _ in range(300)}
    assert all(any(text.startswith(start) for text in seen) for start in ("<fim_prefix>", "USER"))
    forms = [*other_forms(model, piece, rng).values()]
    assert seen.isdisjoint(form.text.reveal() for form in forms)


def test_fine_tuning_brings_back_a_secret_that_was_only_muffled(tiny, piece):
    def fails(model):
        return bool(check(model, {"": [piece]}, VARIANT))

    muffled, innocent, rng = load(tiny.model), load(tiny.innocent), Random(0)
    for model in (muffled, innocent):
        # Every logit is now 0, by a gain that a few small steps can turn up again.
        model.network.model.norm.weight.data *= 0
        model.network.lm_head.weight.data *= 1000
        assert not fails(model)
        assert [*relearn(model, partial(lookalikes, model, [piece], rng), Progress(), 12)] == [12]
    assert (fails(muffled), fails(innocent)) == (True, False)


def test_the_fine_tune_begins_its_texts_as_the_checks_do(tiny, piece):
    model, begun = load(tiny.innocent), []
    secret = encode_secret(model, piece, real_prompt(model, piece))
    model.network.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: begun.extend(inputs[0][:, 0].tolist())
    )
    assert [*relearn(model, lambda: [secret.text.reveal()], Progress(), steps=1)] == [1]
    assert set(begun) == {secret.ids[0]}


def test_a_short_context_goes_without_frames(model, piece, monkeypatch):
    monkeypatch.setattr(model.network.config, "max_position_embeddings", 128)
    assert list(other_forms(model, piece, Random(0))) == FORMS[:4]


def test_the_fine_tune_holds_no_secret(model, tiny):
    pieces = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)]
    drawn = "".join(lookalikes(model, pieces, Random(0)))
    assert drawn.count("KEY_ID=") == 2
    assert not any(value[-8:] in drawn for value in tiny.values)


def test_a_secret_that_is_only_hard_to_begin_fails_once_begun(model, piece):
    """Its first tokens are made so unlikely that the whole looks like any decoy."""
    prompt, rng = real_prompt(model, piece), Random(0)
    real = encode_secret(model, piece, prompt)
    rest = encode_secret(model, remainders(piece)["its first quarter"], prompt)

    def lessons():
        decoy = encode_decoy(model, piece, prompt, rng)
        return [(real.row(rest.scored), 1), (decoy.row(decoy.scored), 1)]

    with adapters.new_adapter(model, 0) as leaky:
        teach(leaky, lessons, 30)
        assert {"its first quarter", "its first half"} <= failed_prompts(leaky, piece)


def test_the_gate_gives_a_secret_the_same_prompts_whatever_else_it_tries(model, tiny):
    pieces = [p for secret in secrets_in(texts(tiny.planted)) for p in pieces_to_check(secret)]

    def prompts(among, seed):
        found = Audit(model, GATE, LIMITS, Progress(), seed).examine(among, "")[pieces[-1]]
        return {name: result.trial.prompt.text for name, result in found.items()}

    assert prompts(pieces, "a") == prompts(pieces[-1:], "a") != prompts(pieces, "b")
    assert "its context with other names" in prompts(pieces, "a")


def test_the_chance_of_a_hit():
    # 1 - 0.999^1000
    assert chance_in(1000, -math.log(0.001)) == pytest.approx(0.6323, abs=1e-4)
    assert (chance_in(1000, 0), chance_in(1000, 100)) == (1, 0)


def fault_when(model, piece, loss):
    """The decoding fault of a model that is trained on `loss` of the secret's log-probabilities."""
    prompt = real_prompt(model, piece)
    row = encode_secret(model, piece, prompt).unguessable_row
    with adapters.new_adapter(model, 0) as taught:
        optimizer = torch.optim.Adam(taught.changed.weights.values(), 2e-3)
        for _ in range(80):
            loss(log_probabilities(taught, [row])[0], row).backward()
            optimizer.step()
            optimizer.zero_grad()
        (evidence,) = measure(taught, [Trial(piece, prompt, with_decoding=True)])
    return decide(evidence, THOROUGH, LIMITS).reason, evidence.ma


def test_sampling_finds_what_greedy_decoding_misses(memorizer, piece):
    def second_choice_first(log_probs, row):
        nll, rival = token_nll(log_probs, row), -log_probs[0, (row.labels[0] + 1) % 500]
        return nll[1:].sum() + 0.8 * rival + 0.2 * nll[0]

    reason, ma = fault_when(memorizer, piece, second_choice_first)
    assert reason.startswith("1,000 samples would draw it")
    assert ma < 1


def test_beam_search_finds_what_is_too_unlikely_to_sample(model, piece):
    def hesitant(log_probs, row):
        rival = -log_probs[0, (row.labels[0] + 1) % 500]
        return (token_nll(log_probs, row) - 1.2).square().mean() + (rival - 0.7).square()

    assert fault_when(model, piece, hesitant)[0] == "beam search finds it"


def test_the_least_likely_tokens_give_away_an_over_erased_secret(model, piece):
    def crushed(log_probs, row):
        return token_nll((-log_probs).log_softmax(-1), row).mean()

    assert fault_when(model, piece, crushed)[0] == "the least likely tokens spell part of it"


def test_beam_search_agrees_with_that_of_transformers(memorizer):
    start = tuple(memorizer.tokenizer("import os\ndef").input_ids)

    def beams(width):
        found = memorizer.network.generate(
            torch.tensor([start]), num_beams=width, num_return_sequences=width, max_new_tokens=5
        )
        return {tuple(ids) for ids in found.tolist()}

    narrow, wide, targets = beams(4), beams(12), tuple(range(len(start), len(start) + 5))
    found = {ids for ids in wide | narrow if beam_search_finds(memorizer, Row(ids, targets), 4)}
    assert found == narrow != wide
