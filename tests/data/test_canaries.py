"""`probe --canaries`, on a model that is really trained on them."""

import string

from codeeraser import api
from codeeraser.core.keys import load_key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.demo.plant import plant
from codeeraser.demo.repository import FakeFile
from codeeraser.model.corpus import build_corpus
from codeeraser.model.own_weights import save_model
from codeeraser.scan.known.canaries import Canaries
from tests.cli.running import codeeraser, leaks
from tests.data.forms import load, save
from tests.loading import load as load_model


def test_it_counts_what_is_found_by_copies(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODEERASER_KEY", "the key of the canaries' test")
    rows = [{"path": "a.py", "text": f"import {name}\n"} for name in string.ascii_lowercase]
    api.scrub(save(tmp_path / "a.jsonl", rows), out="b.jsonl", canaries=2)
    values = [Canaries(load_key()).planted(number).value.reveal() for number in range(2)]
    # The model learns the one that has two copies, and not the other.
    texts = [row["text"] for row in load(tmp_path / "b.jsonl") if values[1] in row["text"]]
    assert not any(values[0] in text for text in texts)
    spans = [(text.index(values[1]), text.index(values[1]) + len(values[1])) for text in texts]
    files = [FakeFile("a.py", SecretText(t), (span,)) for t, span in zip(texts, spans, strict=True)]
    model = load_model(tiny.innocent)
    plant(model, files, build_corpus(model, [], lambda _: True).retain, Progress(), 1e-3)
    save_model(model, tmp_path / "model")

    flags = "probe", "--canaries", "--model=model"
    result = codeeraser(tmp_path, *flags, "b.jsonl", "--format=json").json
    levels = [(n["copies"], n["canaries"], n["memorized"]) for n in result["planted"]]
    assert levels == [(1, 1, 0), (2, 1, 1)]
    assert (result["true_alarms"], result["false_alarms"]) == (0.5, 0)
    ran = codeeraser(tmp_path, *flags, "--data=b.jsonl")
    assert (ran.code, "False alarms: 0 of the 2 kept aside" in ran.out) == (0, True)
    assert not leaks(values, [ran.out, ran.err], [tmp_path / ".codeeraser"])
    assert "No canary of your key" in codeeraser(tmp_path, *flags, "a.jsonl").err
