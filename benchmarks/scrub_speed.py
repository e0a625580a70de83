"""`scrub` side by side with `scan`, on JSON Lines and on a JSON array.

Usage: python -m benchmarks.scrub_speed TREE [--megabytes 1000]

The rows are the source files in TREE, shuffled and repeated as needed. Every twentieth gets a new
fake secret, so that the values to look for grow with the file. Linux only.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from random import Random

import psutil

from codeeraser.demo.fakes import FAKES

ENDINGS = (".py", ".pyi", ".js", ".ts", ".go", ".java", ".rs", ".c", ".h", ".cpp", ".sh", ".yaml")
# Code data sets leave out larger files.
LARGEST_ROW = 1_000_000
# `scrub` looks for personal data, and `scan` does not, unless they are told.
RUNS = {
    "train.jsonl": ("scan", "scan --personal", "scrub", "scrub --no-personal"),
    "train.json": ("scan", "scrub"),
}


def write_rows(tree: Path, out: Path, megabytes: int) -> None:
    files = [file for file in sorted(tree.rglob("*")) if file.suffix in ENDINGS and file.is_file()]
    files, rng = [file for file in files if file.stat().st_size <= LARGEST_ROW], Random(0)
    rng.shuffle(files)
    is_array = out.suffix == ".json"
    with out.open("w") as rows:
        for number, file in enumerate(cycle(files)):
            text = file.read_text(errors="replace")
            if number % 20 == 0:
                text += f"# {FAKES['github'](rng)}\n"
            row = {"id": number, "path": str(file.relative_to(tree)), "content": text}
            rows.write(("," if number else "[") * is_array + json.dumps(row) + "\n")
            if rows.tell() >= megabytes * 1e6:
                rows.write("]" * is_array)
                return


def measure(arguments: list[str], folder: Path) -> str:
    """The memory is the most that all its processes hold at once, with shared pages once."""
    before, began, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    command = [sys.executable, "-m", "codeeraser_cli", *arguments, "--format=json"]
    with (folder / "result.json").open("wb") as out:
        process = psutil.Popen(command, cwd=folder, stdout=out)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.25)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - began
    result = json.loads((folder / "result.json").read_text())
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    places = len(result["findings"]) if "findings" in result else sum(result["replaced"].values())
    return f"{cpu:6.1f} CPU s {wall:6.1f} s {peak / 1e6:5.0f} MB {places:8,} places"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    for file, runs in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_rows(options.tree.resolve(), (folder := Path(scratch)) / file, options.megabytes)
            for name in runs:
                (folder / "clean.json").unlink(missing_ok=True)
                out = ["--out=clean.json"] * name.startswith("scrub")
                taken = measure([*name.split(), file, *out], folder)
                print(f"{file:12} {name:20} {taken}", flush=True)


if __name__ == "__main__":
    main()
