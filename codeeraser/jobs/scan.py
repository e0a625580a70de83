"""`scan`: the findings, each with its status."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from codeeraser import results
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import Status
from codeeraser.inputs.collect import Scope, scan_paths, with_warning
from codeeraser.jobs.findings import finding_result, skipped_results
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import LARGEST_FILE, Entry, too_large
from codeeraser.scan.files.pushes import Push
from codeeraser.scan.masks import Masker, surroundings
from codeeraser.scan.records import Category, Finding, Skipped
from codeeraser.scan.trees import Trees
from codeeraser.scan.workers import Result, scan_bytes
from codeeraser.state.discovered import with_discovered
from codeeraser.state.keys import state_key
from codeeraser.state.shared_file import read_shared
from codeeraser.state.status import explain
from codeeraser.state.statuses import Statuses
from codeeraser.state.store import Store

STANDARD_INPUT = "-"


def scan(
    source: Sequence[Path] | BinaryIO,
    settings: Settings,
    scope: Scope | Push,
    progress: Progress,
    *,
    details: bool = False,
    show_allowed: bool = False,
    from_hook: bool = False,
) -> results.ScanResult:
    settings = with_discovered(settings)
    scanner, key = Scanner(settings.rules), state_key(settings, must_last=False)
    with closing(Store(settings.state, key)) as store:
        shared = read_shared(settings.verdicts, key, settings.model)
        statuses = Statuses(store.served_as(settings), shared)
        # Without verdicts no personal value can be memorized, so none need be looked for.
        personal = settings.personal or not statuses.empty
        if isinstance(source, Sequence):
            scanned = scan_paths(
                source, settings, scope, personal=personal, progress=progress, from_hook=from_hook
            )
        elif len(data := source.read(LARGEST_FILE + 1)) > LARGEST_FILE:
            scanned = iter([too_large(STANDARD_INPUT)])
        else:
            entry = Entry(STANDARD_INPUT, len(data))
            scanned = with_warning(scan_bytes(data, entry, scanner, personal=personal))
        return _judged(scanned, settings, scanner, key, statuses, details, show_allowed)


def is_wanted(finding: Finding, status: Status, settings: Settings) -> bool:
    is_credential = finding.category is Category.CREDENTIAL
    return is_credential or settings.personal or status is Status.MEMORIZED


def is_listed(finding: Finding, status: Status, settings: Settings) -> bool:
    """Allowing a finding keeps it from blocking a commit, but the model knows it all the same."""
    return status is Status.MEMORIZED or (
        is_wanted(finding, status, settings) and not finding.allowed
    )


def _fails(finding: results.Finding, settings: Settings) -> bool:
    memorized = finding.status is Status.MEMORIZED
    if settings.fail_on == "memorized":
        return memorized
    return not finding.allowed and (
        memorized or settings.min_confidence in (finding.confidence, "low")
    )


def _judged(
    scanned: Iterable[Result],
    settings: Settings,
    scanner: Scanner,
    key: Key,
    statuses: Statuses,
    details: bool,
    show_allowed: bool,
) -> results.ScanResult:
    trees, allowed, files = Trees(settings), Counter[Status](), 0
    listed, skipped, found = [], [], dict[tuple[str, SecretText], Finding]()
    for result in scanned:
        if isinstance(result, Skipped):
            skipped.append(result)
            continue
        files += isinstance(result, Entry) or not result.row
        if isinstance(result, Entry):
            continue
        kept = {f.span: f for f in trees.with_marks(result).findings}
        # A secret that lived through many versions of a file is listed for one of them.
        if result.commit:
            kept = {s: f for s, f in kept.items() if (f.path, f.value) not in found}
        for index, unmarked in enumerate(result.findings):
            if (finding := kept.get(unmarked.span)) is None:
                continue
            found[finding.path, finding.value] = finding
            standing = statuses.standing(fingerprint := key.fingerprint(finding.value))
            if not is_wanted(finding, standing.status, settings):
                continue
            if finding.allowed:
                allowed[standing.status] += 1
            if not (show_allowed or is_listed(finding, standing.status, settings)):
                continue
            context = (
                key.context_id(result.context(finding), finding.value) if standing.contexts else ""
            )
            words = (explain(standing, context), surroundings(result, index)) if details else None
            listed.append((finding_result(finding, fingerprint, standing, context), words))

    # Only now is every value known that a file's name or an excerpt could hold.
    masker, findings = Masker(scanner, found.values()), []
    shown = {path: masker.path(path) for path in {finding.path for finding, _ in listed}}
    for one, words in listed:
        rule = trees.scanner(one.path).rules[one.rule]
        detail = words and results.Detail(
            rule.description, words[0], *map(masker.excerpt, words[1])
        )
        findings.append(replace(one, path=shown[one.path], detail=detail))
    unread = [replace(item, path=masker.path(item.path)) for item in skipped_results(skipped)]
    bad = any(_fails(finding, settings) for finding in findings)
    unprobed = any(f.status is Status.UNPROBED and not f.allowed for f in findings)
    unjudged = bool(statuses.shared.notice) and settings.fail_on == "memorized" and unprobed
    return results.ScanResult(
        schema=1,
        findings=findings,
        skipped=sorted(unread, key=lambda item: item.path),
        exit_code=results.exit_code(bad=bad, incomplete=unjudged or any(s.failed for s in unread)),
        files=files,
        allowed=dict(allowed),
        notice=statuses.shared.notice,
    )
