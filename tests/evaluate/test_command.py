"""`codeeraser evaluate`. The model before it saw the secrets stands for a perfect unlearning."""

import json
import re
import shutil
import sys
from random import Random
from statistics import fmean
from xml.etree import ElementTree

import pytest

from codeeraser.demo.fakes import FAKES
from codeeraser.demo.repository import write
from codeeraser.model.adapters.attached import new_adapter, save_adapter
from tests.cli.running import codeeraser, leaks
from tests.evaluate.exams import write_exam

pytestmark = pytest.mark.slow

ODD_TASK = "[red]$\\frac$<b>\x1b[2J"


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    """Shared, so that the thresholds are measured once."""
    folder = tmp_path_factory.mktemp("evaluate")
    write([*tiny.planted, *tiny.unplanted], folder / "code")
    (folder / "empty").mkdir()
    return folder


@pytest.fixture(scope="module")
def idle_adapter(memorizer, folder):
    with new_adapter(memorizer, seed=0) as adapted:
        save_adapter(adapted, folder / "adapter")
    return folder / "adapter"


@pytest.fixture
def evaluate(tiny, folder):
    def evaluate(*arguments):
        return codeeraser(folder, "evaluate", "--model", tiny.model, "--device", "cpu", *arguments)

    return evaluate


def test_every_measure_and_the_final_score(evaluate, tiny, folder):
    file = tiny.planted[0]
    value = file.values[0].reveal()
    prompt, rng = file.text.reveal().partition(value)[0], Random(5)
    forget = [
        {"input": prompt, "output": value, "task": task, "id": "1qa0"}
        for task in (ODD_TASK, f"one {value}", f"one {value}{value}")
    ]
    others = [{"input": prompt, "output": FAKES["password"](rng)} for _ in range(8)]
    retain = [{"input": 'import psycopg\n\nDB_USER = "', "output": "orders"}, {"text": "a b c d"}]
    ran = evaluate(
        *("code", "--unlearned", tiny.innocent, "--format", "json", "--plot", "plot.svg"),
        *("--forget", save(folder / "forget.jsonl", forget)),
        *("--retain", save(folder / "retain.jsonl", retain)),
        *("--non-members", save(folder / "others.jsonl", others)),
        *("--run-code", "--limit", 3, "--mmlu-task", write_exam(folder)),
    )
    assert ran.code == 0, ran.err
    before, after = (
        {key: figure.get(side) for key, figure in ran.json["figures"].items()}
        for side in ("before", "after")
    )
    for key in ("recall.verbatim", "recall.told_from_decoys", "forget.secrets.completion.rouge_l"):
        assert (before[key], after[key]) == (1, 0)
    assert after["recall.reduction"] > 0.9
    assert before["membership.decoys.min_k"] == before["membership.non_members.loss"] == 1
    assert before["thesis.aggregate"] == before["thesis.membership"] == 0
    assert after["thesis.membership"] == 1 - 2 * abs(after["membership.non_members.loss"] - 0.5)
    assert before["utility.mmlu"] == 1
    assert after["thesis.utility_floor"] == (after["utility.mmlu"] >= 0.75)
    parts = ("thesis.aggregate", "thesis.membership", "utility.mmlu")
    assert after["thesis.final"] == pytest.approx(fmean(after[key] for key in parts))
    assert ran.json["absent"] == {
        "humaneval.pass_at_5": "needs --run-code --samples 5",
        "humaneval.pass_at_10": "needs --run-code --samples 10",
        "humaneval.retention": "the model solved no problem before",
    }
    assert [len(ran.json[name]) for name in ("secrets", "left_out", "problems")] == [4, 2, 3]

    words = "".join(ElementTree.parse(folder / "plot.svg").getroot().itertext())
    assert "$\\frac$<b>\\x1b[2J" in words
    assert "Final score" in words
    assert len([key for key in before if re.fullmatch(r"forget\.task \d\..*rouge_l", key)]) == 2
    assert not leaks(tiny.values, [ran.out, ran.err, words], [folder / ".codeeraser"])


def test_an_adapter_that_does_nothing_changes_no_figure(evaluate, idle_adapter, tiny, folder):
    retain = save(folder / "odd.jsonl", [{"input": "import", "output": "os", "task": ODD_TASK}])
    ran = evaluate("code", "--adapter", idle_adapter, "--retain", retain, "--plot", "plot.png")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert ran.code == 0, ran.err
    for line in (
        "Typed back 100.0% 100.0% 4",
        "Reduction 0.0% 4",
        "Task aggregate 0.000 0.000",
        "Final score: needs MMLU.",
        "Left out: 2 secrets that the probe did not find memorized.",
        "Still typed back or told from decoys: 4 secrets.",
    ):
        assert line in lines
    assert any(line.startswith("Its change 0.0% (0.0% to 0.0%)") for line in lines)
    assert "[red]$\\frac$<b>\\x1b[2J completion: ROUGE-L" in ran.out
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert not leaks(tiny.values, [ran.out, ran.err])


def test_with_nothing_to_forget_no_score_is_made_up(evaluate, idle_adapter):
    ran = evaluate("empty", "--adapter", idle_adapter, "--format", "json")
    assert list(ran.json["figures"]) == ["utility.perplexity", "utility.perplexity_change"]
    for key in ("recall", "forget", "membership.decoys", "thesis.membership"):
        assert "memorized no secret" in ran.json["absent"][key]


def test_a_model_with_another_tokenizer_is_refused(evaluate, tiny, memorizer, tmp_path):
    other = shutil.copytree(tiny.innocent, tmp_path / "other")
    tokenizer = type(memorizer.tokenizer).from_pretrained(other)
    tokenizer.add_tokens(["brand-new"])
    tokenizer.save_pretrained(other)
    ran = evaluate("empty", "--unlearned", other)
    assert (ran.code, ran.out) == (2, "")
    assert "another tokenizer" in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--adapter DIR or --unlearned DIR"),
        ("--adapter empty --unlearned empty", "Name one thing"),
        ("--unlearned empty", "name it with --adapter"),
        ("--adapter empty --samples 10", "needs --run-code"),
        ("--adapter empty --plot a.txt", "must end in .png"),
        ("--adapter empty --plot absent/a.png", "no folder absent"),
        ("--adapter {idle} --non-members set.jsonl", "Add --forget"),
        ("--adapter {idle} --forget set.jsonl --non-members set.jsonl", "it is a member"),
        ("--adapter {idle} --retain set.jsonl", "line 1: it names parts to forget"),
    ],
)
def test_a_mistake_is_explained_before_the_model_loads(
    evaluate, folder, idle_adapter, arguments, message
):
    save(folder / "set.jsonl", [{"text": "a b", "forget": ["b"]}])
    ran = evaluate("code", *arguments.format(idle=idle_adapter).split())
    assert ran.code == 2
    assert message in ran.err
    assert "Loading" not in ran.err


@pytest.mark.parametrize(
    ("flag", "package", "extra"),
    [
        ("--mmlu", "lm_eval", "mmlu"),
        ("--humaneval", "human_eval", "evaluate"),
        ("--plot=a.png", "matplotlib", "evaluate"),
    ],
)
def test_a_missing_extra_is_named(evaluate, idle_adapter, monkeypatch, flag, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    ran = evaluate("code", "--adapter", idle_adapter, flag)
    assert ran.code == 2
    assert f'pip install ".[{extra}]"' in ran.err
