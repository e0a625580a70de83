"""The tokenizer and the chat template that a trainer saves beside an adapter."""

import hashlib
import json
import shutil

import pytest
import transformers

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import adapter_hash, folder_signs
from codeeraser.model.adapters.attached import save_adapter, saved_adapter
from codeeraser.model.adapters.merge import write_merged
from tests.cli.running import codeeraser
from tests.loading import load
from tests.serving.randoms import random_adapter

BASES, OWN = "{{ messages[0].content }}", "user: {{ messages[0].content }}"


def put_template(folder, template, where):
    if where == "chat_template.jinja":
        (folder / where).write_text(template)
    else:
        config = json.loads((folder / where).read_text()) if (folder / where).exists() else {}
        named = [{"name": "default", "template": template}]
        (folder / where).write_text(json.dumps(config | {"chat_template": named}))


@pytest.fixture
def base(tiny, tmp_path):
    folder = shutil.copytree(tiny.model, tmp_path / "base")
    put_template(folder, BASES, "tokenizer_config.json")
    return folder


@pytest.fixture
def adapter(base, tmp_path):
    return random_adapter(base, tmp_path / "adapter")


@pytest.mark.parametrize("template", [None, BASES])
def test_without_a_template_of_its_own_an_adapter_keeps_the_identity_on_record(
    base, adapter, template
):
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(adapter)
    model = load(base, base_adapter=adapter)
    both = f"{load(base).model_id.weights} {adapter_hash(adapter)}"
    assert model.model_id.weights == hashlib.sha256(both.encode()).hexdigest()
    assert model.model_id.stamp == folder_signs(base)[0] + folder_signs(adapter)[0]
    assert model.tokenizer.chat_template == BASES


@pytest.mark.parametrize("where", ["chat_template.jinja", "tokenizer_config.json"])
def test_its_own_template_is_used_identifies_it_and_is_handed_on(base, adapter, tmp_path, where):
    before = load(base, base_adapter=adapter).model_id
    put_template(adapter, OWN, where)
    model = load(base, base_adapter=adapter)
    assert model.tokenizer.chat_template == OWN
    assert before.has_changed()
    assert model.model_id.weights != before.weights

    with saved_adapter(model, adapter) as adapted:
        save_adapter(adapted, tmp_path / "erased")
    write_merged(model, tmp_path / "erased", tmp_path / "merged")
    assert load(base, base_adapter=tmp_path / "erased").tokenizer.chat_template == OWN
    assert load(tmp_path / "merged").tokenizer.chat_template == OWN
    # llama.cpp's converter looks there first.
    assert BASES not in (tmp_path / "merged" / "tokenizer_config.json").read_text()

    put_template(adapter, OWN + "\n", where)
    assert model.model_id.has_changed()


def test_it_is_not_checked_under_the_template_of_the_base(base, adapter):
    put_template(adapter, OWN, "chat_template.jinja")
    with pytest.raises(CodeEraserError, match=r"another chat template .* --base-adapter"):
        saved_adapter(load(base), adapter).__enter__()


def test_a_template_that_links_to_a_file_elsewhere_is_not_handed_on(base, adapter, tmp_path):
    (tmp_path / "notes").write_text("mine")
    (adapter / "chat_template.jinja").symlink_to(tmp_path / "notes")
    with pytest.raises(CodeEraserError, match="links outside the model"):
        load(base, base_adapter=adapter)


def test_chats_without_a_template_are_said_to_be_read_as_plain_text(tiny, base, tmp_path):
    chats = [{"messages": [{"role": "user", "content": f.text.reveal()}]} for f in tiny.unplanted]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    for model, times in {tiny.model: 1, base: 0}.items():
        ran = codeeraser(tmp_path, "probe", "chats.jsonl", "--model", model)
        assert (ran.code, ran.err.count("read as plain text")) == (0, times)


def test_a_fine_tune_with_a_new_end_token_keeps_its_base_as_the_reference(tiny, base):
    transformers.AutoTokenizer.from_pretrained(base, eos_token="#").save_pretrained(base)
    assert load(base, reference=tiny.innocent).reference.name == str(tiny.innocent)
