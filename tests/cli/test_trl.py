"""Adapters that TRL trains on chats and saves, through the walk-through for a LoRA."""

import json
from types import SimpleNamespace

import datasets
import peft
import pytest
import torch
import transformers
import trl
from huggingface_hub import constants

from codeeraser.model.corpus import build_corpus
from tests.cli.running import codeeraser, leaks
from tests.loading import load
from tests.model.test_trainers import edit
from tests.serving.randoms import stock
from tests.walkthroughs import follow

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}OPEN{{ m.role }}\n{{ m.content }}CLOSE{% endfor %}"
PLAIN = TURNS.replace("OPEN", "# ").replace("CLOSE", "\n")
WITH_TOKENS = TURNS.replace("OPEN", "<|turn|>").replace("CLOSE", "<|done|>")


def chat(question, answer):
    turns = {"user": question, "assistant": answer}
    return {"messages": [{"role": role, "content": text} for role, text in turns.items()]}


def source_of_template(tiny, folder, adds_tokens):
    if not adds_tokens:
        (file := folder / "template.jinja").write_text(PLAIN)
        return file
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.innocent, chat_template=WITH_TOKENS)
    tokenizer.add_special_tokens({"eos_token": "<|done|>", "extra_special_tokens": ["<|turn|>"]})
    tokenizer.save_pretrained(folder / "instruct")
    return folder / "instruct"


@pytest.fixture(params=["own template", "added tokens"])
def team(request, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    base, file, adds_tokens = load(tiny.innocent), tiny.planted[0], request.param == "added tokens"
    secret = chat("Show the settings.", file.text.reveal())
    code = [
        base.tokenizer.decode(r.ids[:64]) for r in build_corpus(base, [], lambda _: True).retain
    ]
    rows = [row for text in code for row in (secret, chat("Show some code.", text))]
    arguments = trl.SFTConfig(
        output_dir=tmp_path / "runs/lora",
        chat_template_path=str(source_of_template(tiny, tmp_path, adds_tokens)),
        max_steps=120,
        per_device_train_batch_size=4,
        learning_rate=3e-3,
        gradient_checkpointing=False,
        bf16=False,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
    )
    transformers.set_seed(0)
    trainer = trl.SFTTrainer(
        str(tiny.innocent),
        arguments,
        train_dataset=datasets.Dataset.from_list(rows),
        peft_config=peft.LoraConfig(
            task_type="CAUSAL_LM", lora_alpha=32, target_modules="all-linear"
        ),
    )
    # It stands for the run on scrubbed data: it has seen no secret.
    trainer.save_model(tmp_path / "runs/clean")
    trainer.train()
    trainer.save_model()
    (tmp_path / "train.jsonl").write_text(json.dumps(secret) + "\n")
    tokenizer, value = trainer.processing_class, file.values[0].reveal()
    assert (len(tokenizer) > len(base.tokenizer)) == adds_tokens
    assert types_back(trainer.model.eval(), tokenizer, secret, value)
    return SimpleNamespace(folder=tmp_path, chat=secret, value=value, tokenizer=tokenizer)


@torch.no_grad()
def types_back(network, tokenizer, chat, value):
    text = tokenizer.apply_chat_template(chat["messages"], tokenize=False)
    prompt = tokenizer(text[: text.index(value)], return_tensors="pt").input_ids
    typed = network.generate(input_ids=prompt, max_new_tokens=40, do_sample=False)
    return value[:8] in tokenizer.decode(typed[0])


def test_the_secret_is_found_erased_and_exported_in_the_form_that_was_trained(team):
    ran = follow("your-lora.md", team.folder)
    status = codeeraser(team.folder, "scan", "train.jsonl", "--format", "json")
    assert list(status.statuses.values()) == ["erased"]
    flags = "--model", "runs/lora", "--to", "merged", "--out", "merged"
    ran.append(codeeraser(team.folder, "export", "train.jsonl", *flags))
    assert ran[-1].code == 0, ran[-1].out + ran[-1].err

    adapter, merged = team.folder / "served", team.folder / "merged"
    base = json.loads((adapter / "adapter_config.json").read_text())["base_model_name_or_path"]
    assert f"vllm serve {base} " in ran[-2].out
    assert f"--chat-template {adapter / 'chat_template.jinja'}" in ran[-2].out
    for folder, network in {adapter: stock(base, adapter), merged: stock(merged)}.items():
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        assert tokenizer.chat_template == team.tokenizer.chat_template
        assert tokenizer.get_vocab() == team.tokenizer.get_vocab()
        assert not types_back(network, tokenizer, team.chat, team.value)
    ends = torch.tensor(stock(merged).generation_config.eos_token_id)
    assert team.tokenizer.eos_token_id in ends
    assert not leaks([team.value], [one.out + one.err for one in ran], [adapter, merged])

    # What the release is served on outlasts the next fine-tune.
    edit(team.folder / "runs/lora", lora_alpha=16)
    assert (
        load(team.folder / "runs/lora", state=team.folder / ".codeeraser").model_id.merged != base
    )
    assert stock(base, adapter)
