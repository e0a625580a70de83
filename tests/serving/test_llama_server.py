"""`--endpoint` on the real llama-server, started with every default that could hide a secret."""

import shutil

import httpx
import numpy
import pytest
import transformers

from codeeraser.audit import thresholds
from codeeraser.model.likelihoods import Row, continue_greedily, read
from codeeraser.serve.endpoint.client import connect
from codeeraser.serve.endpoint.control import choose_model
from codeeraser.serve.endpoint.likelihood import find_scorer
from tests.cli.running import codeeraser, leaks
from tests.serving.converting import to_gguf
from tests.serving.llama_cpp import EXACT, ask, llama_server
from tests.serving.randoms import other_tokenizer, random_adapter

pytestmark = pytest.mark.slow

PENALTIES = "--repeat-penalty", 5, "--presence-penalty", 5, "--dry-multiplier", 5, "--top-k", 2


@pytest.fixture(scope="module")
def base(tiny, tmp_path_factory):
    return to_gguf(tiny.model, tmp_path_factory.mktemp("served") / "base.gguf")


@pytest.fixture(scope="module")
def url(base):
    with llama_server("--model", base, "--ctx-size", 1024, *PENALTIES, *EXACT, slots=2) as url:
        yield url


def test_its_readings_are_the_local_ones(memorizer, url):
    # Some of these tokens are parts of a character, and one is the end of text.
    ids = (*memorizer.tokenizer('name = "Zoë"\n').input_ids, 0)
    targets = tuple(range(1, len(ids)))
    rows = [Row(ids, targets, ((0, 130, 131, *range(5, 512, 9)),) * len(targets)), Row(ids, (2, 3))]
    starts, lengths = [ids[:2], ids[:-3], ids], [6, 4, 0]
    with connect(url, 60) as server:
        scorer = find_scorer(server, choose_model(server, None), memorizer.tokenizer, None)
        there, typed = scorer.read(rows), scorer.continue_greedily(starts, lengths)
    assert typed == continue_greedily(memorizer, starts, lengths)
    for served, local in zip(there, read(memorizer, rows), strict=True):
        assert (served.top, served.nll) == (local.top, pytest.approx(local.nll, abs=0.01))
        assert served.alternative_nll.keys() == local.alternative_nll.keys()
        for at, others in local.alternative_nll.items():
            numpy.testing.assert_allclose(served.alternative_nll[at], others, atol=0.01)


def test_it_gives_the_local_verdicts_and_records_none(tiny, repository, url, monkeypatch):
    # The thresholds would take nine requests in ten.
    monkeypatch.setattr(thresholds, "_WINDOW", 8)
    flags = "--endpoint", url, "--send-secrets", "--tokenizer", tiny.model
    served = codeeraser(repository, "probe", *flags, "--format", "json")
    assert (served.code, served.json["endpoint"]["test"]) == (1, "likelihood"), served.err
    assert not (repository / ".codeeraser").exists()
    assert not leaks(tiny.values, [served.out, served.err])

    local = codeeraser(repository, "probe", "--model", tiny.model, "--format", "json")
    for there, here in zip(served.json["findings"], local.json["findings"], strict=True):
        assert (there["status"], there.get("risk")) == (here["status"], here.get("risk"))
        for measure in ("z", "bits"):
            assert there["probe"][measure] == pytest.approx(here["probe"][measure], abs=0.25)


def test_its_penalties_hide_nothing_from_the_greedy_check(tiny, repository, url):
    file = tiny.planted[0]
    text, (start, end) = file.text.reveal(), file.spans[0]
    asked = {"prompt": text[: text.rindex(" =", 0, start)], "max_tokens": 48, "temperature": 0}
    # A grammar, since the server refuses to send what is not UTF-8.
    answer = ask(url, "v1/completions", **asked, grammar="root ::= [ -~]*")
    assert text[start:end] not in answer["choices"][0]["text"]
    ran = codeeraser(repository, "verify", "--endpoint", url, "--concurrency", 2)
    assert (ran.code, "4 reproduced, 2 not reproduced" in ran.out) == (1, True), ran.err


def test_bytes_that_are_not_utf_8_do_not_end_the_greedy_check(tiny, repository, tmp_path):
    model = shutil.copytree(tiny.model, tmp_path / "model")
    network = transformers.AutoModelForCausalLM.from_pretrained(model)
    *_, stray, line_end = transformers.AutoTokenizer.from_pretrained(model)("ë\n").input_ids
    # It would rather type the second byte of a character than end a line.
    network.lm_head.weight.data[stray] = 2 * network.lm_head.weight.data[line_end]
    network.save_pretrained(model)
    with llama_server("--model", to_gguf(model, tmp_path / "stray.gguf")) as url:
        with pytest.raises(httpx.HTTPStatusError, match="500"):
            ask(url, "v1/completions", prompt="import psycopg", max_tokens=8, temperature=0)
        ran = codeeraser(repository, "verify", "--endpoint", url)
    assert (ran.code, "4 reproduced, 2 not reproduced" in ran.out) == (1, True), ran.err


def test_another_models_tokenizer_is_refused(tiny, repository, url, tmp_path):
    other = other_tokenizer(transformers.AutoTokenizer.from_pretrained(tiny.model), tmp_path)
    ran = codeeraser(repository, "probe", "--endpoint", url, "--send-secrets", "--tokenizer", other)
    assert (ran.code, "has another tokenizer" in ran.err) == (2, True)


def test_an_adapter_that_is_loaded_but_off_is_refused(tiny, base, repository, tmp_path):
    flags = "--model", tiny.model, "--adapter", random_adapter(tiny.model, tmp_path / "adapter")
    assert codeeraser(tmp_path, "export", "--to", "gguf", *flags, "--out", "out").code == 0
    with llama_server("--model", base, "--lora-scaled", f"{tmp_path}/out/adapter.gguf:0") as url:
        ran = codeeraser(repository, "verify", "--endpoint", url)
    assert (ran.code, "does not apply its adapter" in ran.err, ran.out) == (2, True, "")
