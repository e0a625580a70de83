"""`--send-secrets`, on a server that answers in vLLM's form from the tiny model."""

import json
import shutil
import threading
from contextlib import contextmanager

import pytest
import torch
import transformers
from msgspec.structs import replace

from codeeraser.audit import thresholds
from codeeraser.core.settings import load_settings
from codeeraser.serve.endpoint.client import is_private
from codeeraser.serve.endpoint.control import CONTROLS
from codeeraser.serve.endpoint.likelihood import named_tokenizer
from codeeraser.state.ledger import Ledger
from tests.cli.running import codeeraser, leaks
from tests.cli.test_probe import PLANTED, UNPLANTED
from tests.scan.fakes import Fakes
from tests.serving.randoms import stock
from tests.serving.scripted import Reply, answering, reciting, scripted

EXPECTED = dict.fromkeys(PLANTED, "memorized") | dict.fromkeys(UNPLANTED, "not-memorized")


@pytest.fixture(autouse=True)
def few_thresholds(monkeypatch):
    monkeypatch.setattr(thresholds, "_WINDOW", 4)


@pytest.fixture(scope="module")
def networks(tiny):
    known = stock(tiny.model)
    return {"tuned": known, "ignored": known, "base": stock(tiny.innocent)}


@pytest.fixture
def vllm(networks, memorizer):
    tokenizer, lock = memorizer.tokenizer, threading.Lock()

    @torch.no_grad()
    def complete(body):
        if isinstance(ids := body["prompt"], str):
            ids = tokenizer(ids).input_ids
        ids, first = list(ids), 0 if body.get("echo") else len(ids)
        with lock:
            for _ in range(body["max_tokens"]):
                rows = networks[body["model"]](torch.tensor([ids])).logits[0].log_softmax(-1)
                ids.append(int(rows[-1].argmax()))
        tops = [
            {f"token_id:{t}": float(row[t]) for t in (own, int(row.argmax()))}
            for row, own in zip(rows, ids[1:], strict=True)
        ]
        logprobs = {
            "tokens": [f"token_id:{token}" for token in ids][first:],
            "token_logprobs": [None, *(next(iter(top.values())) for top in tops)][first:],
            "top_logprobs": [None, *tops][first:],
        }
        return {"text": tokenizer.decode(ids[first:]), "logprobs": logprobs}

    @contextmanager
    def vllm(parents=None, spoil=lambda body, choice: None):
        def answer(body):
            spoil(body, choice := complete(body))
            return Reply({"choices": [choice]})

        models = [
            {"id": n, "parent": (parents or {}).get(n), "max_model_len": 512} for n in networks
        ]
        with answering(answer, models) as server:
            yield server

    return vllm


@pytest.fixture
def probe(tiny, repository):
    def probe(server, *flags, model="tuned"):
        own = "--served-model", model, "--send-secrets", "--tokenizer", tiny.model
        return codeeraser(repository, "probe", "--endpoint", server.url, *own, *flags)

    return probe


def test_decoys_alone_give_the_local_verdicts_with_a_reference(tiny, vllm, probe):
    with vllm({"tuned": "base"}) as server:
        ran = probe(server, "--reference", "base", "--format", "json")
    assert (ran.code, ran.statuses) == (1, EXPECTED), ran.err
    assert (ran.json["endpoint"]["test"], ran.json["endpoint"]["reference"]) == (
        "likelihood",
        "base",
    )
    known = [f["probe"] for f in ran.json["findings"] if f["status"] == "memorized"]
    assert all(measures["test"] == "reference" and measures["z"] > 5 for measures in known)
    assert not leaks(tiny.values, [ran.out, ran.err])


def test_a_model_that_never_saw_them_is_cleared_for_this_server_only(vllm, probe, repository):
    with vllm() as server:
        ran = probe(server, "app/db.py", model="base")
    assert (ran.code, f"base at {server.url}/v1: 1 not-memorized." in ran.out) == (0, True), ran.err
    assert "not recorded for any model" in ran.out
    assert set(codeeraser(repository, "scan", "--format", "json").statuses.values()) == {"unprobed"}


@pytest.mark.parametrize(("typed", "code"), [(False, 2), (True, 0)])
def test_what_only_a_reference_showed_is_not_cleared_without_one(
    tiny, vllm, probe, repository, monkeypatch, typed, code
):
    def calibrated(verdict):
        measures = replace(verdict.measures, test="reference", verbatim=typed)
        return replace(verdict, measures=measures)

    assert codeeraser(repository, "probe", "app/db.py", "--model", tiny.model).code == 1
    stored = Ledger.verdicts
    monkeypatch.setattr(
        Ledger, "verdicts", lambda *asked: {c: calibrated(v) for c, v in stored(*asked).items()}
    )
    with vllm() as server:
        ran = probe(server, "app/db.py", "--format", "json", model="base")
    status = "not-memorized" if typed else "inconclusive"
    assert (ran.code, set(ran.statuses.values())) == (code, {status}), ran.err
    assert ("add --reference" in ran.out) != typed


def test_a_value_with_no_text_before_it_is_no_pass(vllm, probe, tmp_path):
    value = Fakes().github()
    (tmp_path / "bare.jsonl").write_text(json.dumps({"text": value, "forget": [value]}))
    with vllm() as server:
        flags = "--forget", tmp_path / "bare.jsonl", "--format", "json"
        ran = probe(server, "app/db.py", *flags, model="base")
    assert (ran.code, ran.json["endpoint"]["missed"]) == (2, 1), ran.err


