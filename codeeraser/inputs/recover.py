"""Reading secrets again from their sources, when the scan has not come by them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.gather import Gathered, with_others_hidden
from codeeraser.scan.data.marking import as_data_set
from codeeraser.scan.data.sets import forget_documents
from codeeraser.scan.data.texts import in_row, read_texts, scan_row
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.contents import text_of
from codeeraser.scan.files.entries import Entry, file_entry, shown_path
from codeeraser.scan.files.git import find_object
from codeeraser.scan.records import REQUEST_RULE, Category, Document, Finding
from codeeraser.scan.text.lines import LineIndex
from codeeraser.scan.trees import Trees
from codeeraser.state.records import Source, Trace


def with_recovered(
    found: Gathered, traces: Mapping[str, Trace], settings: Settings, key: Key
) -> Gathered:
    """No exclusion, path list or rule keeps a traced secret out: only its source's end does, or
    a mark that it is not a secret.
    """
    found = _still_requested(found, traces, key)
    reader, documents = _Reader(settings, key, traces), list(found.documents)
    at_hand = {name for document in documents for name in _contexts(document, key)}
    scanned = {key.fingerprint(f.value) for document in documents for f in document.findings}
    trees = Trees(settings)
    for fingerprint, trace in traces.items():
        absent = [] if trace.given_up else [s for s in trace.sources if s.context not in at_hand]
        read = [
            (document, source)
            for source in absent
            for document in reader.read(found.sightings.best(source), fingerprint, trace)
        ]
        is_marked = read and not any(trees.with_marks(document).findings for document, _ in read)
        if is_marked and fingerprint not in scanned:
            found = replace(found, dismissed=found.dismissed | {fingerprint})
            continue
        for document, source in read:
            if new := _contexts(document, key) - at_hand:
                at_hand |= new
                documents.append(with_others_hidden(document, trees.scanner(document.path)))
                found.sightings.add(document, request=source.request)
        found.sightings.gone.update({source.context for source in absent} - at_hand)
    if len(documents) == len(found.documents):
        return found
    return replace(found, documents=tuple(documents)).masked(reader.scanner)


def _still_requested(found: Gathered, traces: Mapping[str, Trace], key: Key) -> Gathered:
    """A rule may find a value that someone has asked to have forgotten, which it does not know."""
    if not (names := {name for name, trace in traces.items() if trace.rule == REQUEST_RULE}):
        return found

    def marked(finding: Finding) -> Finding:
        is_requested = key.fingerprint(finding.value) in names
        return replace(finding, rule=REQUEST_RULE) if is_requested else finding

    documents = (replace(d, findings=tuple(map(marked, d.findings))) for d in found.documents)
    return replace(found, documents=tuple(documents))


def _contexts(document: Document, key: Key) -> set[str]:
    return {key.context_id(document.context(f), f.value) for f in document.findings}


class _Reader:
    def __init__(self, settings: Settings, key: Key, traces: Mapping[str, Trace]) -> None:
        self._state, self._key = settings.state.resolve(), key
        self._numbers = {source.row for trace in traces.values() for source in trace.sources}
        self._fingerprints = traces.keys()
        self._rows, self._blobs = cache(self._read_rows), cache(find_object)
        self.scanner = Scanner(settings.rules)
        self._requests = lru_cache(maxsize=4)(_requests)

    def read(self, source: Source, fingerprint: str, trace: Trace) -> Iterator[Document]:
        """Documents whose findings are all that one secret."""
        for document in self._versions(source, fingerprint):
            candidates = (
                document.findings if source.request else self._candidates(document, source, trace)
            )
            own = {f.span: f for f in candidates if self._key.fingerprint(f.value) == fingerprint}
            if own:
                found = replace(document, findings=tuple(own[span] for span in sorted(own)))
                yield in_row(found, found.findings) if found.row else found
                if not source.request:
                    return

    def _versions(self, source: Source, fingerprint: str) -> Iterator[Document]:
        """The version that the secret was seen in, and then today's."""
        path, top = self._located(source.path), self._located(source.repository or "")
        if source.request:
            yield from self._requests(path)
            return
        seen = source.blob and self._blobs(top, source.blob, shown_path(path), source.commit)
        for entry in filter(None, (seen or None, file_entry(path))):
            if source.row:
                rows = self._rows(entry, source.fields)
                yield from (*rows.get(source.row, ()), *rows.get(fingerprint, ()))
            elif text := text_of(entry):
                place = entry.path, SecretText(text), ()
                yield Document(*place, commit=entry.commit, blob=entry.blob)

    def _read_rows(self, entry: Entry, fields: tuple[str, ...]) -> dict[int | str, list[Document]]:
        """By number and, since rows can be shuffled, by the traced secrets in them."""
        rows: dict[int | str, list[Document]] = {}
        for text in read_texts(as_data_set(entry, fields)):
            if isinstance(text, Document) and text.row:
                found = scan_row(text, self.scanner, personal=True)
                names = {self._key.fingerprint(finding.value) for finding in found.findings}
                for name in list[int | str]([*names, text.row.number]):
                    if name in self._fingerprints or name in self._numbers:
                        rows.setdefault(name, []).append(found)
        return rows

    def _candidates(self, document: Document, source: Source, trace: Trace) -> Iterator[Finding]:
        """Where it stood, and, since a file can be edited, wherever the scanner finds anything."""
        text = document.text.reveal()
        lines, category = LineIndex(text), Category(trace.category)
        scanned = document.findings or self.scanner.scan_text(text, document.file_name).findings
        for span in (source.span, *(finding.span for finding in scanned)):
            yield lines.finding(document.path, span, trace.rule, category, commit=document.commit)

    def _located(self, stored: str) -> Path:
        return Path(os.path.normpath(self._state / stored))


def _requests(path: Path) -> list[Document]:
    with suppress(CodeEraserError):
        return forget_documents(path) if path.is_file() else []
    return []
