"""`rotated`: taking the user's word that a credential no longer works."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import Label, Place
from codeeraser.inputs.collect import Scope
from codeeraser.jobs.scan import scan
from codeeraser.jobs.selection import HOW_TO_NAME, names, place_named
from codeeraser.scan.records import Category
from codeeraser.state.records import Trace
from codeeraser.state.store import open_store
from codeeraser.state.tables import ROTATIONS


def mark_rotated(fingerprints: Collection[str], settings: Settings, on: date | None) -> None:
    """`on` None takes the mark back. No status changes: the model knows what it knew."""
    # It may be tomorrow already where the user is.
    if on and on > date.today() + timedelta(days=1):
        raise CodeEraserError(f"{on} has not come yet. Mark a credential once it is rotated.")
    with open_store(settings, "write") as store:
        ROTATIONS.update(settings.state, dict.fromkeys(fingerprints, on), store.key)


def credentials_named(
    given: Sequence[str], settings: Settings, progress: Progress
) -> dict[str, Label | None]:
    """By fingerprint. Each name is PATH:LINE, or a fingerprint's beginning."""
    with open_store(settings) as store:
        known: dict[str, Label | None] = dict.fromkeys(store.rotations)
        known |= store.ledger.all(Trace)
    # By now the place may have the new value, which must not be taken for the old one.
    files = [Path(at.path) for at in map(place_named, given) if at and Path(at.path).is_file()]
    found = _scanned(files, settings, Scope.EVERYTHING, progress)
    every = [*known.items(), *found]
    if not all(_matching(name, every) for name in given):
        every += _scanned([settings.root], settings, Scope.EVERYTHING, progress)
    chosen: dict[str, Label | None] = {}
    for number, name in enumerate(given, 1):
        # It is not quoted, since it could be the secret itself.
        which, own = f"Argument {number}", _matching(name, every)
        if not own:
            raise CodeEraserError(
                f"{which} names no secret that is on record or in this repository. {HOW_TO_NAME}"
            )
        if len(own) > 1:
            today = dict(_scanned(files, settings, Scope.FILES, progress))
            choices = ", ".join(f[:12] + " (in the file now)" * (f in today) for f in own)
            raise CodeEraserError(
                f"{which} fits several secrets, as when a value was replaced: {choices}. Give the "
                "fingerprint of the one that no longer works."
            )
        if any(label and label.category == Category.PERSONAL for label in own.values()):
            raise CodeEraserError(f"{which} is a personal value, which cannot be rotated.")
        chosen |= own
    return chosen


def _scanned(
    paths: Sequence[Path], settings: Settings, scope: Scope, progress: Progress
) -> list[tuple[str, Label | None]]:
    if not paths:
        return []
    result = scan(paths, replace(settings, personal=True), scope, progress, show_allowed=True)
    places = ((f, (Place(f.path, f.start.line),)) for f in result.findings)
    return [(f.fingerprint, Label(rule=f.rule, category=f.category, places=p)) for f, p in places]


def _matching(name: str, every: Sequence[tuple[str, Label | None]]) -> dict[str, Label | None]:
    return {f: label for f, label in every if names(name, f, label.places if label else ())}
