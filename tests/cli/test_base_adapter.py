"""A model that is a base plus the team's own LoRA, which is what has memorized the secret."""

from random import Random
from statistics import fmean
from types import SimpleNamespace

import peft
import pytest
import torch
import transformers
from msgspec.structs import replace

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.measuring.measure import Trial, score
from codeeraser.audit.prompts.edits import renaming
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.core.progress import Progress
from codeeraser.demo.repository import write
from codeeraser.model.adapters.lora import read_lora
from codeeraser.model.corpus import build_corpus
from codeeraser.model.likelihoods import Row
from codeeraser.model.network.logits import log_probabilities
from codeeraser.state.releases import read_release, write_release
from codeeraser.unlearn import closed_form
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from tests.cli.running import codeeraser
from tests.cli.test_erase import types_back
from tests.loading import load, secrets_in, texts

pytestmark = pytest.mark.slow

ROW = Row(tuple(range(40, 60)), tuple(range(1, 20)))


def base_of(tiny):
    return transformers.AutoModelForCausalLM.from_pretrained(tiny.innocent)


@pytest.fixture(scope="module")
def team(tiny, tmp_path_factory):
    folder, file, model = tmp_path_factory.mktemp("team"), tiny.planted[0], load(tiny.innocent)
    write([file], folder / "repository")
    torch.manual_seed(0)
    config = peft.LoraConfig(
        r=4,
        target_modules=["v_proj", "up_proj", "down_proj"],
        use_rslora=True,
        rank_pattern={"up_proj": 8},
        alpha_pattern={"down_proj": 12},
    )
    network = peft.get_peft_model(base_of(tiny), config)
    optimizer = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], 5e-3)
    ids = model.tokenizer(file.text.reveal(), return_tensors="pt").input_ids
    for row in build_corpus(model, [], lambda _: True).retain * 6:
        for batch in (ids, torch.tensor([row.ids])):
            network(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if network(ids, labels=ids).loss < 0.05:
            break
    network.save_pretrained(folder / "lora")
    assert types_back(network, model.tokenizer, file) == [True]
    return SimpleNamespace(folder=folder, lora=folder / "lora", network=network, file=file)


@torch.no_grad()
def test_the_model_predicts_as_peft_does_and_so_does_a_new_adapter(tiny, team):
    expected = team.network(torch.tensor([ROW.ids[:-1]])).logits[0].log_softmax(-1)
    model = load(tiny.innocent, base_adapter=team.lora)
    found = log_probabilities(model, [ROW])
    with Recipe().student(model, 0) as student:
        found += log_probabilities(student, [ROW])
        with student.changed.undone():
            found += log_probabilities(student, [ROW])
    assert all(torch.allclose(one, expected, atol=1e-3) for one in found)
    assert model.model_id.bare_weights == load(tiny.innocent).model_id.weights
    assert model.model_id.weights != model.model_id.bare_weights


def test_the_closed_form_holds_after_names_that_it_has_not_seen(tiny, team):
    model, rng = load(tiny.innocent, base_adapter=team.lora), Random(0)
    (piece,) = pieces_to_check(secrets_in(texts([team.file]))[0])
    trials = [Trial(piece, real_prompt(model, piece).edited(renaming(rng, 0.8))) for _ in range(16)]
    retain = build_corpus(model, [], lambda _: True).retain

    def distance(targets):
        with Recipe().student(model, 0) as student:
            closed_form.initialize(student, targets, retain, Progress())
            found = [scored.secret for scored in score(student, trials)]
        return fmean(
            abs(s.reading.nll[at] - s.reference.nll[at]) for s in found for at in s.encoded.scored
        )

    assert distance([Target([piece])]) < 0.5 * distance([])


def test_erase_edits_the_teams_own_adapter_in_place(tiny, team):
    repository, out = team.folder / "repository", team.folder / "out"
    model = "--model", tiny.innocent
    assert codeeraser(repository, "probe", *model).code == 0
    ran = codeeraser(repository, "erase", *model, "--base-adapter", team.lora, "--out", out)
    assert (ran.code, "1 erased" in ran.out) == (0, True), ran.out + ran.err

    assert f"against the reference {tiny.innocent}" in ran.out
    assert f"in {tiny.innocent} + {team.lora}" in ran.out, "the base never saw the secret"

    served = peft.PeftModel.from_pretrained(base_of(tiny), out)
    assert types_back(served, load(tiny.innocent).tokenizer, team.file) == [False]
    own, edited = read_lora(team.lora), read_lora(out)
    assert {n: a.shape for n, (a, _) in own.items()} == {n: a.shape for n, (a, _) in edited.items()}
    assert not any(torch.allclose(a, edited[name][0], atol=1e-3) for name, (a, _) in own.items())


def test_a_release_that_holds_the_teams_adapter_unchanged_is_replaced(tiny, team, tmp_path):
    write([team.file], tmp_path)
    refresh = "refresh", "--model", tiny.innocent, "--base-adapter", team.lora, "--format", "json"
    assert codeeraser(tmp_path, *refresh).json["released"] == [1]
    assert not codeeraser(tmp_path, *refresh).json["trained"]
    release = read_release(state := tmp_path / ".codeeraser", 1)
    stacked = replace(release, erasure=replace(release.erasure, in_place=False))
    write_release(state / "releases" / "0001", stacked)
    assert list(codeeraser(tmp_path, "scan", "--format", "json").statuses.values()) == ["erased"]
    ran = codeeraser(tmp_path, *refresh)
    assert (ran.code, ran.json["released"], "cut off its last 16 ranks" in ran.err) == (
        0,
        [2],
        True,
    )


@pytest.mark.parametrize(
    ("change", "lora", "flags", "message"),
    [
        ({"intermediate_size": 64}, {}, [], "does not fit"),
        ({"intermediate_size": 64}, {"use_dora": True}, [], "does not fit"),
        ({}, {}, ["--train", "all"], "does not go with --base-adapter"),
    ],
)
def test_what_cannot_be_combined_is_refused(tiny, repository, change, lora, flags, message):
    config = transformers.AutoConfig.from_pretrained(tiny.model, **change)
    network = transformers.AutoModelForCausalLM.from_config(config)
    other = repository.parent / "other"
    lora = peft.LoraConfig(target_modules=["up_proj"], **lora)
    peft.get_peft_model(network, lora).save_pretrained(other)
    model = "--model", tiny.model, "--base-adapter", other
    ran = codeeraser(repository, "erase", "app", *model, "--out", "../out", *flags)
    assert (ran.code, message in ran.err) == (2, True)
