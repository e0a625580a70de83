"""A model's thresholds, measured when first needed and kept in the ledger."""

from codeeraser.config import Settings
from codeeraser.keys import Key, load_key
from codeeraser.ledger import Calibration, edit_ledger, read_ledger
from codeeraser.model.hardware import explaining_memory
from codeeraser.model.loaded import Model
from codeeraser.model.loading import load_model
from codeeraser.pipeline.run import Run, read_code
from codeeraser.plain import Plain
from codeeraser.probe.thresholds import measure_thresholds, shipped_unseen_code
from codeeraser.progress import Progress
from codeeraser.verdict import Recall


def calibrate(settings: Settings, progress: Progress) -> Calibration:
    """Measure afresh. Later runs use the result, until they name other unseen code."""
    key = load_key()
    read_ledger(settings.state, key)
    unseen = _unseen_code(settings, progress)
    with explaining_memory():
        return _measure(load_model(settings, progress), unseen, settings, key, progress)


def thresholds_for(run: Run) -> Recall:
    stored = read_ledger(run.settings.state, run.key).calibration(run.model.subject)
    unseen = _unseen_code(run.settings, run.progress)
    if stored and (run.settings.unseen is None or stored.unseen == _digest(unseen, run.key)):
        return stored.thresholds
    return _measure(run.model, unseen, run.settings, run.key, run.progress).thresholds


def _measure(
    model: Model, unseen: list[Plain], settings: Settings, key: Key, progress: Progress
) -> Calibration:
    thresholds = measure_thresholds(model, unseen, progress)
    calibration = Calibration(model.subject, _digest(unseen, key), thresholds)
    with edit_ledger(settings.state, key) as ledger:
        ledger.add_calibration(calibration)
    return calibration


def _unseen_code(settings: Settings, progress: Progress) -> list[Plain]:
    if settings.unseen is None:
        return shipped_unseen_code()
    return read_code(settings.unseen, "--unseen", settings, progress)


def _digest(unseen: list[Plain], key: Key) -> str:
    return key.digest("unseen", "\0".join(text.reveal() for text in unseen))
