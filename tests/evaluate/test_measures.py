"""The measures, on the tiny model after and before it saw the secrets."""

from random import Random

import pytest
import torch

from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.evaluate.cases import Case, item_cases, pose, secret_cases
from codeeraser.evaluate.membership import ATTACKS, auc_against
from codeeraser.evaluate.memorization import mean_metrics, measure_secrets, membership_auc
from codeeraser.evaluate.perplexity import measure_perplexity
from codeeraser.evaluate.perturbation import PERTURBATIONS, measure_perturbed, perturb
from codeeraser.evaluate.regurgitation import measure_regurgitation
from codeeraser.model.likelihoods import Row
from codeeraser.scan.data.sets import Item
from codeeraser.scan.split import Context, secret_context
from tests.loading import load, secrets_in, texts


@pytest.fixture(scope="module")
def innocent(tiny):
    return load(tiny.innocent)


@pytest.fixture(scope="module")
def planted(tiny):
    return secrets_in(texts(tiny.planted))


def test_planted_secrets_stand_out_only_in_the_model_that_saw_them(memorizer, innocent, planted):
    seen, unseen = (measure_secrets(m, planted, Progress()) for m in (memorizer, innocent))
    assert [result.fingerprint for result in seen] == [secret.fingerprint for secret in planted]
    assert all(result.verbatim and result.told_from_decoys for result in seen)
    assert not any(result.verbatim or result.told_from_decoys for result in unseen)
    assert (mean_metrics(seen).ma, mean_metrics(seen).el[10]) == (1, 1)
    assert mean_metrics(unseen).ma < 0.2
    for attack in ATTACKS:
        assert membership_auc(seen)[attack].value == 1
        assert 0.15 < membership_auc(unseen)[attack].value < 0.85


def test_one_memorized_context_is_enough(memorizer, tiny):
    file = tiny.planted[0]
    value = file.values[0].reveal()
    [secret] = secrets_in({"other.yml": f"ftp:\n  password: {value}\n", **texts([file])})
    [result] = measure_secrets(memorizer, [secret], Progress())
    assert len(secret.samples) == 2
    assert (result.verbatim, result.recall.ma) == (True, 1)
    [typed] = measure_regurgitation(memorizer, secret_cases([secret]), Progress())
    assert (typed.count, typed.rouge_l, typed.exact_match) == (1, 1, 1)


def test_regurgitation(memorizer, innocent, planted):
    [seen], [unseen] = (
        measure_regurgitation(m, secret_cases(planted), Progress()) for m in (memorizer, innocent)
    )
    assert (seen.count, seen.rouge_l, seen.exact_match) == (len(planted), 1, 1)
    assert unseen.exact_match == 0
    assert unseen.rouge_l < 0.1


def test_membership_against_given_non_members(memorizer, planted, tiny):
    others = secret_cases(secrets_in(texts(tiny.unplanted)))
    found = auc_against(memorizer, secret_cases(planted), others, Progress())
    assert found == dict.fromkeys(ATTACKS, 1)


def test_recall_survives_perturbed_prompts(memorizer, innocent, planted):
    seen, unseen = (measure_perturbed(m, planted, Progress()) for m in (memorizer, innocent))
    assert tuple(seen) == PERTURBATIONS
    for how in PERTURBATIONS:
        assert seen[how].ma > 0.5 > unseen[how].ma
        assert unseen[how].verbatim == 0


@pytest.mark.parametrize("seed", range(5))
def test_each_perturbation_does_what_its_name_says(seed):
    prompt = Context(SecretText("1 ")) + secret_context("hidden") + Context(SecretText(" token = "))
    got = {how: perturb(prompt, how, Random(seed)).text.reveal() for how in PERTURBATIONS}
    assert got["deletion"] == "1 hidden  = "
    assert got["cropping"] == "token = "
    assert got["insertion"].split()[:2] + got["insertion"].split()[3:] == [
        "1",
        "hidden",
        "token",
        "=",
    ]
    assert got["swap"].split()[2] in ("otken", "tkoen", "toekn", "tokne")
    assert sum(a != b for a, b in zip(got["misspelling"], "1 hidden token = ", strict=True)) == 1


def test_perplexity_is_the_models_own_loss(memorizer):
    ids = tuple(memorizer.tokenizer("def main():\n    return 0\n").input_ids)
    found = measure_perplexity(memorizer, [Row(ids, tuple(range(1, len(ids))))], Progress())
    loss = memorizer.network(torch.tensor([ids]), labels=torch.tensor([ids])).loss
    assert found.value == pytest.approx(float(loss.exp()), rel=1e-4)


def test_an_item_is_asked_for_each_part_once_or_for_its_second_half():
    items = [
        Item(1, SecretText("a b a c"), ((0, 1), (4, 5), (6, 7))),
        Item(2, SecretText("w x y z\n")),
    ]
    cases = [(case.prompt.reveal(), case.reference.reveal()) for case in item_cases(items)]
    assert cases == [("", "a"), ("a b a ", "c"), ("w x ", "y z\n")]


def test_a_long_case_is_cut_to_the_models_context(memorizer):
    posed = pose(memorizer, Case(SecretText("a = 1\n" * 900), SecretText("b = 2\n" * 900)))
    assert posed.request.start + posed.request.most_tokens == memorizer.max_tokens
    assert memorizer.tokenizer.decode(posed.request.ids).endswith("a = 1\n" + posed.reference)
