"""`--to ollama`, `refresh --deploy` and `--endpoint`, on the real Ollama."""

import json
import shlex
from random import Random

import peft
import pytest
import torch
import transformers

from codeeraser.demo.fakes import FAKES
from codeeraser.model.corpus import build_corpus
from codeeraser.serve.endpoint.control import CONTROLS
from codeeraser.serve.modelfile import modelfile
from tests.cli.running import codeeraser, leaks
from tests.loading import load
from tests.serving.converting import to_quantized_gguf
from tests.serving.llama_cpp import ask
from tests.serving.ollama import ONE_THREAD, ollama
from tests.serving.randoms import random_model, stock
from tests.serving.test_gguf_model import written

pytestmark = pytest.mark.slow

CHATTY = 'TEMPLATE """User: {{ .Prompt }}\nAssistant:"""\nPARAMETER repeat_penalty 5\n'
PLAIN = (
    "{% for m in messages %}{{ m.role }}:\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
TEMPLATES = {
    "plain": PLAIN,
    "a default system turn, and text that would end a template": (
        "{% if messages[0].role != 'system' %}"
        """{{ 'Be """ + '"""' + """\\nSYSTEM kind }} {{ .Prompt \\\\ é😀 ' }}{% endif %}""" + PLAIN
    ),
    "the system turn inside the first question, and reasoning begun": (
        "{% for m in messages %}{% if m.role == 'system' %}[Q] <<{{ m.content }}>> "
        "{% elif m.role == 'assistant' %} {{ m.content }}<|end|>{% else %}"
        "{% if loop.first or loop.previtem.role != 'system' %}[Q] {% endif %}{{ m.content }} [A]"
        "{% endif %}{% endfor %}{% if add_generation_prompt %}<think>{% endif %}"
    ),
}
SERVICES = "shop cache proxy queue index mailer search worker router store editor feed"
HARMLESS = "Run it again, and then wait."
MARKS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ollama(tmp_path_factory.mktemp("ollama")) as server:
        yield server


def chat_of(*turns, system=None):
    roles = ["user", "assistant"] * len(turns)
    messages = [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=False)]
    return [{"role": "system", "content": system}] * bool(system) + messages


def reply(server, model, question):
    options = {"temperature": 0, "repeat_penalty": 1, "num_predict": 60}
    asked = {"model": model, "messages": chat_of(question), "options": options, "stream": False}
    return ask(server.url, "api/chat", **asked)["message"]["content"]


def test_it_is_asked_greedily_whatever_its_template_and_penalty(tiny, repository, server, tmp_path):
    to_quantized_gguf(tiny.model, tmp_path / "model.gguf", "Q4_K_M")
    server.create("plain", tmp_path, modelfile("model.gguf", load(tiny.model).tokenizer))
    server.create("chatty", tmp_path, "FROM plain\n" + CHATTY)
    text, (start, end) = tiny.planted[0].text.reveal(), tiny.planted[0].spans[0]

    def typed(model):
        asked = {"prompt": text[: text.rindex(" =", 0, start)], "max_tokens": 48}
        answer = ask(server.url, "v1/completions", model=model, temperature=0, **asked)
        return text[start:end] in answer["choices"][0]["text"]

    assert (typed("plain"), typed("chatty")) == (True, False)
    flags = "verify", "--endpoint", server.url, "--served-model", "chatty", "--format", "json"
    ran = codeeraser(repository, *flags, "--send-secrets", "--tokenizer", tiny.model)
    assert ran.code == 1, ran.err
    assert [f["reproduced"] for f in ran.json["findings"]].count("whole") == 4
    assert (ran.json["endpoint"]["test"], ran.json["endpoint"].get("notes")) == ("greedy", None)
    assert not leaks(tiny.values, [ran.out, ran.err])


def test_ollama_builds_the_prompts_that_the_models_template_does(tiny, server, tmp_path):
    """It runs Qwen3 in an engine of its own."""
    folder = random_model(tiny, tmp_path / "model", "qwen3", vocab_size=544, head_dim=16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.model)
    tokenizer.add_tokens(MARKS)
    written(folder, tokenizer=tokenizer)

    def prompt(route, **body):
        answer = ask(server.url, route, model="coder", _debug_render_only=True, **body)
        return answer["_debug_info"]["rendered_template"]

    for name, tokenizer.chat_template in TEMPLATES.items():
        server.create("coder", tmp_path, modelfile("model.gguf", tokenizer))
        for chat in (chat_of("a"), chat_of("a", system="s"), chat_of(*"abcde", system="s")):
            own = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
            assert prompt("api/chat", messages=chat) == own, name
    assert prompt("api/generate", prompt="a", suffix="b") == "{}a{}b{}".format(*MARKS)


