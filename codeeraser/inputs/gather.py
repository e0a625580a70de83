"""Everything that a run reads before it needs the model: secrets, and code to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import Scope, collect
from codeeraser.inputs.coverage import Tally
from codeeraser.inputs.sources import Sightings
from codeeraser.scan.copies import Copies
from codeeraser.scan.engine import Scanner
from codeeraser.scan.git import SHALLOW
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.sets import Item, forget_documents, is_set, retain_items
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.manifest import Coverage

# The corpus takes a few rows from each of at most this many files.
_MOST_CODE_FILES = 2000


@dataclass(frozen=True)
class Gathered:
    documents: tuple[Document, ...]
    skipped: tuple[Skipped, ...]
    # Texts without a finding, if they were asked for.
    code: tuple[Document, ...]
    sightings: Sightings
    coverage: Coverage | None = None
    retain_set: tuple[Item, ...] = ()


def gather(
    paths: Sequence[Path] | None,
    settings: Settings,
    key: Key,
    progress: Progress,
    *,
    scope: Scope,
    with_code: bool,
    clean: CleanBlobs | None = None,
) -> Gathered:
    sightings, scanner = Sightings(settings, key), Scanner(settings.rules)
    if paths is None:
        return Gathered((), (), (), sightings)
    if settings.trained_at and scope is Scope.FILES:
        scope = Scope.HISTORY
    requests = forget_documents(settings.forget) if settings.forget else []
    for request in requests:
        sightings.add(request, request=True)
    documents, skipped, tally = [], [], Tally()
    code: list[Document] = []
    retain_set: list[Item] = []
    keep = _MOST_CODE_FILES if with_code and settings.retain is None else 0
    # The shared verdicts are no code, and JSON's escapes could hide a requested part.
    no_code = {path.resolve() for path in (settings.forget, settings.verdicts) if path}
    for item in collect(
        paths,
        settings,
        scope=scope,
        keep=keep,
        progress=progress,
        witness=sightings.add,
        clean=clean,
        tally=tally,
    ):
        if isinstance(item, Skipped):
            skipped.append(item)
        elif item.findings:
            documents.append(item)
        elif Path(item.path).resolve() not in no_code:
            code.append(item)
    documents += [with_others_hidden(request, scanner) for request in requests]
    if requests:
        documents, skipped = _masked(documents, skipped, scanner)
    if with_code:
        _require_complete(skipped, scope)
        if settings.retain and is_set(settings.retain):
            retain_set = _read_retain_set(settings.retain, documents, settings, progress)
        elif settings.retain:
            code = _read_code(settings.retain, "--retain", settings, progress)
    return Gathered(
        tuple(documents), tuple(skipped), tuple(code), sightings, tally.coverage, tuple(retain_set)
    )


def with_others_hidden(document: Document, scanner: Scanner) -> Document:
    """For a document whose findings were chosen by other means than the scanner."""
    found = scanner.scan_text(document.text.reveal(), document.file_name).findings
    return replace(document, others=tuple(finding.span for finding in found))


def read_unseen(settings: Settings, progress: Progress) -> list[SecretText]:
    """The code that the user has named to measure thresholds on, if any."""
    files = _read_code(settings.unseen, "--unseen", settings, progress) if settings.unseen else []
    return [file.text for file in files]


def _read_code(folder: Path, flag: str, settings: Settings, progress: Progress) -> list[Document]:
    """The files in a folder that the user named, without those that hold a secret."""
    code = [
        item
        for item in collect([folder], settings, keep=_MOST_CODE_FILES, progress=progress)
        if isinstance(item, Document) and not item.findings
    ]
    if not code:
        raise CodeEraserError(f"{folder} has no text file without secrets. Check {flag}.")
    return code


def _read_retain_set(
    path: Path, documents: Sequence[Document], settings: Settings, progress: Progress
) -> list[Item]:
    scanner = Scanner(settings.rules)
    known = Copies(finding.value for document in documents for finding in document.findings)
    rows = retain_items(path)
    kept = [
        row
        for row in rows
        if not known.find(text := row.text.reveal())
        and not scanner.scan_text(text, "", personal=settings.personal).findings
    ]
    if not kept:
        raise CodeEraserError(f"{path} has no row without secrets. Check --retain.")
    if dropped := len(rows) - len(kept):
        progress.say(f"Rows of --retain that hold a secret, and are left out: {dropped:,}.")
    return kept[:: math.ceil(len(kept) / _MOST_CODE_FILES)]


def _require_complete(skipped: Sequence[Skipped], scope: Scope) -> None:
    for item in skipped:
        # The nightly job protects what it can see, and names the shallow clone at its end.
        if item.failed and not (scope is Scope.EVERYTHING and item.reason == SHALLOW):
            raise CodeEraserError(
                f"{item.path} was not scanned ({item.reason}), and could hold a secret that an "
                "adapter would miss. Mend it, or add it to `exclude` in the settings."
            )


def _masked(
    documents: Sequence[Document], skipped: Sequence[Skipped], scanner: Scanner
) -> tuple[list[Document], list[Skipped]]:
    """A file can be named after a requested part, which the scan did not know."""
    masker = Masker(scanner, (finding for document in documents for finding in document.findings))
    return (
        [document.named(masker.path(document.path)) for document in documents],
        [replace(item, path=masker.path(item.path)) for item in skipped],
    )
