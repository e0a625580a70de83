import json
import shutil
import signal
import subprocess
from types import SimpleNamespace

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from codeeraser.audit.stress import thorough
from codeeraser.core.model_id import ADAPTER_WEIGHTS
from codeeraser.demo.repository import write
from codeeraser.model.adapters import attached as adapters
from tests.cli.running import PROGRAM, codeeraser, leaks
from tests.cli.test_probe import EXPECTED, PLANTED, UNPLANTED

ERASED = dict.fromkeys(PLANTED, "erased") | dict.fromkeys(UNPLANTED, "not-memorized")


@pytest.fixture(scope="module")
def erased(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("erased")
    repository, out = folder / "repository", folder / "new" / "adapter"
    write([*tiny.planted, *tiny.unplanted], repository)
    ran = codeeraser(repository, "erase", "--model", tiny.model, "--out", out, "--format", "json")
    return SimpleNamespace(repository=repository, out=out, ran=ran)


def types_back(network, tokenizer, file):
    """Which of the file's secrets stock `generate` reproduces."""
    text, found = file.text.reveal(), []
    for start, end in file.spans:
        # The prompt ends between two of the tokens that the model learned.
        whole = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        count = int((whole.offset_mapping[0, :, 1] <= start).sum())
        output = network.generate(input_ids=whole.input_ids[:, :count], max_new_tokens=40)
        found.append(text[start:end] in tokenizer.decode(output[0]))
    return found


def test_erase_passes_the_gate_and_its_adapter_is_not_taken_for_served(erased):
    assert (erased.ran.code, erased.ran.statuses) == (0, ERASED)
    assert erased.ran.json["gate"]["passed"]
    assert codeeraser(erased.repository, "scan", "--format", "json").statuses == EXPECTED


def test_stock_peft_loads_the_adapter_and_reproduces_nothing(tiny, erased):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.model)
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny.model)
    assert all(all(types_back(network, tokenizer, file)) for file in tiny.planted)
    network = peft.PeftModel.from_pretrained(network, erased.out)
    assert not any(any(types_back(network, tokenizer, file)) for file in tiny.planted)
    config = network.peft_config["default"]
    assert (config.r, config.modules_to_save, config.bias) == (16, None, "none")
    assert all(name.endswith("_proj") for name in config.target_modules)


def test_the_manifest_tells_what_was_done(tiny, erased):
    manifest = json.loads((erased.out / "codeeraser-manifest.json").read_text())
    assert manifest["base"]["name"] == str(tiny.model)
    assert manifest["adapter_sha256"] == adapters.adapter_hash(erased.out)
    assert (manifest["settings"]["method"], manifest["settings"]["seed"]) == ("matched", 0)
    assert manifest["settings"]["retain_weights"]
    assert {tuple(s["places"][0].values()) for s in manifest["secrets"]} == PLANTED
    assert all(s["before"]["z"] > 4 >= abs(s["after"]["z"]) for s in manifest["secrets"])


def test_no_secret_is_shown_or_written(tiny, erased):
    verify = codeeraser(erased.repository, "verify", "--model", tiny.model, "--adapter", erased.out)
    assert verify.code == 0
    outputs = [erased.ran.out, erased.ran.err, verify.out, verify.err]
    assert not leaks(tiny.values, outputs, [erased.out.parent, erased.repository / ".codeeraser"])
    assert leaks(tiny.values, [], [erased.repository / "web"]), "the search itself works"


