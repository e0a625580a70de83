"""Finding the secrets to guard: those at hand, and those of which only a fingerprint is left."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import Scope, scan_paths
from codeeraser.jobs.guard.ignored import worth_scanning
from codeeraser.scan.data.sets import forget_documents
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.git import SHALLOW
from codeeraser.scan.files.listing import IGNORED
from codeeraser.scan.known.readings import forms_of
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import (
    DISCOVERED_NAME_RULE,
    REQUEST_RULE,
    Category,
    Document,
    Finding,
    Skipped,
)
from codeeraser.scan.trees import Trees
from codeeraser.serve.guard.mask.known import Found, Lost
from codeeraser.serve.guard.mask.scanner import Secret
from codeeraser.state.guarded import GUARDED, Guarded, in_ledger
from codeeraser.state.keys import state_key

# Personal values that someone asked to have forgotten, or that the model is known to hold.
_ALWAYS_MASKED = REQUEST_RULE, DISCOVERED_NAME_RULE
_UNSCANNED = (
    "{} was not scanned ({}), and could hold a secret that the guard would miss. Mend it, or add "
    "it to `exclude` in the settings."
)


def find_secrets(paths: Sequence[Path], settings: Settings, progress: Progress) -> Found:
    """In the files and in their history, since a model keeps what was deleted."""
    trees, everything, failed = Trees(settings), set[SecretText](), list[Skipped]()
    requests = forget_documents(settings.forget) if settings.forget else []
    findings = {f.value: f for request in requests for f in request.findings}
    for result in _scanned(paths, settings, progress):
        if isinstance(result, Document):
            everything.update(finding.value for finding in result.findings)
            for finding in trees.with_marks(result).findings:
                findings.setdefault(finding.value, finding)
        elif result.reason == SHALLOW:
            progress.say("A clone is shallow, so secrets in its older history are not known.")
        elif result.failed:
            failed.append(result)
    wanted = (f for f in findings.values() if settings.personal or not _is_personal(f))
    secrets = frozenset(Secret(finding.value, finding.rule) for finding in wanted)
    found = Found(secrets, frozenset(everything - findings.keys()))
    if failed:
        path = Masker(Scanner(settings.rules), findings.values()).path(failed[0].path)
        found = found._replace(problem=_UNSCANNED.format(path, failed[0].reason))
    try:
        return found._replace(lost=_lost(findings.values(), found.dismissed, settings))
    except CodeEraserError as error:  # the new secrets are guarded all the same
        return found._replace(problem=found.problem or str(error))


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


def _lost(findings: Iterable[Finding], dismissed: Iterable[SecretText], settings: Settings) -> Lost:
    """It records the fingerprints of today's secrets in each form, for when they are gone."""
    key = state_key(settings)
    at_hand = {
        name: Guarded(finding.rule, _is_personal(finding), " " in form and "\n" not in form)
        for finding in findings
        for form in forms_of(finding.value.reveal())
        for name in key.fingerprints([form])
    }
    harmless = set(key.fingerprints(form for own in dismissed for form in forms_of(own.reveal())))
    changes: dict[str, Guarded | None] = {**dict.fromkeys(harmless), **at_hand}
    stored = in_ledger(settings.state, key) | GUARDED.update(settings.state, changes, key)
    gone = stored.keys() - at_hand.keys() - harmless
    return key, {n: stored[n] for n in gone if settings.personal or not stored[n].personal}


def _is_personal(finding: Finding) -> bool:
    return finding.category is Category.PERSONAL and finding.rule not in _ALWAYS_MASKED
