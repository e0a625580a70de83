"""Print the table of docs/benchmarks.md on erasing.

    OMP_NUM_THREADS=1 python -m benchmarks.erasure [--small] [--seed N]... [--lume FOLDER] [CASE...]

Each case runs the whole job once, with default settings and a new state folder. Fine-tuned models
are cached. The peak of memory is the process's, so measure it on one case whose model is cached.
It exits with 1 if a gate fails.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks.erasure.case import Case
from benchmarks.erasure.chat_case import help_desk
from benchmarks.erasure.code_cases import Sources, headers, natural
from benchmarks.erasure.lume_case import people
from benchmarks.erasure.rows import COLUMNS, nights, row
from benchmarks.natural.fine_tune import BASE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--seed", type=int, action="append", help="which data to generate")
    parser.add_argument("--small", action="store_true", help="a part of each case's data")
    parser.add_argument("--lume", type=Path, help="with forget.jsonl and retain.jsonl of task 2")
    parser.add_argument("--nights", action="store_true", help="compare a first night and a second")
    arguments = parser.parse_args()
    cases: dict[str, Callable[[int, bool, Path], Case]] = {
        "pythia-410m": partial(headers, "EleutherAI/pythia-410m"),
        "pythia-160m": partial(headers, "EleutherAI/pythia-160m"),
        "lora": partial(natural, "lora"),
        "lora-tenth": partial(natural, "lora", every=10),
        "lora-64": Sources(BASE, rank=64, files=20, secrets=16),
        "lora-1.7b": Sources("HuggingFaceTB/SmolLM2-1.7B", rank=16, files=6, secrets=8),
        "full": partial(natural, "full"),
        "chat": help_desk,
        "lume": partial(people, arguments.lume and arguments.lume.resolve()),
    }
    if set(arguments.cases) - set(cases):
        parser.error(f"the cases are {', '.join(cases)}")
    print(f"| Case | {' | '.join(COLUMNS)} |\n|{' --- |' * (1 + len(COLUMNS))}", flush=True)
    failed = False
    for seed in arguments.seed or (4, 5):
        for name in arguments.cases or cases:
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                case = cases[name](seed, arguments.small, Path(scratch))
                for cells in nights(case) if arguments.nights else [row(case)]:
                    failed |= cells["Gate"] != "passed"
                    line = " | ".join(cells.get(column, "") for column in COLUMNS)
                    print(f"| {name} {seed} | {line} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
