"""The matrix: a tiny random model of each family, from loading to a merged export."""

import re
from dataclasses import replace
from pathlib import Path
from random import Random

import peft
import pytest
import torch
from safetensors.torch import load_file

from codeeraser.audit.checks import pieces_to_check
from codeeraser.core.progress import Callback, Progress
from codeeraser.core.settings import load_settings
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.adapters.lora import read_lora
from codeeraser.model.adapters.merge import write_merged
from codeeraser.model.corpus import Corpus, HeldOut
from codeeraser.model.gguf.adapter import ARCHITECTURES
from codeeraser.model.likelihoods import Row, continue_greedily, read
from codeeraser.model.loader import load_model
from codeeraser.model.network.layers import decoder_blocks, linear_layers
from codeeraser.model.network.logits import log_probabilities, token_nll
from codeeraser.model.network.prefix_tree import reads_trees
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.trainer import State, Trainer
from tests.loading import load, secrets_in, texts
from tests.model.families import FAMILIES, GROUPED, Family


def branching_rows(count):
    rng = Random(0)
    trunks = [rng.choices(range(1, 512), k=30) for _ in range(2)]
    rows = []
    for _ in range(count):
        ids = rng.choice(trunks)[: rng.randint(1, 30)] + rng.choices(range(1, 512), k=20)
        rows.append(Row(tuple(ids), tuple(sorted(rng.sample(range(1, len(ids)), 5)))))
    return rows


def nll(model, rows):
    return [value for reading in read(model, rows) for value in reading.nll.values()]


@torch.no_grad()
def plain_log_probabilities(network, sequences):
    """Padding comes last, where a causal model does not see it."""
    length = max(map(len, sequences))
    ids = torch.tensor([[*ids, *[0] * (length - len(ids))] for ids in sequences])
    return network(input_ids=ids, use_cache=False).logits.log_softmax(-1)


def plain_nll(network, rows):
    every = plain_log_probabilities(network, [row.ids for row in rows])
    pairs = zip(rows, every, strict=True)
    return [-own[at - 1, row.ids[at]].item() for row, own in pairs for at in row.targets]


def require_plain_results(model, rows):
    assert nll(model, rows) == pytest.approx(plain_nll(model.network, rows), abs=2e-3)
    starts, lengths = [row.ids for row in rows[:4]], [3, 0, 4, 1]
    decoded = continue_greedily(model, starts, lengths)
    assert list(map(len, decoded)) == lengths
    whole = [(*start, *more) for start, more in zip(starts, decoded, strict=True)]
    every = plain_log_probabilities(model.network, whole)
    for start, ids, own in zip(starts, whole, every, strict=True):
        assert all(
            own[at - 1, ids[at]] > own[at - 1].max() - 1e-3 for at in range(len(start), len(ids))
        )


def train(model, rows, folder):
    with adapters.new_adapter(model, seed=0) as student:
        weights = {n: p for n, p in student.network.named_parameters() if p.requires_grad}
        sum(t.sum() for t in map(token_nll, log_probabilities(student, rows), rows)).backward()
        assert all(p.grad.any() for name, p in weights.items() if "lora_B" in name)
        assert all("lora_" in name and "lm_head" not in name for name in weights)
        torch.optim.Adam(weights.values(), lr=1e-3).step()
        adapters.save_adapter(student, folder)
        return nll(student, rows)


