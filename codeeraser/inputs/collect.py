"""From paths to documents with findings, for every command that starts with a scan."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from heapq import nsmallest
from itertools import chain
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.contexts import Contexts
from codeeraser.inputs.coverage import Tally
from codeeraser.inputs.scope import Scope as Scope
from codeeraser.inputs.scope import list_scope
from codeeraser.scan.data.marking import with_data_sets
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import BINARY, LINK_LOOP, LINK_OUT, Entry, path_in
from codeeraser.scan.files.listing import name_of
from codeeraser.scan.files.pushes import Push
from codeeraser.scan.known.canaries import Canaries
from codeeraser.scan.known.matcher import Matcher
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.text.filetypes import holds_no_text
from codeeraser.scan.text.spans import merged, overlapping
from codeeraser.scan.trees import Trees
from codeeraser.scan.workers import Result, Search, scan_entries
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.discovered import with_discovered

# Reasons that will do for a file in a folder, but not for one that was asked for by name.
_NEXT_STEPS = {
    BINARY: "convert or unpack it to text, and scan that",
    LINK_OUT: "name the file that it leads to",
    LINK_LOOP: "mend or remove the link",
}


def scan_paths(
    paths: Sequence[Path],
    settings: Settings,
    scope: Scope | Push,
    *,
    personal: bool,
    progress: Progress,
    keep: int = 0,
    from_hook: bool = False,
    clean: CleanBlobs | None = None,
) -> Iterator[Result]:
    """The scanner's results, without your canaries. No baseline is applied, and no name masked.

    A hook names every changed file, so `from_hook` takes the paths as the files of a folder.
    """
    trees = Trees(settings := with_discovered(settings))
    try:
        listed = list_scope(paths, settings, trees, scope, from_hook=from_hook)
        items = _with_sample([*listed, *trees.unusable()], keep, settings.root)
    except CodeEraserError as error:  # it may name a path
        raise CodeEraserError(Masker(Scanner(settings.rules), ()).path(str(error))) from None
    seen, canaries = set[Skipped](), Canaries(load_key(settings.root, must_last=False))
    named = set() if from_hook else set(map(name_of, paths))
    known = {item for item in items if clean and isinstance(item, Entry) and item in clean}
    new = list(with_data_sets([item for item in items if item not in known], settings.field))
    by_rows = {item.path for item in new if isinstance(item, Entry) and item.fields is not None}
    search = Search(trees, personal)
    unread = (entry._replace(clean=True) for entry in known)
    results = _each_place_once(scan_entries(new, search, settings.jobs, progress), new, by_rows)
    for result in chain(unread, results):
        if clean and isinstance(result, Entry):
            clean.add(result)
        if isinstance(result, Document) and any(f.value in canaries for f in result.findings):
            real = tuple(finding for finding in result.findings if finding.value not in canaries)
            result = replace(result, findings=real)
        for item in with_warning(result):
            if not isinstance(item, Skipped):
                yield item
            elif item not in seen:
                seen.add(item)
                yield _asked_for(item, by_rows) if item.path in named else item


def _each_place_once(
    results: Iterator[Result], items: Sequence[Entry | Skipped], by_rows: set[str]
) -> Iterator[Result]:
    """A data set that is read again for another scanner's findings adds only what no row has."""
    imported = {
        (item.path, item.blob): merged(item.imported)
        for item in items
        if isinstance(item, Entry) and item.imported and item.path in by_rows
    }
    in_rows = defaultdict[tuple[str, str | None], set[SecretText]](set)
    for result in results:
        if isinstance(result, Document) and (file := (result.path, result.blob)) in imported:
            if result.row:
                in_rows[file].update(finding.value for finding in result.findings)
            elif file in in_rows:
                rows = Matcher(in_rows[file])
                new = (
                    finding
                    for finding in result.findings
                    if overlapping(imported[file], finding.span)
                    and not rows.every_copy(finding.value.reveal())
                )
                result = replace(result, findings=tuple(new))
        yield result


def _asked_for(item: Skipped, by_rows: set[str]) -> Skipped:
    if item.path in by_rows:
        return replace(item, failed=True)
    if item.reason not in _NEXT_STEPS or (item.reason == BINARY and holds_no_text(item.path)):
        return item
    return Skipped(item.path, f"{item.reason}; {_NEXT_STEPS[item.reason]}", failed=True)


def with_warning(result: Result) -> Iterator[Result]:
    yield result
    if isinstance(result, Document) and result.incomplete:
        reason = "scanned in part: a line has too many possible secrets"
        row = f"row {result.row.number}: " if result.row else ""
        yield Skipped(result.path, row + reason, failed=True)


def collect(
    paths: Sequence[Path],
    settings: Settings,
    *,
    scope: Scope = Scope.FILES,
    keep: int = 0,
    progress: Progress,
    witness: Callable[[Document], None] = lambda _document: None,
    clean: CleanBlobs | None = None,
    tally: Tally | None = None,
) -> Iterator[Document | Skipped]:
    """The documents that have findings, allowed and personal ones too, and what was skipped.

    `keep` adds those without findings from a sample of so many of today's files. Of the earlier
    versions come those that `Contexts` chooses. Paths are fit to be shown. `witness` sees every
    version that has findings, under its real name.
    """
    scanner, trees = Scanner(settings.rules), Trees(settings)
    results: list[Document | Skipped] = []
    contexts, tally = Contexts(settings.trained_at), tally or Tally(settings.root)
    for result in scan_paths(
        paths, settings, scope, personal=True, progress=progress, keep=keep, clean=clean
    ):
        if isinstance(result, Skipped):
            results.append(result)
        elif isinstance(result, Document) and (result.findings or keep):
            result = trees.with_marks(result)
            witness(result)
            contexts.add(result)
        tally.add(result)
    if scope is not Scope.FILES:
        contexts.require_revision(tally.repositories)
    chosen = list(contexts.chosen())
    for left_out in (item for item in chosen if isinstance(item, Skipped)):
        tally.add(left_out)
    results = [*chosen, *results]

    masker = Masker(scanner, (f for r in results if isinstance(r, Document) for f in r.findings))
    for item in (*results, *tally.close(masker)):
        path = masker.path(item.path)
        yield item.named(path) if isinstance(item, Document) else replace(item, path=path)


def _with_sample(items: list[Entry | Skipped], size: int, root: Path) -> list[Entry | Skipped]:
    """Mark files from all over the tree, and the same ones from any working directory."""

    def digest(entry: Entry) -> bytes:
        return hashlib.sha256(path_in(root, entry.path).encode(errors="replace")).digest()

    if not size:
        return items
    kept = set(nsmallest(size, (i for i in items if isinstance(i, Entry) and not i.blob), digest))
    return [i._replace(keep=True) if isinstance(i, Entry) and i in kept else i for i in items]
