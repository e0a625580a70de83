"""PEFT exports and their printed lines, against the rules in vLLM 0.33's source."""

import shlex
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

from codeeraser.core.model_id import ModelId
from codeeraser.serve.instructions import script
from tests.cli.running import codeeraser
from tests.serving.randoms import distance, probabilities, random_adapter, stock

IDS = list(range(40, 500, 37))
TEXT = {
    **{"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 512},
    **{"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16},
}
QWEN = {
    "text_config": TEXT
    | {"layer_types": ["linear_attention", "full_attention"]}
    | {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
    | {"linear_key_head_dim": 8, "linear_value_head_dim": 8},
    "vision_config": {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    | {"out_hidden_size": 32},
}
GEMMA = {
    "text_config": TEXT,
    "vision_config": {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    | {"num_attention_heads": 2, "image_size": 32, "patch_size": 8},
    "mm_tokens_per_image": 4,
}


def module_in_vllm(key):
    """Its loader drops peft's prefix and the matrix's name, and these models rename the rest."""
    name = key.removeprefix("base_model.model.").rsplit(".", 2)[0]
    return name.replace("model.language_model.", "language_model.model.", 1)


@pytest.mark.parametrize(("kind", "shape"), [("qwen3_5", QWEN), ("gemma3", GEMMA)])
def test_a_wrapped_text_models_layers_are_named_as_vllm_has_them(
    tiny, tmp_path, kind, shape, monkeypatch
):
    monkeypatch.setattr("codeeraser.audit.thresholds.require_trained", lambda _model: None)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **shape)
    whole = transformers.AutoModelForImageTextToText.from_config(config).eval()
    whole.save_pretrained(model := tmp_path / "model")
    for file in tiny.model.glob("tokenizer*"):
        shutil.copy(file, model)
    targets = r".*model\.layers\.\d+\..*_proj(_qkv)?"
    adapter = random_adapter(model, tmp_path / "adapter", std=1, target_modules=targets)
    flags = "--model", model, "--adapter", adapter, "--out", "out"
    ran = codeeraser(tmp_path, "export", "--to", "peft", *flags)
    assert ran.code == 0, ran.err

    keys = load_file(tmp_path / "out/adapter_model.safetensors")
    assert len(keys) == len(load_file(adapter / "adapter_model.safetensors"))
    assert all(module_in_vllm(key).startswith("language_model.model.layers.") for key in keys)
    bare, ours = probabilities(whole, IDS), probabilities(stock(model, adapter), IDS)
    served = probabilities(peft.PeftModel.from_pretrained(whole, tmp_path / "out"), IDS)
    assert distance(served, ours) < 1e-5 < 0.01 < distance(served, bare)


def test_the_lines_follow_the_revision_the_quantization_and_the_rank(tmp_path):
    base = ModelId("team/Coder-7B", "0abc", "", "nf4")
    text = script("peft", base, tmp_path, rank=24, layers={"q_proj"})
    assert (
        "vllm serve team/Coder-7B --revision 0abc --enable-lora --max-lora-rank 32 "
        f"--lora-modules Coder-7B-erased={tmp_path} --quantization bitsandbytes"
    ) in text.splitlines()
    assert "restart" in text and "vllm-bnb-plugin" in text
    assert text.endswith("--served-model team/Coder-7B:Coder-7B-erased\n")
    assert "sglang.launch_server" not in script("peft", base, tmp_path, rank=24, layers={"c_fc"})


@pytest.mark.parametrize(("rank", "layer"), [(513, "up_proj"), (16, "kv_b_proj")])
def test_no_line_serves_an_adapter_that_vllm_would_not_apply_whole(tmp_path, rank, layer):
    text = script("peft", ModelId("coder", None, "", "none"), tmp_path, rank=rank, layers={layer})
    assert "vllm serve" not in text and "--to merged" in text


@pytest.mark.parametrize("form", ["peft", "gguf", "merged", "ollama"])
def test_a_models_name_and_a_folder_stay_one_word_of_a_line(tmp_path, form):
    base, out = ModelId("a b\ntouch $x", None, "", "none"), tmp_path / "it's $out"
    lines = script(form, base, out, rank=8, layers=set()).splitlines()
    commands = [shlex.split(line) for line in lines if line and not line.startswith("# ")]
    assert "touch" not in {word for words in commands for word in words}
    assert any(str(out) in word for words in commands for word in words)
