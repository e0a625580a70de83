"""Print the figures of docs/benchmarks.md on an ordinary fine-tune.

    OMP_NUM_THREADS=1 python -m benchmarks.natural [--seed N] [--way lora|full] [PART...]

It takes hours on a CPU, and goes on where it was stopped. After a change to the product, remove
~/.cache/codeeraser/natural-*/*-results. It exits with 1 if a figure misses its bound.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any

from benchmarks.figures import print_figures
from benchmarks.natural.baselines import plain_pass
from benchmarks.natural.bench import RELEASED, Bench, released_source
from benchmarks.natural.fine_tune import RATES
from benchmarks.natural.recall import Figures, never_seen, recall, scaling
from benchmarks.natural.scrubbing import scrubbing
from codeeraser.model.devices.hardware import choose_device, prepare


def speed(bench: Bench) -> Figures:
    released = bench.stored("released", lambda: _probe_as_released(bench))
    for name, one in (("probe", bench.probed()), (RELEASED, released)):
        yield f"{name}: {one['seconds']:.0f} s, {one['tokens']:,} tokens, {_tally(one)}", True
    old, new, share = (
        released["seconds"],
        bench.probed()["seconds"],
        bench.probed()["tokens"] / released["tokens"],
    )
    yield f"{share:.0%} of the tokens, and {old / new:.1f} times as fast", share <= 0.5
    exact = bench.stored(
        "float32", lambda: bench.command(bench.state("float32"), "probe", "--dtype=float32")
    )
    yield f"--dtype float32: {exact['seconds']:.0f} s, {old / exact['seconds']:.1f} times", True
    pairs = Counter(zip(_statuses(bench.probed()), _statuses(exact), strict=True))
    differing = {pair: count for pair, count in pairs.items() if len(set(pair)) > 1}
    yield f"verdicts that differ in float32: {differing}", "memorized" not in chain(*differing)
    plain = bench.stored("plain-pass", lambda: plain_pass(bench))
    passes = new / plain["seconds"]
    yield (
        f"{passes:.1f} plain passes of {plain['tokens']:,} tokens in {plain['seconds']:.0f} s",
        True,
    )


def _probe_as_released(bench: Bench) -> Any:
    with released_source() as source:
        return bench.command(source / "state", "probe", source=source)


def _statuses(output: Any) -> list[str]:
    """One for each value, in the order of their fingerprints."""
    statuses = {found["fingerprint"]: found["status"] for found in output["findings"]}
    return [statuses[fingerprint] for fingerprint in sorted(statuses)]


def _tally(output: Any) -> dict[str, int]:
    return dict(Counter(_statuses(output)))


PARTS: dict[str, Callable[[Bench], Figures]] = {
    "recall": recall,
    "never-seen": never_seen,
    "speed": speed,
    "scaling": scaling,
    "scrub": scrubbing,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=4, help="which data to generate")
    parser.add_argument("--way", choices=RATES, default="lora")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    prepare(choose_device("auto"))
    bench = Bench(arguments.seed, arguments.way)
    return print_figures(f for part in arguments.parts or PARTS for f in PARTS[part](bench))


if __name__ == "__main__":
    sys.exit(main())
