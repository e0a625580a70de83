"""What a secret is replaced with, and that nothing else is."""

import ast
import json
import re
import tomllib
from random import Random

import pytest
import yaml

from codeeraser import api
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.engine import Scanner
from codeeraser.scan.syntax.parsers import parse
from codeeraser.scan.text.filetypes import file_type
from codeeraser.scrub.replacements import decoy
from tests.data.forms import load, save
from tests.scan.fakes import Fakes, armour
from tests.scan.places import PLACES
from tests.scan.tokens import tokens

PLACEHOLDER = r"REDACTED_[A-Z0-9_]+"
CARD = "4" + "539578763621486"


def findings(text, name):
    return Scanner().scan_text(text, name).findings


def parses(text, name):
    tree = parse(text, file_type(name, text).grammar)
    return tree is not None and not tree.root_node.has_error


@pytest.mark.parametrize("decoys", [False, True])
def test_only_findings_change(tmp_path, monkeypatch, decoys):
    """In seeded rows of every known place, among ordinary and awkward text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODEERASER_KEY", "the seed of this test's decoys")
    rng, fakes, rows = Random(0), Fakes(), []
    fillers = ["", "\n", "\n\n# é 📚\r\n", "\n// \\ \u2028\n", "\n\t\n"]
    for name, place in rng.choices(PLACES, k=250):
        secrets = (place.replace("§", fakes.password()) for _ in range(rng.randint(1, 3)))
        rows.append(
            {"path": name, "text": rng.choice(fillers[1:]).join(secrets) + rng.choice(fillers)}
        )
    result = api.scrub(save(tmp_path / "a.jsonl", rows), out="b.jsonl", decoys=decoys)
    assert sum(result.replaced.values()) > len(rows)
    for given, made in zip(rows, load(tmp_path / "b.jsonl"), strict=True):
        text, name, found = given["text"], given["path"], findings(given["text"], given["path"])
        edges = [0, *(edge for finding in found for edge in finding.span), len(text)]
        rest = [re.escape(text[a:b]) for a, b in zip(edges[::2], edges[1::2], strict=True)]
        stand_ins = [f".{{{len(f.value.reveal())}}}" if decoys else PLACEHOLDER for f in found]
        expected = "".join(a + b for a, b in zip(rest, [*stand_ins, ""], strict=True))
        assert re.fullmatch(expected, made["text"], re.DOTALL), name
        assert not any(finding.value.reveal() in made["text"] for finding in found)
        assert made["path"] == name
        assert parses(made["text"], name) or not parses(text, name)
        assert decoys or not findings(made["text"], name)


@pytest.mark.parametrize("decoys", [False, True])
def test_code_that_parsed_still_parses(decoys):
    fakes = Fakes()
    lines = [armour("BEGIN"), *fakes.key_lines(), armour("END")]
    joined = "\n".join(f'    "{line}\\n"' for line in lines)
    mixed = "\n".join(f"    {line + chr(10)!r}" for line in lines[:3]) + joined.split("\n", 3)[3]
    for name, text, read in [
        ("a.json", f'{{"card": {CARD}, "phone": "+44 20 7946 0958"}}', json.loads),
        (None, f'[{{"card": {CARD}}}]', json.loads),
        ("a.json", json.dumps({"a": "x " * 300_000, "card": int(CARD)}), json.loads),
        ("a.toml", f"card = {CARD}\ndob = 1984-03-27\n", tomllib.loads),
        ("a.py", f"card = {CARD}\nKEY = (\n{joined}\n)\n", ast.parse),
        ("a.py", f"KEY = (\n{mixed}\n)\n", ast.parse),
        ("a.yaml", "key: |\n" + "".join(f"  {line}\n" for line in lines), yaml.safe_load),
    ]:
        read(text)
        read(made := api.scrub_text(text, name, decoys=decoys))
        assert not any(value in made for value in (CARD, "1984-03-27", *lines[1:-1]))


def test_a_decoy_of_a_token_is_another_token_of_that_kind():
    key = Key(SecretText("a fixed key, since a fresh value can spell a word"))
    for rule, token in tokens():
        new = decoy(token, rule, key)
        assert (len(new), [f.rule for f in findings(new, "a.md")]) == (len(token), [rule])
        assert token[-20:] not in new


def test_a_plain_word_is_a_copy_only_as_a_credential(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {
        "a.py": 'import sunshine\nPASSWORD = "§"\nlogin("§")\n',
        "a.md": 'password = "§"\nYour password is §, in sunshine or rain.',
        "b.py": 'weather = "sunshine"\n',
    }
    rows = [{"path": n, "text": t.replace("§", "sunshine")} for n, t in texts.items()]
    api.scrub(save(tmp_path / "a.jsonl", rows), out="b.jsonl")
    made = [row["text"] for row in load(tmp_path / "b.jsonl")]
    assert made == [text.replace("§", "REDACTED_PASSWORD") for text in texts.values()]


def test_a_number_is_no_copy_inside_a_longer_one():
    made = api.scrub_text(f"card: {CARD}\nn = 0.77{CARD}1\n")
    assert made == f"card: REDACTED_PAYMENT_CARD\nn = 0.77{CARD}1\n"


def test_what_only_the_replacing_uncovers_is_replaced_too():
    """More than eight random strings are taken for a table of data."""
    fakes = Fakes()
    values = [fakes.chars(40) for _ in range(9)]
    text = "".join(f'{"password" if n else "signer"} = "{v}"\n' for n, v in enumerate(values))
    text += "".join(f'check("{value}")\n' for value in values[1:])
    made = api.scrub_text(text, "a.py")
    assert values[0] not in [finding.value.reveal() for finding in findings(text, "a.py")]
    assert (values[0] in made, findings(made, "a.py")) == (False, ())


@pytest.mark.parametrize("text", [None, 5, ["a"]])
def test_scrub_text_refuses_what_is_no_text(text):
    with pytest.raises(api.CodeEraserError, match="no string"):
        api.scrub_text(text)
