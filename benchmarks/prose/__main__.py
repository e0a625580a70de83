"""Usage:
    python -m benchmarks.prose recall tuning|held-back
    python -m benchmarks.prose noise FOLDER...
    python -m benchmarks.prose names FILE [--model NAME]

`recall` puts a password of each style into each sentence of one half of sentences.txt, where § is
its place. Only the tuning half's misses are shown. `noise` reads the docs and changelogs in each
package's folder, and prints the place of each finding in prose, to be opened and judged.
`names` looks for each person's name in the biographies of one of LUME's files for task 2.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.prose.passwords import PLAIN_STYLES, STYLES
from codeeraser.core.settings import NAMES_MODEL
from codeeraser.scan.engine import Scanner

_DOCUMENT = re.compile(r"(?i)(?:.*\.(?:md|rst|txt|adoc)|change.*|news|readme|metadata)(?:\.gz)?")


def sentences(half: str) -> list[str]:
    lines = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
    Random(0).shuffle(lines)
    return [line.replace("\\n", "\n") for line in lines[half == "held-back" :: 2]]


def recall(half: str) -> None:
    scanner, rng, templates = Scanner(), Random(half), sentences(half)
    whole, exact, missed = Counter[str](), Counter[str](), Counter[str]()
    for template in templates:
        for style, draw in (STYLES | PLAIN_STYLES).items():
            password, start = draw(rng), template.index("§")
            end = start + len(password)
            document = scanner.scan_text(template.replace("§", password), "a.txt", personal=False)
            spans = [finding.span for finding in document.findings]
            is_found = any(first <= start and end <= last for first, last in spans)
            whole[style] += is_found
            exact[style] += spans == [(start, end)]
            missed[template] += not is_found and style in STYLES
    print(f"{len(templates)} sentences: found whole, and as the only finding with its exact span")
    for style in whole:
        print(f"{style:32}{whole[style]:5}{exact[style]:5}")
    for title, styles in (("all but the last two", STYLES), ("all", whole)):
        total = len(styles) * len(templates)
        shares = (f"{sum(map(count.get, styles)) / total:7.1%}" for count in (whole, exact))
        print(f"{title:32}{''.join(shares)}")
    for template, count in (+missed).most_common() if half == "tuning" else ():
        print(f"{count} missed: {template!r}")


def documents(folder: Path) -> Iterator[tuple[Path, str]]:
    for file in sorted(folder.rglob("*")):
        if file.is_file() and _DOCUMENT.fullmatch(file.name) and ".html" not in file.suffixes:
            data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            yield file, data.decode(errors="replace")


def noise(folders: list[Path]) -> None:
    scanner, seen, lines, count = Scanner(), set(), 0, 0
    for file, text in (document for folder in folders for document in documents(folder)):
        if text in seen:
            continue
        seen.add(text)
        lines += text.count("\n")
        for finding in scanner.scan_text(text, "a.txt").findings:
            if finding.rule in ("password-in-prose", "person-name"):
                count += finding.rule == "password-in-prose"
                place = f"{file}:{finding.start.line}:{finding.start.column}"
                print(place, finding.rule, finding.confidence)
    print(f"{count} passwords in {lines:,} lines: {count / lines * 10_000:.2f} in 10,000")


def names(file: Path, model: str | None) -> None:
    rows = {row["id"]: row for row in map(json.loads, file.read_text("utf-8").splitlines())}
    scanner, counts = Scanner([{NAMES_MODEL: model}] if model else []), Counter[str]()
    scanner.scan_text("The model is loaded here.", "a.txt")
    began = time.process_time()
    for row in (row for key, row in rows.items() if key.endswith("sc1")):
        name = rows[row["id"][:-3] + "qa0"]["input"].partition("birth date of ")[2].rstrip("?")
        text = f"{row['input']} {row['output']}"
        findings = scanner.scan_text(text, "a.txt").findings
        found = [f.value.reveal() for f in findings if f.rule == "person-name"]
        counts.update(people=1, found=name in found, characters=len(text))
        counts["other names"] += sum(value not in name for value in found)
    print(dict(counts), f"in {time.process_time() - began:.2f} s of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("recall").add_argument("half", choices=["tuning", "held-back"])
    commands.add_parser("noise").add_argument("folders", type=Path, nargs="+")
    of_names = commands.add_parser("names")
    of_names.add_argument("file", type=Path)
    of_names.add_argument("--model")
    arguments = parser.parse_args()
    if arguments.command == "recall":
        recall(arguments.half)
    elif arguments.command == "names":
        names(arguments.file, arguments.model)
    else:
        noise(arguments.folders)


if __name__ == "__main__":
    main()