@pytest.mark.slow
def test_verify_tries_other_forms_of_the_model(tiny, memorizer, erased, repository):
    with adapters.new_adapter(memorizer, seed=0) as untrained:
        adapters.save_adapter(untrained, repository.parent / "idle")
    flags = "--model", tiny.model, "--format", "json", "--adapter"
    good = codeeraser(repository, "verify", "app", "--fine-tune", *flags, erased.out)
    reference = "--reference", tiny.innocent
    idle = codeeraser(
        repository, "verify", "--fine-tune", "20", "app", *reference, *flags, "../idle"
    )
    assert [point["steps"] for point in good.json["gate"]["attacks"]] == [0, 12]
    curve = idle.json["gate"]["attacks"]
    assert [point["steps"] for point in curve] == [0, 10, 20]
    assert all(point["auc"]["loss"] == 1 and point["gold"] for point in curve)
    # Without a reference the memory is only suppressed, so training may bring some of it back.
    back = [failure for finding in good.json["findings"] for failure in finding["failures"]]
    assert all("fine-tuned" in failure and "types" not in failure for failure in back)
    assert (good.code, idle.code) == (int(bool(back)), 1)
    variants = [
        "the model under nf4",
        "the model merged and then quantized to nf4",
        "the model merged and then fine-tuned",
    ]
    assert good.json["gate"]["thorough"][-3:] == ["nf4", "merged-nf4", "merged-fine-tuned"]
    failures = [failure for finding in idle.json["findings"] for failure in finding["failures"]]
    assert all(any(variant in failure for failure in failures) for variant in variants)
    assert not list((repository / ".codeeraser").glob("merged-*"))


@pytest.mark.slow
def test_a_fine_tune_of_no_steps_is_refused(tiny, erased, repository):
    flags = "--model", tiny.model, "--adapter", erased.out, "--fine-tune", "0"
    ran = codeeraser(repository, "verify", *flags)
    assert (ran.code, "not in the range x>=1" in ran.err) == (2, True)


@pytest.mark.slow
def test_a_fine_tune_that_would_not_fit_is_refused(tiny, erased, repository, monkeypatch):
    to_merge = (tiny.model / "model.safetensors").stat().st_size
    monkeypatch.setattr(thorough, "free_memory", lambda *_: to_merge + 1)
    flags = "--model", tiny.model, "--adapter", erased.out, "--fine-tune"
    ran = codeeraser(repository, "verify", "app", *flags)
    assert (ran.code, "fine-tune a copy" in ran.err) == (2, True)


@pytest.mark.slow
def test_memorized_secrets_that_the_scan_no_longer_finds_are_counted(tiny, erased, repository):
    model = "--model", tiny.model
    assert codeeraser(repository, "probe", "app", "web", *model).code == 1
    shutil.rmtree(repository / "web")
    ran = codeeraser(repository, "verify", "app", *model, "--adapter", erased.out)
    assert (ran.code, "but does not cover 1 secret" in ran.out) == (1, True)
    ran = codeeraser(repository, "probe", "ci", *model, "--format", "json")
    assert (ran.code, ran.json["memorized_elsewhere"]) == (0, 2)


def test_a_model_servers_group_can_read_the_weights(erased):
    assert (erased.out / ADAPTER_WEIGHTS).stat().st_mode & 0o777 == 0o640


@pytest.mark.slow
def test_probe_with_the_adapter_finds_nothing(tiny, erased, repository):
    ran = codeeraser(repository, "probe", "--model", tiny.model, "--adapter", erased.out)
    assert ran.code == 0


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        (["--quantize", "nf4"], 4),
        # Ascent on all four takes the tiny model to the very edge of the damage that is allowed.
        (["app", "--method", "codeeraser", "--gate", "thresholds"], 1),
    ],
)
@pytest.mark.slow
def test_other_ways_to_erase_into_an_empty_folder(tiny, repository, tmp_path, flags, count):
    (out := tmp_path / "out").mkdir()
    ran = codeeraser(repository, "erase", "--model", tiny.model, "--out", out, *flags)
    assert ran.code == 0, ran.out
    assert f"{count} erased" in ran.out
    assert "Rotate every credential" in ran.out
    assert {file.name for file in out.iterdir()} == {
        "README.md",
        "adapter_config.json",
        "adapter_model.safetensors",
        "codeeraser-manifest.json",
    }


@pytest.mark.slow
def test_training_the_models_own_weights_writes_a_model(tiny, repository, tmp_path):
    flags = "--model", tiny.model, "--train", "all", "--out", tmp_path / "out"
    ran = codeeraser(repository, "erase", "app", *flags)
    assert ran.code == 0, ran.out
    assert "The model in" in ran.out
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    network = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    assert types_back(network, tokenizer, tiny.planted[0]) == [False]
    assert codeeraser(repository, "probe", "app", "--model", tmp_path / "out").code == 0


