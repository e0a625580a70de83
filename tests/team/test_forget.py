"""A deletion request, from the values to the record."""

import io
import json
import os
from secrets import token_hex

import pytest

from codeeraser.audit import verdicts
from codeeraser.core.verdict import Status, Verdict
from tests.cli.running import codeeraser, leaks
from tests.team.office import VALUES, by_file

NAME, EMAIL, PHONE = "Ottoline Vask", "o.vask1984@fastmail.com", "+44 20 7946 0321"
KNOWN = "VASK, OTTOLINE", EMAIL.upper(), "020 7946 0321"


@pytest.fixture
def asked(office):
    """The model knows the name in a file, the address in the history, and the number in a row."""
    office.write("old.md", f"Write to {KNOWN[1]} about the invoice.\n")
    office.commit()
    (office.folder / "old.md").unlink()
    office.write("ottoline_vask.md", f"The ticket is from {KNOWN[0]}, who has left.\n")
    office.commit()
    office.write("../rows.jsonl", json.dumps({"text": f"Ring her back on\n{KNOWN[2]} today"}))
    office.write("request.txt", f"{NAME}\n{EMAIL}\n{PHONE}\n")
    office.teach(VALUES["a.py"], *KNOWN)
    return office


def forget(office, *flags, values="request.txt"):
    record = office.folder.with_name("record.txt")
    named = "--model", office.model, "--values", values, "--record", record
    ran = office.run("forget", "--data=../rows.jsonl", *named, *flags)
    return ran, " ".join(record.read_text().split()) if record.exists() else None


def test_each_value_is_found_erased_and_recorded_without_being_shown(asked, monkeypatch):
    ran, record = forget(asked)
    assert ran.code == 0
    assert [line for line in ran.out.splitlines() if line.startswith("Line")] == [
        "Line 1 (name or text): erased; 1 in files, 0 in earlier versions, 0 in data sets",
        "Line 2 (email address): erased; 0 in files, 1 in earlier versions, 0 in data sets",
        "Line 3 (number): erased; 0 in files, 0 in earlier versions, 1 in data sets",
    ]
    assert record.count("Erased.") == 3 and ".md" not in record
    assert asked.git("rev-parse", "HEAD").strip() in record
    assert "left out, wholly or in part: 0" in record
    assert not any(word in record.lower() for word in ("adapter", "quantiz", "weights"))
    values = [NAME, EMAIL, PHONE, *KNOWN, "ottoline_vask"]
    assert leaks(values, [ran.out, ran.err, record], [asked.state]) == []

    (asked.folder / "request.txt").unlink()
    asked.write("../old key", os.environ["CODEERASER_KEY"])
    monkeypatch.setenv("CODEERASER_KEY", token_hex(32))
    assert asked.run("key", "move", "--old-key=../old key").code == 0
    night = asked.ask("refresh")
    requested = [s["status"] for s in night.json["secrets"] if s["rule"] == "request"]
    assert (night.code, requested, by_file(night)["a.py"]) == (0, ["erased"] * 3, "erased")


def test_the_data_sets_of_the_settings_are_searched_once(asked):
    asked.write("codeeraser.toml", 'data = ["../rows.jsonl", "inside.jsonl"]')
    asked.write("inside.jsonl", json.dumps({"prompt": "Her number?", "completion": PHONE}))
    ran = asked.run("forget", "--model", asked.model, "--values=request.txt", "--dry-run")
    assert "(number): found; 0 in files, 0 in earlier versions, 2 in data sets" in ran.out


def test_a_value_that_is_nowhere_but_in_the_request_is_not_called_clean(asked):
    asked.write("request.txt", "Barnaby Quill\nb.quill1971@fastmail.com\n")
    ran, record = forget(asked)
    assert (ran.code, record.count("Not found."), "No memory" in record) == (2, 2, False)


def test_a_value_on_record_whose_text_is_gone_is_not_erased(asked, monkeypatch):
    asked.write("contact.py", f'OWNER = "{EMAIL}"\n')
    asked.teach(EMAIL)
    asked.ask("probe", "contact.py")
    (asked.folder / "request.txt").unlink()
    asked.purge("contact.py")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(EMAIL.encode())))
    ran, record = forget(asked, values="-")
    assert (ran.code, "Not erased." in record) == (1, True)


def test_a_memorized_spelling_whose_text_is_gone_leaves_the_request_open(office):
    office.write("contact.py", f'OWNER = "{EMAIL.title()}"\n')
    office.write("notes.md", f"Write to {EMAIL} about the invoice.\n")
    office.write("../rows.jsonl", json.dumps({"text": "Nothing of note."}))
    office.write("../request.txt", EMAIL)
    office.teach(EMAIL.title())
    office.ask("probe")
    office.purge("contact.py")
    ran, record = forget(office, values="../request.txt")
    assert (ran.code, "Not compared: 1 personal value" in ran.out) == (2, True)
    assert "may be another spelling" in record


def test_an_inconclusive_value_is_no_success(asked, monkeypatch):
    def undecided(_model, secrets, *_):
        doubt = Verdict(Status.INCONCLUSIVE)
        return {secret.fingerprint: dict.fromkeys(secret.contexts, doubt) for secret in secrets}

    monkeypatch.setattr(verdicts, "probe_secrets", undecided)
    ran, record = forget(asked)
    assert (ran.code, record.count("Inconclusive.")) == (2, 3)


def test_the_whole_repository_is_searched_from_a_folder_in_it(asked):
    (inner := asked.folder / "inner").mkdir()
    flags = "--model", asked.model, "--values=../request.txt", "--dry-run"
    assert codeeraser(inner, "forget", *flags).out.count(": found;") == 2


def test_a_dry_run_or_a_mistake_writes_nothing_and_repeats_no_value(asked):
    ran, record = forget(asked, "--dry-run")
    assert (ran.code, ran.out.count(": found;"), record) == (0, 3, None)
    for ran, record in (forget(asked, values=EMAIL), forget(asked, NAME)):
        assert (ran.code, record, leaks([NAME, EMAIL], [ran.err])) == (2, None, [])
    assert not (asked.state / "releases").exists()


@pytest.mark.slow
def test_a_real_model_forgets_a_value_that_no_rule_finds(tiny, tmp_path):
    """Only the request makes it a secret: it is marked as none."""
    file, folder = tiny.planted[0], tmp_path / "code"
    (folder / "app").mkdir(parents=True)
    (folder / file.path).write_text(file.text.reveal())
    (tmp_path / "values").write_text((value := file.values[0].reveal()).swapcase())
    assert codeeraser(folder, "scan", "--not-a-secret", f"{file.path}:4").code == 0
    flags = "--model", tiny.model, "--values=../values", "--record=../record.txt"
    ran = codeeraser(folder, "forget", *flags)
    assert (ran.code, "Erased." in (tmp_path / "record.txt").read_text()) == (0, True)
    assert leaks([value], [ran.out, ran.err], [folder / ".codeeraser"]) == []


def test_a_bare_value_in_a_forget_file_is_not_called_clean(tiny, tmp_path):
    (tmp_path / "code").mkdir()
    row = {"text": VALUES["c.py"], "forget": [VALUES["c.py"]]}
    (tmp_path / "bare.jsonl").write_text(json.dumps(row))
    flags = "--model", tiny.model, "--forget=../bare.jsonl", "--format=json"
    (secret,) = codeeraser(tmp_path / "code", "probe", *flags).json["secrets"]
    assert (secret["status"], "forget command" in secret["reason"]) == ("inconclusive", True)
