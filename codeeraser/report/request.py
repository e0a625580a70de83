"""The record for someone who asked to be forgotten. It has no value, path or fingerprint."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from textwrap import fill

from codeeraser import __version__
from codeeraser.core.model_id import ModelId
from codeeraser.core.verdict import Status
from codeeraser.report import render_template
from codeeraser.results import tally
from codeeraser.state.manifest import Coverage
from codeeraser.state.records import Erasure

_SOURCES = {"files": "in files", "history": "in earlier versions", "data": "in data sets"}


@dataclass(frozen=True)
class Answer:
    """For one value."""

    line: int
    kind: str
    # How many places of each of `_SOURCES` have it, and how many of its spellings each status.
    found: Counter[str]
    statuses: Counter[Status]

    @property
    def status(self) -> Status | None:
        return max(self.statuses, key=lambda status: status.rank, default=None)

    @property
    def where(self) -> str:
        counts = (f"{self.found[name]:,} {words}" for name, words in _SOURCES.items())
        return ", ".join(counts)


def record_text(
    answers: Sequence[Answer], lost: int, read: Coverage, model: ModelId, erasure: Erasure | None
) -> str:
    facts = {"answers": answers, "lost": lost, "read": read, "model": model, "erasure": erasure}
    template = Path(__file__).with_name("request.txt.jinja")
    text = render_template(template, day=date.today(), version=__version__, tally=tally, **facts)
    return "".join(f"{fill(line, 96, subsequent_indent='  ')}\n" for line in text.splitlines())
