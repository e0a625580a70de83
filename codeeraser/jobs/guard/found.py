"""Finding the secrets to guard: those at hand, and those of which only a fingerprint is left."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import Scope, scan_paths
from codeeraser.jobs.guard.ignored import worth_scanning
from codeeraser.scan.allowlist import Allowlist
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files import IGNORED
from codeeraser.scan.git import SHALLOW
from codeeraser.scan.known.forms import forms_of
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import REQUEST_RULE, Category, Document, Finding, Skipped
from codeeraser.scan.sets import forget_documents
from codeeraser.serve.guard.mask.known import Lost
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.state.guarded import Guarded, in_ledger, update_guarded
from codeeraser.state.keys import state_key


@dataclass(frozen=True)
class Found:
    secrets: tuple[Secret, ...]
    dismissed: frozenset[SecretText]
    # Why secrets may be missing, and what to do.
    problem: str | None
    # None if the state folder could not be read.
    lost: Lost | None = None


def find_secrets(paths: Sequence[Path], settings: Settings, progress: Progress) -> Found:
    """In the files and in their history, since a model keeps what was deleted."""
    allowlist = Allowlist(settings.root, settings.baseline)
    requests = forget_documents(settings.forget) if settings.forget else []
    findings = {f.value: f for request in requests for f in request.findings}
    everything: set[SecretText] = set()
    failed: list[Skipped] = []
    for result in _scanned(paths, settings, progress):
        if isinstance(result, Document):
            everything.update(finding.value for finding in result.findings)
            for finding in allowlist.apply(result).findings:
                findings.setdefault(finding.value, finding)
        elif result.reason == SHALLOW:
            progress.say("A clone is shallow, so secrets in its older history are not known.")
        elif result.failed:
            failed.append(result)
    wanted = (f for f in findings.values() if settings.personal or not _is_personal(f))
    found = Found(
        tuple(Secret(finding.value, finding.rule) for finding in wanted),
        frozenset(everything - findings.keys()),
        _problem(failed[0], list(findings.values()), settings) if failed else None,
    )
    try:
        return replace(found, lost=_lost(findings, found.dismissed, settings))
    except CodeEraserError as error:  # the new secrets are guarded all the same
        return replace(found, problem=found.problem or str(error))


def _scanned(
    paths: Sequence[Path], settings: Settings, progress: Progress
) -> Iterator[Document | Skipped]:
    ignored = []
    # Personal values are always looked for, or those in the ledger would count as lost.
    for result in scan_paths(paths, settings, Scope.EVERYTHING, personal=True, progress=progress):
        if isinstance(result, Skipped) and result.reason == IGNORED:
            ignored.append(result.path)
        elif isinstance(result, Document | Skipped):
            yield result
    if not (files := list(worth_scanning(ignored, settings))):
        return
    alone, unread = replace(settings, data=(), findings=None), 0
    for result in scan_paths(
        files, alone, Scope.FILES, personal=False, progress=progress, from_hook=True
    ):
        if isinstance(result, Document):
            yield result
        unread += isinstance(result, Skipped) and result.failed
    if unread:
        progress.say(f"Files that git ignores and that could not be scanned: {unread:,}.")


def _lost(
    findings: Mapping[SecretText, Finding], dismissed: Iterable[SecretText], settings: Settings
) -> Lost:
    """It records the fingerprints of today's secrets, for when they are gone."""
    key = state_key(settings)
    at_hand = {
        name: Guarded(finding.rule, _is_personal(finding), spaced)
        for value, finding in findings.items()
        for name, spaced in _fingerprints(value, key)
    }
    harmless = {name for value in dismissed for name, _ in _fingerprints(value, key)}
    stored = update_guarded(settings.state, key, at_hand, harmless)
    lost = {
        name: own
        for name, own in (in_ledger(settings.state, key) | stored).items()
        if name not in at_hand and name not in harmless and (settings.personal or not own.personal)
    }
    rules = {name: own.rule for name, own in lost.items()}
    return Lost(key, rules, any(own.spaced for own in lost.values()))


def _fingerprints(value: SecretText, key: Key) -> Iterator[tuple[str, bool]]:
    """Of each of its forms, with whether that has spaces."""
    for form in forms_of(value.reveal()):
        yield key.fingerprint(SecretText(form)), " " in form and "\n" not in form


def _is_personal(finding: Finding) -> bool:
    return finding.category is Category.PERSONAL and finding.rule != REQUEST_RULE


def _problem(failed: Skipped, findings: Sequence[Finding], settings: Settings) -> str:
    path = Masker(Scanner(settings.rules), findings).path(failed.path)
    return (
        f"{path} was not scanned ({failed.reason}), and could hold a secret that the guard would "
        "miss. Mend it, or add it to `exclude` in the settings."
    )
