"""What probe, erase and verify start from: the secrets, the model and its thresholds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from codeeraser.config import Settings
from codeeraser.keys import Key, load_key
from codeeraser.ledger import read_ledger
from codeeraser.model.corpus import Corpus, build_corpus, rows_of
from codeeraser.model.hardware import explaining_memory
from codeeraser.model.loaded import Model
from codeeraser.model.loading import load_model
from codeeraser.pipeline.gathering import gather
from codeeraser.pipeline.scanning import Scope
from codeeraser.pipeline.sources import Sightings
from codeeraser.plain import Plain
from codeeraser.progress import Progress
from codeeraser.release.store import require_untracked
from codeeraser.scan.copies import Copies
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Skipped
from codeeraser.scan.sets import is_set
from codeeraser.scan.split import Secret, split


@dataclass(frozen=True)
class Run:
    settings: Settings
    key: Key
    model: Model
    secrets: tuple[Secret, ...]
    skipped: tuple[Skipped, ...]
    # Files without a finding, if the run was opened `with_code`.
    code: tuple[Plain, ...]
    progress: Progress
    # Without them, the ledger is not told where the secrets are.
    sightings: Sightings | None = field(default=None, repr=False)

    def corpus(self, *, with_numbers: bool = False) -> Corpus:
        scanner, known = Scanner(self.settings.rules), Copies(s.value for s in self.secrets)

        def is_secret_free(text: str) -> bool:
            return not known.find(text) and not scanner.scan_text(text, "").findings

        # A set's rows are what the model must keep, so none of them is held out.
        given, files = (self.code, ()) if is_set(self.settings.retain) else ((), self.code)
        corpus = build_corpus(self.model, files, is_secret_free, with_numbers=with_numbers)
        rows = rows_of(self.model, filter(is_secret_free, (text.reveal() for text in given)))
        return replace(corpus, retain=rows + corpus.retain)


@contextmanager
def open_run(
    paths: Sequence[Path],
    settings: Settings,
    progress: Progress,
    *,
    history: bool = False,
    with_code: bool = False,
    model: Model | None = None,
) -> Iterator[Run]:
    """Scan, and load the model unless the caller keeps one loaded. Cheap mistakes fail first."""
    key = load_key()
    require_untracked(settings.state)
    read_ledger(settings.state, key)
    scope = Scope.HISTORY if history else Scope.FILES
    found = gather(paths, settings, key, progress, scope=scope, with_code=with_code)
    secrets = tuple(split(found.documents, key))
    with explaining_memory():
        model = model or load_model(settings, progress)
        yield Run(
            settings, key, model, secrets, found.skipped, found.code, progress, found.sightings
        )
