"""`codeeraser erase`"""

from typing import Any

from codeeraser import api
from codeeraser_cli.command import Flag, declare
from codeeraser_cli.flags import GATE, MODEL, NEW_FOLDER, SECRETS, SELECTION, TRAINING
from codeeraser_cli.render.audit import show_audit
from codeeraser_cli.render.progress import terminal_progress

_OUT = Flag("--out", NEW_FOLDER, "A new or empty folder for the adapter.", required=True)


@declare(*SECRETS, *MODEL, _OUT, *SELECTION, *GATE, *TRAINING)
def command(**arguments: Any) -> int:
    """Unlearn memorized secrets into a LoRA adapter, and write it if it passes the gate."""
    result = api.erase(**arguments, progress=terminal_progress())
    show_audit(result, *([] if result.gate else [_why_untrained(result)]))
    return result.exit_code


def _why_untrained(result: api.AuditResult) -> str:
    is_open = any(secret.status is api.Status.INCONCLUSIVE for secret in result.secrets)
    what = "is known to be memorized" if is_open else "is memorized"
    if len(result.left) > len(result.missing):
        what = "that --risk and --only select is memorized"
    elif result.missing:
        what = "can be erased from these files"
    return f"Nothing {what}, so nothing was trained or written."
