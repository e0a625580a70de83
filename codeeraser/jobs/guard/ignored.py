"""The files that git ignores and people keep secrets in, such as `.env`."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from codeeraser.core.settings import Settings
from codeeraser.scan.files.entries import exclusion

# A larger file is a log, a dump or a build, and a folder with more files was installed or built.
_LARGEST, _MOST_FILES = 1 << 20, 200
_ENVIRONMENT = re.compile(r"\.env.*|.*\.env")


def worth_scanning(ignored: Iterable[str], settings: Settings) -> Iterator[Path]:
    """`ignored` are files, and folders with a slash at the end."""
    excluded = exclusion(settings.exclude, settings.root)
    for path in ignored:
        files = [] if path.endswith("/") else [os.path.split(path)]
        for folder, below, names in os.walk(path.rstrip("/")):
            own = Path(folder).absolute()
            if excluded(f"{folder}/") or own == settings.state or own.name == ".git":
                below.clear()
            else:
                files += ((folder, name) for name in names)
        for folder, name in files:
            if len(files) <= _MOST_FILES or _ENVIRONMENT.fullmatch(name):
                with suppress(OSError):
                    if (own := Path(folder, name)).is_file() and own.stat().st_size <= _LARGEST:
                        yield own
