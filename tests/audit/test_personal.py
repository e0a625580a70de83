import json
import re
from datetime import date, datetime
from random import Random

import pytest
from stdnum import luhn

from codeeraser.audit.decoys.slots import draw_decoy
from codeeraser.audit.pieces import cut_pieces
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.jobs.run import open_run
from codeeraser.scan.personal.numbers import is_card, is_iban, is_id_of, is_phone
from tests.loading import secrets_in
from tests.scan.people import personal_values


def piece_of(field, value, before=""):
    secrets = secrets_in({"a.json": f'{before}{{"{field}": "{value}"}}'})
    (sample,) = next(s.samples for s in secrets if s.value.reveal() == value)
    (piece,) = cut_pieces(sample)
    return piece


def decoys_of(field, value):
    piece, rng = piece_of(field, value), Random(0)
    assert piece.fair
    decoys = [draw_decoy(value, piece.slots, rng)[0] for _ in range(30)]
    assert len(set(decoys) - {value}) > 25
    return decoys


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rule", "field", "kept", "is_valid"),
    [
        ("phone-number", "phone", 9, is_phone),
        ("payment-card", "card", 9, is_card),
        ("iban", "iban", 14, is_iban),
        ("national-id", "ssn", 4, lambda number: is_id_of("us.ssn", number)),
        ("birth-date", "dob", 3, date.fromisoformat),
        ("person-name", "full_name", 0, re.compile(r"[A-Z][a-z]+ [A-Z][a-z]+").fullmatch),
        ("street-address", "address", 1, re.compile(r"\d{4} [A-Z][a-z]+ Road").fullmatch),
    ],
)
def test_a_decoy_is_valid_and_keeps_what_anyone_could_know(rule, field, kept, is_valid, seed):
    value = personal_values(seed)[rule]
    assert all(is_valid(d) and d[:kept] == value[:kept] for d in decoys_of(field, value))


@pytest.mark.parametrize("form", ["%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d"])
def test_a_date_keeps_its_format(form):
    for decoy in decoys_of("dob", date(1984, 3, 27).strftime(form)):
        assert 1980 <= datetime.strptime(decoy, form).year < 1990


@pytest.mark.parametrize("category", ["personal", "credential"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%B %d, %Y", "%d/%m/%Y"])
def test_the_decoys_of_a_requested_date_are_dates(tmp_path, form, category):
    value, rng = date(1984, 3, 27).strftime(form), Random(0)
    row = {"text": f"When was it? {value}", "forget": [value], "category": category}
    (file := tmp_path / "forget.jsonl").write_text(json.dumps(row))
    (empty := tmp_path / "empty").mkdir()
    with open_run([empty], load_settings(tmp_path, model="none", forget=file), Progress()) as run:
        (piece,) = cut_pieces(run.secrets[0].samples[0])
    assert piece.fair
    for _ in range(30):
        assert 1980 <= datetime.strptime(draw_decoy(value, piece.slots, rng)[0], form).year < 1990


def test_an_identity_number_keeps_the_date_in_it():
    value = "840327-417" + luhn.calc_check_digit("840327417")
    for decoy in decoys_of("personnummer", value):
        assert decoy.startswith("840327-") and is_id_of("se.personnummer", decoy)


def test_a_number_that_the_context_has_in_another_format_has_no_fair_decoy():
    value = personal_values()["national-id"]
    assert not piece_of("ssn", value, before=f"row 77{value.replace('-', '')}\n").fair
    # By themselves its digits are a copy, which the context loses.
    piece = piece_of("ssn", value, before=f"row {value.replace('-', '')}\n")
    assert piece.fair
    assert piece.context.text.reveal().startswith("row REDACTED\n")


def test_an_encoded_email_varies_before_its_at_sign():
    decoys = decoys_of("url", "marta.lindqvist%40northwind.io")
    assert all(decoy.endswith("%40northwind.io") for decoy in decoys)
