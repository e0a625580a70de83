"""The unseen code that the user names, and whether stored thresholds came from it. No torch."""

from collections.abc import Sequence

from codeeraser.config import Settings
from codeeraser.keys import Key
from codeeraser.ledger import Calibration
from codeeraser.pipeline.gathering import read_code
from codeeraser.plain import Plain
from codeeraser.progress import Progress


def named_unseen_code(settings: Settings, progress: Progress) -> list[Plain] | None:
    if settings.unseen is None:
        return None
    return read_code(settings.unseen, "--unseen", settings, progress)


def unseen_digest(unseen: Sequence[Plain], key: Key) -> str:
    return key.digest("unseen", "\0".join(text.reveal() for text in unseen))


def still_holds(stored: Calibration, named: Sequence[Plain] | None, key: Key) -> bool:
    """Thresholds are kept until a run names other code than they were measured on."""
    return named is None or stored.unseen == unseen_digest(named, key)
