"""The settings of the other repositories that a scan comes by, each of which holds in its own tree.

They are untrusted. Only their rules, exclusions and baselines are read, and those add to the outer
ones: none can switch an outer rule off, or bear on a file outside its tree.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import SETTINGS_FILE, Settings, scan_settings
from codeeraser.scan.allowing.allowlist import Allowlist
from codeeraser.scan.engine import Scanner
from codeeraser.scan.files.entries import exclusion, shown_path
from codeeraser.scan.records import Document, Skipped

UNUSABLE = "its own settings or baseline cannot be used; run `codeeraser scan` there to see why"
_SIGNS = ".git", SETTINGS_FILE


class _Tree(NamedTuple):
    """With all that holds in the trees around it."""

    rules: tuple[dict[str, Any], ...]
    scanner: Scanner
    exclusions: tuple[Callable[[str], bool], ...]
    allowlists: tuple[Allowlist, ...]


class Trees:
    """A tree's settings are read when a path in it is first asked about."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._unusable, root = settings, list[str](), settings.root
        excluded = exclusion(settings.exclude, root)
        allowlist = Allowlist(root, settings.baseline)
        self._outer = _Tree(settings.rules, Scanner(settings.rules), (excluded,), (allowlist,))
        self._by_folder = dict.fromkeys(map(str, (root, *root.parents)), self._outer)

    def __reduce__(self) -> tuple[type["Trees"], tuple[Settings]]:
        return Trees, (self._settings,)

    def rules(self, path: str) -> tuple[dict[str, Any], ...]:
        return self._of(path).rules

    def scanner(self, path: str) -> Scanner:
        return self._of(path).scanner

    def excluded(self, path: str) -> bool:
        return any(excluded(path) for excluded in self._of(path).exclusions)

    def with_marks(self, document: Document) -> Document:
        """Baselined findings become allowed; those marked as not secrets are left out."""
        for allowlist in self._of(document.path).allowlists:
            document = allowlist.apply(document)
        return document

    def unusable(self) -> Iterator[Skipped]:
        """Of the trees so far. Their files get the outer rules, which may miss their secrets."""
        return (Skipped(shown_path(folder), UNUSABLE, failed=True) for folder in self._unusable)

    def _of(self, path: str) -> _Tree:
        """With strings, since a `Path` costs more than the rest of listing a file."""
        named = os.path.dirname(path.rstrip("/"))  # noqa: PTH120
        if named not in self._by_folder:
            folder, unknown = os.path.abspath(named), list[str]()  # noqa: PTH100
            while folder not in self._by_folder and folder not in unknown[-1:]:
                unknown.append(folder)
                folder = os.path.dirname(folder)  # noqa: PTH120
            tree = self._by_folder.get(folder, self._outer)
            for folder in reversed(unknown):
                is_top = any(os.path.lexists(f"{folder}/{sign}") for sign in _SIGNS)
                tree = self._by_folder[folder] = self._inner(folder, tree) if is_top else tree
            self._by_folder[named] = tree
        return self._by_folder[named]

    def _inner(self, folder: str, outer: _Tree) -> _Tree:
        try:
            own = scan_settings(Path(folder))
            taken = {rule.get("id") for rule in outer.rules if "id" in rule}
            rules = outer.rules + tuple(
                rule | {"id": f"{rule['id']}.inner"} if str(rule.get("id")) in taken else rule
                for rule in own.rules
                if rule not in outer.rules
            )
            return _Tree(
                rules,
                Scanner(rules) if own.rules else outer.scanner,
                (*outer.exclusions, exclusion(own.exclude, own.root)),
                (*outer.allowlists, Allowlist(own.root, own.baseline)),
            )
        except (CodeEraserError, OSError):
            self._unusable.append(folder)
            return outer
