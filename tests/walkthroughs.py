"""Following a walk-through of the manual, line by line."""

import os
import re
import shlex
from pathlib import Path
from unittest import mock

from tests.cli.running import codeeraser

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, folder, renamed=None):
    """Each command must exit with 0, or with what its comment says. Gives what each printed."""
    text, ran = (DOCS / page).read_text(encoding="utf-8"), []
    for name, ours in (renamed or {}).items():
        text = text.replace(name, str(ours))
    with mock.patch.dict(os.environ):
        for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", text):
            if language == "toml":
                (folder / "codeeraser.toml").write_text(block)
                continue
            for line in block.splitlines():
                program, *words = shlex.split(line, comments=True)
                if program == "export":
                    os.environ.update([words[0].split("=")])
                    continue
                assert program == "codeeraser"
                ran.append(last := codeeraser(folder, *words))
                assert last.code == int("exits with 1" in line), (line, last.out, last.err)
    return ran
