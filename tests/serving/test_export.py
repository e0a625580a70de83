"""From an erased adapter to a real llama-server, and to a merged model."""

import json
import os
import shlex
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers

from codeeraser.core.model_id import hash_files
from codeeraser.demo.repository import write
from codeeraser.jobs import export as export_job
from codeeraser.model.adapters.attached import adapter_hash
from codeeraser.model.adapters.merge import write_merged
from tests.cli.running import codeeraser, leaks
from tests.cli.test_probe import PLANTED, UNPLANTED
from tests.loading import load
from tests.serving.converting import to_gguf, to_quantized_gguf
from tests.serving.llama_cpp import (
    EXACT,
    ask,
    free_port,
    llama_server,
    next_token_probabilities,
    program,
    quantize,
)
from tests.serving.randoms import UNEVEN, distance, probabilities, random_adapter, stock

pytestmark = pytest.mark.slow

IDS = list(range(40, 500, 17))


@pytest.fixture(scope="module")
def erased(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("erased")
    repository = folder / "repository"
    write([*tiny.planted, *tiny.unplanted], repository)
    night = codeeraser(repository, "refresh", "--model", tiny.model)
    assert night.code == 0, night.out + night.err
    adapter = Path(codeeraser(repository, "releases", "path").out.strip())

    def export(to, out, *flags, adapter=None, model=tiny.model):
        """By default, the current release."""
        flags = "--model", model, *(["--adapter", adapter] if adapter else []), *flags
        return codeeraser(repository, "export", "--to", to, "--out", out, *flags)

    gguf = export("gguf", folder / "it's $out")
    assert gguf.code == 0, gguf.err
    lora = folder / "it's $out" / "adapter.gguf"
    return SimpleNamespace(
        repository=repository, adapter=adapter, export=export, gguf=gguf, lora=lora
    )


def printed(ran, start):
    """The words of the first printed line that starts so."""
    return shlex.split(next(line for line in ran.out.splitlines() if line.startswith(start)))


def typed_back(url, tiny):
    """Which planted secrets the server types after their files' own tokens."""
    tokenizer, found = transformers.AutoTokenizer.from_pretrained(tiny.model), []
    for file in tiny.planted:
        text = file.text.reveal()
        whole = tokenizer(text, return_offsets_mapping=True)
        for start, end in file.spans:
            ids = whole.input_ids[: sum(last <= start for _, last in whole.offset_mapping)]
            answer = ask(url, "completion", prompt=ids, n_predict=48, temperature=0)
            found.append(text[start:end] in answer["content"])
    return found


def test_a_quantized_base_leaks_and_with_the_adapter_does_not(tiny, erased, tmp_path):
    base = to_quantized_gguf(tiny.model, tmp_path / "base.gguf", "Q4_K_M")
    ledger = (erased.repository / ".codeeraser" / "ledger.sqlite").read_bytes()
    with llama_server("--model", base) as url:
        assert typed_back(url, tiny) == [True] * 4
        bare = codeeraser(erased.repository, "verify", "--endpoint", url, "--format", "json")
        unknown = codeeraser(erased.repository, "verify", "--endpoint", url, "--served-model", "x")
    expected = dict.fromkeys(PLANTED, "memorized") | dict.fromkeys(UNPLANTED, "inconclusive")
    assert (bare.code, bare.statuses) == (1, expected)
    assert bare.json["endpoint"]["model"] == "base.gguf"
    assert (unknown.code, "has no model x" in unknown.err) == (2, True)

    serve = [base if word == "BASE.gguf" else word for word in printed(erased.gguf, "llama-server")]
    with llama_server(*serve[1:]) as url:
        assert typed_back(url, tiny) == [False] * 4
        name = printed(erased.gguf, "codeeraser verify")[-2:]
        adapted = codeeraser(erased.repository, "verify", "--endpoint", f"{url}/v1", *name)
    assert adapted.code == 0, adapted.err
    assert f"model-erased at {url}/v1: 6 not reproduced." in adapted.out
    assert "Test: greedy completion, the weaker one" in adapted.out
    assert (erased.repository / ".codeeraser" / "ledger.sqlite").read_bytes() == ledger
    outputs = [text for ran in (bare, adapted, erased.gguf) for text in (ran.out, ran.err)]
    assert not leaks(tiny.values, outputs, [erased.lora.parent])


def test_a_deployed_llama_server_outlives_the_command_and_shows_its_release(tiny, erased, tmp_path):
    port, pid = free_port(), tmp_path / "pid"
    serve = program("llama-server"), "--model", to_gguf(tiny.model, tmp_path / "base.gguf")
    serve += "--host", "127.0.0.1", "--port", port, "--threads", 1, "--offline", "--log-disable"
    command = f'{shlex.join(map(str, serve))} --lora "$CODEERASER_EXPORT/adapter.gguf" &'
    flags = "--to", "gguf", "--deploy", f"{command} echo $! > {shlex.quote(str(pid))}"
    flags += "--endpoint", f"http://127.0.0.1:{port}", "--state", tmp_path / "state"
    shutil.copytree(erased.repository / ".codeeraser", tmp_path / "state", symlinks=True)
    try:
        ran = codeeraser(erased.repository, "refresh", "--model", tiny.model, *flags)
    finally:
        os.kill(int(pid.read_text()), signal.SIGKILL)
    assert (ran.code, "runs release 1, and gave out no secret" in ran.out) == (0, True), ran.out


def test_llama_cpp_and_peft_agree_on_the_next_token(tiny, erased, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.model)
    files = [tokenizer(file.text.reveal()).input_ids for file in tiny.planted]
    prompts = [ids[:end] for ids in files for end in range(1, len(ids), 3)]
    base = to_gguf(tiny.model, tmp_path / "base.gguf")
    with llama_server("--model", base, "--lora", erased.lora, *EXACT) as url:
        served = [next_token_probabilities(url, ids) for ids in prompts]

    def furthest(network):
        pairs = zip(served, prompts, strict=True)
        return max(distance(own, probabilities(network, ids)) for own, ids in pairs)

    assert furthest(stock(tiny.model, erased.adapter)) < 0.001
    assert furthest(stock(tiny.model)) > 0.9


def test_a_peft_export_keeps_the_hash_that_passed_the_gate(tiny, erased, tmp_path):
    ran = erased.export("peft", out := tmp_path / "my out")
    assert "passed the full gate for 4 secrets, on the weights as stored" in ran.out
    assert "still memorized" not in ran.out
    assert adapter_hash(out) == adapter_hash(erased.adapter)
    lora = ["--enable-lora", "--max-lora-rank", "16", "--lora-modules", f"model-erased={out}"]
    assert printed(ran, "vllm") == ["vllm", "serve", str(tiny.model), *lora]
    assert (out / "SERVING.txt").read_text() in ran.out


def test_a_changed_adapter_is_not_said_to_have_passed(tiny, erased, tmp_path):
    changed = shutil.copytree(erased.adapter, tmp_path / "changed")
    config = json.loads((changed / "adapter_config.json").read_text())
    (changed / "adapter_config.json").write_text(json.dumps(config | {"lora_alpha": 1}))
    ran = erased.export("peft", tmp_path / "out", adapter=changed)
    assert "Nothing shows that this adapter has passed a gate" in ran.out
    assert json.loads((tmp_path / "out/codeeraser-export.json").read_text())["adapter_gate"] is None


def test_what_a_partial_release_leaves_is_said(erased, tmp_path):
    partial = shutil.copytree(erased.adapter, tmp_path / "partial")
    manifest = json.loads((partial / "codeeraser-manifest.json").read_text())
    manifest["not_erased"][0]["status"] = "unverifiable"
    (partial / "codeeraser-manifest.json").write_text(json.dumps(manifest))
    ran = erased.export("gguf", tmp_path / "out", adapter=partial)
    assert "lists 1 secret as still memorized, unprobed or unverifiable" in ran.out


def test_an_uneven_adapter_gets_one_rank_and_does_the_same(tiny, erased, tmp_path):
    uneven = random_adapter(tiny.model, tmp_path / "uneven", **UNEVEN)
    ran = erased.export("peft", out := tmp_path / "out", adapter=uneven)
    assert "--max-lora-rank 32 " in ran.out
    config = json.loads((out / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"]) == (20, 20)
    assert not any(config[key] for key in UNEVEN)
    before, after = (probabilities(stock(tiny.model, folder), IDS) for folder in (uneven, out))
    assert (
        distance(before, after)
        < 1e-5
        < 0.01
        < distance(before, probabilities(stock(tiny.model), IDS))
    )


@pytest.mark.usefixtures("llama_cpp")
def test_a_merged_model_passes_quantized_here_and_by_llama_cpp(tiny, erased, repository, tmp_path):
    ran = erased.export("merged", out := tmp_path / "merged", "--quantize", "int8")
    assert ran.code == 0, ran.out + ran.err
    assert "4 erased" in ran.out
    record = json.loads((out / "codeeraser-export.json").read_text())
    assert (record["sha256"], record["gate"]["passed"]) == (load(out).model_id.weights, True)
    assert record["quantize"] == "int8"
    adapted = probabilities(stock(tiny.model, erased.adapter), IDS)
    assert distance(probabilities(stock(out), IDS), adapted) < 1e-4
    assert not leaks(tiny.values, [ran.out, ran.err], [out])

    _, plain, quantized, kind = printed(ran, "llama-quantize")
    assert plain == str(to_gguf(out, out / "model.gguf"))
    quantize(plain, quantized, kind)
    probe = [word for word in printed(ran, "codeeraser probe")[1:] if word != "--history"]
    assert codeeraser(repository, *probe).code == 0


def test_ollamas_file_is_gated_on_its_own_rounded_weights(tiny, erased, tmp_path, monkeypatch):
    gate, gated = export_job.gate_secrets, []

    def noting(model, *arguments):
        gated.append(probabilities(model.network, IDS))
        return gate(model, *arguments)

    monkeypatch.setattr(export_job, "gate_secrets", noting)
    ran = erased.export("ollama", out := tmp_path / "out", "--quantize", "nf4")
    assert ran.code == 0, ran.out + ran.err
    assert printed(ran, "ollama") == [
        "ollama",
        "create",
        "model-erased",
        "--file",
        f"{out}/Modelfile",
    ]
    record, file = json.loads((out / "codeeraser-export.json").read_text()), out / "model.gguf"
    assert (record["sha256"], record["quantize"]) == (hash_files([file]), "Q4_0")
    stored = transformers.AutoModelForCausalLM.from_pretrained(
        out, gguf_file=file.name, dtype=torch.float32
    )
    unrounded = probabilities(stock(tiny.model, erased.adapter), IDS)
    assert distance(probabilities(stored, IDS), *gated) < 0.002 < distance(unrounded, *gated)
    assert list(tmp_path.iterdir()) == [out]


def test_merging_keeps_the_stored_type_and_the_bases_own_files(tiny, erased, tmp_path):
    half = shutil.copytree(tiny.model, tmp_path / "half")
    stock(tiny.model).to(torch.bfloat16).save_pretrained(half)
    (half / "chat_template.jinja").write_text("{{ messages }}")
    (half / "notes.txt").write_text("not part of the model")
    write_merged(load(half), erased.adapter, out := tmp_path / "out")
    assert stock(out).dtype == torch.bfloat16
    assert {f.name for f in half.iterdir()} - {f.name for f in out.iterdir()} == {"notes.txt"}
    assert (out / "config.json").read_bytes() == (half / "config.json").read_bytes()


def test_a_merged_model_that_fails_the_gate_is_not_written(tiny, erased, tmp_path):
    weak = random_adapter(tiny.model, tmp_path / "weak", std=1e-4)
    ran = erased.export("merged", tmp_path / "out", "--gate", "thresholds", adapter=weak)
    assert (ran.code, "the model still types it" in ran.out) == (1, True)
    assert list(tmp_path.iterdir()) == [weak]


def test_a_merged_model_is_checked_for_the_secrets_outside_the_named_paths_too(erased, tmp_path):
    assert "4 erased" in erased.export("merged", tmp_path / "all", "ci", "--gate", "thresholds").out

    no_ledger = "--gate", "thresholds", "--state", tmp_path / "state"
    unchecked = erased.export("merged", tmp_path / "out", "ci", *no_ledger, adapter=erased.adapter)
    assert (unchecked.code, (tmp_path / "out").exists()) == (2, False)
    partly = erased.export("merged", tmp_path / "out", "web", *no_ledger, adapter=erased.adapter)
    assert (partly.code, "but does not cover 3 secrets" in partly.out) == (2, True)


def test_an_erased_secret_that_the_original_does_not_show_is_not_checked(erased, tmp_path):
    """As when the text before it has changed."""
    adapter = shutil.copytree(erased.adapter, tmp_path / "adapter")
    manifest = json.loads((adapter / "codeeraser-manifest.json").read_text())
    manifest["secrets"].append(manifest["secrets"][0] | manifest["not_erased"].pop())
    (adapter / "codeeraser-manifest.json").write_text(json.dumps(manifest))
    ran = erased.export("merged", tmp_path / "out", "--gate", "thresholds", adapter=adapter)
    assert (ran.code, "but does not cover 1 secret" in ran.out) == (2, True)
    assert json.loads((tmp_path / "out/codeeraser-export.json").read_text())["unchecked"] == 1


def test_mistakes_are_named_and_write_nothing(tiny, erased, tmp_path):
    dora = random_adapter(tiny.model, tmp_path / "dora", use_dora=True)
    out = tmp_path / "out"
    for ran, message in [
        (erased.export("gguf", out, model=tiny.innocent), "made for another base model"),
        (erased.export("gguf", out, adapter=dora), "DoRA"),
        (erased.export("gguf", out, "web"), "only with --to merged"),
        (erased.export("gguf", tmp_path / "a,b"), "holds ','"),
        (erased.export("merged", tmp_path / "a\nb"), "holds '\\n'"),
        (erased.export("peft", dora), "is not empty"),
        (codeeraser(tmp_path, "export", "--to", "gguf", "--out", out), "No release is current"),
    ]:
        assert (ran.code, message in ran.err) == (2, True), ran.err
    assert list(tmp_path.iterdir()) == [dora]
