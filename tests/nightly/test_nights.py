"""A week of nights on one repository. Each later test starts from a copy of one morning."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import peft
import pytest
import transformers

from tests.cli.running import leaks
from tests.cli.test_erase import types_back
from tests.nightly.site import AWS, BILLING, DB, SESSION, contents, manifest, new_site, places

pytestmark = pytest.mark.slow

MIRROR = ("ci/mirror.sh", 3)


@pytest.fixture(scope="module")
def nights(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    site, nights = new_site(tiny, folder / "site", DB), {}

    def night(name, *flags):
        ran = site.refresh(*flags)
        nights[name] = SimpleNamespace(ran=ran, site=site.copy(folder / name))

    night("first")
    night("quiet")
    site.plant(BILLING)
    (site.folder / DB[0]).unlink()
    site.commit()
    night("deleted")
    site.plant(AWS)
    site.rewrite_history()
    night("rewritten")
    site.plant(SESSION)
    (site.folder / BILLING[0]).unlink()
    site.rewrite_history()
    night("rewritten_again")
    return SimpleNamespace(**nights)


@pytest.fixture
def first(nights, tmp_path):
    return nights.first.site.copy(tmp_path / "site")


def reproduced(site):
    """The files whose secrets stock peft types back, with the adapter at the stable path."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(site.tiny.model)
    network = transformers.AutoModelForCausalLM.from_pretrained(site.tiny.model)
    network = peft.PeftModel.from_pretrained(network, site.run("releases", "path").out.strip())
    return {file.path for file in site.tiny.planted if any(types_back(network, tokenizer, file))}


def test_the_first_night_erases_and_releases(nights):
    ran, site = nights.first.ran, nights.first.site
    assert (ran.code, ran.json["released"]) == (0, [1])
    assert ran.statuses == site.scan() == {DB: "erased", MIRROR: "not-memorized"}
    assert DB[0] not in reproduced(site)
    assert manifest(site)["release"] == {"number": 1, "partial": False, "parent": None}
    assert places(manifest(site)["not_erased"]) == {MIRROR: "not-memorized"}
    report = site.state / "releases" / "0001" / "report.html"
    assert str(report) in site.run("releases", "show").out
    assert "app/db.py" in report.read_text()


def test_a_night_with_nothing_new_does_nothing(nights):
    ran = nights.quiet.ran
    assert (ran.code, ran.json["probed"], ran.json["trained"]) == (0, 0, False)
    assert (ran.statuses[DB], nights.quiet.site.current()) == ("erased", 1)


