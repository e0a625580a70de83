"""How many of the personal values in LUME's biographies the scan finds with their exact span.

Usage: python benchmarks/scan_personal.py FOLDER

FOLDER has LUME's task 2 as forget.jsonl and retain.jsonl. Each person's answers say which values
there are, and every occurrence in that person's rows counts, in any spelling.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from codeeraser.scan.engine import Scanner
from codeeraser.scan.text.spans import Span

# By the ending of a question's id.
KINDS = {"qa1": "identity number", "qa2": "phone number", "qa3": "email"}
PERSON = slice(0, -3)


def spellings(kind: str, answer: str) -> str:
    if kind == "email":
        return re.escape(answer).replace("_", r"(?:\\\\)?_")
    digits = re.sub(r"\D", "", answer)
    # With a country code, and with the area code in brackets.
    lead = r"(?:\+?1[ -]?)?(?:\((?=\d{3}\)))?" if kind == "phone number" else ""
    return rf"(?<!\d){lead}{'[ .)-]{0,2}'.join(digits)}(?!\d)"


def occurrences(text: str) -> Iterator[tuple[str, Span]]:
    lines = [(line.span(), json.loads(line[0])) for line in re.finditer(r".+", text)]
    answers = {row["id"]: row["output"] for _, row in lines}
    for span, row in lines:
        for ending, kind in KINDS.items():
            pattern = re.compile(spellings(kind, answers[row["id"][PERSON] + ending]), re.I)
            yield from ((kind, match.span()) for match in pattern.finditer(text, *span))


def main() -> None:
    wanted: Counter[str] = Counter()
    exact: Counter[str] = Counter()
    others: Counter[str] = Counter()
    for file in sorted(Path(sys.argv[1]).glob("*.jsonl")):
        text = file.read_text(encoding="utf-8")
        findings = {f.span: f.rule for f in Scanner().scan_text(text, file.name).findings}
        for kind, span in occurrences(text):
            wanted[kind] += 1
            exact[kind] += findings.pop(span, None) is not None
        others.update(findings.values())
    for kind, count in wanted.items():
        print(f"{kind:16} {exact[kind]:4} of {count:4} {exact[kind] / count:7.1%}")
    print("Other findings:", ", ".join(f"{count} {rule}" for rule, count in others.most_common()))


if __name__ == "__main__":
    main()
