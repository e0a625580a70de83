"""A scan's report as a compiler would write it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from codeeraser.pipeline.advice import explain, level, next_step, tally
from codeeraser.pipeline.reporting import Listed, Report
from codeeraser.printable import printable
from codeeraser.scan.masking import MASK
from codeeraser.scan.records import Skipped
from codeeraser.verdict import Status

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def report_text(report: Report, *, list_skipped: bool) -> Iterator[str]:
    for item in report.listed:
        yield _finding(item, report)
    if list_skipped:
        yield from (f"{printable(s.path)}: skipped: {s.reason}" for s in report.skipped)
    yield _summary(report)
    if report.skipped:
        reasons = Counter(item.reason for item in report.skipped).most_common()
        hint = "" if list_skipped else " List them with --list-skipped."
        yield f"Skipped: {', '.join(f'{count} {reason}' for reason, count in reasons)}.{hint}"
    if report.listed:
        yield "If one is not a secret: codeeraser scan --not-a-secret FILE:LINE:COLUMN"


def failures(skipped: Sequence[Skipped]) -> Iterator[str]:
    failed = [item for item in skipped if item.failed]
    yield from (f"error: {printable(item.path)}: {item.reason}" for item in failed)
    if failed:
        yield "The scan is incomplete. Mend the above, or add those paths to `exclude`."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def not_tested(count: int) -> str:
    return (
        f"Not tested: {counted(count, 'secret')} that the ledger has as memorized "
        "and these files do not hold. Add --history, or their paths."
    )


def _finding(item: Listed, report: Report) -> str:
    finding, severity = item.finding, level(item.status)
    place = f"{printable(finding.path)}:{finding.start.line}:{finding.start.column}:"
    what = f"{printable(report.rules[finding.rule].description)} [{finding.rule}]"
    if finding.commit:
        what += f", in commit {finding.commit[:12]}"
    before, after = (
        printable(report.masker.excerpt(side).replace("\t", " ")) for side in item.surroundings
    )
    margin = " " * len(str(finding.start.line))
    return (
        f"{_style(place)} {_style(f'{severity}:', severity)} {what}\n"
        f"  {finding.start.line} | {before}{MASK}{after}\n"
        f"  {margin} | {' ' * _width(before)}{_style('^' * len(MASK), severity)}\n"
        f"  {margin} = status: {printable(explain(item.standing))}\n"
        f"  {margin} = help: {next_step(finding, item.status)}\n"
    )


def _summary(report: Report) -> str:
    scanned = f"{counted(report.files, 'file')} scanned"
    if report.listed:
        parts = tally(item.status for item in report.listed)
        text = f"{counted(len(report.listed), 'finding')} in {scanned}: {parts}."
    elif any(item.failed for item in report.skipped):
        text = f"Incomplete: nothing to list in {scanned}, but not everything could be read."
    else:
        text = f"No {'new ' if report.allowed else ''}findings in {scanned}."
    if report.allowed:
        memorized = report.allowed.count(Status.MEMORIZED)
        text += f" {len(report.allowed):,} allowed by a comment or a baseline"
        text += f", {memorized:,} of them memorized." if memorized else "."
    return text


def _style(text: str, severity: str = "") -> str:
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=_COLOURS.get(severity), bold=True)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    narrow = [c for c in text if not unicodedata.combining(c)]
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in narrow)
