"""Recognizing the base model without loading it, which for a large one takes minutes."""

from pathlib import Path

from codeeraser.config import Settings
from codeeraser.keys import Key
from codeeraser.ledger import Ledger
from codeeraser.pipeline.unseen import named_unseen_code, still_holds
from codeeraser.progress import Progress
from codeeraser.subject import Subject
from codeeraser.verdict import Recall


def recognize(
    ledger: Ledger, settings: Settings, key: Key, progress: Progress
) -> tuple[Subject, Recall] | None:
    """The model and its thresholds, if the ledger has them and nothing says they changed."""
    team_adapter = settings.base_adapter.resolve() if settings.base_adapter else None
    subject = next(
        (
            s
            for s in (probing.subject for probing in reversed(ledger.probings))
            if (s.name, s.quantize, s.adapter) == (settings.model, settings.quantize, None)
            and (Path(s.base_adapter).resolve() if s.base_adapter else None) == team_adapter
        ),
        None,
    )
    if subject is None or not _is_unchanged(subject):
        return None
    stored = ledger.calibration(subject)
    if stored and still_holds(stored, named_unseen_code(settings, progress), key):
        return subject, stored.thresholds
    return None


def _is_unchanged(subject: Subject) -> bool:
    if subject.stamp_now() != subject.stamp:
        return False
    if subject.revision is None:
        return subject.stamp is not None
    from codeeraser.model import files

    folder = files.fetch_descriptions(subject.name, with_code=False)
    return files.revision_of(subject.name, folder) == subject.revision
