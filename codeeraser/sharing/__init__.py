"""Verdicts in a file that is committed, for teammates who have neither the model nor the ledger."""

from codeeraser.sharing.exporting import export_verdicts

__all__ = ["export_verdicts"]