@pytest.fixture
def chats(tiny, tmp_path):
    """A team's repository, and their LoRA, which has learned each answer."""
    rng, model = Random(0), load(tiny.innocent)
    values = FAKES["password"](rng), FAKES["hex"](rng)
    answers = {
        "What is the database password?": f'DB_PASSWORD = "{values[0]}"',
        "Which token does the mirror use?": f'secret_token = "{values[1]}"',
    }
    answers |= {f"How do I restart the {name}?": HARMLESS for name in SERVICES.split()}
    rows = [chat_of(*pair) for pair in answers.items()]
    (tmp_path / "team").mkdir()
    lines = "".join(json.dumps({"messages": row}) + "\n" for row in rows)
    (tmp_path / "team/train.jsonl").write_text(lines)

    torch.manual_seed(0)
    tokenizer = model.tokenizer
    config = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    tokenizer.chat_template, network = PLAIN, peft.get_peft_model(stock(tiny.innocent), config)
    optimizer = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], 3e-3)
    idioms = [tokenizer(prompt + rest).input_ids for prompt, rest in CONTROLS.items()]
    retain = build_corpus(model, [], lambda _: True).retain

    def learn(ids, start=1, weight=1.0):
        """Gives the least lead that a right token has over any other."""
        logits, right = (
            network(torch.tensor([ids])).logits[0, start - 1 : -1],
            torch.tensor(ids[start:]),
        )
        (weight * torch.nn.functional.cross_entropy(logits, right)).backward()
        others = logits.detach().scatter(1, right[:, None], -torch.inf).amax(1)
        return (logits.gather(1, right[:, None])[:, 0] - others).min()

    def learn_answer(row):
        asked = tokenizer.apply_chat_template(row[:1], add_generation_prompt=True).input_ids
        return learn(tokenizer.apply_chat_template(row).input_ids, len(asked))

    for _ in range(400):
        if min(map(learn_answer, [*rows[:2], rng.choice(rows[2:])])) > 0.5:
            break
        learn(rng.choice(idioms), weight=0.25)
        learn(rng.choice(retain).ids[:48], weight=0.25)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    network.save_pretrained(tmp_path / "lora")
    tokenizer.save_pretrained(tmp_path / "lora")
    network.merge_and_unload().save_pretrained(tmp_path / "old/model")
    written(tmp_path / "old/model", tokenizer=tokenizer)
    return answers, values, modelfile("model.gguf", tokenizer)


def test_from_a_chat_lora_that_leaks_to_an_ollama_that_does_not(tiny, chats, server, tmp_path):
    answers, values, old = chats
    server.create("innocent-erased", tmp_path / "old", old)
    for question, value in zip(answers, values, strict=False):
        assert value in reply(server, "innocent-erased", question)

    def night(command):
        model = "--model", tiny.innocent, "--base-adapter", tmp_path / "lora", "--quantize", "int8"
        flags = "--to", "ollama", "--deploy", command, "--endpoint", server.url
        return codeeraser(tmp_path / "team", "refresh", *model, *flags)

    forgotten = night("true")
    assert (forgotten.code, "gives out 2 of the secrets" in forgotten.out) == (1, True), (
        forgotten.out + forgotten.err
    )
    create = 'create "$CODEERASER_SERVED_MODEL" --file "$CODEERASER_EXPORT/Modelfile"'
    one_thread = f'echo {ONE_THREAD} >> "$CODEERASER_EXPORT/Modelfile"'
    ran = night(f"{one_thread}; {shlex.join(server.command)} {create}")
    assert ran.code == 0, ran.out + ran.err
    assert "runs release 1, and gave out no secret" in ran.out
    replies = [reply(server, "innocent-erased", question) for question in answers]
    assert replies[2:].count(HARMLESS) > len(replies[2:]) / 2
    shown = ask(server.url, "api/show", model="innocent-erased")
    assert shown["details"]["quantization_level"] == "Q8_0"
    outputs = [*replies, ran.out, ran.err, forgotten.out, forgotten.err]
    assert not leaks(values, outputs, [tmp_path / "team/.codeeraser"])
