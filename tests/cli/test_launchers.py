"""Two processes on loopback, under the real launchers."""

import json
import os
import socket
import subprocess
import sys

import pytest

from codeeraser.demo.repository import write
from codeeraser.model.adapters import attached as adapters
from codeeraser.unlearn import trainer
from tests.cli.running import Ran, codeeraser, leaks

pytestmark = pytest.mark.slow

TORCHRUN = ["torch.distributed.run", "--nproc-per-node", "2", "--master-port"]
# Without --multi_gpu, accelerate starts one process.
ACCELERATE = [
    *("accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"),
    "--main_process_port",
]


def launch(launcher, folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    done = subprocess.run(
        [sys.executable, "-m", *launcher, port, "-m", "codeeraser_cli", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def small(tiny, tmp_path):
    write([*tiny.planted[:2], *tiny.unplanted], tmp_path / "repository")
    return tmp_path / "repository"


def test_two_processes_give_the_verdicts_of_one(tiny, memorizer, repository):
    with adapters.new_adapter(memorizer, 0) as idle:
        adapters.save_adapter(idle, repository.parent / "idle")
    served = "--adapter", "../idle", "--dtype", "bfloat16"
    probe = "probe", "--model", tiny.model, *served, "--format", "json"
    one = codeeraser(repository, *probe, "--state", "../one")
    two = launch(ACCELERATE, repository, *probe, "--state", "../two")
    assert "Sharing the work among 2 processes" in two.err
    assert (two.code, two.statuses) == (1, one.statuses)
    for mine, theirs in zip(one.json["findings"], two.json["findings"], strict=True):
        assert theirs["probe"]["z"] == pytest.approx(mine["probe"]["z"], abs=0.11)


def test_two_processes_with_a_shard_each_take_the_steps_of_one_and_pass_the_gate(
    tiny, small, tmp_path, monkeypatch
):
    model = "--model", tiny.model
    two = launch(TORCHRUN, small, "refresh", *model, "--fsdp")
    assert two.code == 0, two.out + two.err
    assert "Each process holds 1/2" in two.err
    assert two.err.count(f"Loading {tiny.model}") == 1, "only the first process prints"
    adapter = codeeraser(small, "releases", "path").out.strip()
    assert codeeraser(small, "verify", *model, "--adapter", adapter).code == 0
    assert not leaks(tiny.values, [two.out, two.err], [small / ".codeeraser"])

    losses, take = [], trainer.take_gradient
    monkeypatch.setattr(
        trainer, "take_gradient", lambda *a: losses.append(taken := take(*a)) or taken
    )
    codeeraser(small, "refresh", *model, "--state", "../one", "--max-steps", "5")
    # The first gradient only measures the learning rate.
    manifest = json.loads((small / adapter / "codeeraser-manifest.json").read_text())
    assert manifest["losses"][:5] == pytest.approx([loss for loss, _ in losses[1:]], abs=0.02)


def test_an_error_ends_every_process_and_is_told_once(small):
    ran = launch(TORCHRUN, small, "probe", "--model", "./nowhere")
    assert ran.code != 0
    assert ran.err.count("There is no model folder") == 1
