"""What the guard adds on each route, and what a long reply costs it and its other streams.

Usage: python -m benchmarks.guard.routes [--requests N] [TEXT-FILE...]

The mock answers at once, so no figure has a wait for further tokens in it. The long replies are
the first 100 kB of some Python, of random Chinese, and of each file. Linux only.
"""

import argparse
import json
import re
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from statistics import quantiles
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil

from benchmarks.guard.known import known_values
from benchmarks.guard.load import Sample, samples
from tests.guard.servers import Answer, guarding, upstream_server
from tests.guard.wire import APIS

KNOWN, LONG = 1000, 100_000
DESCRIPTIONS = {
    "/api/tags": {"models": [{"name": "coder", "details": {"family": "llama", "format": "gguf"}}]},
    "/props": {"total_slots": 4, "chat_template": "{% for m in messages %}{{ m.content }}\n" * 4},
}

# The method, the path, the body, and what the mock answers.
Exchange = tuple[str, str, Any, Any]


def exchange(name: str, sample: Sample, *, stream: bool) -> Exchange:
    """Where a model can reason, half of the tokens are its reasoning and its answer."""
    api = APIS[name]
    tokens = sample.tokens[: len(sample.tokens) // 2] if api.turns else sample.tokens
    whole = Answer([api.whole("".join(tokens))])
    answer = Answer(api.events(tokens), api.stream_type) if stream else whole
    return "POST", api.path, api.body(sample.prompt, stream=stream), answer


def seconds(http: httpx.Client, server: Any, url: str, own: Exchange) -> float:
    method, path, body, server.answer = own
    began = time.perf_counter()
    http.request(method, url + path, json=body).raise_for_status()
    return time.perf_counter() - began


def p95(values: Sequence[float]) -> str:
    return f"{1000 * quantiles(values, n=20)[-1]:6.1f}"


def each_route(chosen: Sequence[Sample]) -> Iterator[tuple[str, list[Exchange]]]:
    for name in APIS:
        for stream, form in (True, "streamed"), (False, "whole"):
            yield f"{name}, {form}", [exchange(name, sample, stream=stream) for sample in chosen]
    for path, reply in DESCRIPTIONS.items():
        yield path, [("GET", path, None, Answer([json.dumps(reply).encode()]))] * len(chosen)


def long_texts(files: Sequence[Path]) -> Iterator[tuple[str, str]]:
    rng, code = Random(0), sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("*.py"))
    characters = [*map(chr, range(0x4E00, 0x5A00)), *"\uff0c\u3002" * 150, *"\n" * 30]
    texts = {
        "Python": "".join(file.read_text() for file in code),
        "Chinese": "".join(rng.choices(characters, k=LONG)),
        **{file.name: file.read_text() for file in files},
    }
    return ((name, text.encode()[:LONG].decode(errors="ignore")) for name, text in texts.items())


def beside(long: Callable[[], object], short: Callable[[], float], server: Any) -> list[float]:
    """The times of the short requests that are made while the long one is answered."""
    asked, times = len(server.requests), []
    (thread := threading.Thread(target=long)).start()
    while len(server.requests) == asked:
        time.sleep(0.001)
    while thread.is_alive():
        times.append(short())
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=60)
    parser.add_argument("files", nargs="*", type=Path)
    flags = parser.parse_args()
    chosen = [*islice(samples(Random(0)), flags.requests)]
    with TemporaryDirectory() as folder, upstream_server() as server:
        lines = (f'PASSWORD = "{value}"\n' for value in known_values()[:KNOWN])
        Path(folder, "known.py").write_text("".join(lines))
        with guarding(folder, server.url, "--rescan", "86400") as guard:
            ask, process = partial(seconds, guard.http, server), psutil.Process(guard.process.pid)
            print(f"{'95th percentile, in ms':28} added    CPU")
            for title, exchanges in each_route(chosen):
                added, cpu = [], []
                for own in exchanges:
                    direct, began = ask(server.url, own), _cpu(process.pid)
                    added.append(ask("", own) - direct)
                    time.sleep(0.002)  # the counter is behind until the guard sleeps again
                    cpu.append(_cpu(process.pid) - began)
                print(f"{title:28}{p95(added)} {p95(cpu)}", flush=True)
            short = partial(ask, "", exchange("completions", chosen[0], stream=True))
            print(f"A short stream alone takes {p95([short() for _ in chosen])} ms")
            for name, text in long_texts(flags.files):
                tokens = re.findall(r"(?s)[\0-\x7f]{1,4}|.{1,2}", text)
                for stream, form in (False, "whole"), (True, f"{len(tokens):,} events"):
                    long = partial(
                        ask, "", exchange("completions", Sample("", tokens), stream=stream)
                    )
                    before = sum(process.cpu_times()[:2])
                    long()
                    spent = sum(process.cpu_times()[:2]) - before
                    others = p95(beside(long, short, server))
                    print(f"{name}, {form}: {spent:.2f} CPU s; others meanwhile take {others} ms")


def _cpu(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


if __name__ == "__main__":
    main()
