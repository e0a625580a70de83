"""The CPU time of a night with nothing new, over many repositories.

    python -m benchmarks.company

Each repository has a rule of its own, and files from Python's library in five commits. The model is
the tests' tiny one: such a night hashes the weights, and does not load them.
"""

import json
import os
import resource
import secrets
import subprocess
import sys
import sysconfig
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.figures import print_figures
from tests.nightly.company import company
from tests.scan.fakes import commit
from tests.tiny import tiny_model

_REPOSITORIES, _FILES, _COMMITS, _CHARACTERS = 40, 25, 5, 12_000
_MOST_SECONDS = 10


def night(folder: Path, model: Path) -> tuple[dict, float]:
    command = [sys.executable, "-m", "codeeraser_cli", "refresh", "--model", model, "--format=json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ran = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
    return json.loads(ran.stdout), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> bool:
    tiny, library = tiny_model(), cycle(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    os.environ["CODEERASER_KEY"] = secrets.token_hex(32)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in (names := company(folder, _REPOSITORIES, tiny.planted)):
            texts = {f.name: f.read_text("utf-8")[:_CHARACTERS] for f in islice(library, _FILES)}
            for number in range(_COMMITS):
                commit(folder / name, {n: f"# {name} {number}\n{t}" for n, t in texts.items()})
        (first, working), (quiet, seconds) = night(folder, tiny.model), night(folder, tiny.model)
    fired = len({secret["rule"] for secret in first["secrets"]} & {f"{n}-badge" for n in names})
    return print_figures(
        [
            (f"Releases: {first['released']}, in {working:.0f} CPU s", first["released"] == [1]),
            (f"Repositories whose rule fired: {fired} of {len(names)}", fired == len(names)),
            (
                f"A quiet night: {seconds:.1f} CPU s, {seconds / working:.2f} of the first",
                seconds < _MOST_SECONDS and not quiet["probed"],
            ),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
