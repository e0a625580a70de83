"""`codeeraser scan` side by side with kingfisher and detect-secrets, on a quiet Linux machine.

Usage: python benchmarks/scan_speed.py TREE... [--history CLONE] [--kingfisher PROGRAM] [--rounds N]

A TREE is a folder of real code, outside any git repository. Five Python files of the first are
staged, to time a hook against the released commit. Neither peer is allowed to call out.
"""

import argparse
import os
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

PROJECT = Path(__file__).resolve().parents[1]
RELEASED = "3c5e610"
# Their exit codes for "clean" and "found something".
RAN = (0, 1, 200)


class Seconds(NamedTuple):
    wall: float
    cpu: float


def scan(*arguments: str, checkout: Path = PROJECT) -> list[str]:
    """With bytecode, as an installed program has it."""
    variables = f"PYTHONPATH={checkout}:{checkout / 'cli'}", "PYTHONDONTWRITEBYTECODE="
    return ["env", *variables, sys.executable, "-m", "codeeraser_cli", "scan", *arguments]


def cpu_used() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(command: Sequence[str], folder: Path) -> Seconds:
    began, used = time.perf_counter(), cpu_used()
    done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode not in RAN:
        sys.exit(f"{' '.join(command)} exited with {done.returncode} in {folder}")
    return Seconds(time.perf_counter() - began, cpu_used() - used)


def compare(title: str, ours: list[str], theirs: list[str], folder: Path, rounds: int) -> float:
    """They take turns, so that a slow spell hits both. The first round only fills the caches."""
    runs = [(seconds(ours, folder), seconds(theirs, folder)) for _ in range(rounds + 1)][1:]
    our, their = (
        Seconds(*map(statistics.median, zip(*own, strict=True))) for own in zip(*runs, strict=True)
    )
    print(title)
    for measure, one, other in zip(("by the clock", "in CPU time"), our, their, strict=True):
        print(f"  {other / one:.2f} times as fast {measure}: {one:.3f} s against {other:.3f} s")
    return our.cpu


def files_in(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink())


def megabytes(files: Sequence[Path]) -> float:
    return sum(file.stat().st_size for file in files) / 1e6


def copy_sample(files: Sequence[Path], count: int, folder: Path) -> list[Path]:
    sample = random.Random(0).sample(files, count)
    return [Path(shutil.copy(file, folder / f"{n}-{file.name}")) for n, file in enumerate(sample)]


def throughput(tree: Path, peer: list[str], rounds: int) -> None:
    """detect-secrets is too slow for a whole tree, and gets a part."""
    size = megabytes(files := files_in(tree))
    ours = compare(f"{tree.name}, {size:.0f} MB", scan("--format", "json"), peer, tree, rounds)
    with tempfile.TemporaryDirectory() as scratch:
        part = megabytes(copy_sample(files, len(files) // 60, Path(scratch)))
        program = str(Path(sys.executable).with_name("detect-secrets"))
        theirs = seconds([program, "scan", "--all-files", "--no-verify"], Path(scratch)).cpu
    print(f"  {theirs / part * size / ours:.0f} times as fast as detect-secrets, in CPU time")


def staged(tree: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (released := Path(scratch, "released")).mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASED], cwd=PROJECT)
        subprocess.run(["tar", "x"], input=archive, cwd=released, check=True)
        subprocess.run(["git", "init", "--quiet", work := Path(scratch, "work")], check=True)
        copy_sample([file for file in files_in(tree) if file.suffix == ".py"], 5, work)
        subprocess.run(["git", "add", "."], cwd=work, check=True)
        before = scan("--staged", checkout=released)
        compare(f"Five staged files, against {RELEASED}", scan("--staged"), before, work, rounds=15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=Path, nargs="+")
    parser.add_argument("--history", type=Path)
    parser.add_argument("--kingfisher", default="kingfisher")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    flags = "--no-validate", "--no-update-check", "--format", "json"
    peer = [arguments.kingfisher, "scan", ".", *flags]
    print(f"On {len(os.sched_getaffinity(0))} cores, against kingfisher")
    for tree in arguments.trees:
        throughput(tree.resolve(), peer, arguments.rounds)
    if clone := arguments.history:
        count = subprocess.check_output(["git", "rev-list", "--all", "--count"], cwd=clone)
        ours = scan("--history", "--format", "json")
        compare(f"{int(count):,} commits", ours, peer, clone, (arguments.rounds + 1) // 2)
    staged(arguments.trees[0])


if __name__ == "__main__":
    main()
