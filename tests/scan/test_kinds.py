import base64
import json
import re
import string
from unittest import mock
from urllib.parse import quote

import pytest

from codeeraser.scan.detectors import keyed
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Confidence
from tests.scan.fakes import ALNUM, Fakes, found
from tests.scan.kinds import NAMED_BY_PLACE, PERSONAL, QUIET
from tests.scan.people import personal_values, word
from tests.scan.places import PLACES

SEEDS = range(5)


def scan(text, path):
    return Scanner().scan_text(text, path).findings


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(("path", "template"), NAMED_BY_PLACE)
def test_a_value_is_named_by_its_place(path, template):
    for seed in SEEDS:
        secret = Fakes(seed).password()
        findings = scan(template.replace("§", secret), path)
        assert [(f.value.reveal(), f.confidence) for f in findings] == [(secret, Confidence.HIGH)]


@pytest.mark.parametrize(("path", "template"), QUIET)
def test_what_only_looks_named_is_quiet(path, template):
    assert found(template.replace("§", Fakes().password()), path) == []


@pytest.mark.parametrize("prefix", ["zq_", "acme_live_", "wdgt-sk-", "QX_"])
def test_a_token_of_an_unknown_provider(prefix):
    for seed in SEEDS:
        token = prefix + Fakes(seed).chars(40)
        assert found(f"Deploy with _{token}_ for now.\n", "a.md") == [token]


def test_a_doubtful_value_has_low_confidence():
    token = "zq_" + Fakes().password(26)
    text = f'Use {token} here.\nfields = {{"manage_own_credentials": "manageOwnS3Credentials"}}\n'
    assert [f.confidence for f in scan(text, "a.md")] == [Confidence.LOW] * 2


def test_a_span_goes_on_as_far_as_the_value():
    fakes = Fakes()
    longer, piped = f"{fakes.github()}.{fakes.password(20)}", f"{fakes.digits(3)}|{fakes.chars(40)}"
    assert found(f"Use {longer}. Then stop.", "a.md") == [longer]
    assert found(f"API_TOKEN={piped}\n", "a.sh") == [piped]


def test_a_connection_string_may_hold_any_symbol():
    for symbol in "()[]<>&|,.#=?!":
        fakes = Fakes(ord(symbol))
        secret = f"{fakes.password(6)}{symbol}{fakes.chars(6)}{symbol}"
        text = json.dumps({"db": f"Server=db;User Id=app;Password={secret};Encrypt=True"})
        assert found(text, "a.json") == [secret]


def test_keys_as_bytes_and_password_hashes():
    fakes = Fakes()
    numbers = ", ".join(f"(byte) 0x{byte:02x}" for byte in fakes.random.randbytes(16))
    assert found(f"class A {{ byte[] aesKey = {{{numbers}}}; }}", "A.java") == [numbers]
    digest = "$2b$12$" + fakes.chars(53, ALNUM + "./")
    assert found(f"ops:{digest}\n", "users") == [digest]


def test_an_encoded_secret_has_the_span_of_what_is_written():
    for seed in range(40):
        fakes = Fakes(seed)
        token, lead = fakes.github(), "Note: " + fakes.chars(seed % 7, "é📚 x") + " "
        for written in (
            encoded(token),
            encoded(f"postgres://app:{fakes.password()}@db/shop"),
            "".join(f"%{ord(c):02X}" for c in token),
            "".join(f"\\u{ord(c):04x}" for c in token),
            token.replace("_", "\\x5f"),
        ):
            assert found(f"{lead}{written} end\n", "a.log") == [written]


def test_a_secret_in_a_long_encoded_text_is_only_its_part():
    for seed in range(12):
        token = Fakes(seed).github()
        text = encoded("let a = 1;\n" * 400 + " " * seed + f" {token} \n" + "let b = 2;\n" * 9)
        (value,) = found(text, "a.txt")
        assert token in base64.b64decode(value).decode()
        assert len(value) <= len(encoded(token)) + 4


def test_text_is_decoded_only_once():
    assert found(encoded(encoded(Fakes().github())), "a.txt") == []


@pytest.mark.parametrize("indent", [None, 1])
def test_a_notebook_is_read_by_cell(indent):
    for seed in SEEDS:
        fakes = Fakes(seed)
        first, second = fakes.password(), fakes.password()
        output = {"output_type": "stream", "text": ["user,password\n", f"ops,{second}\n"]}
        cells = [
            {"cell_type": "markdown", "source": ["# é📚 [{\n" * seed]},
            {"cell_type": "code", "source": ["password = (\n", f'    "{first}"\n', ")"]},
            {"cell_type": "code", "source": "show()", "outputs": [output]},
        ]
        findings = scan(json.dumps({"cells": cells}, indent=indent), "a.ipynb")
        assert [(f.value.reveal(), f.cell) for f in findings] == [(first, 2), (second, 3)]


def test_passing_over_plain_code_loses_no_finding():
    fakes = Fakes()
    for path, place in PLACES:
        template = place.replace("password", "token").replace("PASSWORD", "API_KEY")
        letters = fakes.chars(24, string.ascii_letters), fakes.chars(24, string.ascii_lowercase)
        for value in (*letters, fakes.hex(32), fakes.dashed_words(), f"ab({fakes.password(8)}"):
            text = template.replace("§", value)
            with mock.patch.object(keyed, "_NO_VALUE", re.compile("(?!)")):
                expected = found(text, path)
            assert found(text, path) == expected


@pytest.mark.parametrize(("rule", "path", "template"), PERSONAL)
def test_personal_data(rule, path, template):
    for seed in SEEDS:
        value = personal_values(seed)[rule]
        findings = scan(template.replace("@", value), path)
        assert [(f.rule, f.value.reveal()) for f in findings] == [(rule, value)]


def test_an_email_is_whole():
    name, host = word(Fakes(1)), word(Fakes(2)) + ".net"
    for email in (f"zoë.{name}@{host}", f"d'{name}@{host}", quote(f"{name}+a@{host}")):
        assert found(f'{{"to": "\\u003c{email}\\u003e"}}', "a.json") == [email]


def test_numbers_that_are_nobodys():
    text = '<path d="M7 3c.4.1.9.2 1.25.37.48 0l2 4 3.41.62.87 1z"/> Firefox 96.0.244.45\n'
    assert found(text + "phone_count: 12345678, tel: 555-555-5555\n", "a.svg") == []


def test_in_a_bundle_only_what_looks_chosen_or_random_is_sure():
    secret = Fakes().password()
    others = 'allPass:"overEvery",token:"keyword.tag",pwd:"Jelsz\\xF3"'  # codeeraser:allow
    text = "a=b+1;" * 400 + f'c={{{others},password:"{secret}"}};'
    sure = [f.value.reveal() for f in scan(text, "a.js") if f.confidence is Confidence.HIGH]
    assert sure == [secret]
