"""The files that git ignores and people keep secrets in, such as `.env`."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from codeeraser.core.settings import Settings
from codeeraser.scan.entries import exclusion

# A larger file is a log, a dump or a build, and a folder with more files was installed or built.
_LARGEST_FILE, _MOST_FILES = 1 << 20, 200
_ENVIRONMENT = re.compile(r"\.env.*|.*\.env")


def worth_scanning(ignored: Iterable[str], settings: Settings) -> Iterator[Path]:
    """`ignored` are files, and folders with a slash at the end."""
    for path in ignored:
        files = list(_files_below(path, settings)) if path.endswith("/") else [path]
        for file in files:
            if len(files) <= _MOST_FILES or _ENVIRONMENT.fullmatch(file.rpartition("/")[2]):
                with suppress(OSError):
                    if (own := Path(file)).is_file() and own.stat().st_size <= _LARGEST_FILE:
                        yield own


def _files_below(top: str, settings: Settings) -> Iterator[str]:
    excluded, pending = exclusion(settings.exclude, settings.root), [top]
    while pending:
        if excluded(folder := pending.pop()) or Path(folder).absolute() == settings.state:
            continue
        with suppress(OSError), os.scandir(folder) as listing:
            for child in listing:
                if not child.is_dir(follow_symlinks=False):
                    yield folder + child.name
                elif child.name != ".git":
                    pending.append(f"{folder}{child.name}/")
