"""How many credentials codeeraser and detect-secrets report in a tree, and where they differ.

Usage: python benchmarks/scan_noise.py TREE RESULTS.json

RESULTS.json is the output of `detect-secrets scan --all-files --no-verify .`, run in TREE. It is
slow, so it is run once and kept. Only places are printed; open them to judge the lines.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

SAMPLE = 40
Place = tuple[str, int, str]


def ours(tree: Path) -> list[Place]:
    command = [sys.executable, "-m", "codeeraser_cli", "scan", "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=tree, capture_output=True).stdout)
    return [(f["path"], f["start"]["line"], f["rule"]) for f in report["findings"]]


def theirs(results: Path) -> list[Place]:
    rows = [row for rows in json.loads(results.read_text())["results"].values() for row in rows]
    return [(r["filename"], r["line_number"], r["type"]) for r in rows if "IP" not in r["type"]]


def only_in(places: list[Place], others: list[Place]) -> list[Place]:
    lines = {place[:2] for place in others}
    # One gives the line of a private key's header and the other that of its body.
    keys = {path for path, _, rule in others if rule.lower().startswith("private")}
    return [
        (path, line, rule)
        for path, line, rule in places
        if (path, line) not in lines and not (rule.lower().startswith("private") and path in keys)
    ]


def main() -> None:
    mine, peer = ours(Path(sys.argv[1])), theirs(Path(sys.argv[2]))
    print(f"codeeraser {len(mine)}, detect-secrets {len(peer)}: {len(mine) / len(peer):.3f}")
    for name, places in (
        ("codeeraser", only_in(mine, peer)),
        ("detect-secrets", only_in(peer, mine)),
    ):
        print(f"Only {name}: {len(places)}")
        for path, line, rule in sorted(random.Random(0).sample(places, min(SAMPLE, len(places)))):
            print(f"  {path}:{line} {rule}")


if __name__ == "__main__":
    main()
