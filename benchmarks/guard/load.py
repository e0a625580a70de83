"""What the guard adds to a request's time, and whether it keeps 200 streams apart.

Usage: python -m benchmarks.guard.load [--requests N] [--rounds N]

Replies are code from Python's standard library. Each request goes once straight to the mock and
once through the guard, in turns, and the figures are of the differences.
"""

import argparse
import asyncio
import re
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from itertools import islice
from pathlib import Path
from random import Random
from statistics import mean, median, quantiles
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.guard.altered import PREFIX, secret_free
from benchmarks.guard.known import WEAK, known_values
from benchmarks.guard.servers import Guard, Mock, Script, guard, mock_server
from codeeraser.serve.guard.mask.filters import PLACEHOLDER

STREAMS, TOKENS, INTERVAL = 200, 32, 0.02
# As a byte-pair tokenizer cuts code, with a long name in several pieces.
_TOKEN = re.compile(r"[^\n\w]?_?[A-Za-z]{1,8}|\d| ?[^\s\w]+\n*|\s+(?!\S)|\s|.")


class Sample(NamedTuple):
    prompt: str
    tokens: list[str]


class First(NamedTuple):
    """Until the client has its first text."""

    seconds: float
    cpu: float
    # How many further tokens the server had to send, and how long it took over them.
    tokens: int
    waited: float


def samples(rng: Random) -> Iterator[Sample]:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    while True:
        if len(text := secret_free(rng.choice(paths)) or "") > 2 * PREFIX:
            start = rng.randrange(len(text) - 2 * PREFIX)
            tokens = _TOKEN.findall(text, start, start + 2 * PREFIX)
            cursor = len(tokens) // 2
            yield Sample("".join(tokens[:cursor]), tokens[cursor : cursor + TOKENS])


async def first_text(mock: Mock, url: str, guarded: Guard, sample: Sample, stream: bool) -> First:
    """It hangs up then, as an editor does at the next keystroke."""
    await asyncio.sleep(INTERVAL)
    script, cpu, empty = Script(sample.tokens, INTERVAL), guarded.cpu_seconds(), 0
    began = time.perf_counter()
    async with aclosing(mock.texts(url, sample.prompt, script, stream=stream)) as texts:
        while not await anext(texts):
            empty += 1
        seconds = time.perf_counter() - began
        waited = script.sent[empty] - script.sent[0] if stream else 0
        # The counter is behind until the guard has gone back to sleep.
        await asyncio.sleep(INTERVAL / 4)
        return First(seconds, guarded.cpu_seconds() - cpu, empty, waited)


async def latency(mock: Mock, direct: str, guarded: Guard, chosen: Sequence[Sample]) -> None:
    for stream in True, False:
        pairs = [
            [await first_text(mock, url, guarded, sample, stream) for url in (direct, guarded.url)]
            for sample in chosen
        ]
        print("First text of a stream" if stream else f"A whole reply of {TOKENS} tokens")
        _row("straight to the mock, ms", [1000 * a.seconds for a, _ in pairs])
        _row("the guard's CPU time, ms", [1000 * b.cpu for _, b in pairs])
        _row(
            "added, less any wait for further tokens, ms",
            [1000 * (b.seconds - b.waited - a.seconds) for a, b in pairs],
        )
        if stream:
            added = [1000 * (b.seconds - a.seconds) for a, b in pairs]
            _row("further tokens waited for", [b.tokens for _, b in pairs])
            _row(f"added in all at {1 / INTERVAL:.0f} tokens a second, ms", added)
            print(f"  streams that waited: {mean(b.tokens > 0 for _, b in pairs):.1%}")


def share_that_must_wait(chosen: Sequence[Sample], known: Sequence[str]) -> float:
    """First tokens that begin a known secret, and that no filter could let out at once."""
    firsts = [sample.tokens[0] for sample in chosen]
    lengths = set(map(len, firsts))
    beginnings = {value[:length] for value in known for length in lengths}
    return mean(first in beginnings for first in firsts)


async def concurrency(mock: Mock, url: str, known: Sequence[str], rounds: int) -> int:
    """Each stream has its own code and its own secret. Returns how many came back wrong."""

    async def is_right(sample: Sample, value: str, together: asyncio.Barrier) -> bool:
        code, pieces = ["\n", *sample.tokens, "\n\n# "], re.findall(".{1,3}", value)
        script = Script([*code, *pieces, "\n"], INTERVAL, together)
        seen = "".join([text async for text in mock.texts(url, sample.prompt, script)])
        return seen == f"{''.join(code)}{PLACEHOLDER}\n"

    rng, wrong = Random(1), 0
    source = samples(rng)
    for number in range(1, rounds + 1):
        together, began = asyncio.Barrier(STREAMS), await _metrics(mock, url)
        streams = [is_right(next(source), value, together) for value in rng.sample(known, STREAMS)]
        wrong += (await asyncio.gather(*streams)).count(False)
        now = await _metrics(mock, url)
        seconds = now["process_cpu_seconds_total"] - began["process_cpu_seconds_total"]
        memory = now["process_resident_memory_bytes"] / 2**20
        print(f"  {number * STREAMS} streams: {wrong} wrong, {memory:.1f} MB, {seconds:.1f} CPU s")
    return wrong


async def _metrics(mock: Mock, url: str) -> dict[str, float]:
    families = text_string_to_metric_families((await mock.client.get(f"{url}/metrics")).text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def _row(name: str, values: Sequence[float]) -> None:
    print(f"  {name}: median {median(values):.2f}, p95 {quantiles(values, n=20)[-1]:.2f}")


async def main() -> bool:
    parser = argparse.ArgumentParser()
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    flags, known = parser.parse_args(), known_values()
    chosen = [*islice(samples(Random(0)), flags.requests)]
    print(f"First tokens that begin a known secret: {share_that_must_wait(chosen, known):.1%}")
    async with mock_server() as (mock, direct), guard(direct, known) as guarded:
        await latency(mock, direct, guarded, chosen)
        print(f"{STREAMS} streams at once")
        return await concurrency(mock, guarded.url, known[len(WEAK) :], flags.rounds) > 0


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
