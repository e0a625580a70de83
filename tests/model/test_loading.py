import json
import shutil
from unittest.mock import patch

import pytest
import torch
import transformers
from bitsandbytes.functional import quantize_4bit
from safetensors.torch import load_file, save_file

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import load_settings
from codeeraser.model.adapters.attached import new_adapter
from codeeraser.model.devices import hardware
from codeeraser.model.devices.memory import explaining_memory
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.loading.pretrained import read_config
from codeeraser.model.loading.quantization import QuickNf4
from codeeraser.model.own_weights import save_model, saved_weights
from tests.loading import load


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny.model, tmp_path / "model")


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


def edit_weights(folder, edit):
    weights = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    edit(weights)
    (folder / "model.safetensors").unlink()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def test_identity_follows_the_weights_and_not_the_folder(folder, memorizer):
    assert load(folder).model_id.key == memorizer.model_id.key
    assert load(folder, quantize="nf4").model_id.key != memorizer.model_id.key
    edit_weights(folder, lambda weights: weights["model.norm.weight"].add_(0.01))
    assert load(folder).model_id.key != memorizer.model_id.key


def test_the_type_that_weights_are_stored_in_does_not_decide_how_they_run(folder, tmp_path):
    network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    network.save_pretrained(tmp_path / "half")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path / "half")
    assert load(tmp_path / "half").network.dtype == torch.float32


@pytest.mark.parametrize(
    ("native", "width", "flags", "expected"),
    [
        (True, 576, {}, torch.bfloat16),
        (False, 576, {}, torch.float32),
        (True, 64, {}, torch.float32),
        (True, 576, {"quantize": "nf4"}, torch.bfloat16),
        (True, 576, {"quantize": "int8"}, torch.float32),
        (True, 576, {"dtype": "float32"}, torch.float32),
        (False, 64, {"dtype": "bfloat16"}, torch.bfloat16),
    ],
)
def test_a_cpu_takes_bfloat16_where_that_is_faster(monkeypatch, native, width, flags, expected):
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: native)
    assert hardware.choose_dtype(load_settings(**flags), torch.device("cpu"), width) == expected


@pytest.mark.parametrize("kind", ["bert", "t5"])
def test_a_model_that_is_not_causal_is_refused(tmp_path, kind):
    transformers.AutoConfig.for_model(kind).save_pretrained(tmp_path)
    with pytest.raises(CodeEraserError, match="not a causal language model"):
        load(tmp_path)


def test_missing_weights_are_not_made_up(folder):
    edit_weights(folder, lambda weights: weights.pop("model.layers.1.mlp.up_proj.weight"))
    with pytest.raises(CodeEraserError, match="lack 1 of its weights"):
        load(folder)


def test_outputs_that_are_not_numbers_give_no_verdict(folder):
    edit_weights(folder, lambda weights: weights["model.norm.weight"].fill_(float("nan")))
    with pytest.raises(CodeEraserError, match="not finite"):
        read(load(folder), [Row((1, 2, 3), (1, 2))])


