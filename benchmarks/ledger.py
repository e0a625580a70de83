"""How the ledger and the shared verdicts scale.

    python -m benchmarks.ledger

It exits with 1 if a figure misses its bound.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

from codeeraser import api
from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ModelId
from codeeraser.core.verdict import Measures, Metrics, Status, Verdict
from codeeraser.demo.fakes import FAKES
from codeeraser.jobs.project import Project
from codeeraser.state.shared_lines import to_line
from codeeraser.state.status import status
from codeeraser.state.store import Store

MODEL = ModelId("team/coder", "1a2b", "a1" * 32, "none")
LIMITS = Metrics(0.5, {3: 0.2, 5: 0.1, 10: 0.05})
VERDICT = Verdict(
    Status.NOT_MEMORIZED, "", Measures(0.1, LIMITS.el, False, 90.0, 0.3, 0.6, "plain", 27.0)
)
_BATCH, _RUNS = 256, 15


def record(state: Path, count: int) -> float:
    """CPU seconds, in batches as a probe stores them."""
    rng, began = Random(count), time.process_time()
    with closing(Store(state, load_key(), "write")) as store:
        for first in range(0, count, _BATCH):
            names = (rng.randbytes(16).hex() for _ in range(min(_BATCH, count - first)))
            with store.ledger.transaction():
                store.ledger.add_verdicts(MODEL, LIMITS, {n: {n[::-1]: VERDICT} for n in names})
    return time.process_time() - began


def scan_staged(repository: Path, state: Path) -> float:
    command = [sys.executable, "-m", "codeeraser_cli", "scan", "--staged", f"--state={state}"]
    process = subprocess.Popen(command, cwd=repository, stdout=subprocess.DEVNULL)
    _, code, used = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(code) == 1
    return used.ru_utime + used.ru_stime


def follow(repository: Path, count: int) -> tuple[int, list[str]]:
    """As the editor does, while a job records: how often it read anew, and its faults."""
    project, loads, faults = Project(repository, None), 0, []
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(record, project.settings.state, count)
        while not job.done():
            loads += bool(project.refresh())
            project.standing(str(loads))
            faults += project.all_faults
        job.result()
    return loads, faults


def share_a_million(repository: Path) -> tuple[float, float]:
    """The file's size in MB, and the CPU seconds of a scan that reads it."""
    with closing(Store(repository / "none", key := load_key(), "empty")) as store:
        store.ledger.add_verdicts(MODEL, LIMITS, {"f" * 32: {"c" * 32: VERDICT}})
        served = store.served(MODEL)
        line = to_line("f" * 32, status(served.records("f" * 32)), served.probings[0], key)
    settings = api.load_settings(repository, state=repository / "none")
    with settings.verdicts.open("w") as file:
        file.writelines(f"{line.replace('f' * 32, f'{n:032x}')}\n" for n in range(1_000_000))
    began = time.process_time()
    assert api.scan(repository / "app.py", settings=settings).notice == ""
    return settings.verdicts.stat().st_size / 1e6, time.process_time() - began


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        (repository := Path(folder) / "repository").mkdir()
        (repository / "app.py").write_text(f'TOKEN = "{FAKES["github"](Random(0))}"\n')
        for arguments in (["init", "--quiet"], ["add", "app.py"]):
            subprocess.run(["git", *arguments], cwd=repository, check=True)
        empty, small, large = (Path(folder) / name for name in ("empty", "small", "large"))
        _, few, many = record(empty, 0), record(small, 10_000), record(large, 100_000)
        print(f"Recording 100,000: {many:.1f} s, {many / few:.1f} times as long as 10,000")
        runs = [[scan_staged(repository, state) for state in (empty, large)] for _ in range(_RUNS)]
        none, full = map(median, zip(*runs, strict=True))
        print(f"scan --staged: {full:.2f} s, {full / none:.2f} times as long as on an empty ledger")
        loads, faults = follow(repository, 20_000)
        print(
            f"The editor read the ledger anew {loads} times during a job, with {len(faults)} faults"
        )
        print(
            "A million shared verdicts: {:.0f} MB, read in {:.1f} s".format(
                *share_a_million(repository)
            )
        )
    return full > 1.2 * none or many > 15 * few or bool(faults)


if __name__ == "__main__":
    sys.exit(main())
