"""GGUF adapters and models, against what the real llama.cpp makes of them."""

import pytest
import torch

from codeeraser.model.adapters.attached import new_adapter, save_adapter
from codeeraser.model.adapters.lora import read_lora
from codeeraser.model.gguf.adapter import ARCHITECTURES, shape_of, write_gguf_adapter
from tests.cli.running import codeeraser
from tests.loading import load
from tests.model.families import FAMILIES
from tests.serving.converting import to_gguf
from tests.serving.llama_cpp import EXACT, llama_server, next_token_probabilities
from tests.serving.randoms import (
    UNEVEN,
    distance,
    probabilities,
    random_adapter,
    random_model,
    stock,
)

IDS = list(range(40, 500, 17))
TEXT = '  def f(self):\n       return {"port": 100200,  "naïve": x_10}\n\n'


# What llama.cpp takes for granted, or the tests' converter does not write.
GEMMA = {"query_pre_attn_scalar": 16}
AS_PUBLISHED = {
    "mistral": {"sliding_window": None},
    "starcoder2": {"sliding_window": None},
    "phi3": {"sliding_window": None},
    "qwen3_moe": {"norm_topk_prob": True},
    "gemma2": GEMMA,
    "gemma3": GEMMA | {"layer_types": None, "num_hidden_layers": 6},
    "mistral3": {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4}},
}
AS_PUBLISHED["mistral3"]["rope_parameters"] |= {
    "llama_4_scaling_beta": 0.1,
    "original_max_position_embeddings": 512,
}


@pytest.mark.parametrize("kind", ARCHITECTURES)
@pytest.mark.slow
def test_llama_cpp_reads_our_adapter_as_peft_does(tiny, tmp_path, kind):
    """A text model goes inside its wrapper, if it has one."""
    family = next((f for f in FAMILIES.values() if f.text == kind), None) or FAMILIES[kind]
    folder = family.save(tiny, tmp_path / "model", **AS_PUBLISHED.get(family.kind, {}))
    model, lora = load(folder), tmp_path / "adapter.gguf"
    with new_adapter(model, seed=0) as student:
        for name, weight in student.changed.weights.items():
            if "lora_B" in name:
                torch.nn.init.normal_(weight, std=0.03)
        adapted = probabilities(student.network, IDS)
        save_adapter(student, tmp_path / "adapter")
    write_gguf_adapter(read_lora(tmp_path / "adapter"), shape_of(model), lora)
    with llama_server(
        "--model", to_gguf(folder, tmp_path / "m.gguf"), "--lora", lora, *EXACT
    ) as url:
        served = next_token_probabilities(url, IDS)
    assert distance(served, adapted) < 0.001
    assert distance(served, probabilities(model.network, IDS)) > 0.03


@pytest.mark.slow
def test_llama_cpp_reads_an_uneven_adapter_as_peft_does(tiny, tmp_path):
    model = random_model(tiny, tmp_path / "model", "llama")
    adapter = random_adapter(model, tmp_path / "adapter", **UNEVEN)
    flags = "--model", model, "--adapter", adapter, "--out", "out"
    ran = codeeraser(tmp_path, "export", "--to", "gguf", *flags)
    assert ran.code == 0, ran.err
    assert "Nothing shows that this adapter has passed a gate" in ran.out
    base = to_gguf(model, tmp_path / "base.gguf")
    with llama_server("--model", base, "--lora", tmp_path / "out/adapter.gguf", *EXACT) as url:
        served = next_token_probabilities(url, IDS)
    assert distance(served, probabilities(stock(model, adapter), IDS)) < 0.001
    assert distance(served, probabilities(stock(model), IDS)) > 0.1


def test_no_gguf_adapter_is_written_for_another_architecture(tiny, tmp_path):
    model = random_model(tiny, tmp_path / "model", "olmo2")
    flags = "--model", model, "--adapter", random_adapter(model, tmp_path / "adapter")
    ran = codeeraser(tmp_path, "export", "--to", "gguf", *flags, "--out", "out")
    assert (ran.code, "--to merged" in ran.err) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"model", "adapter"}
