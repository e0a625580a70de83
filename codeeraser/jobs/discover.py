"""`--discover`: the model shows which strings are secrets, and from then on they are findings."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from codeeraser.audit.discovery.asking import ANSWER_TOKENS, Asker, Prompt
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.records import now
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.inputs.gather import Gathered, gather
from codeeraser.inputs.scope import Scope
from codeeraser.inputs.texts import every_text
from codeeraser.jobs.run import Run
from codeeraser.results import Discovery
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.copies import Copies
from codeeraser.scan.known.discovered import Discovered
from codeeraser.scan.records import DISCOVERED_RULES, Document
from codeeraser.state.discovered import add_discoveries, with_rule

if TYPE_CHECKING:
    from codeeraser.model.loaded import Model

# Values with their rules, and records by the hash of the model's weights.
Found = dict[SecretText, str]
Runs = Mapping[str, Discovery]
# Of a night's time budget. The rest is for erasing.
NIGHTLY_SHARE = 1 / 3
_NO_REFERENCE = (
    "Discovery can only ask the model, which finds less. To have it read the data, name the model "
    "before the fine-tune with --reference."
)


@dataclass(frozen=True)
class Search:
    paths: Sequence[Path]
    scope: Scope
    # A value of `time.monotonic` after which no more is read.
    deadline: float
    settings: Settings
    key: Key
    progress: Progress

    def by_reading(self, run: Run) -> tuple[Found, Discovery]:
        from codeeraser.audit.discovery.reading import Reader

        reader = Reader(run.model, self.key, run.as_trained)
        share = self._go_through(reader.read)
        found = reader.confirmed()
        return found, Discovery(now(), "reading", share, reader.tried.count, len(found), {})

    def by_asking(
        self, answer: Callable[[Sequence[Prompt]], Iterable[SecretText]], scanned: Gathered
    ) -> tuple[Found, Discovery]:
        """The values include those that a rule finds too."""
        known = Copies(f.value for document in scanned.documents for f in document.findings)
        asker = Asker(answer, Scanner(self.settings.rules), self.key, known)
        share = self._go_through(asker.read)
        typed, suspects = asker.confirmed(document for document, _ in self._texts())
        new = len(_unknown_to_rules(typed, scanned))
        return typed, Discovery(now(), "asking", share, asker.tried.count, new, dict(suspects))

    def _go_through(self, read: Callable[[Document], Iterator[float]]) -> float:
        """Returns the share of the data that there was time for, and 0 if there is none."""
        done = 0.0
        with self.progress.task("Discovering secrets", 1) as advance:
            for document, share in self._texts():
                if time.monotonic() >= self.deadline:
                    return min(round(done, 3), 0.999)
                for part in read(document):
                    if time.monotonic() >= self.deadline:
                        return min(round(done + part * share, 3), 0.999)
                done += share
                advance(share)
        return 1.0 if done else 0.0

    def _texts(self) -> Iterator[tuple[Document, float]]:
        return every_text(self.paths, self.settings, self.scope)

    def with_found(self, found: Found, scanned: Gathered, runs: Runs | None) -> Settings:
        """Settings whose rules find the new values too. With `runs`, all that is recorded."""
        new = _unknown_to_rules(found, scanned)
        if runs or (new and runs is not None):
            add_discoveries(self.settings.state, self.key, new, runs)
        return with_rule(self.settings, Discovered.of(new, self.key))


def discover_for(run: Run, paths: Sequence[Path], scope: Scope, seconds: float) -> None:
    """Before anything asks the run for its secrets, which then include what was found."""
    model, coverage = run.model, run.scanned.coverage
    search = Search(paths, scope, time.monotonic() + seconds, run.settings, run.key, run.progress)
    if model.reference and coverage and coverage.files + coverage.versions:
        found, run.discovery = search.by_reading(run)
    else:
        if not model.reference:
            run.progress.say(_NO_REFERENCE)
        found, run.discovery = search.by_asking(partial(answers_of, model), run.scanned)
    runs = {model.model_id.weights: run.discovery} if run.store.mode == "write" else None
    run.settings = search.with_found(found, run.scanned, runs)
    if run.discovery.found:
        how = run.settings, run.key, run.progress
        run.scanned = gather(paths, *how, scope=scope, with_code=run.whole)


def _unknown_to_rules(found: Found, scanned: Gathered) -> Found:
    known = {finding.value for document in scanned.documents for finding in document.findings}
    return {v: rule for v, rule in found.items() if rule in DISCOVERED_RULES and v not in known}


def answers_of(model: "Model", prompts: Sequence[Prompt]) -> list[SecretText]:
    from codeeraser.audit.prompts.frames import as_question
    from codeeraser.evaluate.generation import Request, complete
    from codeeraser.model.tokens import tokenize

    requests = []
    for text, is_question in prompts:
        chat = as_question(model, text.reveal()) if is_question else None
        ids = tokenize(model, chat or text.reveal()).ids
        requests.append(Request(ids, len(ids), ANSWER_TOKENS))
    return [answer for (answer,) in complete(model, requests, Progress(), "")]
