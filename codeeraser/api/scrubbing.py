"""The part of the API that cleans training data."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from codeeraser.api.arguments import Paths, ProgressLike, as_paths, as_progress
from codeeraser.core.settings import Settings, load_settings
from codeeraser.results import ScrubResult

if TYPE_CHECKING:
    from codeeraser.scrub.single import TextScrubber

# With their arguments. Settings have no hash, so this is no `lru_cache`.
_scrubbers = deque[tuple[object, "TextScrubber"]](maxlen=8)


def scrub(
    source: str | Path,
    *,
    out: str | Path,
    decoys: bool = False,
    personal: bool = True,
    canaries: int = 0,
    settings: Settings | None = None,
    progress: ProgressLike = None,
) -> ScrubResult:
    """Copy a folder or a data set to `out`, with a placeholder or a decoy for each secret."""
    from codeeraser.jobs.scrub import scrub

    how = settings or load_settings(), as_progress(progress)
    return scrub(Path(source), Path(out), *how, decoys=decoys, personal=personal, canaries=canaries)


def scrub_text(
    text: str,
    name: str | None = None,
    *,
    known: Paths = (),
    decoys: bool = False,
    personal: bool = True,
    settings: Settings | None = None,
) -> str:
    """One text with its secrets replaced. `name` is its file's, which tells the language.

    The secrets in the paths `known` are replaced too where no rule fires. Each process reads
    those paths, and the settings, once.
    """
    scrubber = text_scrubber(known, decoys, personal, settings)
    from codeeraser.scrub.rewriting import edited

    return edited(text, scrubber.edits(text, name or ""))


def text_scrubber(
    known: Paths, decoys: bool, personal: bool, settings: Settings | None
) -> "TextScrubber":
    asked = Path.cwd(), as_paths(known), decoys, personal, settings
    if not (found := next((one for key, one in list(_scrubbers) if key == asked), None)):
        from codeeraser.scrub.single import TextScrubber

        # The engine has its own workers, and those may not start processes.
        alone = replace(settings or load_settings(), jobs=1)
        found = TextScrubber(alone, asked[1], decoys=decoys, personal=personal)
        _scrubbers.append((asked, found))
    return found
