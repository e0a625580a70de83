"""The type that a model runs in is checked against float32 as it loads."""

import pytest
import torch

from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.model.devices import hardware
from codeeraser.model.network import rounding
from codeeraser.model.own_weights import save_model
from tests.loading import load
from tests.model.families import FAMILIES

IDS = torch.arange(40, 500, 17)[None]


@pytest.fixture
def fast_bfloat16(monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr(hardware, "_WIDTH_FOR_BFLOAT16", 1)


def with_large_logits(tiny, folder):
    """The same is added to every logit. That changes no prediction, until the sum is rounded."""
    model = load(tiny.model, dtype="float32")
    hidden = model.network.model(IDS).last_hidden_state[0].mean(0)
    model.network.lm_head.weight.data[:, hidden.abs().argmax()] = 1024
    save_model(model, folder)
    return folder


def test_the_fast_type_is_taken_if_it_agrees_however_the_weights_are_stored(
    tiny, tmp_path, fast_bfloat16
):
    half = load(tiny.model)
    assert half.network.dtype == torch.bfloat16
    half.network.half()
    save_model(half, tmp_path)
    assert load(tmp_path).network.dtype == torch.bfloat16


def test_float32_is_taken_if_it_does_not_unless_the_type_is_named(tiny, tmp_path, fast_bfloat16):
    folder = with_large_logits(tiny, tmp_path)
    assert load(folder).network.dtype == torch.float32
    assert load(folder, dtype="bfloat16").network.dtype == torch.bfloat16


@pytest.mark.parametrize("native", [True, False])
def test_a_gpu_tries_float16_before_float32(monkeypatch, native):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: native)
    expected = [torch.bfloat16] * native + [torch.float16, torch.float32]
    asked = load_settings(), torch.device("cuda"), 64
    assert [hardware.choose_dtype(*asked, n) for n in range(len(expected))] == expected


@pytest.mark.parametrize("kind", FAMILIES)
@torch.no_grad()
def test_the_comparison_is_with_what_a_float32_copy_predicts(tiny, tmp_path, kind):
    network = load(FAMILIES[kind].save(tiny, tmp_path), dtype="bfloat16").network
    rounded = network(input_ids=IDS).logits
    with rounding._InFloat32():
        found = network(input_ids=IDS).logits
    assert network.dtype == torch.bfloat16
    exact = network.float()(input_ids=IDS).logits
    rounds_itself = kind == "qwen3_5" or any("expert" in size for size in FAMILIES[kind].sizes)
    share = (found - exact).abs().median() / (rounded - exact).abs().median()
    assert share < (0.9 if rounds_itself else 0.01)


@pytest.mark.parametrize("flags", [{"quantize": "nf4"}, {"quantize": "int8"}, {"max_memory": 4e-4}])
def test_quantized_and_offloaded_models_are_compared_too(tiny, tmp_path, flags):
    flags |= {"dtype": "bfloat16", "state": tmp_path / "state"}
    sound, lossy = (load(f, **flags) for f in (tiny.model, with_large_logits(tiny, tmp_path / "m")))
    assert not rounding.agrees_with_float32(lossy, Progress())
    assert rounding.divergence_from_float32(sound) < 0.01
