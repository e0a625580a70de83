"""Recognizing the base model without loading it, which for a large one takes minutes."""

from pathlib import Path

from codeeraser.config import Settings
from codeeraser.keys import Key
from codeeraser.ledger import Ledger
from codeeraser.pipeline.gathering import read_code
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
    calibration = ledger.calibration(subject)
    if calibration is None:
        return None
    if settings.unseen is not None:
        unseen = read_code(settings.unseen, "--unseen", settings, progress)
        if calibration.unseen != key.digest("unseen", "\0".join(t.reveal() for t in unseen)):
            return None
    return subject, calibration.thresholds


def _is_unchanged(subject: Subject) -> bool:
    if subject.stamp_now() != subject.stamp:
        return False
    if subject.revision is None:
        return subject.stamp is not None
    from codeeraser.model import files

    folder = files.fetch_descriptions(subject.name, with_code=False)
    return files.revision_of(subject.name, folder) == subject.revision
