"""Everything that a run reads before it needs the model: secrets, and code to keep."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.collect import Scope, collect
from codeeraser.inputs.coverage import MISSING, Tally
from codeeraser.inputs.sources import Sightings
from codeeraser.scan.data.sets import Item, forget_documents, is_set, retain_items
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.git import SHALLOW
from codeeraser.scan.known.copies import Copies
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import REQUEST_RULE, Document, Skipped
from codeeraser.scan.text.spans import merged
from codeeraser.scan.trees import UNUSABLE
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.manifest import Coverage
from codeeraser.state.records import Trace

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
    # The fingerprints on record that are marked as not a secret wherever they can be read.
    dismissed: frozenset[str] = frozenset()

    def followed(self, traces: Mapping[str, Trace]) -> dict[str, Trace]:
        """A value counts as given up for as long as it is marked as not a secret."""
        marked = self.dismissed & traces.keys()
        return {**traces, **{name: structs.replace(traces[name], given_up=True) for name in marked}}

    def masked(self, scanner: Scanner) -> "Gathered":
        """A file can be named after a requested or recovered value, which the scan did not know."""
        masker = Masker(scanner, (f for document in self.documents for f in document.findings))
        documents = tuple(document.named(masker.path(document.path)) for document in self.documents)
        skipped = tuple(replace(item, path=masker.path(item.path)) for item in self.skipped)
        return replace(self, documents=documents, skipped=skipped)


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
    documents, skipped, code = [], [], []
    tally = Tally(settings.root, settings.expect if scope is Scope.EVERYTHING else ())
    keep = _MOST_CODE_FILES if with_code and settings.retain is None else 0
    # The shared verdicts are no code, and JSON's escapes could hide a requested part.
    no_code = {path.resolve() for path in (settings.forget, settings.verdicts) if path}
    scan = partial(collect, witness=sightings.add, clean=clean, tally=tally)
    for item in scan(paths, settings, scope=scope, keep=keep, progress=progress):
        if isinstance(item, Skipped):
            skipped.append(item)
        elif item.findings:
            documents.append(item)
        elif Path(item.path).resolve() not in no_code:
            code.append(item)
    documents += [with_others_hidden(request, scanner) for request in requests]
    found = Gathered(tuple(documents), tuple(skipped), tuple(code), sightings, tally.coverage)
    found = found.masked(scanner) if requests else found
    if with_code:
        _require_complete(found.skipped, scope)
    if not (with_code and (retain := settings.retain)):
        return found
    if is_set(retain):
        return replace(found, retain_set=_read_retain_set(retain, documents, settings, progress))
    return replace(found, code=tuple(_read_code(retain, "--retain", settings, progress)))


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
) -> tuple[Item, ...]:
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
    return tuple(kept[:: math.ceil(len(kept) / _MOST_CODE_FILES)])


def _require_complete(skipped: Sequence[Skipped], scope: Scope) -> None:
    # The nightly job protects what it can see, and names these at its end.
    tolerated = (SHALLOW, MISSING, UNUSABLE) if scope is Scope.EVERYTHING else ()
    for item in skipped:
        if item.failed and item.reason not in tolerated:
            raise CodeEraserError(
                f"{item.path} was not scanned ({item.reason}), and could hold a secret that an "
                "adapter would miss. Mend it, or add it to `exclude` in the settings."
            )


def between_secrets(documents: Iterable[Document]) -> Iterator[SecretText]:
    """Stretches of whole lines without a finding. The text around a request is not code to keep,
    and neither is an earlier version of a file.
    """
    for document in documents:
        if document.commit or any(f.rule == REQUEST_RULE for f in document.findings):
            continue
        text, done = document.text.reveal(), 0
        for start, end in merged([*(f.span for f in document.findings), *document.others]):
            yield SecretText(text[done : max(done, text.rfind("\n", done, start) + 1)])
            if end > done:
                done = text.find("\n", end) + 1 or len(text)
        yield SecretText(text[done:])