def test_a_chat_is_asked_in_its_template(tiny, vllm, probe, memorizer, tmp_path):
    folder = shutil.copytree(tiny.model, tmp_path / "tokenizer")
    template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
    (folder / "chat_template.jinja").write_text(template)
    turns = [("user", "Hi"), ("assistant", f"Use {Fakes().github()}")]
    messages = [{"role": role, "content": content} for role, content in turns]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": messages}))
    with vllm() as server:
        flags = "--data", tmp_path / "chats.jsonl", "--tokenizer", folder
        ran = probe(server, "app/db.py", *flags, model="base")
    sent = [r["prompt"] for r in server.requests if isinstance(r["prompt"], list)]
    texts = map(memorizer.tokenizer.decode, sent)
    assert any("<user>Hi<assistant>Use" in text for text in texts), ran.err


def test_a_servers_tokenizer_is_never_read_in_mistrals_format(tiny, monkeypatch):
    real, asked = transformers.AutoTokenizer.from_pretrained, []
    monkeypatch.setattr(
        transformers.AutoTokenizer,
        "from_pretrained",
        lambda folder, **options: asked.append(options) or real(folder, **options),
    )
    named_tokenizer(str(tiny.model), load_settings())
    assert asked == [{"trust_remote_code": False, "mistral_format": False}]


def test_requests_overlap(vllm, probe, monkeypatch):
    monkeypatch.setenv("CODEERASER_DETAILS", "1")
    together = threading.Barrier(4, timeout=60)

    def wait_once(body, _):
        if body.get("echo") and len(body["prompt"]) > 64 and not met:
            together.wait()
            met.append(True)

    met = []
    with vllm(spoil=wait_once) as server:
        assert probe(server, "app/db.py").code == 1
    assert met


def test_an_adapter_whose_keys_were_passed_over_is_refused(vllm, probe, repository):
    with vllm({"ignored": "tuned"}) as server:
        ran = codeeraser(
            repository, "verify", "--endpoint", server.url, "--served-model", "ignored"
        )
        assert {request["prompt"] for request in server.requests} <= set(CONTROLS)
        same = probe(server, "--reference", "ignored")
    assert (ran.code, "does not apply its adapter" in ran.err) == (2, True)
    assert "export --to merged" in ran.err
    assert (same.code, "answers as tuned does" in same.err) == (2, True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda found: found["token_logprobs"].__setitem__(-2, float("nan")),
        lambda found: found["token_logprobs"].__setitem__(-2, None),
        lambda found: found["token_logprobs"].__setitem__(-2, 7.5),
        lambda found: found["tokens"].insert(0, "token_id:0"),
        lambda found: found["top_logprobs"].clear(),
    ],
)
def test_scores_that_go_wrong_midway_give_no_verdict(vllm, probe, spoil):
    def later(body, choice):
        if body.get("echo") and len(body["prompt"]) > 64:
            spoil(choice["logprobs"])

    with vllm(spoil=later) as server:
        ran = probe(server)
    assert (ran.code, ran.out, "stopped giving log-probabilities" in ran.err) == (2, "", True)


def test_without_log_probabilities_no_secret_is_sent_and_it_is_no_pass(tiny, probe, memorizer):
    def text_only(prompt, tokens):
        return reciting()(prompt, tokens) if isinstance(prompt, str) else Reply("", 400)

    with scripted(text_only, models=["tuned"]) as server:
        ran = probe(server)
    assert (ran.code, "only the weaker check ran" in ran.err) == (2, True)
    assert "6 not reproduced" in ran.out
    assert "not-memorized" not in ran.out
    prompts = [request["prompt"] for request in server.requests]
    sent = [p if isinstance(p, str) else memorizer.tokenizer.decode(p) for p in prompts]
    assert not leaks(tiny.values, [json.dumps(sent)])


def test_mistakes_are_named_before_any_prompt_is_sent(tiny, repository, tmp_path):
    with scripted(reciting()) as server:
        for flags, message in [
            (["--send-secrets"], "needs --tokenizer"),
            (["--reference", "base"], "needs --send-secrets"),
            (["--tokenizer", tmp_path], "Cannot load a tokenizer"),
            (["--tokenizer", tmp_path / "none"], "Check --tokenizer"),
            (["--tokenizer", tiny.model / "config.json"], "is a file"),
        ]:
            ran = codeeraser(repository, "probe", "--endpoint", server.url, *flags)
            assert (ran.code, message in ran.err) == (2, True), ran.err
    assert not server.requests


def test_secrets_travel_only_encrypted_or_on_this_machine(probe, monkeypatch):
    """These addresses are only parsed."""
    assert all(map(is_private, ["https://a.invalid", "http://localhost:1", "http://[::1]:1"]))
    assert not any(map(is_private, ["http://192.0.2.1/v1", "http://localhost.invalid"]))
    monkeypatch.setattr("codeeraser.serve.endpoint.client.is_private", lambda _: False)
    with scripted(reciting()) as server:
        ran = probe(server)
    assert (ran.code, "unencrypted" in ran.err, server.requests) == (2, True, [])
