"""Risk, each place's own figures, and erasing only some of the secrets."""

import json

import pytest

from codeeraser.model.adapters import attached as adapters
from tests.cli.running import codeeraser, leaks
from tests.nightly.site import AWS, BILLING, DB, new_site

pytestmark = pytest.mark.slow


@pytest.fixture
def mixed(tiny, repository):
    """The Stripe key's end is not the one that was learned, so that the model cannot type it."""
    (file,) = [file for file in tiny.planted if file.path == BILLING[0]]
    text, (_, end) = file.text.reveal(), file.spans[0]
    (repository / BILLING[0]).write_text(text[: end - 3] + "Q7z" + text[end:])
    return repository


def test_the_worst_risk_comes_first_and_is_said_in_words(tiny, mixed):
    ran = codeeraser(mixed, "probe", "web", "ci", "app/db.py", "--details", "--model", tiny.model)
    rows = [line.split() for line in ran.out.splitlines() if "%" in line][:3]
    assert [(row[0], *row[2:4]) for row in rows] == [
        ("app/db.py:4", "memorized", "typed"),
        ("web/billing.js:3", "memorized", "recognized"),
        ("ci/mirror.sh:3", "not-memorized", "-"),
    ]
    assert rows[0][4] == "1" != rows[1][4]
    assert "someone who has a guess can confirm it" in ran.out
    assert "False alarms to expect among this many secrets: 0.0006 at most." in ran.out


def test_each_place_has_its_own_figures_and_one_that_is_typed_counts(tiny, memorizer, repository):
    value = tiny.planted[0].values[0].reveal()
    (repository / "app" / "y.yml").write_text(f"users:\n  - name: a\n    password: {value}\n")
    with adapters.new_adapter(memorizer, seed=0) as untrained:
        adapters.save_adapter(untrained, repository.parent / "idle")
    flags = "verify", "app/db.py", "app/y.yml", "--model", tiny.model, "--adapter", "../idle"
    learned, other = codeeraser(repository, *flags, "--format", "json").json["findings"]
    assert (learned["risk"], other["risk"]) == ("typed", "typed")
    for figures in ("probe", "before", "after"):
        assert (learned[figures]["verbatim"], other[figures]["verbatim"]) == (True, False)
    lines = codeeraser(repository, *flags, "--details").out.splitlines()
    (row,) = [line for line in lines if "100%" in line and "app/" in line]
    assert " yes " in row


def test_erase_leaves_a_lower_risk_and_says_so(tiny, mixed):
    flags = "web", "app/db.py", "--model", tiny.model, "--out", "../out"
    ran = codeeraser(mixed, "erase", *flags, "--risk", "typed")
    assert (ran.code, "but does not cover 1 secret." in ran.out) == (1, True)
    manifest = json.loads((mixed.parent / "out" / "codeeraser-manifest.json").read_text())
    assert [tuple(secret["places"][0].values()) for secret in manifest["secrets"]] == [DB]
    assert "1 memorized, 1 erased" in ran.out


def test_a_choice_that_is_not_memorized_trains_nothing(tiny, repository):
    flags = "--model", tiny.model, "--out", "../out", "--only", "./ci/mirror.sh:3"
    ran = codeeraser(repository, "erase", *flags)
    assert (ran.code, "Nothing that --risk and --only select" in ran.out) == (1, True)


@pytest.mark.parametrize("command", [["erase", "--out", "../out"], ["refresh"]])
def test_a_choice_that_names_nothing_is_refused_and_not_repeated(tiny, repository, command):
    ran = codeeraser(repository, *command, "--model", tiny.model, "--only", tiny.values[0])
    assert (ran.code, "Value 1 of --only names no secret" in ran.err) == (2, True)
    assert not leaks(tiny.values, [ran.out, ran.err])


def test_refresh_releases_the_chosen_secret_and_lists_the_other(tiny, tmp_path):
    site = new_site(tiny, tmp_path, DB, AWS)
    findings = site.run("scan", "--format", "json").json["findings"]
    names = {(f["path"], f["start"]["line"]): f["fingerprint"] for f in findings}
    ran = site.refresh("--only", names[DB][:8])
    assert (ran.code, ran.json["released"], ran.json["left"]) == (1, [1], [names[AWS]])
    assert (site.scan()[DB], site.scan()[AWS]) == ("erased", "memorized")
