"""The job of `scan`: findings, each with its stored verdict and a masked excerpt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from codeeraser.config import Settings
from codeeraser.keys import Key, load_key
from codeeraser.ledger import Ledger, Standing, context_id, read_ledger
from codeeraser.pipeline.scanning import Scope, scan_paths, with_warning
from codeeraser.plain import Plain
from codeeraser.progress import Progress
from codeeraser.release.store import require_untracked
from codeeraser.scan.allowlist import Allowlist
from codeeraser.scan.engine import Scanner
from codeeraser.scan.entries import LARGEST_FILE, Entry, too_large
from codeeraser.scan.masking import Masker, Surroundings, surroundings
from codeeraser.scan.records import Category, Document, Finding, Skipped
from codeeraser.scan.rules import Rule
from codeeraser.scan.workers import Result, scan_bytes
from codeeraser.sharing.combining import Verdicts
from codeeraser.sharing.reading import read_shared
from codeeraser.verdict import Status

STANDARD_INPUT = "-"


class Listed(NamedTuple):
    finding: Finding
    fingerprint: str
    standing: Standing
    surroundings: Surroundings

    @property
    def status(self) -> Status:
        return self.standing.verdict.status


@dataclass(frozen=True)
class Report:
    listed: Sequence[Listed]
    # The statuses of the findings that a comment or a baseline keeps out of `listed`.
    allowed: Sequence[Status]
    skipped: Sequence[Skipped]
    files: int
    rules: Mapping[str, Rule]
    masker: Masker
    # Why the shared verdicts are missing from it, if they are.
    notice: str = ""


def report_on(
    paths: Sequence[Path], settings: Settings, scope: Scope, progress: Progress
) -> Report:
    reporter = _Reporter(settings)
    return reporter.report(
        scan_paths(paths, settings, scope, personal=reporter.personal, progress=progress)
    )


def report_on_stream(stream: BinaryIO, settings: Settings) -> Report:
    reporter = _Reporter(settings)
    data = stream.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        return reporter.report([too_large(STANDARD_INPUT)])
    entry = Entry(STANDARD_INPUT, len(data))
    result = scan_bytes(data, entry, reporter.scanner, personal=reporter.personal)
    return reporter.report(with_warning(result))


def read_own_ledger(state: Path, key: Key) -> Ledger:
    """Not one that came with the repository: with the hashes in the shared verdicts, anyone can
    write good news into a ledger. Git is asked only if there are verdicts to doubt.
    """
    ledger = read_ledger(state, key)
    if ledger.probings:
        require_untracked(state)
    return ledger


def is_wanted(finding: Finding, status: Status, settings: Settings) -> bool:
    is_credential = finding.category is Category.CREDENTIAL
    return is_credential or settings.personal or status is Status.MEMORIZED


class _Reporter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.scanner = Scanner(settings.rules)
        self._allowlist = Allowlist(settings.root, settings.baseline)
        self._key = load_key(must_last=False)
        self._verdicts = Verdicts(
            read_own_ledger(settings.state, self._key).view(settings.model),
            read_shared(settings.verdicts, self._key, settings.model),
        )
        # Without verdicts no personal value can be memorized, so none need be looked for.
        self.personal = settings.personal or not self._verdicts.empty

    def report(self, results: Iterable[Result]) -> Report:
        listed: list[Listed] = []
        allowed: list[Status] = []
        skipped: list[Skipped] = []
        found: dict[tuple[str, Plain], Finding] = {}
        files = 0
        for result in results:
            if isinstance(result, Skipped):
                skipped.append(result)
                continue
            files += 1
            if isinstance(result, Entry):
                continue
            kept = {f.span: f for f in self._allowlist.apply(result).findings}
            # A secret that lived through many versions of a file is listed for one of them.
            if result.commit:
                kept = {s: f for s, f in kept.items() if (f.path, f.value) not in found}
            for index, unmarked in enumerate(result.findings):
                if (finding := kept.get(unmarked.span)) is None:
                    continue
                found[finding.path, finding.value] = finding
                fingerprint = self._key.fingerprint(finding.value)
                standing = self._standing(finding, fingerprint, result)
                if not is_wanted(finding, standing.verdict.status, self._settings):
                    continue
                if finding.allowed:
                    allowed.append(standing.verdict.status)
                else:
                    listed.append(
                        Listed(finding, fingerprint, standing, surroundings(result, index))
                    )

        masker = Masker(self.scanner, found.values())
        shown = {path: masker.path(path) for path in {item.finding.path for item in listed}}
        return Report(
            [i._replace(finding=replace(i.finding, path=shown[i.finding.path])) for i in listed],
            allowed,
            sorted((replace(s, path=masker.path(s.path)) for s in skipped), key=lambda s: s.path),
            files,
            self.scanner.rules,
            masker,
            self._verdicts.notice,
        )

    def _standing(self, finding: Finding, fingerprint: str, document: Document) -> Standing:
        # Most findings have no verdict, and so their contexts need not be hashed.
        if not self._verdicts.knows(fingerprint):
            return self._verdicts.unknown()
        context = context_id(self._key, document.context(finding), finding.value)
        return self._verdicts.standing(fingerprint, context)
