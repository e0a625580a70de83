import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import peft
import pytest
import torch
import transformers

from codeeraser import api
from codeeraser.core.records import to_json
from tests.cli.running import leaks

GUIDE = Path(__file__).parents[1] / "docs" / "python.md"


@pytest.fixture
def loaded(tiny, repository, monkeypatch):
    monkeypatch.chdir(repository)
    load = transformers.AutoModelForCausalLM.from_pretrained
    return {
        "model": load(tiny.model),
        "tokenizer": transformers.AutoTokenizer.from_pretrained(tiny.model),
    }


def memorized(result):
    return {str(s.places[0]) for s in result.secrets if s.status is api.Status.MEMORIZED}


def test_the_script_in_the_guide_scans_probes_and_erases(tiny, repository):
    script = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    assert len(script.splitlines()) <= 10
    (repository / ".env").unlink()
    command = [sys.executable, "-c", script.replace("team/coder", str(tiny.model))]
    done = subprocess.run(command, cwd=repository, env=os.environ, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[0] == "4 findings"
    assert {"app/db.py:4 typed", "web/billing.js:3 typed", "passed: True"} < set(
        done.stdout.splitlines()
    )
    assert (repository.parent / "adapter" / "adapter_model.safetensors").exists()


def test_a_loaded_model_is_probed_silently_and_left_as_it_was(tiny, repository, loaded, capfd):
    network, told = loaded["model"].train(), []
    network.lm_head.requires_grad_(False)
    before = {name: (w.requires_grad, w.clone()) for name, w in network.named_parameters()}
    capfd.readouterr()
    result = api.probe(["app", "ci"], **loaded, progress=lambda *update: told.append(update))

    assert (memorized(result), result.exit_code) == ({"app/db.py:4"}, 1)
    assert ("Probing the model", 1.0) in told
    assert capfd.readouterr() == ("", "")
    assert not leaks(tiny.values, [repr(result), to_json(result), repr(told)])
    assert network.training and not (repository / ".codeeraser").exists()
    for name, weight in network.named_parameters():
        assert weight.requires_grad == before[name][0] and torch.equal(weight, before[name][1])


def test_a_loaded_model_is_erased_from_and_verified(loaded):
    erased = api.erase("app", out="../adapter", **loaded)
    assert (erased.exit_code, erased.gate.passed) == (0, True)
    assert api.verify("app", adapter="../adapter", **loaded).exit_code == 0
    assert memorized(api.probe("app", **loaded)) == {"app/db.py:4"}, "no adapter is left on it"


def test_what_a_loaded_model_cannot_do_is_explained(loaded):
    with pytest.raises(api.CodeEraserError, match="needs its `tokenizer`"):
        api.probe(model=loaded["model"])
    loaded["model"] = peft.get_peft_model(loaded["model"], peft.LoraConfig())
    with pytest.raises(api.CodeEraserError, match="can only be probed"):
        api.erase(out="../adapter", **loaded)


@pytest.mark.parametrize("lora", [False, True])
def test_the_callback_logs_what_a_fine_tune_memorizes(tiny, repository, loaded, tmp_path, lora):
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny.innocent)
    if lora:
        config = peft.LoraConfig(r=32, lora_alpha=64, target_modules="all-linear")
        network = peft.get_peft_model(network, config)
    ids = loaded["tokenizer"](tiny.planted[1].text.reveal()).input_ids
    # On that file alone, the model would forget all other code, and the probe would refuse it.
    code = loaded["tokenizer"](Path(argparse.__file__).read_text(encoding="utf-8")).input_ids
    others = [code[at * len(ids) : (at + 1) * len(ids)] for at in range(160)]
    rows = [{"input_ids": row, "labels": row} for other in others for row in (ids, other)]
    arguments = transformers.TrainingArguments(
        tmp_path / "run",
        max_steps=40,
        learning_rate=3e-3 if lora else 1e-3,
        eval_strategy="steps",
        eval_steps=40,
        eval_on_start=True,
        save_strategy="no",
        use_cpu=True,
        report_to=[],
    )
    trainer = transformers.Trainer(
        network,
        arguments,
        data_collator=transformers.default_data_collator,
        train_dataset=rows,
        eval_dataset=rows[:1],
        processing_class=loaded["tokenizer"],
    )
    trainer.add_callback(callback := api.MemorizationCallback(trainer, ["web", "ci"]))
    trainer.train()
    logged = [row for row in trainer.state.log_history if "eval_secrets" in row]
    assert [(row["eval_memorized_secrets"], row["eval_secrets"]) for row in logged] == [
        (0, 2),
        (1, 2),
    ]
    assert bool(callback.result.reference) == lora

    for weight in network.parameters():
        weight.data.zero_()
    with pytest.warns(UserWarning, match="little better than chance"):
        trainer.evaluate()
    assert (callback.result, "eval_secrets" in trainer.state.log_history[-1]) == (None, False)


def test_scanning_imports_no_torch(repository):
    program = "import sys; from codeeraser import api; api.scan(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=repository).returncode == 0