def test_cut_off_weights_are_named(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(CodeEraserError, match=r"Cannot load the model .* download it again"):
        load(folder)


def test_a_missing_tokenizer_is_named(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(CodeEraserError, match="tokenizer"):
        load(folder)


@pytest.mark.parametrize("method", ["mxfp4", "modelopt"])
def test_a_quantization_that_cannot_be_loaded_is_refused_with_what_to_do(folder, method):
    (folder / "model.safetensors").unlink()
    if method == "modelopt":
        (folder / "hf_quant_config.json").write_text("{}")
    else:
        edit_config(folder, quantization_config={"quant_method": method, "bits": 4})
    with pytest.raises(CodeEraserError, match=f"{method.upper()}.*made from.*--endpoint"):
        load(folder)


@pytest.mark.parametrize(("method", "package"), [("awq", "gptqmodel"), ("gptq", "optimum")])
def test_a_quantization_that_needs_another_package_names_it(folder, method, package):
    edit_config(folder, quantization_config={"quant_method": method, "bits": 4})
    with pytest.raises(CodeEraserError, match=f"{package}.*Install that package"):
        load(folder)


INT8 = {"targets": ["Linear"], "weights": {"num_bits": 8, "type": "int", "strategy": "channel"}}
STORED = {
    "fp8": {"weight_block_size": [128, 128]},
    "compressed-tensors": {
        "config_groups": {"all": INT8},
        "format": "int-quantized",
        "ignore": ["lm_head"],
        "quantization_status": "compressed",
    },
}


@pytest.mark.parametrize("method", STORED)
def test_a_model_that_is_stored_in_8_bits_predicts_as_its_rounded_weights_do(
    folder, tmp_path, method
):
    def store(weights, *, unpacked):
        for name in [name for name in weights if "_proj" in name]:
            weight = weights[name]
            if method == "fp8":
                scale = weight.abs().max() / 448
                weights[name] = (weight / scale).to(torch.float8_e4m3fn)
                scales = {f"{name}_scale_inv": scale.repeat([n // 128 or 1 for n in weight.shape])}
            else:
                scale = weight.abs().amax(1, keepdim=True) / 127
                weights[name] = (weight / scale).round().to(torch.int8)
                scales = {f"{name}_scale": scale}
            weights |= {name: weights[name].float() * scale} if unpacked else scales

    rounded, rows = shutil.copytree(folder, tmp_path / "rounded"), [Row((1, 2, 3, 4), (1, 2, 3))]
    edit_weights(rounded, lambda weights: store(weights, unpacked=True))
    edit_weights(folder, lambda weights: store(weights, unpacked=False))
    edit_config(folder, quantization_config={"quant_method": method, **STORED[method]})
    stored = load(folder)
    assert read(stored, rows)[0].nll == pytest.approx(read(load(rounded), rows)[0].nll, abs=1e-3)
    with new_adapter(stored, seed=0) as student:
        student.network(torch.tensor([rows[0].ids])).logits.sum().backward()
        assert any(weight.grad.any() for weight in student.changed.weights.values())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_quick_nf4_gives_the_bytes_of_bitsandbytes(dtype):
    weight = torch.randn(700, 128, generator=torch.Generator().manual_seed(0)).to(dtype)
    weight[3] = 0
    usual, usual_state = quantize_4bit(weight, quant_type="nf4")
    with QuickNf4(), patch("torch.bucketize", side_effect=AssertionError):
        quick, state = quantize_4bit(weight, quant_type="nf4")
    assert torch.equal(quick, usual) and torch.equal(state.absmax, usual_state.absmax)


def test_a_model_that_bitsandbytes_stored_is_loaded_as_it_is(folder, tmp_path):
    quantized = load(folder, quantize="nf4")
    save_model(quantized, tmp_path / "stored")
    rows = [Row((1, 2, 3), (1, 2))]
    stored = load(tmp_path / "stored")
    assert read(stored, rows)[0].nll == pytest.approx(read(quantized, rows)[0].nll)
    with pytest.raises(CodeEraserError, match="stored quantized"):
        load(tmp_path / "stored", quantize="int8")


def test_no_kernels_are_taken_from_the_hub(memorizer, tiny):
    """They would be fetched for the device's layers: on a CPU there are none."""
    assert transformers.AutoModelForCausalLM.from_pretrained(tiny.model).use_kernels
    assert not memorizer.network.use_kernels


def test_a_file_that_is_not_gguf_or_not_there_is_named(folder):
    with pytest.raises(CodeEraserError, match="is a file, and not GGUF"):
        load(folder / "model.safetensors")
    with pytest.raises(CodeEraserError, match=r"no file at absent\.gguf"):
        load("absent.gguf")


def test_pickled_weights_need_a_flag(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(CodeEraserError, match="--allow-pickle"):
        load(folder)
    assert load(folder, allow_pickle=True).network.config.model_type == "llama"


@pytest.mark.parametrize("weights", ["adapter_model.bin", "inner/model.safetensors"])
@pytest.mark.parametrize("by_index", [True, False])
def test_no_weights_are_loaded_past_the_flag_or_the_hash(folder, weights, by_index):
    stored, tensors = folder / "model.safetensors", load_file(folder / "model.safetensors")
    (folder / "inner").mkdir()
    shutil.copy(stored, folder / "inner")
    torch.save(tensors, folder / "adapter_model.bin")
    stored.rename(folder / "unused.safetensors")
    if by_index:
        index = {"metadata": {}, "weight_map": dict.fromkeys(tensors, weights)}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    else:
        edit_config(folder, transformers_weights=weights)
    with pytest.raises(CodeEraserError, match="takes weights from"):
        load(folder)


def test_a_model_in_several_files_is_loaded(folder):
    network = load(folder).network
    (folder / "model.safetensors").rename(folder.parent / "whole")
    network.save_pretrained(folder, max_shard_size="500KB")
    assert (folder / "model.safetensors.index.json").exists()
    assert load(folder).network.num_parameters() == network.num_parameters()


def test_a_models_own_code_does_not_run_without_a_flag(folder, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(CodeEraserError, match="--trust-remote-code"):
        load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_model_too_large_for_the_machine_is_refused_before_it_is_read(folder):
    edit_config(folder, hidden_size=2**17, intermediate_size=2**22)
    with pytest.raises(CodeEraserError, match=r"GB is free\. Even under nf4 .* --max-memory"):
        load(folder)


def test_running_out_of_memory_later_is_explained():
    with pytest.raises(CodeEraserError, match="Ran out of memory"), explaining_memory():
        torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("kernel", ["flash_attention_2", "someone/kernel"])
def test_a_configuration_chooses_no_kernel_without_a_flag(folder, memorizer, monkeypatch, kernel):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    edit_config(folder, attn_implementation=kernel, experts_implementation="sonicmoe")
    config = load(folder).network.config
    assert config._attn_implementation == "sdpa"
    assert config._experts_implementation == memorizer.network.config._experts_implementation
    with saved_weights(memorizer, folder) as saved:
        assert not saved.changed.weights
    assert read_config(folder, trust_remote_code=True)._attn_implementation == kernel


def test_nor_do_the_parts_of_a_configuration(tmp_path):
    transformers.AutoConfig.for_model("llava").save_pretrained(tmp_path)
    attention = {"text_config": "someone/kernel", "vision_config": "eager"}
    experts = {"text_config": "sonicmoe"}
    edit_config(tmp_path, attn_implementation=attention, experts_implementation=experts)
    for trust, expected in {True: ("someone/kernel", "sonicmoe"), False: (None, None)}.items():
        config = read_config(tmp_path, trust_remote_code=trust)
        text = config.text_config
        assert (text._attn_implementation, text._experts_implementation) == expected
        assert config.vision_config._attn_implementation == "eager"
