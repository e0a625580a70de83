"""A scan's report as a compiler would write it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from codeeraser.api.commands import LEFT_OUT, MASK, level, next_step, printable
from codeeraser.results import Finding, ScanResult, Skipped, Status, tally
from codeeraser_cli.hints import suggest
from codeeraser_cli.render.lines import counted, warn

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def scan_text(result: ScanResult, *, list_skipped: bool = False) -> str:
    lines = [*map(_finding, result.findings)]
    if list_skipped:
        lines += (f"{printable(s.path)}: skipped: {s.reason}" for s in result.skipped)
    lines.append(_summary(result))
    if any(finding.status is Status.MEMORIZED for finding in result.findings):
        lines.append(printable(suggest("Next, erase the memorized ones", "refresh")))
    if result.skipped:
        hint = "" if list_skipped else " List them with --list-skipped."
        lines.append(f"Skipped: {skip_reasons(result.skipped)}.{hint}")
    if result.findings:
        lines.append("If one is not a secret, give its FILE:LINE:COLUMN to --not-a-secret.")
    return "\n".join(lines)


def skip_reasons(skipped: Sequence[Skipped]) -> str:
    reasons = Counter(item.reason for item in skipped).most_common()
    return ", ".join(f"{count:,} {reason}" for reason, count in reasons)


def warn_of_unread(skipped: Sequence[Skipped]) -> None:
    failed = [item for item in skipped if item.failed]
    for item in failed:
        warn(f"error: {item.path}: {item.reason}")
    if failed:
        warn("The scan is incomplete. Fix the above, or add those paths to `exclude`.")


def not_covered(elsewhere: int, skipped: Sequence[Skipped]) -> Iterator[str]:
    if elsewhere:
        absent = f"{counted(elsewhere, 'secret')} on record as memorized that these files lack"
        yield suggest(f"Not tested: {absent}. To list them", "status")
    paths = [item for item in skipped if item.reason != LEFT_OUT]
    if len(paths) < len(skipped):
        yield f"Not tested: {LEFT_OUT}."
    if paths:
        yield f"Skipped {counted(len(paths), 'path')}, which `scan --list-skipped` names."


def remarks(finding: Finding) -> Iterator[str]:
    if finding.cell:
        yield f"in cell {finding.cell}"
    if finding.row:
        yield f"in row {finding.row}" + (f", field {finding.field}" if finding.field else "")
    if finding.commit:
        yield f"in commit {finding.commit[:12]}"
    if finding.confidence == "low":
        yield "with low confidence"
    if finding.allowed:
        yield "allowed by a comment or a baseline"


def _finding(finding: Finding) -> str:
    assert finding.detail
    detail, severity = finding.detail, level(finding.status, finding.confidence)
    place = f"{printable(finding.path)}:{finding.start.line}:{finding.start.column}:"
    what = f"{printable(detail.description)} [{finding.rule}]"
    what += "".join(f", {remark}" for remark in remarks(finding))
    before, after = (printable(side.replace("\t", " ")) for side in (detail.before, detail.after))
    step = next_step(finding.category, finding.commit, finding.status, bool(finding.rotated))
    margin = " " * len(str(finding.start.line))
    return (
        f"{_style(place)} {_style(f'{severity}:', severity)} {what}\n"
        f"  {finding.start.line} | {before}{MASK}{after}\n"
        f"  {margin} | {' ' * _width(before)}{_style('^' * len(MASK), severity)}\n"
        f"  {margin} = status: {printable(detail.explanation)}\n"
        f"  {margin} = help: {step}\n"
    )


def _summary(result: ScanResult) -> str:
    scanned = f"{counted(result.files, 'file')} scanned"
    if result.findings:
        parts = tally(finding.status for finding in result.findings)
        text = f"{counted(len(result.findings), 'finding')} in {scanned}: {parts}."
        if low := sum(finding.confidence == "low" for finding in result.findings):
            text += f" {low:,} with low confidence."
        if any(item.failed for item in result.skipped):
            text += " Incomplete: not everything could be read."
    elif result.exit_code:
        text = f"Incomplete: nothing to list in {scanned}, but not everything could be read."
    elif not result.files and result.skipped:
        text = "Nothing was scanned."
    else:
        text = f"No {'new ' if result.allowed else ''}findings in {scanned}."
    if result.allowed:
        memorized = result.allowed.get(Status.MEMORIZED)
        text += f" {sum(result.allowed.values()):,} allowed by a comment or a baseline"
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