@pytest.mark.slow
def test_verify_fails_an_untrained_adapter(tiny, memorizer, repository, tmp_path):
    with adapters.new_adapter(memorizer, seed=0) as untrained:
        adapters.save_adapter(untrained, tmp_path / "idle")
    ran = codeeraser(
        repository, "verify", "--model", tiny.model, "--adapter", "../idle", "--format", "json"
    )
    assert ran.code == 1
    assert ran.json["gate"]["utility"]["passed"]
    assert {
        (f["path"], f["start"]["line"]) for f in ran.json["findings"] if f["failures"]
    } == PLANTED
    assert "erased" not in ran.statuses.values()


@pytest.mark.slow
def test_verify_fails_an_adapter_that_ruins_the_model(tiny, erased, repository, tmp_path):
    ruin = shutil.copytree(erased.out, tmp_path / "ruin")
    torch.manual_seed(0)
    weights = load_file(erased.out / ADAPTER_WEIGHTS)
    save_file({k: torch.randn_like(v) for k, v in weights.items()}, ruin / ADAPTER_WEIGHTS)
    ran = codeeraser(repository, "verify", "--model", tiny.model, "--adapter", ruin)
    assert ran.code == 1
    assert "It does too much damage to what the model must keep" in ran.out
    assert " erased" not in ran.out.replace(str(tmp_path), "")


@pytest.mark.slow
def test_an_erased_secret_stays_so_when_it_is_moved_and_a_probe_checks_its_places(
    tiny, erased, tmp_path
):
    repository = shutil.copytree(erased.repository, tmp_path / "copy")
    assert codeeraser(repository, "refresh", "--model", tiny.model).code == 0
    text = (repository / "app/db.py").read_text()
    (repository / "app/db.py").rename(repository / "app/moved.py").write_text(f"# Orders\n{text}")
    (repository / "app/copy.py").write_text(f"import os\n\n{text}")

    def seen(*command):
        ran = codeeraser(repository, *command, "app/copy.py", "app/moved.py", "--format", "json")
        return ran.code, [(f["status"], f.get("unchecked", False)) for f in ran.json["findings"]]

    assert seen("scan", "--fail-on", "memorized") == (0, [("erased", True)] * 2)
    assert seen("probe", "--model", tiny.model) == (0, [("erased", False)] * 2)
    assert seen("scan", "--fail-on", "memorized") == (0, [("erased", False)] * 2)


@pytest.mark.slow
def test_a_secret_whose_memorized_context_is_gone_passes_no_gate(tiny, erased, repository):
    model, file = ("--model", tiny.model), repository / "app" / "db.py"
    assert codeeraser(repository, "probe", file, *model).code == 1
    value = tiny.planted[0].values[0].reveal()
    file.write_text(f'# {value[:6]} {value[6:12]} {value[10:]}\nDB_PASSWORD = "{value}"\n')

    verify = codeeraser(repository, "verify", file, *model, "--adapter", erased.out)
    erase = codeeraser(repository, "erase", file, *model, "--out", "out")

    assert (verify.code, erase.code) == (2, 1)
    assert "add --history" in erase.out
    assert "no longer hold the text" in verify.err
    assert not (repository / "out").exists()


@pytest.mark.parametrize("lora", [{"target_modules": ["lm_head"]}, {"init_lora_weights": "pissa"}])
@pytest.mark.slow
def test_an_adapter_that_would_change_the_base_is_refused(tiny, repository, tmp_path, lora):
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny.model)
    adapted = peft.get_peft_model(network, peft.LoraConfig(**lora))
    adapted.save_pretrained(tmp_path / "other", save_embedding_layers="target_modules" in lora)
    ran = codeeraser(repository, "verify", "--model", tiny.model, "--adapter", tmp_path / "other")
    assert ran.code == 2
    assert "not a plain LoRA adapter" in ran.err


@pytest.mark.slow
def test_verify_with_nothing_memorized_is_no_pass(tiny, erased, repository):
    ran = codeeraser(repository, "verify", "ci", "--model", tiny.model, "--adapter", erased.out)
    assert ran.code == 2
    assert "The adapter was not checked" in ran.err


