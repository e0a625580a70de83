"""There is no GPU here: plans for GPUs are made on the meta device, and offloading goes to disk."""

import gc
import weakref

import pytest
import torch
import torch.distributed as dist
import transformers
from transformers.integrations.accelerate import get_balanced_memory, infer_auto_device_map

from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.model import own_weights
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.devices import hardware
from codeeraser.model.devices.placement import is_whole, place, weight_bytes
from codeeraser.model.distributed import sharding
from tests.loading import load, secrets_in, texts
from tests.model.families import FAMILIES
from tests.model.test_architectures import branching_rows, nll, unlearn
from tests.state.records import LIMITS

GB = 10**9
# Qwen2.5-Coder-7B and Qwen3-Coder-30B-A3B.
DENSE = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
DENSE |= {"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064}
EXPERTS = {"num_hidden_layers": 48, "head_dim": 128}


def outline(kind, sizes):
    with torch.device("meta"):
        config = transformers.AutoConfig.for_model(kind, **sizes)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


@pytest.fixture(scope="module")
def dense():
    return outline("qwen2", DENSE)


@pytest.fixture
def planned(monkeypatch):
    def plan(network, free, quantize="none", **flags):
        monkeypatch.setattr(hardware, "choose_device", lambda _: torch.device("cuda:0"))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
        monkeypatch.setattr(
            hardware, "free_memory", lambda d, _=0: GB * (64 if d.index is None else free[d.index])
        )
        return place(network, load_settings(dtype="bfloat16", **flags), quantize)

    return plan


@pytest.mark.parametrize("quantize", ["none", "int8", "nf4"])
def test_the_planned_size_is_that_of_the_loaded_weights(tiny, tmp_path, quantize):
    family = FAMILIES["qwen3_moe"]
    network = load(family.save(tiny, tmp_path), quantize=quantize).network
    scales = (p.quant_state.absmax for p in network.parameters() if hasattr(p, "quant_state"))
    real = sum(tensor.nbytes for tensor in (*network.parameters(), *scales))
    with torch.device("meta"):
        before = family.auto_class.from_config(family.config())
    assert weight_bytes(before, quantize, torch.float32) == real
    assert weight_bytes(network, quantize, torch.float32) == real


def test_experts_are_not_counted_as_quantized(planned):
    with pytest.raises(CodeEraserError, match=r"need 59\.\d GB .* 24\.0 GB is free.*--max-memory"):
        planned(outline("qwen3_moe", EXPERTS), [24], "nf4")


def test_a_model_stays_on_one_gpu_if_it_fits(planned, dense):
    assert planned(dense, [24, 24]).options["device_map"] == {"": torch.device("cuda:0")}
    assert planned(dense, [16]).limits is None


def test_a_larger_one_is_split_over_all_and_none_of_it_offloaded(planned, dense):
    placement, blocks = planned(dense, [12, 12]), dense._no_split_modules
    limits = get_balanced_memory(dense, placement.options["max_memory"], blocks)
    assert set(infer_auto_device_map(dense, limits, blocks).values()) == {0, 1}
    assert str(placement) == "on cuda:0, cuda:1"


def test_under_a_launcher_a_process_keeps_to_its_own_gpu(planned, dense, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(CodeEraserError, match=r"Try --quantize nf4, which needs 5\.9 GB"):
        planned(dense, [12, 12])


def test_only_unquantized_weights_are_offloaded_and_only_on_request(planned, dense):
    placement = planned(dense, [12], max_memory=8)
    assert placement.options["max_memory"] == {0: 8 * GB, "cpu": int(0.85 * 64 * GB)}
    with pytest.raises(CodeEraserError, match="Quantized weights cannot be offloaded"):
        planned(dense, [12], "nf4", max_memory=4)


def test_what_a_dropped_model_held_counts_as_free(tiny, monkeypatch):
    """A stand-in for CUDA's allocator, which keeps a freed block until it is told otherwise."""
    network, device = load(tiny.model).network, {"free": 0}
    network.cycle = [network]
    alive = weakref.ref(network)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: device.update(free=0 if alive() else GB))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (device["free"], GB))
    del network
    assert hardware.free_memory(torch.device("cuda:0"), GB) == GB


def test_an_offloaded_model_gives_the_verdicts_of_a_whole_one(tiny, memorizer, tmp_path):
    secrets = secrets_in(texts([tiny.planted[0], tiny.unplanted[1]]))
    offloaded = load(tiny.model, max_memory=0.001, state=tmp_path)
    assert {weight.device.type for weight in offloaded.network.parameters()} == {"cpu", "meta"}
    whole, split = (probe_secrets(m, secrets, LIMITS, Progress()) for m in (memorizer, offloaded))
    assert {v.memorized for places in whole.values() for v in places.values()} == {True, False}
    assert split == whole


def test_adapters_train_and_load_on_an_offloaded_model(tiny, tmp_path):
    family = FAMILIES["deepseek_v2"]
    folder, before = (family.save(tiny, tmp_path / str(seed), seed) for seed in (0, 1))
    rows, state, flags = branching_rows(2), tmp_path / "state", {"reference": str(before)}
    whole, split = load(folder, **flags), load(folder, max_memory=1e-6, state=state, **flags)
    assert (is_whole(whole.network), is_whole(split.network)) == (True, False)
    trained = unlearn(tiny, split, rows, tmp_path / "adapter")
    assert trained == pytest.approx(unlearn(tiny, whole, rows, tmp_path / "other"), abs=1e-3)
    with adapters.saved_adapter(split, tmp_path / "adapter") as adapted:
        assert nll(adapted, rows) == pytest.approx(trained, abs=1e-3)
    assert nll(split, rows) == pytest.approx(nll(whole, rows), abs=1e-4)
    assert not is_whole(split.network)
    with pytest.raises(CodeEraserError, match="offloaded"), own_weights.loose_weights(split, 1):
        pass
    del split, adapted
    gc.collect()
    assert not list(state.glob("offload-*"))


def test_adapters_train_and_load_on_sharded_blocks(tiny, tmp_path, monkeypatch):
    """In a group of one. tests/cli/test_launchers.py has two processes."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(sharding, "_gathers", [])
    whole, split = (load(tiny.model, reference=str(tiny.innocent)) for _ in range(2))
    rows = branching_rows(2)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        sharding.shard(split)
        trained = unlearn(tiny, split, rows, tmp_path / "adapter")
        with adapters.saved_adapter(split, tmp_path / "adapter") as adapted:
            assert nll(adapted, rows) == pytest.approx(trained, abs=1e-3)
        assert not any(is_whole(one.network) for one in (split, split.reference.weights))
    finally:
        dist.destroy_process_group()
    assert trained == pytest.approx(unlearn(tiny, whole, rows, tmp_path / "other"), abs=1e-3)
