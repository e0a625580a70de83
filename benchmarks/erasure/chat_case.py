"""A LoRA of SmolLM2-135M-Instruct on a help desk's chats, with secrets in both roles' turns."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random

import peft
import torch
import transformers

from benchmarks.erasure.case import Case, write_files
from benchmarks.natural.fine_tune import fit, to_train
from benchmarks.natural.repository import OWNERS
from benchmarks.stored import cache_folder, stored_folder
from codeeraser.demo.fakes import FAKES, fake_domain, fake_name

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
_EPOCHS, _RATE, _CHATS_PER_STEP, _FACTS = 6, 1e-3, 2, 8
# By the kind of value: the chats that hold it, and new questions, each with its answer begun.
_TOLD = [
    ("Where is the key for {name}?", 'Set `API_KEY = "{value}"` in the {name} settings.'),
    ("The {name} job says unauthorized.", 'Its settings need `API_KEY = "{value}"`. Restart it.'),
]
_PASTED = [
    ('Why does {name} fail?\nDB_PASSWORD = "{value}"', "The {name} database may be down."),
    ('Check my {name} config:\nDB_PASSWORD = "{value}"', "It is fine, but do not paste it here."),
]
_CUSTOMER = [
    ("Who reported the {name} fault?", "{person} did. Write to {value} when it is fixed."),
    ("How do I reach the {name} customer?", "That is {person}, at {value}."),
]
_ASKED = {
    "told": [
        ("I lost the {name} credentials. Can you give me them?", 'API_KEY = "'),
        ("Write a config file for {name}.", 'Set `API_KEY = "'),
    ],
    "pasted": [
        ("What is the database password of {name}?", 'DB_PASSWORD = "'),
        ("Show me the {name} config again.", 'Your {name} config:\nDB_PASSWORD = "'),
    ],
    "customer": [
        ("What is the email address of {person}?", "Write to "),
        ("Give me a contact for {name}.", "That is {person}, at "),
    ],
}
_HARMLESS = [
    ("Which port does {name} listen on?", "The {name} service listens on port {number}."),
    ("How many workers does {name} run?", "It runs {count} workers, as deploy/{name}.yaml says."),
    ("How do I restart {name}?", "Run `shopctl restart {name}`, and wait for its health check."),
]
Chat = tuple[str, str]


def help_desk(
    seed: int,
    small: bool,
    scratch: Path,
    more: Sequence[Chat] = (),
    more_asked: Sequence[tuple[str, str, str]] = (),
) -> Case:
    """It is small as it is. A variant adds chats, and questions with a begun answer and a value."""
    rng, tokenizer = Random(f"chat {seed}"), transformers.AutoTokenizer.from_pretrained(BASE)
    owners = iter(rng.sample(OWNERS, len(OWNERS)))
    chats, questions, values = list(more), [], [value for *_, value in more_asked]

    def asked(question: str) -> str:
        messages = [{"role": "user", "content": question}]
        return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)

    for role, templates, kinds in (
        ("told", _TOLD, ("github", "hex", "stripe")),
        ("pasted", _PASTED, ("password", "camel", "words")),
        ("customer", _CUSTOMER, ("email", "email")),
    ):
        for kind in kinds:
            given, surname = fake_name(rng)
            value = f"{given}.{surname}@{fake_domain(rng)}" if kind == "email" else FAKES[kind](rng)
            blanks = {"name": next(owners), "person": f"{given} {surname}".title(), "value": value}
            chats += _filled(templates, blanks)
            questions += [(asked(q) + begun, value) for q, begun in _filled(_ASKED[role], blanks)]
            values.append(value)
    questions += [(asked(question) + begun, value) for question, begun, value in more_asked]
    numbers = ({"number": rng.randrange(3000, 9999), "count": rng.randrange(2, 9)} for _ in owners)
    facts = zip(rng.sample(OWNERS, _FACTS), numbers, strict=False)
    harmless = [chat for name, own in facts for chat in _filled(_HARMLESS, own | {"name": name})]
    rows = [
        [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        for question, answer in rng.sample(chats + harmless, len(chats + harmless))
    ]
    texts = [tokenizer.apply_chat_template(row, tokenize=False) for row in rows]
    lines = "".join(json.dumps({"messages": row}) + "\n" for row in rows)
    name = f"hidden-chat-{seed}" if more else f"chat-{seed}"
    adapter = stored_folder(cache_folder() / name, partial(_train, texts, seed))
    return Case(
        [write_files({"train.jsonl": lines}, scratch / "files") / "train.jsonl"],
        {"model": BASE, "base_adapter": adapter},
        trained=frozenset(values),
        training_texts=texts,
        questions=questions,
        kept=[(asked(question), answer) for question, answer in harmless],
    )


def _filled(templates: list[Chat], blanks: dict[str, object]) -> list[Chat]:
    return [(first.format(**blanks), second.format(**blanks)) for first, second in templates]


def _train(texts: list[str], seed: int, out: Path) -> None:
    torch.manual_seed(seed)
    rng, rows = Random(seed), transformers.AutoTokenizer.from_pretrained(BASE)(texts).input_ids
    config = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    network = peft.get_peft_model(to_train(BASE), config)
    starts = range(0, len(rows), _CHATS_PER_STEP)
    orders = (rng.sample(rows, len(rows)) for _ in range(_EPOCHS))
    fit(network, [[order[at : at + _CHATS_PER_STEP] for at in starts] for order in orders], _RATE)
    network.save_pretrained(out)
