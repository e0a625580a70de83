"""What is worth showing to the model, and finding it again by its fingerprint."""

import shutil
from pathlib import Path
from random import Random

import pytest

from codeeraser.audit.discovery.candidates import Tried, candidates
from codeeraser.audit.discovery.reading import _windows
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import DISCOVERED
from codeeraser.demo.fakes import FAKES
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.discovered import Discovered
from codeeraser.scan.records import Document
from codeeraser.state.discovered import read_discoveries

KEY = Key(b"a key for the tests alone")
PLACES = ("# Type {} when it asks.", 'route("a", "{}")', "# (see {}), or {}.", "# a\\n{}\\n")


def document(text, name="a.py"):
    return Document(name, SecretText(text), ())


def values(text, name="a.py"):
    return [finding.value.reveal() for finding in candidates(document(text, name))]


@pytest.mark.parametrize("kind", ["password", "words", "camel", "hex", "name"])
def test_a_value_is_a_candidate_whole_and_is_found_again_at_each_place(kind):
    rng = Random(kind)
    for place in PLACES * 5:
        value = "Ingrid Okafor" if kind == "name" else FAKES[kind](rng)
        (found,) = candidates(document(text := place.replace("{}", value) + "\n"))
        assert text[slice(*found.span)] == found.value.reveal() == value
        scanner = Scanner([{DISCOVERED: Discovered.of({found.value: found.rule}, KEY)}])
        again = [f.value for f in scanner.scan_text(text, "a.py").findings]
        assert again == [found.value] * place.count("{}")


def test_public_code_is_set_aside():
    digest = FAKES["hex"](Random(0))
    code = (
        "import Sha256Blake2Hasher\n"
        "def parseUtf8Header2(x): return x.maxRetry3Count9\n"
        "# Copyright 2020 Ingrid Okafor. On Windows, see parseUtf8Header2 and io.TextIOWrapper\n"
        f'# sha256: {digest}\nPATH = "/usr/share/fonts/truetype"\nHEX = "[0-9A-Fa-f]{{4}}x"\n'
    )
    assert values(code) == []
    assert values(f'"x": "{digest}"', "package-lock.json") == []
    assert values(f'"x": "{digest}"', "other.json") == [digest]


def test_rare_words_can_be_a_name_and_everyday_ones_cannot():
    text = "It shows Invalid Syntax to Farid Yilmaz, and to Rahul Priya."
    assert values(text, "notes.txt") == ["Farid Yilmaz", "Rahul Priya"]


def test_a_value_is_tried_at_three_different_places():
    tried, value = Tried(), FAKES["password"](Random(1))
    texts = [document(f"# {lead} {value}\n") for lead in "aabcde"]
    assert [len(tried.new(text, candidates(text))) for text in texts] == [1, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("seed", range(10))
def test_windows_hold_every_candidate_and_read_little_twice(seed):
    rng = Random(seed)
    gaps = ("x = 1\n" * rng.choice((0, 1, 5, 200)) for _ in range(80))
    whole = document("".join(f"{gap}# see {FAKES['hex'](rng)}\n" for gap in gaps))
    found = tuple(candidates(whole))
    windows = [window for window, _ in _windows(Document("a.py", whole.text, found))]
    held = [w.text.reveal()[slice(*finding.span)] for w in windows for finding in w.findings]
    assert held == [finding.value.reveal() for finding in found]
    assert len(held) == 80
    assert sum(len(w.text.reveal()) for w in windows) <= 1.1 * len(whole.text.reveal())


def test_the_first_format_of_the_record_opens(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures/discovered-1.json"
    shutil.copy(fixture, tmp_path / "discovered.json")
    stored = read_discoveries(tmp_path, KEY)
    known = Discovered(stored.rules, tuple(stored.lengths), KEY)
    assert [match.rule for match in known.find("for Ingrid Okafor")] == ["discovered-name"]
    assert [run.found for run in stored.runs.values()] == [1]
