"""Noting where each secret was seen, so that the ledger can lead back to it."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.contexts import ending_id
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import real_path
from codeeraser.scan.files.git import repository_of
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Document, Finding
from codeeraser.scan.split import Secret
from codeeraser.state.ledger import Ledger
from codeeraser.state.records import Source, Trace

# An address can stand in thousands of files.
_MOST_PLACES = 20


class _Sighting(NamedTuple):
    finding: Finding
    ending: str
    request: bool
    blob: str | None


class Sightings:
    """One scan's best source for each context: a blob, which outlasts edits, or else a file."""

    def __init__(self, settings: Settings, key: Key) -> None:
        self._settings, self._key = settings, key
        self._seen: dict[str, _Sighting] = {}
        self._values: dict[SecretText, Finding] = {}
        self._masker: Masker | None = None
        # Contexts that were looked for at their sources in vain.
        self.gone: set[str] = set()

    def add(self, document: Document, *, request: bool = False) -> None:
        """`document` is as the scanner gave it, with its path unmasked."""
        for finding in document.findings:
            if finding.value not in self._values:
                self._values[finding.value], self._masker = finding, None
            context = document.context(finding)
            name = self._key.context_id(context, finding.value)
            if name not in self._seen or (document.blob and not self._seen[name].blob):
                ending = ending_id(context, self._key)
                self._seen[name] = _Sighting(finding, ending, request, document.blob)

    def trace(self, ledger: Ledger, secret: Secret, contexts: Collection[str]) -> None:
        """Have the ledger lead back to `secret` in those of its contexts."""
        old, label = ledger.get(Trace, secret.fingerprint), secret.label
        kept = {source.ending: source for source in (old.sources if old else ())}
        for new in self._sources(sorted(contexts)):
            prior = kept.get(new.ending)
            if prior is None or self._yields(prior, new, secret.contexts):
                kept[new.ending] = new
        places, sources = label.places[:_MOST_PLACES], tuple(kept.values())
        trace = Trace(rule=label.rule, category=label.category, places=places, sources=sources)
        if trace != old:
            ledger.put(secret.fingerprint, trace)

    def best(self, source: Source) -> Source:
        """The blob that this scan saw the same context in, if it did."""
        return next((seen for seen in self._sources([source.context]) if seen.blob), source)

    def _yields(self, prior: Source, new: Source, here: Collection[str]) -> bool:
        if prior.context == new.context:
            return bool(new.blob) or not prior.blob
        return prior.context not in here and (not prior.blob or prior.context in self.gone)

    def _sources(self, contexts: Iterable[str]) -> Iterable[Source]:
        for context in contexts:
            if seen := self._seen.get(context):
                path = Path(seen.finding.path)
                top = repository_of(real_path(path)) if seen.blob else None
                yield Source(
                    context,
                    seen.ending,
                    self._stored(path),
                    seen.finding.span,
                    seen.request,
                    self._stored(top) if top else None,
                    seen.finding.commit,
                    seen.blob,
                    seen.finding.row,
                    self._settings.field if seen.finding.row else (),
                )

    def _stored(self, path: Path) -> str:
        """A file's name can hold a secret."""
        if self._masker is None:
            self._masker = Masker(Scanner(self._settings.rules), self._values.values())
        try:
            name = Path(os.path.relpath(real_path(path), self._settings.state.resolve()))
        except ValueError:  # on another drive
            name = real_path(path)
        return self._masker.path(name.as_posix())
