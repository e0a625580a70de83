"""Scrubbing texts one at a time, for an engine that hands out the rows."""

from collections.abc import Sequence
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import load_key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import encodable
from codeeraser.core.settings import Settings
from codeeraser.scan.data.chunks import LARGEST_ROW, OVERSIZED
from codeeraser.scan.engine import Scanner
from codeeraser.scrub.rewriting import Edit, Rewriter, with_uncovered
from codeeraser.scrub.survey import list_known, survey
from codeeraser.state.discovered import with_discovered


class TextScrubber:
    def __init__(
        self, settings: Settings, known: Sequence[Path], *, decoys: bool, personal: bool
    ) -> None:
        settings = with_discovered(settings)
        listed = [list_known(path, settings) for path in known]
        entries = [entry for own, _ in listed for entry in own]
        left_out = [item for _, own in listed for item in own]
        values, _ = survey(entries, left_out, settings, Progress(), personal=personal)
        self._rewriter = Rewriter(values, load_key(settings.root) if decoys else None)
        self._scanner, self._personal = Scanner(settings.rules), personal

    def edits(self, text: object, name: str, what: str = "The text") -> list[Edit]:
        if not isinstance(text, str):
            raise CodeEraserError(f"{what} is no string. Mend that row, or name another field.")
        if len(text) > LARGEST_ROW:
            raise CodeEraserError(f"{what} was not scrubbed: {OVERSIZED.reason}.")
        text = encodable(text)
        found = self._scanner.scan_text(text, name, personal=self._personal)
        if found.incomplete:
            raise CodeEraserError(
                f"{what} was not scrubbed: a line has too many possible secrets. Remove that row."
            )
        hits = with_uncovered(found, self._scanner, personal=self._personal)
        return self._rewriter.rewrite(text, name, hits)[0]
