from dataclasses import replace
from random import Random

import pytest
from tokenizers.processors import TemplateProcessing

from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import load_settings
from codeeraser.demo.fakes import FAKES
from codeeraser.inputs.gather import between_secrets
from codeeraser.jobs.run import open_run
from codeeraser.model.corpus import build_corpus, rows_of
from codeeraser.scan.data.sets import Item
from codeeraser.scan.engine import Scanner
from tests.loading import load


def module(number, extra=""):
    return "".join(f"def own_{number}_{i}(x):\n    return x + {i}  {extra}\n" for i in range(60))


def decoded(model, rows):
    return [model.tokenizer.decode(row.ids) for row in rows]


def test_own_code_comes_first_and_no_file_is_in_two_parts(memorizer):
    corpus = build_corpus(memorizer, [SecretText(module(n)) for n in range(20)], lambda _: True)
    every = corpus.retain, corpus.stopping.first(99), corpus.held_out.first(99)
    parts = [decoded(memorizer, rows) for rows in every]

    files = [{n for n in range(20) for text in part if f"own_{n}_" in text} for part in parts]
    assert all(files)
    assert sum(map(len, files)) == len(set().union(*files))
    assert "own_" in parts[0][0]
    assert "own_" not in parts[0][-1], "the standard library tops it up"
    assert all("own_" in text for text in decoded(memorizer, corpus.held_out.own))
    assert not any("def own_" in text for text in decoded(memorizer, corpus.held_out.library))


def test_own_code_is_all_the_lines_between_secrets():
    rng = Random(0)
    for _ in range(50):
        lines = [
            rng.choice([f"x = {n}", f'A = "{FAKES["github"](rng)}"; B = "{FAKES["gitlab"](rng)}"'])
            + rng.choice(["\n", "\r\n"])
            for n in range(rng.randint(1, 8))
        ]
        lines[-1] = rng.choice([lines[-1], lines[-1].rstrip()])
        document = Scanner().scan_text("".join(lines), "a.py")
        found = "".join(text.reveal() for text in between_secrets([document]))
        assert found == "".join(line for line in lines if line.startswith("x"))
        assert not list(between_secrets([replace(document, commit="earlier")]))


def test_a_copying_row_asks_only_for_what_stands_earlier_in_it(memorizer):
    corpus = build_corpus(memorizer, [], lambda _: True)
    rows = *corpus.copying, *corpus.stopping.copying, *corpus.held_out.copying
    assert len(set(rows)) == len(rows) > 100
    for row in (*corpus.copying, *corpus.held_out.copying):
        before = memorizer.tokenizer.decode(row.ids[: row.targets[0]])
        assert memorizer.tokenizer.decode(row.labels[:-1]) in before


def test_code_full_of_numbers_is_added_to_all_but_the_held_out_part(memorizer):
    plain, more = (build_corpus(memorizer, [], lambda _: True, with_numbers=n) for n in (0, 1))
    digits = [sum(map(str.isdigit, text)) for text in decoded(memorizer, more.retain)]
    assert (more.held_out, more.retain[:96]) == (plain.held_out, plain.retain)
    assert sum(digits[96:]) / 48 > 5 * sum(digits[:96]) / 96


def test_no_row_holds_a_secret_even_where_no_rule_finds_it(memorizer, tmp_path):
    password = FAKES["password"](Random(0))
    (tmp_path / "settings.py").write_text(f'DB_PASSWORD = "{password}"\n')
    for n in range(12):
        (tmp_path / f"m{n}.py").write_text(module(n, f"# was {password}" if n % 2 else ""))

    settings = load_settings(tmp_path)
    with open_run([tmp_path], settings, Progress(), with_code=True, model=memorizer) as run:
        corpus = run.corpus()

    rows = decoded(
        memorizer, [*corpus.retain, *corpus.stopping.first(99), *corpus.held_out.first(99)]
    )
    assert any("own_" in text for text in rows)
    assert not any(password[:8] in text for text in rows)


@pytest.mark.parametrize("template", ["$A", "<|end|> $A"])
@pytest.mark.parametrize("words", [2, 127, 128, 129, 255, 256, 400])
def test_rows_of_a_text_begin_as_prompts_do_and_predict_each_token_once(tiny, template, words):
    model, text = load(tiny.innocent), " a" * words
    model.tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        template, special_tokens=[("<|end|>", 0)]
    )
    ids, rows = model.tokenizer(text).input_ids, list(rows_of(model, [Item(1, SecretText(text))]))
    assert [label for row in rows for label in row.labels] == ids[1:]
    assert all((row.ids[0] == 0) == (template != "$A") and len(row.ids) <= 128 for row in rows)


def test_a_retain_set_is_judged_by_answers_that_training_does_not_see(memorizer):
    texts = [f"What is item {number}? It is {7 * number}" for number in range(50)]
    items = [Item(1, SecretText(text), ((text.index("It is"), len(text)),)) for text in texts]
    corpus = build_corpus(memorizer, [], lambda _: True).keeping(list(rows_of(memorizer, items)))
    trained, judged = corpus.retain_set, corpus.held_out.retain_set
    assert (len(trained), len(judged), len({*trained, *judged})) == (40, 10, 50)
    assert all(memorizer.tokenizer.decode(row.labels).strip().startswith("It is") for row in judged)
