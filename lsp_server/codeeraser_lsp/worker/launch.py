"""Starts the worker and ends, so that the worker is nobody's child.

An editor kills a slow server together with its descendants, and an erasure has to outlast that.
"""

import subprocess
import sys

_OWN_GROUP = 0
if sys.platform == "win32":
    _OWN_GROUP = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW

if __name__ == "__main__":
    command = [sys.executable, "-P", "-m", "codeeraser_lsp.worker"]
    subprocess.Popen(
        command, stdin=0, stdout=1, stderr=2, start_new_session=True, creationflags=_OWN_GROUP
    )
