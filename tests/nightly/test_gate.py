"""Nights on which the adapter fails some of the gate, or all of it."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec.structs import astuple

from codeeraser.audit.checks import check_secrets, pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import run_gate
from codeeraser.audit.policies import GATE
from codeeraser.audit.stress import thorough
from codeeraser.state.releases import read_release
from codeeraser.state.store import Store
from codeeraser.unlearn import rounds
from tests.nightly.site import BILLING, DB, contents, manifest, new_site, places

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def morning(tiny, tmp_path_factory):
    site = new_site(tiny, tmp_path_factory.mktemp("morning") / "site", DB)
    assert site.refresh().code == 0
    return site


@pytest.fixture
def first(morning, tmp_path):
    return morning.copy(tmp_path / "site")


def lose_it(model, _adapter, folder):
    """Merging loses the adapter, as rounding can."""
    shutil.copytree(model.model_id.name, folder, dirs_exist_ok=True)


def test_a_failed_gate_names_the_secret_and_keeps_the_release(tiny, tmp_path):
    # On so small a model, the default method erases the other secrets along with the first.
    site, narrow = new_site(tiny, tmp_path, DB), ("--method", "codeeraser", "--gate", "thresholds")
    (tmp_path / "codeeraser.toml").write_text('gate = "thresholds"\n')
    assert site.refresh(*narrow).code == 0
    served = contents(site.state / "current")
    site.plant(BILLING)
    site.commit()
    ran = site.refresh(*narrow, "--max-steps", "1", "--learning-rate", "1e-9")
    assert (ran.code, ran.json["released"], site.current()) == (1, [], 1)
    failed = {(f["path"], f["start"]["line"]) for f in ran.json["findings"] if f["failures"]}
    assert failed == {BILLING}
    assert (site.scan()[BILLING], site.scan()[DB]) == ("memorized", "erased")
    assert contents(site.state / "current") == served
    assert (site.refresh("--gate", "full").code, site.current()) == (0, 2)


def sparing(monkeypatch, place):
    """Training skips the secret at `place` and starts afresh. The gate sees that one without the
    adapter, since on so small a model erasing one secret can take another with it.
    """
    real = rounds.unlearn

    def unlearn(model, task, draft, key, progress):
        rest = [s for s in task.secrets if astuple(s.label.places[0]) != place]
        result = real(
            model,
            replace(task, secrets=rest, start=None, covered=frozenset()),
            draft,
            key,
            progress,
        )
        pieces = {secret.fingerprint: pieces_to_check(secret) for secret in task.secrets}
        with task.recipe.reloaded(model, draft) as adapted:
            asked = adapted, pieces, task.others, task.thresholds, task.corpus.held_out, progress
            report = run_gate(*asked, seed="spared")
        for secret in rest:
            del pieces[secret.fingerprint]
        spared = check_secrets(Audit(model, GATE, task.thresholds, progress, "spared"), pieces)
        return replace(result, report=replace(report, checks={**report.checks, **spared}))

    monkeypatch.setattr(rounds, "unlearn", unlearn)


@pytest.mark.parametrize("asked", ["--partial", "promote"])
def test_the_rest_is_released_only_when_asked_and_is_marked_partial(
    tiny, tmp_path, monkeypatch, asked
):
    site = new_site(tiny, tmp_path, DB, BILLING)
    sparing(monkeypatch, BILLING)
    ran = site.refresh(form="text")
    assert (ran.code, site.run("releases", "path").code) == (1, 2)
    assert "web/billing.js:3" in ran.out
    assert "erased" not in site.scan().values()

    if asked == "--partial":
        assert site.refresh("--partial").code == 1
    else:
        assert (
            site.run(*re.search("`codeeraser (releases promote 1)", ran.out)[1].split()).code == 0
        )
    assert (site.scan()[DB], site.scan()[BILLING]) == ("erased", "memorized")
    assert manifest(site)["release"]["partial"]
    assert places(manifest(site)["secrets"]).keys() == {DB}
    assert places(manifest(site)["not_erased"])[BILLING] == "memorized"
    assert "1 erased, 1 left (partial)" in site.run("releases").out
    assert len(read_release(site.state, 1).erasure.failed) == 1


def test_a_partial_release_never_loses_what_the_current_one_covers(first, monkeypatch):
    first.plant(BILLING)
    sparing(monkeypatch, DB)
    ran = first.refresh("--partial")
    assert (ran.code, first.current(), first.scan()[DB]) == (1, 1, "erased")
    assert "where the current release passed" in ran.json["refusal"]


def test_a_plain_verify_does_not_overturn_a_thorough_failure(first, monkeypatch):
    monkeypatch.setattr(thorough, "write_merged", lose_it)
    verify = "verify", "app", "--model", first.tiny.model, "--adapter", first.state / "current"
    assert first.run(*verify, "--thorough").code == 1
    plain = first.run(*verify)
    assert (plain.code, first.scan()[DB]) == (1, "memorized")
    assert "failed an earlier check for 1 of these" in plain.err
    assert first.refresh("--dry-run").json["dry_run"]["to_erase"] == 1
    exported = first.run("export", "--model", first.tiny.model, "--to", "peft", "--out", "../peft")
    assert "has failed a check for 1" in exported.err
    assert "By its manifest" not in exported.out
    merge = "export", "--model", first.tiny.model, "--to", "merged", "--out", "../merged"
    assert (first.run(*merge).code, (first.folder / "../merged").exists()) == (1, False)


def test_an_adapter_that_failed_is_not_released_again_after_a_rollback(first, monkeypatch):
    first.plant(BILLING)
    assert (first.refresh().code, first.current()) == (0, 2)
    with monkeypatch.context() as patch:
        patch.setattr(thorough, "write_merged", lose_it)
        adapter = "--adapter", first.state / "current"
        assert first.run("verify", "--model", first.tiny.model, *adapter, "--thorough").code == 1
    first.run("releases", "rollback")
    ran = first.refresh()
    assert (ran.code, first.current(), first.scan()[BILLING]) == (1, 1, "memorized")
    assert "failed a check" in ran.json["refusal"]


def test_a_release_counts_only_under_the_gate_and_quantization_that_it_passed(tiny, tmp_path):
    site = new_site(tiny, tmp_path, DB)
    ran = site.refresh("--gate", "thresholds", form="text")
    assert (ran.code, "without decoys or other prompts" in ran.out) == (0, True)

    def statuses(settings):
        (tmp_path / "codeeraser.toml").write_text(settings)
        overview = places(site.run("status", "--format", "json").json["secrets"])
        return {site.scan()[DB], overview[DB]}

    assert statuses('gate = "thresholds"') == {"erased"}
    assert statuses('gate = "thresholds"\nquantize = "int8"') == {"memorized"}
    assert statuses("") == {"memorized"}
    assert "passed only the thresholds gate" in site.run("status").out
    assert (site.refresh().code, statuses("")) == (0, {"erased"})


def test_a_merge_that_would_not_fit_stops_the_thorough_checks_at_once(first, monkeypatch):
    monkeypatch.setattr(thorough, "free_memory", lambda *_: 1000)
    adapter = "--adapter", first.state / "current"
    ran = first.run("verify", "--model", first.tiny.model, *adapter, "--thorough")
    assert (ran.code, "2 MB of memory, and 0 MB is free" in ran.err) == (2, True)


def test_verify_holds_a_release_only_to_the_secrets_that_it_claims(tiny, tmp_path):
    site = new_site(tiny, tmp_path, DB, BILLING)
    assert site.refresh("--only", "app/db.py:4").json["released"] == [1]
    ran = site.run("verify", "--model", tiny.model, "--adapter", site.state / "current")
    assert (ran.code, "passed the full gate, but does not cover 1 secret" in ran.out) == (1, True)


def test_erase_that_writes_nothing_says_why_and_fails(first, monkeypatch):
    monkeypatch.setattr(Store, "failures_of", lambda *_: frozenset(["another secret"]))
    ran = first.run("erase", "--model", first.tiny.model, "--out", "../out")
    assert (ran.code, "failed a check" in ran.out) == (1, True)
    assert not (first.folder / "../out").exists()


def test_a_model_that_is_replaced_during_the_night_releases_nothing(tiny, tmp_path, monkeypatch):
    model, check = shutil.copytree(tiny.model, tmp_path / "model"), rounds.finish_gate

    def replace_and_check(*arguments):
        other = Path(shutil.copy(tiny.innocent / "model.safetensors", tmp_path))
        other.replace(model / other.name)
        return check(*arguments)

    monkeypatch.setattr(rounds, "finish_gate", replace_and_check)
    site = new_site(tiny, tmp_path / "site", DB)
    ran = site.run("refresh", "--model", model)
    assert ran.code == 2
    assert "changed during the run" in ran.err
    assert site.run("releases", "path").code == 2
