"""What codeeraser and kingfisher report in some applications, and whether planted secrets block.

Usage: python benchmarks/scan_noise.py TREE... [--kingfisher PROGRAM]

Only places are printed; open them to judge the lines. kingfisher is not allowed to call out.
"""

import argparse
import base64
import json
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SCAN = [sys.executable, "-m", "codeeraser_cli", "scan", "--format", "json"]
PLANTED = 60
# How each language assigns a string.
ASSIGNMENTS = {
    ".py": '{} = "{}"',
    ".rb": '{} = "{}"',
    ".go": 'var {} = "{}"',
    ".js": 'const {} = "{}";',
    ".ts": 'const {} = "{}";',
    ".php": "${} = '{}';",
    ".java": 'String {} = "{}";',
    ".cs": 'string {} = "{}";',
    ".yml": "{}: {}",
}


def findings(command: list[str], tree: Path) -> list[Any]:
    output = subprocess.run(command, cwd=tree, capture_output=True, text=True).stdout
    return list(json.JSONDecoder().raw_decode(output)[0]["findings"])


def secrets(chance: random.Random) -> list[tuple[str, str]]:
    """Each with its name."""

    def chars(count: int) -> str:
        return "".join(chance.choices(string.ascii_letters + string.digits, k=count))

    edges = (f"-----{edge} PRIVATE KEY-----" for edge in ("BEGIN", "END"))
    return [
        ("value", f"ghp_{chars(36)}"),
        ("value", f"\\n{base64.b64encode(chance.randbytes(120)).decode()}\\n".join(edges)),
        ("db_password", chars(18)),
        ("api_key", chance.randbytes(16).hex()),
        ("client_secret", base64.b64encode(chance.randbytes(32)).decode()),
        ("address", f"postgres://app:{chars(20)}@db.internal/shop"),
    ]


def blocking_of_planted(tree: Path) -> int:
    """One secret goes at the end of each of some files, which may be tests and examples."""
    chance, places = random.Random(tree.name), set()
    files = sorted(f for f in tree.rglob("*") if f.suffix in ASSIGNMENTS and f.is_file())
    with tempfile.TemporaryDirectory() as scratch:
        for number, file in enumerate(chance.sample(files, PLANTED)):
            kinds, name = secrets(chance), file.relative_to(tree)
            text = file.read_text(errors="replace") + "\n"
            line = ASSIGNMENTS[file.suffix].format(*kinds[number % len(kinds)])
            (copy := Path(scratch, name)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(f"{text}{line}\n")
            places.add((name.as_posix(), text.count("\n") + 1))
        high = (f for f in findings(SCAN, Path(scratch)) if f["confidence"] == "high")
        return len(places & {(f["path"], f["start"]["line"]) for f in high})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=Path, nargs="+")
    parser.add_argument("--kingfisher", default="kingfisher")
    arguments = parser.parse_args()
    flags = "--no-validate", "--no-update-check", "--no-dedup", "--format", "json"
    for tree in arguments.trees:
        ours = findings(SCAN, tree)
        high = [finding for finding in ours if finding["confidence"] == "high"]
        print(f"{tree.name}: {blocking_of_planted(tree)} of {PLANTED} planted secrets are high")
        print(f"codeeraser: {len(high)} high, {len(ours) - len(high)} low")
        for f in high:
            print(f"  {f['path']}:{f['start']['line']}:{f['start']['column']} {f['rule']}")
        theirs = findings([arguments.kingfisher, "scan", ".", *flags], tree)
        print(f"kingfisher: {len(theirs)}")
        for f, rule in ((row["finding"], row["rule"]["id"]) for row in theirs):
            print(f"  {f['path']}:{f['line']}:{f['column_start'] + 1} {rule}")


if __name__ == "__main__":
    main()
