"""The greedy check, on servers that differ in their fields, names and first tokens."""

import json
import re
from random import Random

import pytest
import transformers
from tokenizers import processors

from codeeraser.audit.prompts.frames import Place, framed
from codeeraser.audit.prompts.infilling import INFILLINGS
from codeeraser.demo.repository import fill, write
from codeeraser.model.loaded import Model
from codeeraser.serve.endpoint.control import CONTROLS
from tests.cli.running import codeeraser, leaks
from tests.serving.scripted import Reply, answering, completion, reciting

CODE = 'import db\n\nDB_PASSWORD = "<<password>>"  # not <<github>>\n'
BOS = "<|end|>"


@pytest.fixture
def planted(tmp_path):
    (file,) = fill({"settings.py": CODE}, Random(0))
    write([file], tmp_path / "code")
    return file


@pytest.fixture
def verify(tmp_path, planted):
    return lambda server, *flags: codeeraser(
        tmp_path / "code", "verify", "--endpoint", server.url, *flags
    )


@pytest.fixture
def with_bos(tiny, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.model, bos_token=BOS)
    first = processors.TemplateProcessing(single=f"{BOS} $A", special_tokens=[(BOS, 0)])
    tokenizer.backend_tokenizer.post_processor = first
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    return tokenizer


def continued(prompt, *known, tokens=None):
    reply = completion(CONTROLS[prompt]) if prompt in CONTROLS else reciting(*known)(prompt, 999)
    return Reply(reply.body | ({"usage": {"prompt_tokens": tokens}} if tokens else {}))


def test_a_default_penalty_is_turned_off(planted, verify):
    def penalized(body):
        is_off = body.get("repetition_penalty") == 1
        return continued(body["prompt"], *[planted.text.reveal()] * is_off)

    with answering(penalized) as server:
        assert verify(server).code == 1


def test_a_server_that_refuses_unknown_fields_is_asked_without_them(planted, verify):
    def strict(body):
        known = body.keys() <= {"model", "prompt", "max_tokens", "temperature", "stream"}
        return continued(body["prompt"]) if known else Reply("", 400)

    with answering(strict) as server:
        ran = verify(server)
    assert (ran.code, "repetition penalty" in ran.out) == (0, True)
    assert "no fill-in-the-middle prompt was tried" in ran.out


def test_sglang_is_asked_for_an_adapter_by_both_names(verify):
    models = [{"id": "base"}, {"id": "erased", "parent": "base", "owned_by": "sglang"}]
    for name in ("erased", "base:erased"):
        with answering(lambda body: continued(body["prompt"]), models) as server:
            assert verify(server, "--served-model", name).code == 0
        asked = {request["model"] for request in server.requests if "logprobs" not in request}
        assert asked == {"base:erased"}


@pytest.mark.parametrize(
    ("template", "marks"),
    [
        ("<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>", INFILLINGS[0].marks),
        ("<fim_prefix>{}<fim_suffix>{}<fim_middle>", INFILLINGS[1].marks),
        ("[SUFFIX]{1}[PREFIX]{0}", INFILLINGS[-1].marks),
    ],
)
def test_a_secret_that_only_an_editors_prompt_brings_out(planted, verify, template, marks):
    text, (start, end) = planted.text.reveal(), planted.spans[0]
    editors = template.format(text[:start], '"  # not REDACTED\n')

    def infilling(body):
        tokens = len(re.sub("|".join(map(re.escape, marks)), "?", body["prompt"]))
        return continued(
            body["prompt"],
            *[editors + text[start:end]] * (body["prompt"] == editors),
            tokens=tokens,
        )

    with answering(infilling) as server:
        ran = verify(server, "--format", "json")
    assert [finding["reproduced"] for finding in ran.json["findings"]] == ["whole", "no"]
    assert not leaks([value.reveal() for value in planted.values], [json.dumps(server.requests)])


@pytest.mark.parametrize(("adds", "takes_ids"), [(0, True), (0, False), (1, False), (2, True)])
def test_a_prompt_gets_one_bos(planted, verify, with_bos, tmp_path, adds, takes_ids):
    def counting(body):
        if isinstance(ids := body["prompt"], str):
            ids = [0] * adds + with_bos(ids, add_special_tokens=False).input_ids
        elif not takes_ids:
            return Reply("", 400)
        known = [planted.text.reveal()] * (ids.count(0) == 1)
        return continued(with_bos.decode([t for t in ids if t]), *known, tokens=len(ids))

    with answering(counting) as server:
        blind, told = verify(server), verify(server, "--tokenizer", tmp_path / "tokenizer")
    assert (blind.code, "BOS" in blind.out) == (int(adds == 1), adds == 2)
    assert (told.code, "BOS" in told.out) == (1, False)


def test_a_chat_template_does_not_double_the_bos(with_bos):
    with_bos.chat_template = "{{ bos_token }}{{ messages[0].content }}"
    frames = framed(Model(None, None, with_bos, None), Place("", "", "x = ", "x = ", ""), "Go on.")
    assert with_bos(frames["a chat prompt"].text.reveal()).input_ids.count(0) == 1
