"""What probe, erase and verify start from: the secrets, the model and its thresholds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from codeeraser.config import Settings
from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key, load_key
from codeeraser.ledger import read_ledger
from codeeraser.model.corpus import Corpus, build_corpus
from codeeraser.model.hardware import explaining_memory
from codeeraser.model.loaded import Model
from codeeraser.model.loading import load_model
from codeeraser.pipeline.scanning import collect
from codeeraser.plain import Plain
from codeeraser.progress import Progress
from codeeraser.scan.copies import Copies
from codeeraser.scan.engine import Scanner
from codeeraser.scan.records import Document, Skipped
from codeeraser.scan.split import Secret, split

# The corpus takes a few rows from each of at most this many files.
_MOST_CODE_FILES = 2000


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

    def corpus(self, *, with_numbers: bool = False) -> Corpus:
        scanner, known = Scanner(self.settings.rules), Copies(s.value for s in self.secrets)

        def is_secret_free(text: str) -> bool:
            return not known.find(text) and not scanner.scan_text(text, "").findings

        return build_corpus(self.model, self.code, is_secret_free, with_numbers=with_numbers)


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
    read_ledger(settings.state, key)
    documents, skipped = [], []
    code: list[Plain] = []
    own_code = with_code and settings.retain is None
    for item in collect(paths, settings, history=history, keep_clean=own_code, progress=progress):
        if isinstance(item, Skipped):
            skipped.append(item)
        elif item.findings:
            documents.append(item)
        elif len(code) < _MOST_CODE_FILES:
            code.append(item.text)
    if with_code and (failed := next((item for item in skipped if item.failed), None)):
        raise CodeEraserError(
            f"{failed.path} was not scanned ({failed.reason}), and could hold a secret that an "
            "adapter would miss. Mend it, or add it to `exclude` in the settings."
        )
    if with_code and settings.retain is not None:
        code = read_code(settings.retain, "--retain", settings, progress)
    secrets = tuple(split(documents, key))
    with explaining_memory():
        model = model or load_model(settings, progress)
        yield Run(settings, key, model, secrets, tuple(skipped), tuple(code), progress)


def read_code(folder: Path, flag: str, settings: Settings, progress: Progress) -> list[Plain]:
    """The files in a folder that the user named, without those that hold a secret."""
    code = [
        item.text
        for item in collect([folder], settings, keep_clean=True, progress=progress)
        if isinstance(item, Document) and not item.findings
    ]
    if not code:
        raise CodeEraserError(f"{folder} has no text file without secrets. Check {flag}.")
    return code[:_MOST_CODE_FILES]
