"""Edit-to-diagnostic time and memory of the language server. docs/benchmarks.md has the method.

python -m benchmarks.editor_latency
"""

import argparse
import itertools
import os
import secrets
import shutil
import statistics
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from codeeraser.demo.fakes import FAKES
from tests.lsp.client import Client
from tests.tiny import tiny_model

LINES, SECRETS, EDITS = 2000, 20, 100
# Enough that the probe outlasts the edits.
SECRETS_TO_PROBE = 600
LIBRARY = Path(sysconfig.get_path("stdlib"))
LIBRARY_COPIES = 60
SECONDS_BETWEEN_KEYS = 0.1
Texts = Iterator[tuple[str, int]]


def assignments(count: int, rng: Random) -> list[str]:
    kinds = itertools.cycle(["github", "password", "stripe", "hex"])
    return [f'service_{n}_secret = "{FAKES[next(kinds)](rng)}"' for n in range(count)]


def versions(rng: Random) -> Iterator[tuple[str, int]]:
    """Real code with secrets between its definitions, and how many. By turns, one more secret is
    pasted somewhere, a character is typed on its line, and the line is deleted.
    """
    lines = (LIBRARY / "argparse.py").read_text(encoding="utf-8").splitlines()[: LINES - SECRETS]
    places = [n for n, line in enumerate(lines) if line.startswith(("class ", "def "))]
    for place, line in zip(places[SECRETS - 1 :: -1], assignments(SECRETS, rng), strict=True):
        lines.insert(place, line)
    places = [n for n, line in enumerate(lines) if line.startswith(("class ", "def "))]
    while True:
        at, new = rng.choice(places), rng.choice(assignments(4, rng))
        for added in ([], [new], [f"x{new}"]):
            yield "\n".join([*lines[:at], *added, *lines[at:], ""]), SECRETS + len(added)


def measure(client: Client, file: Path, texts: Texts, holds: Callable[[], bool]) -> str:
    times, cpu_times, wrong = [], [], 0
    for text, secrets_in_it in itertools.islice(texts, EDITS):
        time.sleep(SECONDS_BETWEEN_KEYS)
        began, used = time.perf_counter(), cpu_seconds(client)
        found = client.change(file, text)
        elapsed, used = time.perf_counter() - began, cpu_seconds(client) - used
        if not holds():
            break
        wrong += len(found) != secrets_in_it
        times.append(elapsed)
        cpu_times.append(used)
    if len(times) < 20:
        return "over too soon to measure"
    counts = f"{len(times)} edits, {wrong} with a wrong number of marks"
    return f"elapsed {spread(times)}; CPU time {spread(cpu_times)}; {counts}"


def cpu_seconds(client: Client) -> float:
    """Of the server and its client. On a busy machine, the rest of an edit's time is waiting."""
    # What Linux's clock_getcpuclockid gives.
    return time.clock_gettime(~client.process.pid << 3 | 2) + time.process_time()


def spread(seconds: list[float]) -> str:
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    return f"median {1000 * median:.1f} ms, 95th percentile {1000 * p95:.1f} ms"


def whole_scan(client: Client, file: Path, texts: Texts) -> str:
    """It follows a pause in typing. Opening a file does the same work without the pause."""
    times = []
    for text, _ in itertools.islice(texts, 20):
        used = cpu_seconds(client)
        client.open(file, text)
        times.append(cpu_seconds(client) - used)
    return f"CPU time {spread(times)}"


def peak_memory(client: Client) -> str:
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e6:.0f} MB at its peak"


def with_probe(client: Client, file: Path, texts: Texts) -> None:
    client.execute("codeeraser.probe")
    client.progress("Probing the model")
    print("While probing:", measure(client, file, texts, lambda: bool(client.status["job"])))
    client.execute("codeeraser.cancel")
    client.told()


def with_first_scan(client: Client, file: Path, texts: Texts, tree: Path) -> None:
    for copy in range(LIBRARY_COPIES):
        (tree / str(copy)).mkdir(parents=True)
        for module in LIBRARY.glob("*.py"):
            shutil.copy(module, tree / str(copy))
    event = {"added": [{"uri": tree.as_uri(), "name": tree.name}], "removed": []}
    client.notify("workspace/didChangeWorkspaceFolders", event=event)
    client.until(lambda: client.status["scanning"])
    during = measure(client, file, texts, lambda: bool(client.status["scanning"]))
    print(f"While scanning {len(list(tree.glob('*/*'))):,} files:", during)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, the test suite's")
    model = parser.parse_args().model or str(tiny_model().model)
    os.environ["CODEERASER_KEY"] = secrets.token_hex(32)
    rng = Random(0)
    texts = versions(rng)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "project"
        folder.mkdir()
        file = folder / "edited.py"
        (folder / "many.py").write_text("\n".join(assignments(SECRETS_TO_PROBE, rng)))
        client = Client(folder, options={"model": model, "autoProbe": False})
        try:
            client.scanned()
            print("A whole scan:", whole_scan(client, file, texts))
            print("At rest:", measure(client, file, texts, lambda: True))
            with_probe(client, file, texts)
            with_first_scan(client, file, texts, Path(name) / "tree")
            print("Server's memory:", peak_memory(client))
            print(f"Load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        finally:
            client.stop()


if __name__ == "__main__":
    main()
