"""The erase job, under `erase`, `refresh` and the editor: plan, probe, train, gate, deliver."""

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.storage import locked
from codeeraser.jobs.erase_options import Erased, NothingToDo, Options, Outcome, Refused, Written
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import make_plan, recheck, record_probes
from codeeraser.jobs.run import Run
from codeeraser.jobs.selection import SHORTEST_PREFIX
from codeeraser.scan.records import Category
from codeeraser.state.current import note_model, read_current
from codeeraser.state.layout import ERASE_LOCK, STATE_LOCK, clear_work, draft_folder
from codeeraser.state.records import Release, Trace

if TYPE_CHECKING:
    from codeeraser.unlearn.recipe import Recipe

# Of the time that is left, the share that probing personal values may take before credentials are
# erased. Unprobed, they would make the release partial.
_SHARE_AHEAD = 0.2
_WAITING = "Another erase or refresh is at work on this state folder. Waiting for it to end."
_WOULD_LOSE = (
    "The new adapter cannot start from the current release, and could not cover every secret that "
    "it does. Restore their sources, mark them as rotated if they are, or pass --partial to "
    "release the rest."
)
_STACKED = (
    "The current release holds your own LoRA unchanged, so anyone who has it can cut off its last "
    "16 ranks and get every secret back. It is replaced by that LoRA, edited in place."
)


def erase(run: Run, options: Options) -> Erased:
    state = run.settings.state
    with locked(state, ERASE_LOCK, on_wait=lambda: run.progress.say(_WAITING)):
        plan = begin(run, options)
        if (served := plan.served.erasure) and not plan.parent:
            run.progress.say(
                f"{served.folder} is missing or damaged, so its secrets are erased again."
            )
        if options.out is None:
            with locked(state, STATE_LOCK):
                note_model(state, plan.model_id)
        done = (
            _work(run, plan, options) if plan.unprobed or to_gate(plan, options) else Erased(plan)
        )
        _keep_sources(run, done.plan)
        # Training that only ran out of time goes on from its checkpoint the next night.
        if not done.out_of_time:
            clear_work(state)
    written = [outcome.erasure for outcome in done.outcomes if isinstance(outcome, Written)]
    return dataclasses.replace(done, plan=done.plan.under(written[0])) if written else done


def begin(run: Run, options: Options) -> Plan:
    _give_up(run, options.give_up)
    options.selection.require_among(run.secrets)
    return make_plan(run, options.selection)


def to_gate(plan: Plan, options: Options) -> set[str]:
    """The secrets that call for a new adapter."""
    again = (*plan.held, *plan.precautions) if options.out or plan.is_stacked else ()
    new = (secret for secret in plan.precautions if secret.fingerprint not in plan.taken_back)
    return {secret.fingerprint for secret in (*plan.fresh, *new, *again)}.union(plan.unchecked)


def _work(run: Run, plan: Plan, options: Options) -> Erased:
    """With a time budget, credentials are released before personal values are erased."""
    from codeeraser.jobs.deliver import recipe_for

    recipe, outcomes, probed, rechecked = recipe_for(run, options), list[Outcome](), 0, 0
    first = {s.fingerprint for s in plan.secrets if s.label.category == Category.CREDENTIAL}
    tried, every = set[str](), set(plan.at_hand)
    for wanted in [every] if options.deadline == math.inf else [first | plan.covered, every]:
        probed += _probe(run, plan, wanted, options)
        plan = make_plan(run, options.selection)
        if any(secret.fingerprint in wanted for secret in plan.unprobed):
            break
        rechecked += recheck(run, plan)
        todo = to_gate(plan := make_plan(run, options.selection), options) & wanted
        outcome = _erase(run, plan, wanted, recipe, options) if todo - tried else NothingToDo()
        outcomes.append(outcome)
        tried, plan = tried | todo, make_plan(run, options.selection)
        if options.out_of_time or (isinstance(outcome, Refused) and outcome.stops(options)):
            break
    late = options.out_of_time and bool(plan.left or to_gate(plan, options))
    return Erased(plan, tuple(outcomes), probed, rechecked, late)


def _erase(run: Run, plan: Plan, wanted: set[str], recipe: "Recipe", options: Options) -> Outcome:
    """Until it has passed, the adapter lies in the state folder, which the next run clears."""
    from codeeraser.jobs.deliver import deliver, task_for
    from codeeraser.unlearn.rounds import unlearn

    if _would_lose(run, plan, options):
        return Refused(_WOULD_LOSE)
    if options.out_of_time:
        return NothingToDo()
    if plan.is_stacked:
        run.progress.say(_STACKED)
    task, current = (
        task_for(run, plan, wanted, recipe, options),
        run.store.current_number(plan.model_id),
    )
    with draft_folder(run.settings.state) as adapter:
        result = unlearn(run.model, task, adapter, run.key, run.progress)
        return deliver(run, plan, task, result, adapter, options, current)


def _probe(run: Run, plan: Plan, wanted: set[str], options: Options) -> int:
    first = [secret for secret in plan.unprobed if secret.fingerprint in wanted]
    done = record_probes(run, run.model, first, options.deadline)
    if options.out_of_time:
        return done
    rest = [secret for secret in plan.unprobed if secret.fingerprint not in wanted]
    until = (1 - _SHARE_AHEAD) * time.monotonic() + _SHARE_AHEAD * options.deadline
    return done + record_probes(run, run.model, rest, until)


def _would_lose(run: Run, plan: Plan, options: Options) -> bool:
    """Whether this model's release covers what an adapter that starts anew could not."""
    own = read_current(run.settings.state).get(plan.model_id.name)
    if options.out or options.partial or not own:
        return False
    anew = plan.is_stacked or own.weights != plan.model_id.weights
    lost = plan.missing - plan.written_off if anew else frozenset()
    return any(r.number == own.release and r.erasure.covered & lost for r in run.store.releases())


def _keep_sources(run: Run, plan: Plan) -> None:
    """A release's record knows what the ledger does of its secrets, should that be lost."""
    if release := plan.served.release:
        absent = release.erasure.covered - plan.at_hand.keys()

        def updated(old: Release) -> Release:
            never_gated = old.erasure.unverifiable.difference(old.erasure.verdicts)
            erasure = replace(old.erasure, unverifiable=never_gated | absent & old.erasure.covered)
            return replace(old, erasure=erasure, traces=dict(plan.traces))

        run.store.amend(release.number, updated)


def _give_up(run: Run, prefixes: Sequence[str]) -> None:
    traces = run.store.ledger.all(Trace)
    for number, prefix in enumerate(prefixes, 1):
        names = [name for name in traces if name.startswith(prefix)]
        if len(names) != 1 or len(prefix) < SHORTEST_PREFIX:
            # It is not quoted, since it could be the secret itself.
            raise CodeEraserError(
                f"Value {number} of --give-up is not the fingerprint of one secret that the ledger "
                f"follows. Copy at least {SHORTEST_PREFIX} characters of it from the output of "
                "`refresh`."
            )
        run.store.ledger.put(names[0], replace(traces[names[0]], given_up=True))
