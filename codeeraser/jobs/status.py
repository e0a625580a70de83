"""`status`: where every secret stands, and the one next step. It loads no model."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from codeeraser import results
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import SHORTEST_PREFIX, Status, rounded_metrics
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import gather
from codeeraser.inputs.recover import with_recovered
from codeeraser.jobs.findings import skipped_results
from codeeraser.jobs.key import describe
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.releases import release_result
from codeeraser.scan.git import SHALLOW
from codeeraser.scan.records import Category
from codeeraser.scan.split import split
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.keys import state_key
from codeeraser.state.records import Probing, Trace
from codeeraser.state.shared_file import read_shared
from codeeraser.state.status import priority
from codeeraser.state.statuses import Statuses
from codeeraser.state.store import Store

_NOTHING_PROBED = Probing(ModelId("", None, "", "none"), 0, "", rounded_metrics(0, {}))
_GOOD = Status.NOT_MEMORIZED, Status.ERASED, Status.INCONCLUSIVE
_REFRESH = "`codeeraser refresh`"


class StatusResult(results.Record, frozen=True, kw_only=True):
    schema: Literal[1]
    # None until something is probed.
    model: results.Model | None
    probed: str | None
    # All that is known of the model comes from the shared verdicts.
    shared: bool
    release: results.Release | None
    # The folder of the adapter that `erased` speaks of.
    adapter: str | None
    key_id: str
    # The most urgent first.
    secrets: list[results.Secret]
    # How many secrets have good news, and a place where that is yet to be checked.
    unchecked: int
    given_up: int
    skipped: list[results.Skipped]
    notices: list[str]
    next_step: str
    exit_code: Literal[0, 1, 2]


def team_status(paths: Sequence[Path], settings: Settings, progress: Progress) -> StatusResult:
    """It takes in what `refresh` does, and so has that job's plan."""
    key = state_key(settings)
    with closing(Store(settings.state, key)) as store:
        served = store.served_as(settings)
        statuses = Statuses(served, read_shared(settings.verdicts, key, settings.model))
        asked = paths, settings, key, progress
        clean, traces = CleanBlobs(settings, key), store.ledger.all(Trace)
        found = gather(*asked, scope=Scope.EVERYTHING, with_code=False, clean=clean)
        found = with_recovered(found, traces, settings, key)
        probing = served.probings[-1] if served.probings else _NOTHING_PROBED
        known = probing.model_id, probing.thresholds, served, split(found.documents, key), traces
        plan = Plan(*known, probing.reference)
        standings = {name: statuses.with_shared(name, s) for name, s in plan.standings.items()}
        ranks = {name: priority(s, plan.labels[name].category) for name, s in standings.items()}
        secrets = [
            replace(
                results.Secret.of(name, plan.labels[name], standings[name].verdict),
                rotated=standings[name].rotated,
                commit=plan.at_hand[name].findings[0].commit if name in plan.at_hand else None,
            )
            for name in sorted(ranks, key=ranks.__getitem__, reverse=True)
        ]
        skipped, shared = skipped_results(found.skipped), not served.probings
        model = next((s.probing for s in standings.values() if s.probing), None)
        model = model if shared else probing
        # Without a ledger the plan has every place as unprobed, whatever the team knows.
        left = set() if shared else set(plan.left)
        doubts = served.model_doubt, served.adapter_doubt, served.gate_doubt
        result = StatusResult(
            schema=1,
            model=results.Model.of(model.model_id) if model else None,
            probed=probing.at or None,
            shared=shared and model is not None,
            release=release_result(served.release, current=True) if served.release else None,
            adapter=plan.parent.folder if plan.parent else None,
            key_id=key.id,
            secrets=secrets,
            unchecked=sum(standings[name].status in _GOOD for name in left),
            given_up=len(plan.given_up - plan.at_hand.keys()),
            skipped=skipped,
            notices=list(filter(None, (*doubts, statuses.shared.notice))),
            next_step="",
            exit_code=results.exit_code(
                bad=any(secret.status is Status.MEMORIZED for secret in secrets),
                incomplete=bool(left)
                or any(secret.status is Status.UNPROBED for secret in secrets)
                or any(item.failed for item in skipped),
            ),
        )
        return replace(result, next_step=next(_steps(result, plan, left, settings)))


def _steps(result: StatusResult, plan: Plan, left: set[str], settings: Settings) -> Iterator[str]:
    """In their order. Erasing needs the values, so it comes before they are replaced."""
    if describe(settings).to_move:
        yield "Bring the state under your new key: `codeeraser key move`."
    unread = [item for item in result.skipped if item.failed]
    if any(item.reason != SHALLOW for item in unread):
        yield "Mend what could not be read, or add it to `exclude` in the settings."
    memorized = [secret for secret in result.secrets if secret.status is Status.MEMORIZED]
    rotate = "Rotate the memorized credentials, and " if any(map(_is_live, memorized)) else ""
    if any(s.fingerprint not in plan.missing for s in memorized) and not result.shared:
        erase = f"erase what is memorized while the files still hold it: {_REFRESH}."
        yield rotate + erase if rotate else erase[0].upper() + erase[1:]
    untried = [s for s in result.secrets if s.status is Status.UNPROBED or s.fingerprint in left]
    if any(s.fingerprint not in plan.missing for s in untried) and not result.shared:
        history = " --history" if any(secret.commit for secret in untried) else ""
        if result.model:
            yield f"Check what is new: {_REFRESH}."
        elif settings.model:
            yield f"See which ones the model knows: `codeeraser probe{history}`."
        yield "Name your model with --model, or as `model` in codeeraser.toml."
    known = Status.MEMORIZED, Status.UNVERIFIABLE, Status.ERASED
    for secret in result.secrets:
        name = secret.fingerprint[: SHORTEST_PREFIX + 4]
        if secret.status in known and _is_live(secret):
            yield f"Rotate the credential at {secret.where}, then: `codeeraser rotated {name}`."
        if secret.fingerprint in left & plan.missing:
            yield (
                f"Restore the text that {secret.where} stood in. If it is gone for good, accept "
                f"that it cannot be erased: `codeeraser refresh --give-up {name}`."
            )
    if unread:
        yield "Fetch the older history: `git fetch --unshallow`."
    if result.shared and (memorized or untried):
        yield "The rest is for the team's nightly refresh. Pull its verdicts once it has run."
    if result.release:
        yield "Serve the adapter that `codeeraser releases path` prints, and refresh each night."
    yield "Nothing is known to need erasing."


def _is_live(secret: results.Secret) -> bool:
    return secret.category == Category.CREDENTIAL and not secret.rotated
