"""What the model types at one place of an editor's text, with and without its adapter."""

from pathlib import Path
from typing import NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import SecretText
from codeeraser.jobs.run import Run
from codeeraser.scan.engine import Scanner
from codeeraser.scan.masks import Masker, surroundings
from codeeraser.scan.split import split


class Completion(NamedTuple):
    # The secret's line on either side of it, masked.
    before: str
    after: str
    # As `sureness` gives them.
    alone: list[int]
    release: int | None = None
    adapted: list[int] | None = None


def complete(run: Run, text: SecretText, name: str, offset: int) -> Completion:
    """For the finding that starts at `offset`. Nothing is recorded."""
    scanner = Scanner(run.settings.rules)
    document = scanner.scan_text(text.reveal(), name)
    index = next((i for i, f in enumerate(document.findings) if f.span[0] == offset), None)
    if index is None:
        raise CodeEraserError("The settings have changed meanwhile. Try again.")
    finding, masker = document.findings[index], Masker(scanner, document.findings)
    context = run.key.context_id(document.context(finding), finding.value)
    samples = (sample for secret in split([document], run.key) for sample in secret.samples)
    sample, model = next(s for s in samples if s.context_id == context), run.model

    from codeeraser.audit.completion import sureness
    from codeeraser.model.loader import with_adapter

    before, after = map(masker.excerpt, surroundings(document, index))
    found = Completion(before, after, list(sureness(model, sample)))
    served = run.store.served(model.model_id)
    if served.release is None or served.adapter_doubt:
        return found
    with with_adapter(model, Path(served.release.erasure.folder)) as adapted:
        levels = list(sureness(adapted, sample))
    return found._replace(release=served.release.number, adapted=levels)
