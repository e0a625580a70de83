"""python -m benchmarks.discovery CASE [--seed N]"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.discovery import measuring
from benchmarks.figures import print_figures

CASES = {
    "natural": measuring.natural,
    "chat": measuring.chat,
    "secret-free": measuring.secret_free,
    "memory": measuring.memory,
    "refresh": measuring.refresh,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--seed", type=int, default=4)
    arguments, missed = parser.parse_args(), False
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            missed |= print_figures(CASES[name](arguments.seed, Path(scratch)))
    sys.exit(missed)
