"""The place that a verdict comes from, where that is not the place being looked at."""

import os
from pathlib import Path
from typing import NamedTuple

from codeeraser_lsp.buffers import path_of
from codeeraser_lsp.findings import Located
from codeeraser_lsp.markup import command_link
from codeeraser_lsp.open_project import OpenProject


class Origin(NamedTuple):
    name: str
    # It opens the place, if a file still has that text.
    link: str = ""


def origin_of(located: Located, project: OpenProject) -> Origin | None:
    contexts, sources = project.deciding_places(located.fingerprint)
    if not contexts or located.context in contexts:
        return None
    for uri, other in project.account.found.get(located.fingerprint, ()):
        if other.context in contexts:
            path, line = path_of(uri), other.range.start.line
            name = os.path.relpath(path, project.folder) if path else uri.partition(":")[2]
            if other.finding.cell or name.lower().endswith(".ipynb"):
                return Origin(name)
            return Origin(f"{name}:{line + 1}", command_link("codeeraser.open", (uri, line)))
    for source in sources:
        path = Path(os.path.normpath(project.settings.state.resolve() / source.path))
        name = project.shortened(str(path))
        if source.commit:
            return Origin(f"{name} in commit {source.commit[:8]}")
        return Origin(f"{name}, as it was when it was probed")
    return Origin("text that has changed since the probe")
