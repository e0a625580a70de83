"""Choosing the contexts from git's history that a model is most likely to have been trained on.

Each context in a checked-out file, at HEAD, or at `trained_at` is kept. Of its others a secret
keeps those that stood longest, since a snapshot of unknown date most likely caught these; any that
began after `trained_at` comes last. Ties go to the older. Nothing depends on today's date, so the
choice changes only when a new context outlasts a chosen one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from heapq import nlargest
from typing import NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.files.versions import blobs_at, find_commit, lives, time_of
from codeeraser.scan.records import Document, Finding, Skipped

# A repository, and a blob in it.
_Version = tuple[str, str]
# Versions of a file that agree on this many characters before a secret teach a model the same.
SAME_CONTEXT = 300
MOST_EARLIER_CONTEXTS = 8
LEFT_OUT = (
    f"of a secret's earlier contexts, all but the {MOST_EARLIER_CONTEXTS} that stood longest; "
    "name the commit that the model was trained on with --trained-at"
)


def ending_id(context: SecretText, key: Key) -> str:
    return key.digest("ending", context.reveal()[-SAME_CONTEXT:])


class _Repository(NamedTuple):
    lives: dict[str, tuple[int, int]]
    # The blobs at HEAD and at `trained_at`, and the time of the latter.
    certain: set[str]
    trained: float


class Contexts:
    """Takes today's files first, and then the versions of each, oldest first."""

    def __init__(self, trained_at: str | None) -> None:
        self._trained_at = trained_at
        self._documents: list[tuple[Document, dict[int, Finding]]] = []
        # The versions that have each context of a secret; None for one in today's files.
        self._seen: dict[SecretText, dict[int, list[_Version] | None]] = {}
        self._repository = cache(self._read)

    def add(self, document: Document) -> None:
        new = {}
        for finding in document.findings:
            name = hash((document.context(finding).reveal()[-SAME_CONTEXT:], finding.value))
            own = self._seen.setdefault(finding.value, {})
            if name not in own:
                own[name], new[name] = [] if document.commit else None, finding
            if (versions := own[name]) is not None:
                versions.append((str(document.repository), str(document.blob)))
        if new or not document.commit:
            self._documents.append((document, new))

    def require_revision(self, repositories: Iterable[str]) -> None:
        revision = self._trained_at
        if revision and not any(find_commit(top, revision) for top in repositories):
            raise CodeEraserError(
                f"No scanned repository has the commit {revision}. Check --trained-at, or fetch it."
            )

    def chosen(self) -> Iterator[Document | Skipped]:
        """Today's files whole, and each earlier version with its chosen findings alone."""
        dropped = {name for own in self._seen.values() for name in self._surplus(own)}
        thinned: dict[str, Skipped] = {}
        for document, new in self._documents:
            kept = {finding.span for name, finding in new.items() if name not in dropped}
            if len(kept) < len(new):
                thinned[document.path] = Skipped(document.path, LEFT_OUT)
            if not document.commit:
                yield document
            elif kept:
                findings = tuple(f for f in document.findings if f.span in kept)
                others = tuple(f.span for f in document.findings if f.span not in kept)
                yield replace(document, findings=findings, others=others)
        yield from thinned.values()

    def _surplus(self, own: dict[int, list[_Version] | None]) -> set[int]:
        earlier = {name: versions for name, versions in own.items() if versions}
        if len(earlier) <= MOST_EARLIER_CONTEXTS:
            return set()
        ranks = {
            name: self._rank(versions)
            for name, versions in earlier.items()
            if not any(blob in self._repository(top).certain for top, blob in versions)
        }
        return ranks.keys() - nlargest(MOST_EARLIER_CONTEXTS, ranks, ranks.__getitem__)

    def _rank(self, versions: Iterable[_Version]) -> tuple[bool, int]:
        in_time, seconds = False, 0
        for top, blob in set(versions):
            repository = self._repository(top)
            # A commit's message has no life of its own.
            start, end = repository.lives.get(blob, (0, 0))
            in_time |= start <= repository.trained
            seconds += end - start
        return in_time, seconds

    def _read(self, top: str) -> _Repository:
        trained = find_commit(top, self._trained_at) if self._trained_at else None
        commits = filter(None, (trained, find_commit(top, "HEAD")))
        certain = {blob for commit in commits for blob in blobs_at(top, commit)}
        return _Repository(lives(top), certain, time_of(top, trained) if trained else float("inf"))
