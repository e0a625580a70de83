"""Every text of the files and data sets, a batch at a time, so that memory stays flat."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from codeeraser.core.settings import Settings
from codeeraser.inputs.scope import Scope, list_scope
from codeeraser.scan.data.marking import with_data_sets
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.records import Document
from codeeraser.scan.trees import Trees
from codeeraser.scan.workers import Search, batches, scan_batch, weight


def every_text(
    paths: Sequence[Path], settings: Settings, scope: Scope
) -> Iterator[tuple[Document, float]]:
    """Each with its findings, and with its share of the whole. The scan says what is unreadable."""
    trees = Trees(settings)
    listed = with_data_sets(
        list_scope(paths, settings, trees, scope, from_hook=False), settings.field
    )
    entries = [item._replace(keep=True) for item in listed if isinstance(item, Entry)]
    total = weight(entries) or 1
    for batch in batches(entries):
        results = scan_batch(batch, Search(trees, personal=True))
        documents = [r for r in results if isinstance(r, Document) and r.text.reveal()]
        share = weight(batch) / total / (sum(len(d.text.reveal()) for d in documents) or 1)
        yield from ((document, share * len(document.text.reveal())) for document in documents)