def unlearn(tiny, model, rows, folder):
    """One step of the default method, after whatever it begins with."""
    pieces, recipe = pieces_to_check(secrets_in(texts(tiny.planted[:1]))[0]), Recipe(batch_size=1)
    corpus = Corpus(tuple(rows), HeldOut(tuple(rows)), HeldOut(()), ())
    trainer = Trainer(recipe, corpus, Progress(), 1, State(failing=[0]))
    with recipe.student(model, 0) as student:
        trainer.train_round(student, [Target(pieces)], new=True)
        assert all(p.any() for p in student.changed.weights.values())
        recipe.save(student, folder)
        return nll(student, rows)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_family_goes_from_loading_to_a_merged_export(tiny, tmp_path, kind):
    family, adapter, merged = FAMILIES[kind], tmp_path / "adapter", tmp_path / "merged"
    base, before = family.save(tiny, tmp_path / "model"), family.save(tiny, tmp_path / "before", 1)
    model = load(base, reference=str(before))
    assert reads_trees(model) == family.fast, model.slow_path
    assert model.max_tokens == 512
    # Together the rows are longer than the model's context.
    require_plain_results(model, branching_rows(26 if family.fast else 4))

    rows = branching_rows(2)
    original = nll(model, rows)
    assert unlearn(tiny, replace(model, reference=None), rows, tmp_path / "plain") != original
    trained = unlearn(tiny, model, rows, adapter)
    assert trained != pytest.approx(original, abs=0.01)
    assert nll(model, rows) == pytest.approx(original, abs=1e-4)
    # Servers take LoRA on the text model's linear layers, and on nothing else.
    layers, blocks = read_lora(adapter).keys(), tuple(decoder_blocks(model.network))
    assert layers <= {name for name in linear_layers(model.network) if name.startswith(blocks)}
    assert not any("vis" in name or "kv_b_proj" in name for name in layers)
    stock = peft.PeftModel.from_pretrained(type(model.network).from_pretrained(base), adapter)
    assert plain_nll(stock, rows) == pytest.approx(trained, abs=2e-3)

    write_merged(model, adapter, merged)
    before, after = (load_file(folder / "model.safetensors") for folder in (base, merged))
    assert {n: t.shape for n, t in after.items()} == {n: t.shape for n, t in before.items()}
    assert (merged / "config.json").read_bytes() == (base / "config.json").read_bytes()
    exported = family.auto_class.from_pretrained(merged)
    assert plain_nll(exported, rows) == pytest.approx(trained, abs=2e-3)


def test_the_manuals_table_is_the_matrix():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (`.*`) \| (yes|no) \| (yes|no) \|$", page)
    listed = {
        kind: (fast == "yes", gguf == "yes")
        for kinds, fast, gguf in rows
        for kind in re.findall(r"`(\w+)`", kinds)
    }
    assert listed == {k: (f.fast, (f.text or k) in ARCHITECTURES) for k, f in FAMILIES.items()}


@pytest.mark.parametrize(
    ("family", "cause"),
    [
        (Family("bloom"), "does not take a custom mask"),
        (Family("falcon", {"alibi": True}), "does not take a custom mask"),
        (Family("mpt"), "scores a tree differently|does not take"),
        # It obeys a mask, but its own window counts tokens as they lie.
        (Family("gpt_neo", {"attention_types": [[["global", "local"], 1]]}), "does not take"),
        # Its configuration names a window that the architecture does not have.
        (Family("llama", GROUPED | {"sliding_window": 4}), "scores a tree differently"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_a_model_that_would_misread_a_tree_takes_the_slow_path_and_says_so(
    tiny, tmp_path, family, cause
):
    said = []
    settings = load_settings(model=str(family.save(tiny, tmp_path)), device="cpu")
    model = load_model(settings, Callback(lambda message, _: said.append(message)))
    assert re.search(f"cannot take the fast path, since it ({cause})", "\n".join(said))
    require_plain_results(model, branching_rows(4))


@pytest.mark.parametrize("quantize", ["int8", "nf4"])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "deepseek_v2", "mistral3"])
def test_an_adapter_trains_on_quantized_weights(tiny, tmp_path, kind, quantize):
    model, rows = (
        load(FAMILIES[kind].save(tiny, tmp_path / "m"), quantize=quantize),
        branching_rows(2),
    )
    layers = {type(module).__name__ for module in model.network.modules()}
    assert {"nf4": "Linear4bit", "int8": "Linear8bitLt"}[quantize] in layers
    original, trained = nll(model, rows), train(model, rows, tmp_path / "adapter")
    assert sum(trained) < sum(original) - 1
    with adapters.saved_adapter(model, tmp_path / "adapter") as reloaded:
        assert nll(reloaded, rows) == pytest.approx(trained, abs=1e-3)
    assert nll(model, rows) == pytest.approx(original, abs=1e-3)
