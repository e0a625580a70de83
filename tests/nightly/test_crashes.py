"""The second night of a repository, killed, raced, and short of disk."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from codeeraser.jobs import deliver
from tests.nightly.site import BILLING, DB, new_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def evening(tiny, tmp_path_factory):
    """Release 1 is current, and a memorized secret has been committed since."""
    site = new_site(tiny, tmp_path_factory.mktemp("evening"), DB)
    assert site.refresh().code == 0
    site.plant(BILLING)
    site.commit()
    return site


@pytest.fixture(scope="module")
def fork(evening, tmp_path_factory):
    """Runs `refresh` for each (site, order), all at once, and gives their exit codes and logs."""
    logs, numbers = tmp_path_factory.mktemp("logs"), count()
    arguments = ["refresh", "--model", str(evening.tiny.model), "--device", "cpu"]
    one_thread = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    with subprocess.Popen(
        [sys.executable, "-m", "tests.nightly.forking"],
        cwd=Path(__file__).parents[2],
        env=os.environ | one_thread | {"CUDA_VISIBLE_DEVICES": ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as helper:

        def fork(*jobs):
            orders = [
                {
                    "folder": str(site.folder),
                    "log": f"{logs}/{next(numbers)}",
                    "arguments": arguments,
                }
                | order
                for site, order in jobs
            ]
            print(json.dumps(orders), file=helper.stdin, flush=True)
            codes = json.loads(helper.stdout.readline())
            return [
                SimpleNamespace(code=code, log=Path(order["log"]).read_text())
                for code, order in zip(codes, orders, strict=False)
            ]

        fork((evening, {"warm_up": True, "arguments": [*arguments, "--dry-run"]}))
        yield fork


def assert_sound(site):
    """The store opens, the current release is whole, and the verdicts are that release's."""
    current, statuses = site.current(), site.scan()
    assert statuses[DB] == "erased"
    assert (statuses[BILLING] == "erased") == (current > 1)
    for release in site.run("releases", "--format", "json").json["releases"]:
        assert site.run("releases", "show", release["number"]).code == 0
        assert Path(release["report"]).read_text().rstrip().endswith("</html>")
    return current


def assert_finishes(site):
    ran = site.refresh()
    assert (ran.code, ran.statuses[DB], ran.statuses[BILLING]) == (0, "erased", "erased"), ran.out
    assert assert_sound(site) > 1
    assert not (site.state / "work").exists()
    return ran


def test_killed_at_twenty_random_moments(evening, fork, tmp_path):
    (whole,) = fork((evening.copy(tmp_path / "whole"), {}))
    assert whole.code == 0, whole.log
    length, rng = json.loads(whole.log.splitlines()[-1]), Random(5)
    # One moment in each equal part. Publishing is short and matters most, so it gets its own.
    moments = [{"seconds": length["seconds"] * (n + rng.random()) / 14} for n in range(14)]
    moments += [{"call": int(length["calls"] * (n + rng.random()) / 6) + 1} for n in range(6)]

    doings, currents = set(), set()
    for number, moment in enumerate(moments):
        site = evening.copy(tmp_path / str(number))
        (killed,) = fork((site, moment))
        while killed.code == 0:  # this run was quicker than the measured one
            shutil.rmtree(site.folder)
            moment = {name: type(at)(at * 0.95) for name, at in moment.items()}
            (killed,) = fork((evening.copy(site.folder), moment))
        assert killed.code == -signal.SIGKILL, killed.log
        doing, current = killed.log.splitlines()[-1] if killed.log else "", assert_sound(site)
        # Finishing takes a whole night, so it is tried once from each kind of moment.
        if doing not in doings or current not in currents:
            assert_finishes(site)
        doings.add(doing)
        currents.add(current)
    assert {"Unlearning, round 1...", "Publishing..."} < doings
    assert currents == {1, 2}


def test_a_crash_at_each_step_of_publishing(evening, fork, tmp_path):
    site, copies = evening.copy(tmp_path / "site"), tmp_path / "copies"
    (ran,) = fork((site, {"copies": str(copies)}))
    assert ran.code == 0, ran.log
    stages = []
    for state in sorted(copies.iterdir()):
        shutil.rmtree(site.state)
        state.rename(site.state)
        stored, linking = (site.state / "releases/0002").exists(), site.state / ".current.new"
        stage = assert_sound(site), stored, linking.is_symlink()
        if stage not in stages:
            stages.append(stage)
            assert_finishes(site)
    assert stages == [(1, False, False), (1, True, False), (1, True, True), (2, True, False)]


def test_a_killed_run_resumes_its_training(evening, fork, tmp_path):
    site = evening.copy(tmp_path / "site")
    (killed,) = fork((site, {"file": "work/checkpoint/checkpoint.safetensors"}))
    assert killed.code == -signal.SIGKILL
    ran = assert_finishes(site)
    assert "Resuming" in ran.err
    assert ran.json["probed"] == 0


def test_two_runs_at_once_make_one_release(evening, fork, tmp_path):
    site = evening.copy(tmp_path / "site")
    runs = fork((site, {}), (site, {}))
    assert [ran.code for ran in runs] == [0, 0]
    assert sorted("Waiting for it to end" in ran.log for ran in runs) == [False, True]
    assert assert_sound(site) == 2


def test_a_rollback_during_the_night_is_not_overridden(evening, tmp_path, monkeypatch):
    site, real = evening.copy(tmp_path / "site"), deliver.report_html
    shutil.copytree(site.state / "releases/0001", site.state / "releases/0002")
    assert site.run("releases", "promote", 2).code == 0

    def report_html(*arguments):
        assert site.run("releases", "rollback").code == 0
        return real(*arguments)

    monkeypatch.setattr(deliver, "report_html", report_html)
    ran = site.refresh()
    assert (ran.code, site.current(), site.scan()[BILLING]) == (1, 1, "memorized")
    assert ran.json["hint"]["command"] == ["releases", "promote", "3"]


def test_a_full_disk_loses_no_release(evening, tmp_path, monkeypatch):
    site, real = evening.copy(tmp_path / "site"), os.fsync

    def fsync(handle):
        if (site.state / "work/draft/report.html").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        ran = site.refresh()
    assert (ran.code, assert_sound(site)) == (2, 1)
    assert "No space left on device" in ran.err
    assert_finishes(site)
