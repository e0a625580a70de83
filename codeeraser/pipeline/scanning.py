"""From paths to documents with findings, for every command that starts with a scan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from codeeraser.config import Settings
from codeeraser.errors import CodeEraserError
from codeeraser.plain import Plain
from codeeraser.progress import Progress
from codeeraser.scan.allowlist import Allowlist
from codeeraser.scan.decoding import decode
from codeeraser.scan.engine import Scanner
from codeeraser.scan.entries import Entry, exclusion, read_files
from codeeraser.scan.files import list_files
from codeeraser.scan.git import list_history, list_staged
from codeeraser.scan.masking import Masker
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.workers import Job, Result, scan_entries

# Versions of a file that agree on this many characters before a secret teach a model the same.
_SAME_CONTEXT = 300


class Scope(Enum):
    FILES = auto()
    STAGED = auto()
    HISTORY = auto()  # the files, then every earlier version


def scan_paths(
    paths: Sequence[Path], settings: Settings, scope: Scope, *, personal: bool, progress: Progress
) -> Iterator[Result]:
    """Results as the scanner gives them: no baseline is applied, and no file name is masked."""
    try:
        items = _items(paths, settings, scope)
    except CodeEraserError as error:  # it may name a path
        raise CodeEraserError(Masker(Scanner(settings.rules), ()).path(str(error))) from None
    seen: set[Skipped] = set()
    for result in scan_entries(items, Job(settings.rules, personal), settings.jobs, progress):
        for item in with_warning(result):
            if not isinstance(item, Skipped):
                yield item
            elif item not in seen:
                seen.add(item)
                yield item


def with_warning(result: Result) -> Iterator[Result]:
    yield result
    if isinstance(result, Document) and result.incomplete:
        reason = "scanned in part: a line has too many possible secrets"
        yield Skipped(result.path, reason, failed=True)


def collect(
    paths: Sequence[Path],
    settings: Settings,
    *,
    history: bool = False,
    keep_clean: bool = False,
    progress: Progress,
) -> Iterator[Document | Skipped]:
    """The documents that have findings, allowed and personal ones too, and what was skipped.

    `keep_clean` adds today's text files that have none. An earlier version of a file comes only
    if it has a secret after text that no document before it had. Paths are fit to be shown.
    """
    scanner, allowlist = Scanner(settings.rules), Allowlist(settings.root, settings.baseline)
    scope = Scope.HISTORY if history else Scope.FILES
    results: list[Result] = []
    contexts: set[int] = set()
    for result in scan_paths(paths, settings, scope, personal=True, progress=progress):
        if isinstance(result, Document):
            result = allowlist.apply(result)
            own = {
                hash((result.context(finding).reveal()[-_SAME_CONTEXT:], finding.value))
                for finding in result.findings
            }
            wanted = not own <= contexts if result.commit else bool(own) or keep_clean
            contexts |= own
        else:
            wanted = isinstance(result, Skipped) or (keep_clean and not result.blob)
        if wanted:
            results.append(result)

    masker = Masker(scanner, (f for r in results if isinstance(r, Document) for f in r.findings))
    for result in results:
        item = _read_again(result) if isinstance(result, Entry) else result
        path = masker.path(item.path)
        if isinstance(item, Document) and path != item.path:
            item = replace(item, findings=tuple(replace(f, path=path) for f in item.findings))
        yield replace(item, path=path)


def _items(paths: Sequence[Path], settings: Settings, scope: Scope) -> list[Entry | Skipped]:
    excluded = exclusion(settings.exclude, settings.root)
    if scope is Scope.STAGED:
        return list_staged(paths, excluded)
    paths = paths or [Path()]
    if scope is Scope.FILES:
        return list_files(paths, settings.root, excluded)
    history = list_history(paths, excluded)
    # A path that only the history has is no mistake.
    present = [p for p in paths if p.exists() or not _in_history(p, history)]
    return list_files(present, settings.root, excluded) + history


def _read_again(entry: Entry) -> Document | Skipped:
    """A clean file's text is read only when asked for, so that a large tree is never all held."""
    (data,) = read_files([entry])
    return (
        data if isinstance(data, Skipped) else Document(entry.path, Plain(decode(data) or ""), ())
    )


def _in_history(path: Path, history: Sequence[Entry | Skipped]) -> bool:
    return any(Path(item.path).resolve().is_relative_to(path.resolve()) for item in history)
