"""`codeeraser scan` side by side with kingfisher and detect-secrets, on a quiet Linux machine.

Usage: python benchmarks/scan_speed.py {throughput,staged,scaling} TREE [--kingfisher PROGRAM]

TREE is a folder of real code, outside any git repository. Neither peer is allowed to call out.
"""

import argparse
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

PROGRAMS = Path(sys.executable).parent
SCAN = [str(PROGRAMS / "codeeraser"), "scan", "--format", "json"]
# Their exit codes for "clean" and "found something".
RAN = (0, 1, 200)


class Seconds(NamedTuple):
    wall: float
    cpu: float


def cpu_used() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(command: Sequence[str], folder: Path) -> Seconds:
    began, used = time.perf_counter(), cpu_used()
    done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode not in RAN:
        sys.exit(f"{command[0]} exited with {done.returncode}")
    return Seconds(time.perf_counter() - began, cpu_used() - used)


def in_turns(commands: dict[str, list[str]], folder: Path, rounds: int) -> dict[str, Seconds]:
    """The median run of each. They take turns, so that a slow spell hits them all."""
    runs = [{name: seconds(c, folder) for name, c in commands.items()} for _ in range(rounds)]
    return {name: statistics.median_low(run[name] for run in runs) for name in commands}


def files_in(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink())


def megabytes(files: Sequence[Path]) -> float:
    return sum(file.stat().st_size for file in files) / 1e6


def copy_sample(files: Sequence[Path], count: int, folder: Path) -> list[Path]:
    sample = random.Random(0).sample(files, count)
    return [Path(shutil.copy(file, folder / f"{n}-{file.name}")) for n, file in enumerate(sample)]


def throughput(tree: Path, scratch: Path, kingfisher: str) -> None:
    files = files_in(tree)
    peer = [kingfisher, "scan", ".", "--no-validate", "--no-update-check", "--format", "json"]
    times = in_turns({"codeeraser": SCAN, "kingfisher": peer}, tree, rounds=5)
    speeds = {name: megabytes(files) / taken.wall for name, taken in times.items()}
    part = megabytes(copy_sample(files, len(files) // 60, scratch))
    command = [str(PROGRAMS / "detect-secrets"), "scan", "--all-files", "--no-verify"]
    speeds["detect-secrets"] = part / seconds(command, scratch).wall
    print(f"{megabytes(files):.0f} MB in {len(files)} files; detect-secrets on {part:.1f} MB of it")
    print("CPU seconds:", ", ".join(f"{name} {taken.cpu:.1f}" for name, taken in times.items()))
    for name, speed in speeds.items():
        print(
            f"{name:15} {speed:7.2f} MB/s   ours is {speeds['codeeraser'] / speed:.2f} times that"
        )


def staged(tree: Path, scratch: Path, _kingfisher: str) -> None:
    sample = copy_sample([file for file in files_in(tree) if file.suffix == ".py"], 5, scratch)
    names = [file.name for file in sample]
    commands = {
        "codeeraser scan FILES": [*SCAN, *names],
        "codeeraser scan --staged": [*SCAN, "--staged"],
        "detect-secrets-hook FILES": [str(PROGRAMS / "detect-secrets-hook"), "--no-verify", *names],
    }
    subprocess.run(["git", "init", "--quiet"], cwd=scratch, check=True)
    for title in ("five sampled files", "five files of one line"):
        subprocess.run(["git", "add", "."], cwd=scratch, check=True)
        print(f"{title}, {megabytes(sample) * 1000:.0f} kB")
        for name, taken in in_turns(commands, scratch, rounds=11).items():
            print(f"  {name:26} {taken.wall:.3f} s")
        for file in sample:
            file.write_text("import os\n")


def scaling(tree: Path, scratch: Path, _kingfisher: str) -> None:
    for number in range(10):
        shutil.copytree(tree, scratch / str(number), symlinks=True, copy_function=_link)
    for folder in (scratch / "0", scratch):
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            SCAN, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            try:
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
        taken, size = time.perf_counter() - began, megabytes(files_in(folder))
        print(f"{size:6.0f} MB {taken:6.1f} s {peak / 1e6:5.0f} MB of memory in all processes")


def _link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def main() -> None:
    jobs = {job.__name__: job for job in (throughput, staged, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--kingfisher", default="kingfisher")
    arguments = parser.parse_args()
    tree = arguments.tree.resolve()
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        jobs[arguments.job](tree, Path(scratch), arguments.kingfisher)


if __name__ == "__main__":
    main()
