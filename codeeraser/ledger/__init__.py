"""The stored verdicts. It holds keyed hashes, places and numbers, never a value."""

from codeeraser.ledger.book import Ledger
from codeeraser.ledger.files import LEDGER_FILE, edit_ledger, read_ledger
from codeeraser.ledger.records import Calibration, Erasure, Probing, Standing, context_id, now
from codeeraser.ledger.view import View

__all__ = [
    "LEDGER_FILE",
    "Calibration",
    "Erasure",
    "Ledger",
    "Probing",
    "Standing",
    "View",
    "context_id",
    "edit_ledger",
    "now",
    "read_ledger",
]
