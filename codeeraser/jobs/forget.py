"""`forget`: find a person's values, erase those that the model knows, and record the outcome."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codeeraser import results
from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.storage import write_atomically
from codeeraser.core.verdict import Place, Status
from codeeraser.inputs.collect import Scope
from codeeraser.jobs.erase import erase
from codeeraser.jobs.erase_options import Erased, Options
from codeeraser.jobs.findings import skipped_results
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import make_plan
from codeeraser.jobs.releases import release_result
from codeeraser.jobs.run import Run, open_run
from codeeraser.jobs.selection import Selection
from codeeraser.report.request import Answer, record_text
from codeeraser.scan.records import REQUEST_RULE, Category
from codeeraser.scan.requested.values import Request, Value
from codeeraser.scan.split import Secret
from codeeraser.state.manifest import Coverage
from codeeraser.state.status import status


@dataclass(frozen=True)
class Forgotten:
    answers: Sequence[Answer]
    # By the value's line in the request. They are for the team, and not in the record.
    places: Mapping[int, Sequence[Place]]
    skipped: Sequence[results.Skipped]
    release: results.Release | None = None
    is_new: bool = False
    refusal: str | None = None
    hint: Hint | None = None
    # How many memorized values on record could be another spelling of a requested one.
    lost: int = 0

    @property
    def exit_code(self) -> int:
        """Only a test that came to an answer for every value makes it 0."""
        outcomes = {answer.status for answer in self.answers}
        unread = any(item.failed for item in self.skipped)
        untested = bool(self.lost or outcomes - {Status.ERASED, Status.NOT_MEMORIZED})
        return results.exit_code(bad=Status.MEMORIZED in outcomes, incomplete=unread or untested)


def forget(
    request: Request,
    paths: Sequence[Path],
    settings: Settings,
    progress: Progress,
    *,
    record: Path | None,
    tuning: Mapping[str, Any],
    partial: bool,
) -> Forgotten:
    """Without a `record` it only searches."""
    if record and (record.exists() or not record.parent.is_dir()):
        # The name is not repeated, since it may be the person's.
        raise CodeEraserError("--record must name a new file, in a folder that exists.")
    settings = replace(settings, rules=(*settings.rules, {REQUEST_RULE: request}))
    # A data set that is named takes the place of no repository.
    code = [path for path in paths if path.absolute() not in settings.data] or [settings.root]
    asked = [*code, *settings.data], settings, progress, Scope.EVERYTHING
    with open_run(*asked, whole=True, mode="write" if record else "copy") as run:
        # The request's own file is no place that the model could have learned from.
        others = tuple(d for d in run.scanned.documents if d.text != request.text or d.commit)
        run.scanned = replace(run.scanned, documents=others)
        found = {v.line: [s for s in run.secrets if v.is_in(s.value)] for v in request.values}
        places = {line: _places(own) for line, own in found.items()}
        skipped = skipped_results(run.found.skipped)
        if record is None:
            answers = [_answer(value, found[value.line], None, run) for value in request.values]
            return Forgotten(answers, places, skipped)
        names = tuple(secret.fingerprint for own in found.values() for secret in own)
        options = Options(None, Selection(only=names), tuning, partial)
        done = erase(run, options) if names else Erased(make_plan(run))
        plan = done.plan
        answers = [_answer(value, found[value.line], plan, run) for value in request.values]
        served = plan.served.release if plan.parent else None
        release = release_result(served, current=True) if served else None
        coverage = run.found.coverage or Coverage()
        lost = _lost(request, plan, run)
        write_atomically(record, record_text(answers, lost, coverage, plan.model_id, plan.parent))
        outcome = release, bool(done.released), done.refusal, done.hint
        return Forgotten(answers, places, skipped, *outcome, lost)


def _places(secrets: Sequence[Secret]) -> list[Place]:
    return list(dict.fromkeys(place for secret in secrets for place in secret.label.places))


def _answer(value: Value, secrets: Sequence[Secret], plan: Plan | None, run: Run) -> Answer:
    """Each spelling is a secret of its own, and the worst of them decides."""
    where = Counter(
        "history" if finding.commit else "data" if finding.row else "files"
        for secret in secrets
        for finding in secret.findings
    )
    statuses = [_status(s.fingerprint, plan) if plan else Status.UNPROBED for s in secrets]
    if plan:
        statuses += [
            status(plan.served.records(name), found=False, in_reach=False).status
            for name in _gone(value, plan, run)
        ]
    return Answer(value.line, value.spellings.kind, where, Counter(statuses))


def _gone(value: Value, plan: Plan, run: Run) -> set[str]:
    """It may be on record from a text that has since been deleted."""
    texts = {value.text, SecretText(value.text.reveal().lower())}
    return set(map(run.key.fingerprint, texts)) & plan.traces.keys() - plan.at_hand.keys()


def _lost(request: Request, plan: Plan, run: Run) -> int:
    """A fingerprint fits one spelling alone, so without its text it could be of any value."""
    matched = {name for value in request.values for name in _gone(value, plan, run)}
    labels = (plan.labels[name] for name in set(plan.left) - plan.at_hand.keys() - matched)
    return sum(own.category == Category.PERSONAL or own.rule == REQUEST_RULE for own in labels)


def _status(name: str, plan: Plan) -> Status:
    """Good news needs every place to have been tried."""
    own = plan.standings[name].status
    return max(own, Status.UNPROBED, key=lambda s: s.rank) if name in plan.left else own
