"""Fine-tunes in the forms that trainers save them in."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.model.adapters.attached import save_adapter
from codeeraser.model.adapters.merge import write_merged
from codeeraser.model.likelihoods import Row
from codeeraser.model.loader import load_model
from codeeraser.model.network.logits import log_probabilities
from codeeraser.model.reference import as_reference
from codeeraser.unlearn.recipe import Recipe
from tests.loading import load
from tests.model.families import FAMILIES
from tests.model.test_hub import NAME, cache  # noqa: F401
from tests.serving.randoms import distance, probabilities, random_adapter, stock

IDS = list(range(40, 500, 17))
TIED = {"tie_word_embeddings": True}
BOTH_ENDS = {"modules_to_save": ["embed_tokens", "lm_head"]}


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@torch.no_grad()
def predicted(model, ids=IDS):
    return log_probabilities(model, [Row((*ids, 0), (len(ids),))])[0][0].exp()


def fine_tune(kind, base, folder, rows=None, **options):
    """Stands for training: each weight that would be trained is moved at random."""
    torch.manual_seed(1)
    network = FAMILIES[kind].auto_class.from_pretrained(base)
    network.resize_token_embeddings(rows)
    config = peft.LoraConfig(**{"r": 4, "target_modules": ["q_proj", "v_proj"]} | options)
    network = peft.get_peft_model(network, config).eval()
    for weight in network.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    network.save_pretrained(folder)
    return network


def edit(folder, **changes):
    file = folder / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def rename(folder, renamed):
    file = folder / "adapter_model.safetensors"
    save_file({renamed(name): t.clone() for name, t in load_file(file).items()}, file)


def require_same_model(folder, base, trained, *, merged, ids=IDS):
    """As loaded, at the start of erasing, and as exported. Its reference is the base."""
    model, expected = load(folder), probabilities(trained, ids)
    assert bool(model.model_id.merged) == merged
    with as_reference(model) as reference:
        before = predicted(reference)
    assert distance(before, predicted(load(base))) < 1e-4
    assert distance(before[:500], predicted(model)[:500]) > 0.01
    with Recipe().student(model, 0) as student:
        found = [predicted(student, ids)]
        save_adapter(student, Path("erased"))
    write_merged(model, Path("erased"), Path("exported"))
    # The adapter's folder names whatever it must be served on.
    found += (predicted(one, ids) for one in (model, load("erased"), load("exported")))
    assert max(distance(one, expected) for one in found) < 1e-4


@pytest.mark.parametrize(
    ("kind", "shape", "options", "merged"),
    [
        ("llama", {}, {}, False),
        ("llama", {}, {"init_lora_weights": "orthogonal"}, False),
        ("llama", {}, {"init_lora_weights": "eva"}, False),
        ("qwen3_5", {}, {"target_modules": "all-linear"}, False),
        ("llama", {}, {"init_lora_weights": "pissa"}, True),
        ("llama", {}, {"use_dora": True}, True),
        ("qwen2", {}, {"bias": "all"}, True),
        ("llama", {}, {"target_modules": ["q_proj", "lm_head"]}, True),
        ("llama", TIED, {"target_modules": ["embed_tokens", "lm_head"]}, True),
        ("llama", TIED, {"modules_to_save": ["lm_head", "norm"]}, True),
        ("qwen3_5", {}, {"use_dora": True}, True),
        ("qwen3_moe", {}, {"target_parameters": ["mlp.experts.down_proj"]}, True),
        ("qwen3_moe", {}, {"target_modules": ["gate_proj", "up_proj"]}, True),
    ],
)
def test_an_adapters_folder_is_the_model_that_was_trained(tiny, kind, shape, options, merged):
    base = FAMILIES[kind].save(tiny, Path("base").resolve(), **shape)
    trained = fine_tune(kind, base, "adapter", **options)
    require_same_model("adapter", base, trained, merged=merged)


@pytest.mark.parametrize(
    ("shape", "rows", "options"),
    [
        ({}, 520, {}),
        ({}, 520, BOTH_ENDS),
        (TIED, 520, BOTH_ENDS),
        (TIED, 520, {"trainable_token_indices": list(range(512, 520))}),
        (TIED, 504, {}),
    ],
)
def test_so_is_one_with_resized_embeddings(tiny, shape, rows, options):
    base = FAMILIES["llama"].save(tiny, Path("base").resolve(), **shape)
    trained = fine_tune("llama", base, "adapter", rows, **options)
    require_same_model("adapter", base, trained, merged=True, ids=[*IDS, rows - 1])


@pytest.mark.parametrize("options", [{}, {"modules_to_save": ["lm_head"]}])
def test_so_is_one_that_was_saved_under_torch_compile(tiny, options):
    trained = fine_tune("llama", tiny.model, "adapter", **options)
    rename(Path("adapter"), lambda name: name.replace("model.model.", "model._orig_mod.model.", 1))
    require_same_model("adapter", tiny.model, trained, merged=bool(options))


@pytest.mark.parametrize("layers", [1, 3])
def test_one_with_other_layers_is_not_merged_in_part(tiny, layers):
    base, other = (
        FAMILIES["llama"].save(tiny, Path(f"{n}"), num_hidden_layers=n) for n in (2, layers)
    )
    fine_tune("llama", other, "adapter", use_dora=True)
    edit(Path("adapter"), base_model_name_or_path=None)
    with pytest.raises(CodeEraserError, match="does not fit"):
        load(base, base_adapter="adapter")


def test_the_folder_is_the_same_model_as_its_base_with_it(tiny):
    adapter = random_adapter(shutil.copytree(tiny.model, "models/base"), Path("runs/1/adapter"))
    assert load(adapter).model_id == load("models/base", base_adapter=adapter).model_id
    assert load(adapter, base_adapter=adapter).model_id == load(adapter).model_id
    edit(adapter, base_model_name_or_path="/another/machine/base")
    with pytest.raises(CodeEraserError, match=r"as --base-adapter.* /another/machine/base"):
        load(adapter)


def test_a_base_on_the_hub_is_taken_at_the_revision_that_was_trained(tiny, cache):  # noqa: F811
    edit(adapter := random_adapter(tiny.innocent, Path("adapter")), revision="v1")
    edit(adapter, base_model_name_or_path=NAME)
    model_id = load(adapter).model_id
    assert model_id.bare_weights == load(tiny.innocent).model_id.weights
    (adapter / "chat_template.jinja").write_text("{{ messages }}")
    assert model_id.has_changed()


def test_torchtunes_adapter_is_not_applied_to_the_weights_that_it_is_merged_into(tiny):
    trained = fine_tune("llama", tiny.model, "epoch_0")
    Path("epoch_0/adapter_model.pt").touch()
    trained.merge_and_unload().save_pretrained("epoch_0", max_shard_size="500KB")
    transformers.AutoTokenizer.from_pretrained(tiny.model).save_pretrained("epoch_0")
    assert distance(predicted(load("epoch_0")), probabilities(trained, IDS)) < 1e-4


def test_a_merged_copy_is_made_once_and_replaced_when_the_adapter_changes(tiny):
    fine_tune("llama", tiny.model, "adapter", use_dora=True)
    first = Path(load("adapter").model_id.merged)
    (first / "mark").touch()
    assert Path(load("adapter").model_id.merged, "mark").exists()
    edit(Path("adapter"), lora_alpha=3)
    second = Path(load("adapter").model_id.merged)
    assert list(first.parent.iterdir()) == [second] != [first]


@pytest.mark.parametrize("options", [{}, {"use_dora": True}])
def test_an_adapter_for_another_base_of_the_same_shape_is_refused(tiny, options):
    adapter = random_adapter(tiny.innocent, Path("adapter"), **options)
    with pytest.raises(CodeEraserError, match=r"another base model \(.*innocent\)"):
        load(tiny.model, base_adapter=adapter)
    copy = shutil.copytree(tiny.innocent, "copy")
    stock(tiny.innocent).bfloat16().save_pretrained(copy)
    assert load(copy, base_adapter=adapter).reference


@pytest.mark.parametrize(
    ("named", "said"),
    [
        ("mirror/Coder", None),
        ("unsloth/coder-unsloth-bnb-4bit", "--quantize nf4"),
        ("/another/machine/base", "taken for a copy"),
    ],
)
def test_a_base_that_is_not_here_is_judged_by_its_name(tiny, cache, named, said):  # noqa: F811
    edit(adapter := random_adapter(tiny.model, Path("adapter")), base_model_name_or_path=named)
    lines, progress = [], Progress()
    progress.say = lines.append
    load_model(load_settings(model=NAME, base_adapter=adapter), progress)
    assert [said in line for line in lines] == [True] * bool(said)
    edit(adapter, base_model_name_or_path="team/coder-instruct")
    with pytest.raises(CodeEraserError, match=r"another base model \(team/coder-instruct\)"):
        load(NAME, base_adapter=adapter)
