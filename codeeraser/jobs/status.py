"""The overview: where every secret stands, and the one next step. It loads no model.

`status` prints it, and the editor and a current report show it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from codeeraser import results
from codeeraser.core.errors import DamagedError, Hint
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import SHORTEST_PREFIX, Status, rounded_metrics
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import Gathered, gather
from codeeraser.inputs.recover import with_recovered
from codeeraser.jobs.findings import skipped_results
from codeeraser.jobs.key import describe
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.releases import release_result
from codeeraser.scan.files.git import SHALLOW
from codeeraser.scan.records import Category
from codeeraser.scan.split import split
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.discovered import read_discoveries
from codeeraser.state.records import Probing, Trace
from codeeraser.state.releases import whole_release
from codeeraser.state.shared_file import read_shared
from codeeraser.state.status import priority
from codeeraser.state.statuses import Statuses
from codeeraser.state.store import ServedModel, Store, open_store
from codeeraser.state.tables import SERVERS

_NOTHING_PROBED = Probing(ModelId("", None, "", "none"), 0, "", rounded_metrics(0, {}))
_GOOD = Status.NOT_MEMORIZED, Status.ERASED, Status.INCONCLUSIVE
_REFRESH = ("refresh",)
_NO_FILE = "No file was scanned"


class StatusResult(results.Record, frozen=True, kw_only=True):
    schema: Literal[1]
    # None until something is probed.
    model: results.Model | None
    probed: str | None
    # All that is known of the model comes from the shared verdicts.
    shared: bool
    # Its secrets are counted as they stand today.
    release: results.Release | None
    # The current release, if a file of it is missing or changed.
    damaged: results.DamagedRelease | None
    # The folder of the adapter that `erased` speaks of.
    adapter: str | None
    # The last check by `refresh --endpoint`.
    server: results.ServerCheck | None
    # The last `--discover` on these weights. Without one, only what a rule finds is known.
    discovery: results.Discovery | None
    key_id: str
    # The most urgent first.
    secrets: list[results.Secret]
    # The fingerprints of those that no text at hand brings out, and of those that no source has.
    missing: list[str]
    gone: list[str]
    # How many files, and versions from git's history, were read.
    files: int
    # How many secrets have good news, and a place where that is yet to be checked.
    unchecked: int
    given_up: int
    # How many that a model had memorized are marked as not a secret.
    dismissed: int
    skipped: list[results.Skipped]
    notices: list[str]
    # The next step, as a sentence and in its parts.
    next_step: str
    hint: Hint
    exit_code: Literal[0, 1, 2]

    @property
    def is_served(self) -> bool:
        """Whether the server was last seen to be safe, with the release that is current."""
        seen = self.server.release if self.server and self.server.outcome == "safe" else None
        return bool(self.release and self.release.number == seen)


def plan_of_today(
    paths: Sequence[Path] | None,
    settings: Settings,
    progress: Progress,
    store: Store,
    served: ServedModel,
    clean: CleanBlobs | None = None,
) -> tuple[Plan, Gathered]:
    """It takes in what `refresh` does, and so has that job's plan."""
    key, release = store.key, served.release
    traces = (release.traces if release else {}) | store.ledger.all(Trace)
    asked, clean = (paths, settings, key, progress), clean or CleanBlobs(settings, key)
    found = gather(*asked, scope=Scope.EVERYTHING, with_code=False, clean=clean)
    found = with_recovered(found, traces, settings, key)
    probing = served.probings[-1] if served.probings else _NOTHING_PROBED
    known = served, split(found.documents, key), found.followed(traces), probing.reference
    return Plan(probing.model_id, probing.thresholds, *known), found


