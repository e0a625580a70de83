import shutil
import subprocess
from random import Random

import pytest
import torch
from msgspec.structs import replace

from codeeraser.core.verdict import PROBE_VERSION
from codeeraser.demo.fakes import FAKES
from codeeraser.demo.repository import write
from tests.cli.running import codeeraser, leaks
from tests.state.records import opened

PLANTED = {(".env", 2), (".env", 3), ("app/db.py", 4), ("web/billing.js", 3)}
UNPLANTED = {("app/cache.py", 3), ("ci/mirror.sh", 3)}
RELEASED_FIGURES = "verbatim", "ma", "el", "bits", "z"
EXPECTED = dict.fromkeys(PLANTED, "memorized") | dict.fromkeys(UNPLANTED, "not-memorized")


@pytest.mark.parametrize("quantize", ["none", "int8", "nf4"])
def test_probe_tells_planted_from_unplanted_and_scan_shows_it(tiny, repository, quantize):
    probe = codeeraser(
        repository, "probe", "--model", tiny.model, "--quantize", quantize, "--format", "json"
    )
    assert (probe.code, probe.statuses) == (1, EXPECTED)
    for finding in probe.json["findings"]:
        assert set(finding["probe"]) == {*RELEASED_FIGURES, "p_value", "test", "guesses_log10"}
        assert ("risk" in finding) == (finding["probe"]["p_value"] < 1 / 5000)
        assert (finding["probe"]["z"] > 4) == (finding["status"] == "memorized")

    scan = codeeraser(repository, "scan", "--format", "json")
    assert sorted(scan.json["findings"], key=str) == sorted(probe.json["findings"], key=str)
    outputs = [probe.out, probe.err, scan.out]
    assert not leaks(tiny.values, outputs, [repository / ".codeeraser"])


def test_a_model_that_never_saw_them_knows_none(tiny, repository):
    ran = codeeraser(repository, "probe", "--model", tiny.innocent)
    assert ran.code == 0
    assert ": 6 not-memorized." in ran.out


def test_a_secret_that_the_model_no_longer_types_whole_is_still_found(tiny, tmp_path):
    (file,) = [file for file in tiny.planted if file.path == "web/billing.js"]
    text, (_, end) = file.text.reveal(), file.spans[0]
    (tmp_path / "billing.js").write_text(text[: end - 3] + "Q7z" + text[end:])
    (finding,) = codeeraser(tmp_path, "probe", "--model", tiny.model, "--format", "json").json[
        "findings"
    ]
    assert (finding["status"], finding["probe"]["verbatim"]) == ("memorized", False)


def test_what_can_be_guessed_is_inconclusive_and_not_called_clean(tiny, tmp_path):
    (tmp_path / "AUTHORS").write_text("Greta Novak <greta.novak@gmail.com>\n")
    ran = codeeraser(tmp_path, "probe", "--model", tiny.model)
    assert ran.code == 0
    assert "1 secret inconclusive: it is too short, or can be guessed" in ran.out
    assert ": 1 inconclusive, 1 not" in ran.out


def test_the_outcome_comes_first_and_a_reason_is_said_once(tiny, repository):
    people = "greta novak", "ivan petrov", "maria lopez", "james smith", "laura jones"
    lines = (f"{name.title()} <{name.replace(' ', '.')}@gmail.com>\n" for name in people)
    (repository / "AUTHORS").write_text("".join(lines))
    text = codeeraser(repository, "probe", "AUTHORS", "web", "--model", tiny.model).out
    outcome, step, *_ = text.splitlines()
    assert "1 memorized" in outcome
    assert f"`codeeraser refresh --model {tiny.model} AUTHORS web`" in step
    assert (text.count("it is too short"), "EL_10" in text) == (1, False)


def test_an_allowed_secret_is_still_probed(tiny, repository):
    assert codeeraser(repository, "scan", "--update-baseline").code == 0
    assert codeeraser(repository, "scan").code == 0
    probe = codeeraser(repository, "probe", "--model", tiny.model, "--format", "json")
    assert probe.statuses == EXPECTED


def test_a_file_name_stays_text(tiny, tmp_path):
    (tmp_path / "[bold]\x1b[2J.py").write_text(f'TOKEN = "{FAKES["github"](Random(0))}"\n')
    ran = codeeraser(tmp_path, "probe", "--details", "--model", tiny.model)
    assert "[bold]\\x1b[2J.py:1" in ran.out


def test_own_unseen_code_sets_the_thresholds_from_then_on(tiny, repository, tmp_path):
    def thresholds():
        ran = codeeraser(repository, "probe", "ci", "--model", tiny.model, "--format", "json")
        return ran.json["thresholds"]

    shipped = thresholds()
    (unseen := tmp_path / "unseen").mkdir()
    (unseen / "short.py").write_text("x = 1\n")
    calibrate = ["calibrate", "--model", tiny.model, "--unseen", unseen]
    assert "too little unseen code" in codeeraser(repository, *calibrate).err
    for n in range(3):
        (unseen / f"{n}.py").write_text("        return self\n" * (200 + n))

    ran = codeeraser(repository, *calibrate)

    assert ran.code == 0
    assert thresholds() != shipped
    assert f"{thresholds()['ma']:.1%}" in ran.out


def test_an_overwritten_model_is_probed_afresh(tiny, tmp_path):
    write(tiny.planted, tmp_path / "code")
    model = shutil.copytree(tiny.innocent, tmp_path / "model")
    erase = ["erase", "--model", model, "--out", tmp_path / "out", "--max-steps", 1]
    assert codeeraser(tmp_path / "code", *erase).code == 0
    shutil.copytree(tiny.model, model, dirs_exist_ok=True)
    assert "4 unprobed" in codeeraser(tmp_path / "code", "scan").out
    assert "4 memorized" in codeeraser(tmp_path / "code", *erase).out


@pytest.mark.parametrize("command", ["probe", "calibrate"])
def test_a_state_folder_that_git_tracks_is_refused(tiny, repository, command):
    (repository / ".codeeraser").mkdir()
    (repository / ".codeeraser" / "ledger.json").write_text("{}")
    for arguments in (["init"], ["add", "--force", ".codeeraser"]):
        subprocess.run(["git", *arguments], cwd=repository, check=True, capture_output=True)
    ran = codeeraser(repository, command, "--model", tiny.model)
    assert ran.code == 2
    assert "Git tracks files in" in ran.err


def test_verdicts_are_the_same_in_bfloat16(tiny, repository):
    flags = "probe", "--model", tiny.model, "--format", "json", "--dtype"
    computed, statuses = set(), []

    def note(module, _, output):
        if isinstance(module, torch.nn.Linear):
            computed.add(output.dtype)

    for dtype in ("float32", "bfloat16"):
        with torch.nn.modules.module.register_module_forward_hook(note):
            statuses.append(codeeraser(repository, *flags, dtype).statuses)
        assert computed == {getattr(torch, dtype)}
        computed.clear()
    assert statuses[0] == statuses[1]


def test_verdicts_of_the_first_probe_version_are_shown_and_then_made_again(tiny, repository):
    flags = "--model", tiny.model, "--format", "json"
    probed = codeeraser(repository, "probe", "ci", *flags).statuses
    with opened(repository / ".codeeraser") as store:
        store.ledger.add_probing(replace(store.probings()[0], probe_version=1))
    assert codeeraser(repository, "scan", "ci", "--format", "json").statuses == probed
    assert codeeraser(repository, "erase", "ci", *flags, "--out", "../out").statuses == probed
    with opened(repository / ".codeeraser") as store:
        assert store.probings()[0].probe_version == PROBE_VERSION