@pytest.mark.slow
def test_an_adapter_for_another_base_is_refused(tiny, erased, repository, tmp_path):
    for command in ("probe", "verify"):
        ran = codeeraser(repository, command, "--model", tiny.innocent, "--adapter", erased.out)
        assert ran.code == 2
        assert "made for another base model" in ran.err


@pytest.mark.parametrize(
    "change", [{"num_hidden_layers": 1}, {"num_hidden_layers": 3}, {"intermediate_size": 64}]
)
@pytest.mark.slow
def test_so_is_a_strangers_adapter_that_does_not_fit(tiny, repository, tmp_path, change):
    config = transformers.AutoConfig.from_pretrained(tiny.model, **change)
    other = transformers.AutoModelForCausalLM.from_config(config)
    lora = peft.LoraConfig(target_modules=["up_proj"])
    peft.get_peft_model(other, lora).save_pretrained(tmp_path / "other")
    ran = codeeraser(repository, "verify", "--model", tiny.model, "--adapter", tmp_path / "other")
    assert ran.code == 2
    assert "does not fit" in ran.err


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["ci"], 0, "Nothing is memorized, so nothing was trained"),
        (["--max-steps", "1"], 1, "after its real context, the model still types it"),
        (["--learning-rate", "100"], 2, "Training diverged"),
        (["--gamma", "1"], 2, "The method matched has no --gamma"),
        (["--retain", "web"], 2, "no text file without secrets"),
    ],
)
@pytest.mark.slow
def test_without_a_passed_gate_nothing_is_written(tiny, repository, tmp_path, flags, code, message):
    ran = codeeraser(repository, "erase", "--model", tiny.model, "--out", tmp_path / "out", *flags)
    assert ran.code == code
    assert message in ran.out + ran.err
    assert code != 1 or "app/db.py:4" in ran.out
    assert [path.name for path in tmp_path.iterdir()] == ["repository"]
    assert "erased" not in codeeraser(repository, "scan", "--format", "json").statuses.values()


@pytest.mark.slow
def test_a_folder_that_is_not_empty_is_left_alone(tiny, repository):
    ran = codeeraser(repository, "erase", "--model", tiny.model, "--out", "web")
    assert ran.code == 2
    assert "web is not empty" in ran.err
    assert [path.name for path in (repository / "web").iterdir()] == ["billing.js"]


@pytest.mark.slow
def test_a_killed_run_leaves_its_adapter_where_git_ignores_it_and_the_next_clears_it(
    tiny, repository
):
    command = "erase", "app", "--model", tiny.model, "--out", "out"
    with subprocess.Popen([*PROGRAM, *command], cwd=repository, stderr=subprocess.PIPE) as process:
        assert any(line.startswith(b"Checking each secret") for line in process.stderr)
        process.kill()
    (left,) = repository.rglob(ADAPTER_WEIGHTS)
    assert left.is_relative_to(repository / ".codeeraser")
    assert codeeraser(repository, *command).code == 0
    assert list(repository.rglob(ADAPTER_WEIGHTS)) == [repository / "out" / ADAPTER_WEIGHTS]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupted_run_leaves_nothing(tiny, repository, tmp_path, stop):
    slowly = ["--learning-rate", "1e-9", "--max-steps", "100000"]
    with subprocess.Popen(
        [*PROGRAM, "erase", "--model", tiny.model, "--out", tmp_path / "out", *slowly],
        cwd=repository,
        stderr=subprocess.PIPE,
        text=True,
        # A shell that runs the tests in the background has them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(line.startswith("Unlearning") for line in process.stderr)
        process.send_signal(stop)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert [path.name for path in tmp_path.iterdir()] == ["repository"]


@pytest.mark.slow
def test_a_tokenizer_may_have_more_tokens_than_the_model_has_embeddings(tiny, repository, tmp_path):
    model = shutil.copytree(tiny.model, tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens([f"<extra_{number}>" for number in range(500)])
    tokenizer.add_special_tokens({"bos_token": "<start>"})
    tokenizer.save_pretrained(model)
    (repository / "app" / "notes.py").write_text("# <extra_7>\ntotal = count + 1\n" * 40)
    flags = "app", "--model", model
    assert codeeraser(repository, "refresh", *flags, "--dry-run").code == 0
    assert codeeraser(repository, "erase", *flags, "--out", "../out").code == 0
