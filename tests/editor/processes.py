"""Finding the processes that a test's editor started, even after they have lost their parent."""

import psutil

from tests.lsp.client import is_gone

MARK = "EDITOR_TEST_FOLDER"


def marked(folder):
    """The living processes that have inherited MARK=folder."""
    return [
        process
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get(MARK) == str(folder) and not is_gone(process)
    ]
