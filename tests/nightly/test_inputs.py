"""What a night takes in: several repositories, erasure requests, and a time budget."""

import json
import shutil
from random import Random

import pytest

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.demo.fakes import FAKES
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import gather
from codeeraser.inputs.recover import with_recovered
from codeeraser.jobs.erase_options import Options
from codeeraser.jobs.probe import batches
from codeeraser.scan.split import split
from codeeraser.state.ledger_file import copy_in_memory
from codeeraser.state.records import Trace
from tests.cli.running import leaks
from tests.nightly.site import AWS, BILLING, DB, Site, new_site

pytestmark = pytest.mark.slow


def gathered(folder, **flags):
    settings = load_settings(folder, **flags)
    return gather(
        [folder], settings, load_key(), Progress(), scope=Scope.EVERYTHING, with_code=True
    )


def write_rows(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def request(file, **more):
    return {"text": file.text.reveal(), "forget": [file.values[0].reveal()], **more}


def test_a_plain_folder_is_scanned_with_the_history_of_each_repository_in_it(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, place in (("one", DB), ("two", BILLING)):
        site = new_site(tiny, tmp_path / name, place)
        (site.folder / place[0]).unlink()
        site.commit()
    Site(tiny, tmp_path).plant(AWS)
    paths = {document.path for document in gathered(tmp_path).documents}
    assert paths >= {"one/app/db.py", "two/web/billing.js", ".env"}

    site.git("clone", "--bare", ".", tmp_path / "mirror.git")
    with pytest.raises(CodeEraserError, match=r"mirror\.git was not scanned \(a bare repository"):
        gathered(tmp_path)


def test_a_secret_outlives_the_rule_that_found_it(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("the badge is plum-4471\n")
    settings, key = load_settings(tmp_path), load_key()
    found = gathered(tmp_path, rules=[{"id": "badge", "pattern": r"plum-\d+"}])
    (secret,) = split(found.documents, key)
    found.sightings.trace(ledger := copy_in_memory(None, key), secret, secret.contexts)

    assert not gathered(tmp_path).documents
    (again,) = split(
        with_recovered(gathered(tmp_path), ledger.all(Trace), settings, key).documents, key
    )
    assert (again.value, again.contexts, again.label) == (
        secret.value,
        secret.contexts,
        secret.label,
    )

    (tmp_path / "notes.txt").write_text("the badge is pear-1234\n")
    assert not with_recovered(gathered(tmp_path), ledger.all(Trace), settings, key).documents


def test_other_secrets_in_a_request_are_hidden_from_descent(tiny, tmp_path):
    env = tiny.planted[2]
    row = {"text": env.text.reveal(), "forget": [env.values[1].reveal()]}
    (folder := tmp_path / "empty").mkdir()
    found = gathered(folder, forget=write_rows(tmp_path / "forget.jsonl", row))
    (secret,) = split(found.documents, load_key())
    assert secret.samples[0].context.hidden == (env.spans[0],)


def test_retain_rows_that_hold_a_secret_are_left_out(tiny, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    texts = "x = 1\n", tiny.planted[1].text.reveal(), "Ask Ottoline Vask about it."
    retain = write_rows(tmp_path / "retain.jsonl", *({"text": text} for text in texts))
    row = {"text": "The patient is Ottoline Vask.", "forget": ["Ottoline Vask"]}
    found = gathered(folder, retain=retain, forget=write_rows(tmp_path / "forget.jsonl", row))
    assert [item.text.reveal() for item in found.retain_set] == ["x = 1\n"]


def test_a_request_is_erased_and_stays_covered_when_its_row_goes(tiny, tmp_path):
    (site := Site(tiny, tmp_path / "empty")).folder.mkdir()
    forget = write_rows(tmp_path / "forget.jsonl", request(tiny.planted[0]))
    row, given = ("../forget.jsonl", 1), ("--forget", forget, "--format", "json")
    assert site.run("probe", "--model", tiny.model, *given).statuses == {row: "memorized"}

    ran = site.refresh("--forget", forget)
    assert (ran.code, ran.statuses) == (0, {row: "erased"})
    assert not leaks(tiny.values, [ran.out, ran.err], [site.state])
    verify = site.run("verify", "--model", tiny.model, "--adapter", site.state / "current", *given)
    assert (verify.code, verify.statuses) == (0, {row: "erased"})
    assert site.refresh().statuses == {row: "erased"}, "the flag is gone, but not the file"

    write_rows(forget, request(tiny.unplanted[0]))
    ran = site.refresh("--forget", forget)
    assert (ran.code, [m["status"] for m in ran.json["missing"]]) == (0, ["unverifiable"])


def test_a_time_budget_takes_credentials_first_and_says_what_is_left(tiny, tmp_path, monkeypatch):
    site = new_site(tiny, tmp_path / "site", DB)
    forget = write_rows(tmp_path / "forget.jsonl", request(tiny.planted[1], category="personal"))
    flags, row = ("--forget", forget, "--time-budget"), ("../forget.jsonl", 1)

    ran = site.refresh(*flags, "0.001s", form="text")
    assert ran.code == 1
    assert "Left for the next run: 1 credential and 1 personal value" in ran.out

    with monkeypatch.context() as patch:
        # The hour is over just as the first release is made.
        over = property(lambda _: (site.state / "current").exists())
        patch.setattr(Options, "out_of_time", over)
        ran = site.refresh(*flags, "1h")
    assert (ran.code, ran.json["out_of_time"], ran.json["release"]["partial"]) == (1, True, True)
    assert (ran.statuses[DB], ran.statuses[row]) == ("erased", "memorized")

    ran = site.refresh(*flags, "1h")
    assert (ran.code, ran.statuses[row], ran.json["release"]["partial"]) == (0, "erased", False)


def test_with_time_to_spare_a_harmless_personal_value_leaves_no_release_partial(tiny, tmp_path):
    site = new_site(tiny, tmp_path / "site", DB)
    (site.folder / "owner.py").write_text(f'OWNER = "{FAKES["email"](Random(0))}"\n')
    ran = site.refresh("--time-budget", "5h")
    assert (ran.code, ran.json["released"], ran.json["release"]["partial"]) == (0, [1], False)


def test_a_clone_that_is_ignored_or_has_no_files_is_scanned_too(tiny, tmp_path, monkeypatch):
    outer = new_site(tiny, tmp_path / "outer", AWS)
    monkeypatch.chdir(outer.folder)
    (outer.folder / ".gitignore").write_text("ignored/\n")
    new_site(tiny, outer.folder / "ignored", DB)
    for child in new_site(tiny, outer.folder / "empty", BILLING).folder.iterdir():
        if child.name != ".git":
            shutil.rmtree(child) if child.is_dir() else child.unlink()
    paths = {document.path for document in gathered(outer.folder).documents}
    assert paths >= {AWS[0], f"ignored/{DB[0]}", f"empty/{BILLING[0]}"}
    rest = gathered(outer.folder, exclude=["ignored/"]).documents
    assert {document.path for document in rest} == paths - {f"ignored/{DB[0]}"}


def test_a_requested_name_is_masked_in_paths(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Brindlewick.py").write_text(tiny.planted[0].text.reveal())
    row = {"text": "The patient is Brindlewick.", "forget": ["Brindlewick"]}
    found = gathered(tmp_path, forget=write_rows(tmp_path / "forget.jsonl", row))
    assert len(found.documents) == 2
    assert not any("Brindlewick" in document.path for document in found.documents)


def test_an_edit_to_the_base_adapters_configuration_changes_the_stamp(tmp_path):
    (tmp_path / "adapter_config.json").write_text('{"lora_alpha": 8}')
    model_id = ModelId("team/coder", "1a2b", "w", "none", base_adapter=str(tmp_path))
    before = model_id.signs_now()
    (tmp_path / "adapter_config.json").write_text('{"lora_alpha": 16}')
    assert model_id.signs_now() != before


def test_batches_keep_every_context_once(tiny, tmp_path):
    site = new_site(tiny, tmp_path, DB, BILLING)
    (tmp_path / "copy.py").write_text("import os\n" + (tmp_path / DB[0]).read_text())
    secrets = split(gathered(site.folder).documents, load_key())
    parts = list(batches(secrets, 3))
    assert [sum(len(secret.samples) for secret in part) for part in parts] == [3, 1]
    pairs = [(s.fingerprint, c) for part in parts for s in part for c in s.contexts]
    assert sorted(pairs) == sorted((s.fingerprint, c) for s in secrets for c in s.contexts)
