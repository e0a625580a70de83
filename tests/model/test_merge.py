"""Checkpoints as they are really stored, and adapters of other makers."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.adapters.merge import require_exportable, write_merged
from tests.loading import load
from tests.model.families import FAMILIES
from tests.serving.randoms import distance, probabilities, random_adapter, stock

IDS = list(range(40, 500, 17))


def require_merged_like_peft(base, out, flags=(), **options):
    adapter = random_adapter(base, out / "adapter", **options)
    write_merged(load(base, **dict(flags)), adapter, out / "merged")
    merged = probabilities(stock(out / "merged"), IDS)
    assert distance(merged, probabilities(stock(base, adapter).eval(), IDS)) < 1e-4
    assert distance(merged, probabilities(stock(base), IDS)) > 0.01
    return {file.name for file in (out / "merged").iterdir()}


def test_shards_and_descriptions_are_kept_but_no_unmerged_copy_of_the_weights(tiny, tmp_path):
    base = FAMILIES["mistral"].save(tiny, tmp_path / "base")
    network = stock(base)
    (base / "model.safetensors").rename(base / "consolidated.safetensors")
    network.save_pretrained(base, max_shard_size="200KB")
    for name in ("preprocessor_config.json", "processor_config.json", "tekken.json", "params.json"):
        (base / name).write_text("{}")
    written = require_merged_like_peft(base, tmp_path)
    assert "model.safetensors.index.json" in written
    assert {f.name for f in base.iterdir()} ^ written == {"consolidated.safetensors", "params.json"}


def test_an_old_pickled_checkpoint_without_the_prefix_is_merged(tiny, tmp_path):
    base = FAMILIES["gpt2"].save(tiny, tmp_path / "base")
    weights = load_file(base / "model.safetensors")
    torch.save(
        {n.removeprefix("transformer."): t for n, t in weights.items()}, base / "pytorch_model.bin"
    )
    (base / "model.safetensors").unlink()
    options = {"target_modules": ["c_attn"], "fan_in_fan_out": True}
    written = require_merged_like_peft(base, tmp_path, {"allow_pickle": True}, **options)
    assert "pytorch_model.bin" not in written


def test_dora_and_lora_on_fused_experts_are_merged(tiny, tmp_path):
    dense = FAMILIES["llama"].save(tiny, tmp_path / "dense")
    require_merged_like_peft(dense, tmp_path / "dora", use_dora=True)
    for kind in ("deepseek_v2", "qwen3_next"):
        require_merged_like_peft(
            FAMILIES[kind].save(tiny, tmp_path / kind), tmp_path / f"{kind}-out"
        )


def test_a_tied_head_that_the_adapter_changes_gets_weights_of_its_own(tiny, tmp_path):
    base = FAMILIES["llama"].save(tiny, tmp_path / "base", tie_word_embeddings=True)
    adapter = random_adapter(base, tmp_path / "adapter", target_modules=["lm_head"])
    file = adapter / "adapter_model.safetensors"
    save_file({n: t.clone() for n, t in load_file(file).items() if ".lora_" in n}, file)
    write_merged(load(base), adapter, tmp_path / "merged")
    adapted = probabilities(stock(base, adapter), IDS)
    assert distance(probabilities(stock(tmp_path / "merged"), IDS), adapted) < 1e-4


@pytest.mark.parametrize("folder", ["private", "blobs"])
def test_a_link_to_a_file_elsewhere_is_not_exported(tiny, tmp_path, folder):
    base = FAMILIES["llama"].save(tiny, tmp_path / "base")
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "notes").write_text("mine")
    (base / "chat_template.jinja").symlink_to(tmp_path / folder / "notes")
    with pytest.raises(CodeEraserError, match="links outside the model"):
        require_exportable(load(base))
