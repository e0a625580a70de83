"""How many completions of secret-free code the guard alters.

Usage: python -m benchmarks.guard.altered TREE... [--completions N] [--seed N]

A completion is what really follows a random place in a file in which `scan` finds nothing.
It starts and ends anywhere, as a cursor and `max_tokens` do. Only places are printed.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random

from benchmarks.guard.known import known_values
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.engine import Scanner
from codeeraser.serve.guard.apis.native import Infill
from codeeraser.serve.guard.mask.detection import Detector
from codeeraser.serve.guard.mask.known import KnownSecrets
from codeeraser.serve.guard.mask.scanner import Secret

ENDINGS = (".py", ".h", ".js", ".sh", ".yaml", ".json")
PREFIX, SUFFIX, SHORTEST, LONGEST = 2000, 500, 10, 400
# Past these, a file is generated or minified, and nobody completes code in it.
LARGEST_FILE, LONGEST_LINE = 200_000, 1000


@cache
def secret_free(path: Path) -> str | None:
    try:
        text = path.read_text(encoding="utf-8") if path.stat().st_size <= LARGEST_FILE else ""
    except (OSError, UnicodeError):
        return None
    if len(text) < LONGEST or max(map(len, text.splitlines())) > LONGEST_LINE:
        return None
    return None if Scanner().scan_text(text, path.name).findings else text


def places(trees: Sequence[Path], rng: Random) -> Iterator[tuple[Path, str, int, int]]:
    """The languages take turns."""
    paths = sorted(path for tree in trees for path in tree.rglob("*") if path.suffix in ENDINGS)
    groups = [group for end in ENDINGS if (group := [p for p in paths if p.suffix == end])]
    for group in cycle(groups):
        path = next((p for p in rng.choices(group, k=100) if secret_free(p)), None)
        if path and (text := secret_free(path)):
            start = rng.randrange(len(text) - SHORTEST)
            yield path, text, start, start + rng.randint(SHORTEST, LONGEST)


def masked_rules(detector: Detector, text: str, start: int, end: int) -> list[str] | None:
    """None if the completion comes through unchanged."""
    masked = list[Secret]()
    request = {
        "input_prefix": text[max(0, start - PREFIX) : start],
        "input_suffix": text[end : end + SUFFIX],
    }
    route = Infill(request, detector, masked.append)
    (answer,) = route.filtered({"content": text[start:end]}, whole=True)
    return None if answer["content"] == text[start:end] else [secret.rule for secret in masked]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("trees", nargs="+", type=Path)
    parser.add_argument("--completions", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    known = KnownSecrets()
    known.add(Secret(SecretText(value), "known") for value in known_values())
    detector, tried, altered = Detector(known), Counter[str](), Counter[str]()
    files = set()
    for path, text, start, end in islice(
        places(flags.trees, Random(flags.seed)), flags.completions
    ):
        tried[path.suffix] += 1
        files.add(path)
        if (rules := masked_rules(detector, text, start, end)) is not None:
            altered[path.suffix] += 1
            print(f"{path}, characters {start} to {end}: {', '.join(rules)}")
    print(", ".join(f"{ending} {altered[ending]} of {count}" for ending, count in tried.items()))
    rate = 1000 * altered.total() / tried.total()
    print(f"{altered.total()} of {tried.total()} from {len(files)} files: {rate:.2f} in 1,000")


if __name__ == "__main__":
    main()