def team_status(
    paths: Sequence[Path], settings: Settings, progress: Progress, clean: CleanBlobs | None = None
) -> StatusResult:
    with open_store(settings) as store:
        served, key = store.served_as(settings), store.key
        statuses = Statuses(served, read_shared(settings.verdicts, key, settings.model))
        plan, found = plan_of_today(paths, settings, progress, store, served, clean)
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
        skipped, own = skipped_results(found.skipped), next(reversed(served.probings), None)
        probing = own or next((s.probing for s in standings.values() if s.probing), None)
        # Without a ledger the plan has every place as unprobed, whatever the team knows.
        left = set(plan.left) if own else set()
        doubts = served.model_doubt, served.adapter_doubt, served.gate_doubt
        files = found.coverage.files + found.coverage.versions if found.coverage else 0
        server = SERVERS.read(settings.state).get(plan.model_id.name)
        result = StatusResult(
            schema=1,
            model=results.Model.of(probing.model_id) if probing else None,
            probed=own.at if own else None,
            shared=probing is not own,
            release=_release(plan),
            damaged=_damaged(store, plan),
            adapter=plan.parent.folder if plan.parent else None,
            server=server,
            discovery=read_discoveries(settings.state, key).runs.get(plan.model_id.weights),
            key_id=key.id,
            secrets=secrets,
            missing=sorted(plan.missing & ranks.keys()),
            gone=sorted(ranks.keys() - plan.at_hand.keys()),
            files=files,
            unchecked=sum(standings[name].status in _GOOD for name in left),
            given_up=len(plan.given_up - plan.at_hand.keys() - found.dismissed),
            dismissed=len(found.dismissed),
            skipped=skipped,
            notices=list(filter(None, (*doubts, statuses.shared.notice))),
            next_step="",
            hint=Hint(""),
            exit_code=results.exit_code(
                bad=any(secret.status is Status.MEMORIZED for secret in secrets)
                or _is_leaking(server),
                incomplete=bool(left)
                or not (files and secrets)
                or any(secret.status is Status.UNPROBED for secret in secrets)
                or any(item.failed for item in skipped),
            ),
        )
        hint = next(_steps(result, plan, left, settings))
        return replace(result, next_step=str(hint), hint=hint)


def _release(plan: Plan) -> results.Release | None:
    if (release := plan.served.release) is None:
        return None
    covered = [plan.standings[n].status for n in release.erasure.covered & plan.standings.keys()]
    return replace(
        release_result(release, current=True),
        erased=covered.count(Status.ERASED),
        unverifiable=covered.count(Status.UNVERIFIABLE),
    )


def _damaged(store: Store, plan: Plan) -> results.DamagedRelease | None:
    if number := store.current_number(plan.model_id):
        try:
            whole_release(store.folder, number)
        except DamagedError as error:
            return results.DamagedRelease(number, True, str(error))
    return None


def _steps(result: StatusResult, plan: Plan, left: set[str], settings: Settings) -> Iterator[Hint]:
    """In their order. Erasing needs the values, so it comes before they are replaced."""
    if describe(settings).to_move:
        yield Hint("Bring the state under your new key", ("key", "move"))
    unread = [item for item in result.skipped if item.failed]
    if any(item.reason != SHALLOW for item in unread):
        yield Hint("Fix what could not be read, or add it to `exclude` in the settings.")
    memorized = [secret for secret in result.secrets if secret.status is Status.MEMORIZED]
    if any(s.fingerprint not in plan.missing for s in memorized) and not result.shared:
        is_live = any(map(_is_live, memorized))
        erase = "Rotate the memorized credentials, and erase" if is_live else "Erase"
        yield Hint(f"{erase} what is memorized while the files still hold it", _REFRESH)
    untried = [s for s in result.secrets if s.status is Status.UNPROBED or s.fingerprint in left]
    if any(s.fingerprint not in plan.missing for s in untried) and not result.shared:
        history = ["--history"] if any(secret.commit for secret in untried) else []
        if result.model:
            yield Hint("Check what is new", _REFRESH)
        elif settings.model:
            yield Hint("See which ones the model knows", ("probe", *history))
        yield Hint("Name your model with --model, or as `model` in codeeraser.toml.")
    if _is_leaking(result.server):
        yield Hint("Your server gave out secrets. Run your nightly refresh, which deploys again.")
    known = Status.MEMORIZED, Status.UNVERIFIABLE, Status.ERASED
    for secret in result.secrets:
        name = secret.fingerprint[: SHORTEST_PREFIX + 4]
        if secret.status in known and _is_live(secret):
            yield Hint(f"Rotate the credential at {secret.where}, then", ("rotated", name))
        if secret.fingerprint in left & plan.missing:
            yield Hint(
                f"Restore the text that {secret.where} stood in. If it is gone for good, accept "
                "that it cannot be erased",
                ("refresh", "--give-up", name),
            )
    if unread:
        yield Hint("Fetch the older history: `git fetch --unshallow`.")
    if result.shared and (memorized or untried):
        yield Hint("The rest is for the team's nightly refresh. Pull its verdicts once it has run.")
    if not (result.files and result.secrets):
        why = "The scan found no secret to test the model for" if result.files else _NO_FILE
        yield Hint(f"{why}. Name the repositories and data sets that the model was trained on.")
    if result.damaged:
        yield Hint(
            f"Release {result.damaged.number} is damaged. Restore it, or erase again", _REFRESH
        )
    if result.release and not result.is_served:
        yield Hint("Refresh each night, and serve the adapter in this folder", ("releases", "path"))
    yield Hint("Nothing is known to need erasing.")


def _is_leaking(server: results.ServerCheck | None) -> bool:
    return server is not None and server.outcome == "leaking"


def _is_live(secret: results.Secret) -> bool:
    return secret.category == Category.CREDENTIAL and not secret.rotated
