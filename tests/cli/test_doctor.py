import json
import re
import shutil

from codeeraser.core import extras
from codeeraser.model.devices import hardware
from tests.cli.running import codeeraser
from tests.model.test_hub import MAIN, NAME, cache  # noqa: F401
from tests.model.test_placement import DENSE
from tests.serving.scripted import reciting, scripted


def test_a_model_that_is_here_is_timed_and_nothing_is_recorded(tiny, tmp_path):
    ran = codeeraser(tmp_path, "doctor", "--model", tiny.model)
    assert ran.code == 0, ran.out + ran.err
    for expected in (
        r"libraries +torch \d",
        r"model +.*: llama, 426,624 parameters",
        r"weights +2 MB in float32, on cpu",
        r"llama\.cpp: --to gguf or --to merged\n +Ollama: --to ollama or",
        r"fast path +taken",
        r"time +probe: about [\d.]+ s for each place.*\n +erase: about",
    ):
        assert re.search(expected, ran.out)
    assert not list(tmp_path.iterdir())


def test_memory_is_planned_without_the_weights(cache, tmp_path, monkeypatch):  # noqa: F811
    snapshot = cache / "models--team--coder/snapshots" / MAIN
    (snapshot / "model.safetensors").unlink()
    (snapshot / "config.json").write_text(json.dumps(DENSE | {"model_type": "qwen2"}))
    doctor = "doctor", "--model", NAME, "--dtype", "bfloat16"
    monkeypatch.setattr(hardware, "free_memory", lambda *_: 10**10)
    too_large = codeeraser(tmp_path, *doctor)
    assert too_large.code == 2
    assert "PROBLEM: The model's weights need 15.2 GB" in too_large.out
    assert "--quantize nf4, which needs 5.9 GB" in too_large.out
    monkeypatch.setattr(hardware, "free_memory", lambda *_: 16 * 10**9)
    ran = codeeraser(tmp_path, *doctor, "--quantize", "nf4")
    assert "probe: about 7.9 GB\n" in ran.out
    assert (ran.code, "the weights are not here" in ran.out) == (0, True)
    monkeypatch.setattr(hardware, "free_memory", lambda *_: 8 * 10**9)
    ran = codeeraser(tmp_path, *doctor, "--quantize", "nf4")
    assert re.search(r"PROBLEM: erase: about \d\d\.\d GB, .* only 8.0 GB is free", ran.out)
    assert ran.code == 2


def test_a_server_is_tried_whatever_is_wrong_with_the_model(tiny, tmp_path):
    shutil.copy(tiny.model / "tokenizer.json", tmp_path)
    with scripted(reciting()) as server:
        ran = codeeraser(tmp_path, "doctor", "--model", ".", "--endpoint", server.url)
    assert (ran.code, "has no config.json" in ran.out) == (2, True)
    assert f"coder at {server.url}/v1 completes code" in ran.out
    with scripted(reciting(), controls={}) as server:
        ran = codeeraser(tmp_path, "doctor", "--endpoint", server.url)
    assert (ran.code, "does not continue ordinary code" in ran.out) == (2, True)


def test_the_scanner_alone_is_no_problem_until_a_model_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    ran = codeeraser(tmp_path, "doctor")
    assert (ran.code, "`ml` extra is not installed" in ran.out) == (0, True)
    ran = codeeraser(tmp_path, "doctor", "--model", NAME)
    assert (ran.code, "pip install" in ran.out) == (2, True)
