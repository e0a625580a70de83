"""Finding a requested value however it is written."""

import json
import pickle
from random import Random
from urllib.parse import quote

import pytest

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.engine import Scanner
from codeeraser.scan.requested.values import read_request
from tests.team.office import VALUES

NAME, EMAIL = "Zo\xeb M\xfcller-Vask", "ottoline.vask@fastmail.com"
SPELLINGS = {
    NAME: [
        *(NAME.upper(), "Zoe Mueller-Vask", "zoe_muller_vask", "ZoeMullerVask", quote(NAME)),
        *("Zoe\u0308 Mu\u0308ller Vask", "M\xfcller-Vask, Zo\xeb", json.dumps(NAME)[1:-1]),
        *("Zo&euml; M&#252;ller&ndash;Vask", "Zo\xeb\n# M\xfcller-Vask"),
    ],
    "Rene O'Dea": ["Rene\u0301 O\u2019Dea", "ODea, Ren\xe9", "Rene O\\'Dea"],
    "Ottoline Vask": ["Ottoline K. Vask", "Vask, Ottoline", "Ottoline\xa0Vask"],
    "Ottoline Kay Vask": ["Ottoline Vask", "Vask, Ottoline Kay"],
    "\u738b\u5c0f\u660e": ["\u738b\u5c0f\u660e", "\\u738b\\u5c0f\\u660e"],
    EMAIL: [
        *(EMAIL.title(), quote(EMAIL), "ottoline.vask+shop@fastmail.com"),
        *("ottoline.vask [at] fastmail [dot] com", "ottoline dot vask at fastmail dot com"),
    ],
    "+44 20 7946 0321": ["020 7946 0321", "+44 (0)20 7946-0321", "00442079460321", "442079460321"],
    "(415) 555-0132": ["4155550132", "+1 415.555.0132", "(415) 555 0132", "+14155550132"],
    "DE89 3704 0044 0532 0130 00": ["de89370400440532013000"],
    "1984-03-07": ["07.03.1984", "3/7/1984", "March 7th, 1984", "7 Mar 1984", "19840307"],
    "2001:db8::17": ["2001:0DB8:0000:0000:0000:0000:0000:0017"],
    "14 Kiln Lane, Wexcombe": ["14 KILN LANE\\nWexcombe"],
}


def found(values, text):
    """As in a worker, which gets the request pickled."""
    scanner = Scanner(pickle.loads(pickle.dumps([{"request": read_request(values.encode())}])))
    findings = scanner.scan_text(text, "notes.txt").findings
    assert all(text[slice(*finding.span)] == finding.value.reveal() for finding in findings)
    return [finding.value.reveal() for finding in findings if finding.rule == "request"]


@pytest.mark.parametrize("value", SPELLINGS, ids=ascii)
def test_each_spelling_is_found_with_its_span_in_any_surroundings(value):
    rng = Random(value)
    noise = [
        "\u0130\xdf\ufb01 ",
        "%C3%A9=",
        "&amp;",
        "\\n",
        "\u4e2d\u6587",
        '"',
        "\r\n",
        "e\u0301 ",
    ]
    for spelling in [value, *SPELLINGS[value]] * 5:
        before, after = ("".join(rng.choices(noise, k=rng.randrange(5))) for _ in range(2))
        assert found(value, f"{before}{spelling}<{after}") == [spelling]


@pytest.mark.parametrize(
    "value",
    [
        *("00:15:27:38:49:50", "1984-03-07 12:30", "member_20481632", "PO Box #20481632"),
        *("example.org/in/zo%C3%AB-vask", "Vask &amp; Daughters", "Otti \\ud83d\\ude00 Vask"),
    ],
)
def test_a_value_of_any_shape_is_found_as_it_is_given(value):
    assert found(value, f"Ask about {value} today") == [value]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Ann Lee", "Joann Lee and Ann Leeds"),
        (EMAIL, f"x{EMAIL} {EMAIL}pany"),
        ("(415) 555-0132", "94155550132 41555501329"),
        ("member_20481632", "member_20481633"),
        ("Ottoline Vask", "Ottoline%20Vasko"),
        ("81.2.69.14", "81.2.69.142 81.26.9.14"),
    ],
)
def test_someone_elses_value_is_not(value, text):
    assert found(value, text) == []


def test_a_finding_that_holds_a_value_is_taken_whole_and_others_stay():
    text = f'OWNER = "{EMAIL}"\nTOKEN = "{VALUES["a.py"]}"\n'
    scanner = Scanner([{"request": read_request(b"Ottoline Vask")}])
    findings = scanner.scan_text(text, "a.py").findings
    assert [(f.rule, f.value.reveal()) for f in findings] == [
        ("request", EMAIL),
        ("github-token", VALUES["a.py"]),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_request_is_read_as_it_is_saved(encoding):
    request = read_request(f'"{NAME}",\r\n\r\n <{EMAIL}>\xa0\r\n'.encode(encoding))
    assert [(v.line, v.text.reveal()) for v in request.values] == [(1, NAME), (3, EMAIL)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "has 0 values"),
        (f"Email\n{EMAIL}", "a heading"),
        ("Name: Ottoline Vask", "a label"),
        (f"Ottoline Vask,{EMAIL}", "several values"),
        ("Ottoline Vask\t020 7946 0321", "several values"),
        ("O. V.", "too short"),
        ("Ottoline " * 30, "more than 200"),
        ("Ottoline\n" * 101, "has 101 values"),
    ],
    ids=range(8),
)
def test_a_request_that_would_be_misread_is_refused(text, cause):
    with pytest.raises(CodeEraserError, match=cause) as caught:
        read_request(text.encode())
    assert "ottoline" not in str(caught.value).lower()