def test_and_neither_it_nor_releases_imports_torch(first):
    program = (
        "import sys; from codeeraser_cli.main import run\n"
        "codes = [run(['refresh', '--share', '--model', sys.argv[1]]), run(['releases', 'show'])]\n"
        "sys.exit(any(codes) or 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, first.tiny.model]
    done = subprocess.run(command, cwd=first.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Nothing new to erase" in done.stdout


def test_a_deleted_secret_is_erased_together_with_a_new_one(nights):
    ran, site = nights.deleted.ran, nights.deleted.site
    assert (ran.code, ran.json["probed"], site.current()) == (0, 1, 2)
    assert site.scan() == {DB: "erased", BILLING: "erased", MIRROR: "not-memorized"}
    assert reproduced(site).isdisjoint({DB[0], BILLING[0]})


def test_a_secret_that_history_has_lost_stays_erased(nights):
    ran, site = nights.rewritten.ran, nights.rewritten.site
    assert (ran.code, site.current()) == (0, 3)
    assert (ran.statuses[AWS], ran.statuses[BILLING]) == ("erased", "erased")
    assert places(ran.json["missing"]) == {DB: "unverifiable"}
    assert places(manifest(site)["not_erased"])[DB] == "unverifiable"
    assert reproduced(site).isdisjoint({DB[0], BILLING[0]})


def test_two_rewritings_lose_neither_secret(nights):
    ran, site = nights.rewritten_again.ran, nights.rewritten_again.site
    assert (ran.code, site.current()) == (0, 4)
    shown = places(site.run("releases", "show", "--format", "json").json["secrets"])
    assert shown == {AWS: "erased", SESSION: "erased", DB: "unverifiable", BILLING: "unverifiable"}
    assert not reproduced(site)


def test_verdicts_follow_a_rollback_and_a_promotion(nights, tmp_path):
    site = nights.rewritten_again.site.copy(tmp_path / "site")
    shared = site.folder / ".codeeraser-verdicts.jsonl"
    assert site.refresh("--share").code == 0
    before = shared.read_text()

    assert ".env:3" in site.run("releases", "rollback").out
    assert (site.current(), site.scan()[AWS], site.scan()[SESSION]) == (3, "erased", "memorized")
    assert shared.read_text() != before

    assert site.run("releases", "promote", 4).code == 0
    assert (site.scan()[SESSION], shared.read_text()) == ("erased", before)


def test_no_secret_and_no_blob_id_is_shown_or_handed_out(tiny, nights):
    every = vars(nights).values()
    site = nights.deleted.site
    outputs = [text for night in every for text in (night.ran.out, night.ran.err)]
    outputs += [site.run("releases", "show", "--format", form).out for form in ("text", "json")]
    assert not leaks(tiny.values, outputs, [night.site.state for night in every])

    blob = site.git("rev-parse", f"HEAD~:{DB[0]}").strip()
    holders = {path.name for path, data in contents(site.state).items() if blob.encode() in data}
    assert holders == {"ledger.sqlite", "release.json"}
    assert not any(blob in text for text in outputs)


def test_a_source_that_comes_back_is_gated_again_without_training(nights, tmp_path):
    site = nights.rewritten.site.copy(tmp_path / "site")
    site.plant(DB)
    assert site.scan()[DB] == "unverifiable"
    ran = site.refresh()
    assert (ran.code, ran.json["rechecked"], ran.json["missing"]) == (0, 1, [])
    assert site.scan()[DB] == "erased"


def test_new_places_stay_erased_and_are_gated_without_training(first):
    text, moved, copy = (first.folder / DB[0]).read_text(), ("app/moved.py", 5), ("copy.py", 6)
    (first.folder / DB[0]).rename(first.folder / moved[0]).write_text(f"# Orders\n{text}")
    (first.folder / copy[0]).write_text(f"import os\n\n{text}")
    assert (first.scan()[moved], first.scan()[copy]) == ("erased", "erased")
    ran = first.refresh()
    assert (ran.code, ran.json["rechecked"], ran.json["trained"]) == (0, 2, False)
    assert (ran.statuses[moved], first.scan()[copy], first.current()) == ("erased", "erased", 1)


def test_a_release_that_is_cut_short_erases_nothing_until_the_next_night(first):
    weights = first.state / "current/adapter_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    scan = first.run("scan", "--fail-on", "memorized")
    assert (scan.code, "is missing or changed" in scan.out) == (1, True)
    ran = first.refresh()
    assert (ran.code, ran.json["released"], first.scan()[DB]) == (0, [2], "erased")


@pytest.mark.parametrize("how", ["excluded", "other path", "dangling blob"])
def test_a_secret_that_the_scan_misses_is_read_from_its_source(first, how):
    if how == "excluded":
        (first.folder / "codeeraser.toml").write_text('exclude = ["app/"]\n')
    if how == "dangling blob":
        first.git("rm", DB[0])
        first.git("commit", "--amend", "--message", "Clean")
    ran = first.refresh(*["ci"] * (how == "other path"))
    assert (ran.code, ran.statuses[DB], ran.json["missing"]) == (0, "erased", [])


@pytest.mark.parametrize("harm", ["lost", "damaged"])
def test_the_ledger_is_not_needed_to_know_what_a_release_covers(nights, tmp_path, harm):
    site = nights.rewritten.site.copy(tmp_path / "site")
    (site.state / "ledger.sqlite").write_text("{")
    if harm == "lost":
        (site.state / "ledger.sqlite").unlink()
        assert site.scan()[AWS] == "erased"
    assert site.current() == 3
    ran = site.refresh()
    assert (ran.code, ran.json["trained"], ran.statuses[AWS]) == (0, False, "erased")
    assert places(ran.json["missing"]) == {DB: "unverifiable"}
    assert ("ledger was damaged" in ran.err) == (harm == "damaged")


def test_a_new_base_model_is_probed_again_and_must_not_drop_a_secret(nights, tmp_path):
    site = nights.rewritten.site.copy(tmp_path / "site")
    (site.folder / AWS[0]).unlink()
    site.rewrite_history()
    model = shutil.copytree(site.tiny.model, tmp_path / "model")
    assert site.refresh("--model", model).json["probed"] == 0, "a copy is the same model"
    (model / "config.json").write_text((model / "config.json").read_text() + "\n")

    ran = site.refresh("--model", model)
    assert (ran.code, ran.json["probed"], ran.json["trained"], site.current()) == (1, 2, False, 3)
    assert (ran.statuses[BILLING], site.scan()[BILLING]) == ("memorized", "memorized")
    assert "--partial" in ran.json["refusal"]

    ran = site.refresh("--model", model, "--partial")
    assert (ran.code, ran.statuses[BILLING], ran.json["release"]["partial"]) == (1, "erased", True)
    assert places(ran.json["missing"]) == {DB: "unverifiable", AWS: "unverifiable"}
    assert site.refresh("--model", model).code == 1
    waived = [flag for name in ran.json["left"] for flag in ("--give-up", name[:8])]
    assert site.refresh("--model", model, *waived).code == 0


def test_another_quantization_needs_a_gate_of_its_own(first):
    ran = first.refresh("--quantize", "nf4")
    assert (ran.code, ran.json["release"]["model"]["quantize"]) == (0, "nf4")
    assert ran.json["released"] == [2]


def test_a_manual_erasure_leaves_the_release_in_charge(first):
    first.plant(BILLING)
    ran = first.run("erase", "web", "--model", first.tiny.model, "--out", "../manual")
    assert (ran.code, first.scan()[DB], first.scan()[BILLING]) == (0, "erased", "memorized")
    assert "follow releases alone" in ran.err
    assert "2 erased" in ran.out, "it covers what the served adapter does too"


def test_a_dry_run_counts_and_writes_nothing(first):
    first.plant(BILLING)
    before = contents(first.state)
    ran = first.refresh("--dry-run")
    counts = ran.json["dry_run"]
    assert (ran.code, counts["to_probe"], counts["to_erase"]) == (0, 1, 1)
    assert counts["seconds"] > 0
    assert contents(first.state) == before


def test_a_shallow_clone_is_named_and_never_passes(nights, tmp_path):
    site = nights.deleted.site.copy(tmp_path / "site")
    site.git("clone", "--depth", "1", site.folder.as_uri(), tmp_path / "shallow")
    ran = site.refresh(tmp_path / "shallow")
    assert (ran.code, ran.json["trained"]) == (2, False)
    assert "../shallow: older history is missing from this shallow clone" in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--time-budget", "90"], "such as 90s"),
        (["--give-up", "0123456789"], "not the fingerprint of one secret"),
        (["nowhere"], "There is no file or folder nowhere"),
        (["--train", "all"], "A release is an adapter"),
    ],
)
def test_bad_input_changes_no_release(first, flags, message):
    first.plant(BILLING)
    ran = first.refresh(*flags)
    assert (ran.code, first.current()) == (2, 1)
    assert message in ran.err
