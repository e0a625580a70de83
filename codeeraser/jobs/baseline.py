"""Changing the baseline: accepting what is there today, and marking what is not a secret."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from codeeraser import results
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import Scope, scan_paths
from codeeraser.scan.allowing.baseline import Baseline, Item, Mark, read_baseline
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import path_in, real_path
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Category, Document, Finding, Skipped


class Update(NamedTuple):
    added: int
    removed: int
    allowed: int
    failed: Sequence[results.Skipped]


def update_baseline(
    paths: Sequence[Path], settings: Settings, scope: Scope, progress: Progress
) -> Update:
    """Allow every finding under `paths`, and drop the entries of those that are gone."""
    baseline = read_baseline(settings.baseline)
    findings: list[Finding] = []
    failed: list[Skipped] = []
    read: set[str] = set()
    for result in scan_paths(paths, settings, scope, personal=True, progress=progress):
        if isinstance(result, Skipped):
            failed += [result] if result.failed else []
            continue
        read.add(path_in(settings.root, result.path))
        findings += result.findings if isinstance(result, Document) else ()

    masker = Masker(Scanner(settings.rules), findings)
    current: dict[str, Item] = {}
    for finding in findings:
        mark = Mark.ALLOWED_IN_HISTORY if finding.commit else Mark.ALLOWED
        item = _item(baseline, finding, mark, settings, masker)
        wanted = finding.category is Category.CREDENTIAL or settings.personal
        if not finding.allowed and (wanted or item.hash in baseline.items):
            current.setdefault(item.hash, item)

    folders = [real_path(path) for path in paths]
    unread = [real_path(item.path) for item in failed]

    def is_gone(item: Item) -> bool:
        file = settings.root / item.path
        asked = not folders or any(map(file.is_relative_to, folders))
        deleted = not os.path.lexists(file) and not any(map(file.is_relative_to, unread))
        looked = item.path in read or (asked and deleted)
        return item.mark is Mark.ALLOWED and looked and item.hash not in current

    kept = {name: item for name, item in baseline.items.items() if not is_gone(item)}
    added, removed = len(current.keys() - kept.keys()), len(baseline.items) - len(kept)
    baseline.items = kept | current | {n: i for n, i in kept.items() if i.mark is Mark.NOT_A_SECRET}
    baseline.write(settings.baseline)
    allowed = sum(item.mark is not Mark.NOT_A_SECRET for item in baseline.items.values())
    shown = [results.Skipped(masker.path(s.path), s.reason, failed=True) for s in failed]
    return Update(added, removed, allowed, shown)


def mark_not_secret(finding: Finding, settings: Settings) -> None:
    """From now on, no command reports, probes or erases this value in this file."""
    baseline = read_baseline(settings.baseline)
    masker = Masker(Scanner(settings.rules), [finding])
    item = _item(baseline, finding, Mark.NOT_A_SECRET, settings, masker)
    baseline.items[item.hash] = item
    baseline.write(settings.baseline)


def take_back_marks(findings: Sequence[Finding], settings: Settings) -> None:
    """Those of `mark_not_secret`."""
    baseline = read_baseline(settings.baseline)
    hashes = {baseline.hash(path_in(settings.root, f.path), f.value) for f in findings}
    if hashes.isdisjoint(baseline.items):
        raise CodeEraserError(
            f"{settings.baseline.name} has no such mark. Remove it from the baseline that has it: "
            ".secrets.baseline, or that of a repository inside this one."
        )
    baseline.items = {name: item for name, item in baseline.items.items() if name not in hashes}
    baseline.write(settings.baseline)


def finding_at(path: Path, line: int, column: int | None, settings: Settings) -> Finding:
    scanned = scan_paths([path], settings, Scope.FILES, personal=True, progress=Progress())
    documents = [r for r in scanned if isinstance(r, Document)] if path.is_file() else []
    findings = [
        finding
        for document in documents
        for finding in document.findings
        if finding.start.line == line and column in (None, finding.start.column)
    ]
    if not findings:
        raise CodeEraserError("No finding starts there. Copy FILE:LINE:COLUMN from a new scan.")
    if len(findings) > 1:
        columns = ", ".join(str(finding.start.column) for finding in findings)
        raise CodeEraserError(f"That line has findings at columns {columns}. Add one as :COLUMN.")
    return findings[0]


def _item(
    baseline: Baseline, finding: Finding, mark: Mark, settings: Settings, masker: Masker
) -> Item:
    path = path_in(settings.root, finding.path)
    return Item(masker.path(path), finding.rule, baseline.hash(path, finding.value), mark)
