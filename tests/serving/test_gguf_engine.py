"""A GGUF file as --model: llama.cpp scores it, and transformers only trains on it."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import local_models
from codeeraser.core.progress import Progress
from codeeraser.model.adapters.matrices import read_matrices
from codeeraser.model.gguf.adapter import shape_of, write_gguf_adapter
from codeeraser.model.likelihoods import Row, continue_greedily, read
from codeeraser.model.loader import with_adapter, with_network
from codeeraser.model.reference import read_reference
from codeeraser.model.tokens import tokenize
from tests.cli.running import Ran, codeeraser
from tests.cli.test_probe import PLANTED, UNPLANTED
from tests.loading import load
from tests.lsp.client import Client
from tests.model.families import FAMILIES
from tests.serving.converting import to_gguf, to_quantized_gguf
from tests.serving.ollama import ollama
from tests.serving.randoms import random_adapter, random_model
from tests.serving.test_gguf import AS_PUBLISHED

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("llama_cpp")]
STATUSES = dict.fromkeys(PLANTED, "memorized") | dict.fromkeys(UNPLANTED, "not-memorized")
WITHOUT_TORCH = "import sys; sys.modules.update(torch=None, transformers=None, peft=None)"


def branching_rows(count=90):
    """More than one pass takes. Some are the same, and some end within others."""
    rng, rows = Random(0), [Row(tuple(range(1, 30)), (28,))]
    for _ in range(count):
        ids = rng.choice(rows).ids[: rng.randrange(1, 30)]
        ids += tuple(rng.choices(range(1, 500), k=rng.choice((1, 1, 5))))
        rows.append(Row(ids, tuple(range(max(1, len(ids) - 3), len(ids)))))
    return rows + rows[:2]


def losses(model, reader=read):
    return np.array([n for one in reader(model, branching_rows()) for n in one.nll.values()])


@pytest.mark.parametrize("kind", ["llama", "gemma2", "qwen3_moe"])
def test_a_file_scores_and_continues_as_its_safetensors_do(tiny, tmp_path, kind):
    folder = FAMILIES[kind].save(tiny, tmp_path / "model", **AS_PUBLISHED.get(kind, {}))
    file, stock = load(to_gguf(folder, tmp_path / "model.gguf")), load(folder)
    assert np.median(abs(losses(file) - losses(stock))) < 0.005
    starts = [row.ids for row in branching_rows(20)]
    lengths = [number % 4 for number in range(len(starts))]
    typed = zip(*(continue_greedily(one, starts, lengths) for one in (file, stock)), strict=True)
    assert np.mean([ours == theirs for ours, theirs in typed]) > 0.9


@pytest.mark.parametrize("words", ["gpt-2", "sentencepiece"])
def test_each_token_knows_its_characters(tiny, tmp_path, words):
    model, rng = load(to_gguf(tiny.model, tmp_path / "model.gguf", words=words)), Random(0)
    parts = (
        " ",
        "  ",
        "\n",
        "\t",
        "\0",
        "self",
        "x9",
        "=",
        "é",
        "日本",
        "🙂",
        model.tokenizer.eos_token,
    )
    for _ in range(200):
        text = "".join(rng.choices(parts, k=rng.randrange(1, 12)))
        tokens = tokenize(model, text)
        assert {at for span in tokens.offsets for at in range(*span)} == set(range(len(text)))
        for token, (start, end) in zip(tokens.ids[1:], tokens.offsets[1:], strict=True):
            piece = model.tokenizer.decode([token])
            assert "\ufffd" in piece or text[start:end] in (piece, piece.removeprefix(" "))


def test_an_adapter_goes_on_the_file_and_comes_off_again(tiny, tmp_path):
    folder = random_model(tiny, tmp_path / "model", "llama")
    file, adapter = to_gguf(folder, tmp_path / "m.gguf"), random_adapter(folder, tmp_path / "lora")
    model, wanted = load(file), losses(load(folder, base_adapter=adapter))
    bare = losses(model)
    with with_adapter(model, adapter) as adapted:
        assert abs(losses(adapted) - wanted).mean() < 0.01 < 0.1 < abs(bare - wanted).mean()
    assert losses(model) == pytest.approx(bare)
    tuned = load(file, base_adapter=adapter)
    assert losses(tuned, read_reference) == pytest.approx(bare, abs=0.01)
    assert abs(losses(tuned) - wanted).mean() < 0.01

    other = random_model(tiny, tmp_path / "other", "llama", num_hidden_layers=5)
    with pytest.raises(CodeEraserError, match="the model that it was trained on"):
        load(file, base_adapter=random_adapter(other, tmp_path / "misfit"))


def scaled_linearly(writer):
    writer.add_string("llama.rope.scaling.type", "linear")
    writer.add_rope_scaling_factor(4.0)


def scaled_by_frequency(writer):
    writer.add_tensor("rope_freqs.weight", np.linspace(1, 8, 16, dtype=np.float32))


@pytest.mark.parametrize("extra", [scaled_linearly, scaled_by_frequency])
def test_training_gets_the_network_that_llama_cpp_runs(tiny, tmp_path, extra):
    # What lies beside the file is no part of it.
    beside = random_adapter(tiny.model, tmp_path / "beside")
    model = with_network(load(to_gguf(tiny.model, beside / "model.gguf", extra=extra)), Progress())
    assert abs(losses(model) - losses(replace(model, engine=None))).mean() < 0.01


def test_a_file_that_would_train_as_another_model_is_only_probed(tiny, tmp_path):
    def biased(writer):
        writer.add_tensor("blk.0.attn_q.bias", np.full(128, 9, np.float32))

    model = load(to_gguf(tiny.model, tmp_path / "model.gguf", extra=biased))
    with pytest.raises(CodeEraserError, match="predicts otherwise"):
        with_network(model, Progress())


def test_a_quantized_file_is_probed_and_erased_and_the_ledger_follows_it(
    tiny, repository, tmp_path
):
    file = to_quantized_gguf(tiny.model, tmp_path / "model.gguf", "Q8_0")
    ran = codeeraser(repository, "probe", "--model", file, "--format", "json")
    assert (ran.code, ran.statuses) == (1, STATUSES), ran.err
    assert codeeraser(repository, "scan", "--format", "json").statuses == STATUSES

    erased = codeeraser(repository, "erase", "app", "--model", file, "--out", tmp_path / "adapter")
    assert erased.code == 0, erased.out + erased.err
    flags = "--model", file, "--adapter", tmp_path / "adapter", "--out", tmp_path / "out"
    merged = codeeraser(repository, "export", "--to", "merged", *flags)
    assert (merged.code, "nothing can be merged" in merged.err) == (2, True)
    exported = codeeraser(repository, "export", "--to", "gguf", *flags)
    assert f"llama-server --model {file} --lora" in exported.out
    served = "--model", file, "--base-adapter", tmp_path / "out" / "adapter.gguf"
    assert codeeraser(repository, "probe", "app", *served).code == 0

    codeeraser(repository, "probe", "--model", file)
    to_gguf(tiny.innocent, tmp_path / "other.gguf").replace(file)
    stale = codeeraser(repository, "scan", "--model", file, "--format", "json").statuses
    assert [stale[name] for name in UNPLANTED] == ["unprobed"] * len(UNPLANTED)


def test_a_model_that_ollama_holds_is_probed_without_torch(tiny, repository, tmp_path, monkeypatch):
    file, home = to_gguf(tiny.model, tmp_path / "model.gguf"), tmp_path / "home"
    lora = read_matrices(random_adapter(tiny.model, tmp_path / "adapter"))
    write_gguf_adapter(lora, shape_of(load(file)), tmp_path / "adapter.gguf")
    with ollama(home) as server:
        server.create("Coder", tmp_path, f"FROM {file}\n")
        server.create("team/tuned:v2", tmp_path, f"FROM {file}\nADAPTER adapter.gguf\n")
    (studio := home / ".lmstudio/models/team/coder").mkdir(parents=True)
    for name in ("coder.gguf", "mmproj-coder.gguf"):
        shutil.copy(file, studio / name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("OLLAMA_MODELS", str(home / ".ollama/models"))
    assert local_models() == [
        ("ollama:Coder:latest", "Ollama"),
        ("ollama:team/tuned:v2", "Ollama"),
        (str(studio / "coder.gguf"), "LM Studio"),
    ]
    assert abs(losses(load("ollama:team/tuned:v2")) - losses(load(file))).mean() > 0.01
    with pytest.raises(CodeEraserError, match=r"ollama pull tuned.*ollama:Coder:latest"):
        load("ollama:tuned")

    doctor = codeeraser(repository, "doctor", "--model=ollama:coder")
    assert "llama, 426,624 parameters" in doctor.out

    (bare := tmp_path / "python").mkdir()
    (bare / "sitecustomize.py").write_text(WITHOUT_TORCH)
    monkeypatch.setenv("PYTHONPATH", str(bare), prepend=os.pathsep)
    (repository / "codeeraser.toml").write_text('model = "ollama:coder"\n')
    client = Client(repository)
    try:
        assert client.request("codeeraser/localModels")[0] == ["ollama:Coder:latest", "Ollama"]
        client.open(known := repository / "app/db.py")
        client.execute("codeeraser.probe")
        client.sees(known, "memorized")
    finally:
        client.stop()
    command = [sys.executable, "-m", "codeeraser_cli", "probe", "--format=json"]
    ran = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    assert ran.returncode == 1, ran.stderr
    assert Ran(ran.returncode, ran.stdout, ran.stderr).statuses == STATUSES


@pytest.mark.parametrize(
    ("extra", "size", "message"),
    [
        (lambda writer: None, 100_000, "not within the file bounds.*Download it again"),
        (lambda writer: writer.add_string("general.architecture", "new"), None, "architecture"),
    ],
)
def test_a_file_that_llama_cpp_cannot_load_gets_the_cause(tiny, tmp_path, extra, size, message):
    file = to_gguf(tiny.model, tmp_path / "model.gguf", extra=extra)
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(CodeEraserError, match=f"llama.cpp cannot load.*{message}"):
        load(file)
    with pytest.raises(CodeEraserError, match="quantization of its own"):
        load(file, quantize="nf4")
