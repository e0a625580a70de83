"""`probe` and `verify` with `--endpoint`: what does a running server know?

Nothing is recorded: a server does not say which weights it holds, and a verdict belongs to those.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from codeeraser import results
from codeeraser.audit.public import is_public
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import Status, Verdict, worst
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import gather, read_unseen
from codeeraser.inputs.recover import with_recovered
from codeeraser.jobs.findings import finding_result, in_order, skipped_results
from codeeraser.scan.split import Secret, split
from codeeraser.serve.endpoint.client import connect
from codeeraser.serve.endpoint.queries import ask_about
from codeeraser.serve.endpoint.survey import Options, Survey, survey
from codeeraser.state.keys import state_key
from codeeraser.state.ledger import Ledger
from codeeraser.state.records import Probing, Trace
from codeeraser.state.status import Standing, priority
from codeeraser.state.store import Store

_NOT_MEASURED = {"greedy": ("ma", "el", "bits", "z", "perplexity"), "likelihood": ("perplexity",)}


@dataclass(frozen=True)
class _Outcome:
    verdict: Verdict
    tested: bool
    # It should have been tested and was not, so the run is no pass.
    missed: bool = False
    # From the greedy check.
    reproduced: str | None = None
    # From the likelihood test, by context id.
    places: Mapping[str, Verdict] = field(default_factory=dict)


_MOVED = (
    "the ledger has it as memorized after other text; name the path that has that text, or add "
    "--history"
)
_OUT_OF_REACH = _Outcome(Verdict(Status.INCONCLUSIVE, _MOVED), tested=False, missed=True)
_CALIBRATED = (
    "the ledger has it as memorized by the test with a reference; add --reference with the "
    "server's name for the model before the fine-tune"
)
_NO_REFERENCE = _Outcome(Verdict(Status.INCONCLUSIVE, _CALIBRATED), tested=False, missed=True)


def check_endpoint(
    paths: Sequence[Path],
    settings: Settings,
    progress: Progress,
    scope: Scope,
    options: Options,
    *,
    whole: bool,
) -> results.EndpointResult:
    """A `whole` check speaks for the server, so it takes in every secret that is on record."""
    key = state_key(settings, must_last=False)
    with (
        closing(Store(settings.state, key)) as store,
        connect(options.address, options.timeout, private=options.send_secrets) as server,
    ):
        able = survey(server, options, settings)
        found = gather(paths, settings, key, progress, scope=scope, with_code=False)
        if failed := next((item for item in found.skipped if item.failed), None):
            raise CodeEraserError(
                f"{failed.path} was not scanned ({failed.reason}), so a prompt could hold a secret "
                "that nobody blanked. Mend it, or add it to `exclude` in the settings."
            )
        ledger, traces = store.ledger, store.ledger.all(Trace)
        found = with_recovered(found, traces if whole else {}, settings, key)
        secrets = split(found.documents, key, able.as_trained)
        if able.model and secrets:
            outcomes, prompts, thresholds = _by_likelihood(able, secrets, settings, progress)
        else:
            (outcomes, prompts), thresholds = _greedily(able, secrets, options, progress), None
        for secret in secrets:
            own = outcomes[secret.fingerprint]
            if not own.tested or own.verdict.memorized:
                continue
            if _is_out_of_reach(ledger, secret, scope):
                outcomes[secret.fingerprint] = _OUT_OF_REACH
            elif able.model and not able.model.reference and _needs_reference(ledger, secret):
                outcomes[secret.fingerprint] = _NO_REFERENCE
        known = set(traces).union(
            *(ledger.fingerprints(p.model_id, memorized=True) for p in ledger.all(Probing).values())
        )
    elsewhere = len(known - outcomes.keys() - {n for n, t in traces.items() if t.given_up})
    missed = sum(outcome.missed for outcome in outcomes.values())
    untested = whole and (elsewhere or not any(o.tested for o in outcomes.values()))
    weaker = options.send_secrets and not able.model
    listed = [_secret(s, outcomes[s.fingerprint]) for s in secrets]
    listed.sort(
        key=lambda s: priority(Standing(outcomes[s.fingerprint].verdict), s.category), reverse=True
    )
    return results.EndpointResult(
        schema=1,
        findings=in_order(f for s in secrets for f in _findings(s, outcomes[s.fingerprint], able)),
        skipped=skipped_results(found.skipped),
        exit_code=results.exit_code(
            bad=any(o.verdict.memorized for o in outcomes.values()),
            incomplete=bool(missed or untested or weaker),
        ),
        secrets=listed,
        endpoint=results.Endpoint(
            url=server.url,
            model=able.served.name,
            other_models=able.served.others,
            prompts=prompts,
            not_measured=_NOT_MEASURED[able.test],
            memorized_elsewhere=elsewhere,
            missed=missed,
            test=able.test,
            reference=options.reference if able.model else None,
            thresholds=thresholds,
            notes=able.notes,
        ),
    )


def _greedily(
    able: Survey, secrets: Sequence[Secret], options: Options, progress: Progress
) -> tuple[dict[str, _Outcome], int]:
    # These answers are long, and on a server with one slot a queue of them would time out.
    answers = ask_about(able.completer, able.infilling, secrets, progress, options.concurrency or 1)
    outcomes = {}
    for name, result in answers.results.items():
        extent = None if result.reproduced is None else result.reproduced.name.lower()
        outcomes[name] = _Outcome(result.verdict, extent is not None, result.missed, extent)
    return outcomes, answers.prompts


def _by_likelihood(
    able: Survey, secrets: Sequence[Secret], settings: Settings, progress: Progress
) -> tuple[dict[str, _Outcome], int, results.Metrics]:
    from codeeraser.serve.endpoint.likelihood import probe_server

    assert able.model
    unseen = read_unseen(settings, progress)
    probed, outcomes = probe_server(able.model, secrets, unseen, progress), {}
    for secret in secrets:
        places = probed.verdicts[secret.fingerprint]
        verdict, private = worst(places.values()), not is_public(secret.value)
        missed = private and not verdict.memorized and all(s.is_bare for s in secret.samples)
        tested = private and not missed
        outcomes[secret.fingerprint] = _Outcome(verdict, tested, missed, places=places)
    return outcomes, probed.requests, probed.thresholds


def _is_out_of_reach(ledger: Ledger, secret: Secret, scope: Scope) -> bool:
    """A server that has not forgotten it is silent too, after text that it never learned."""
    memorized, unknown = set[str](), set[str]()
    for probing in ledger.all(Probing).values():
        for context, verdict in ledger.verdicts(probing.model_id, secret.fingerprint).items():
            shown = verdict.memorized and not verdict.from_another_place
            (memorized if shown else unknown).add(context)
    # History leaves out a version that differs only far before the secret, so there it takes a
    # probe to show that today's text will not do.
    moved = bool(memorized) and memorized.isdisjoint(secret.contexts)
    return moved and (scope is Scope.FILES or secret.contexts <= unknown)


def _needs_reference(ledger: Ledger, secret: Secret) -> bool:
    """Some model has memorized it, and nothing on record says that a plain test would show that."""
    for probing in ledger.all(Probing).values():
        verdicts = ledger.verdicts(probing.model_id, secret.fingerprint)
        shown = {
            context: verdict.measures
            for context, verdict in verdicts.items()
            if verdict.measures and verdict.memorized and not verdict.from_another_place
        }
        plain = {context for context, m in shown.items() if m.verbatim or not m.calibrated}
        # A place that is not asked about now is no help, unless none on record is.
        asked = shown.keys() & secret.contexts or shown.keys()
        if asked and plain.isdisjoint(asked):
            return True
    return False


def _secret(secret: Secret, outcome: _Outcome) -> results.Secret:
    named = results.Secret.of(secret.fingerprint, secret.label, outcome.verdict)
    return replace(named, commit=secret.findings[0].commit, before=outcome.verdict.measures)


def _findings(secret: Secret, outcome: _Outcome, able: Survey) -> Iterator[results.Finding]:
    for finding, context in zip(secret.findings, secret.context_ids, strict=True):
        result = finding_result(finding, secret.fingerprint, Standing(outcome.verdict))
        if able.model:
            yield replace(result, probe=outcome.places.get(context, outcome.verdict).measures)
        else:
            yield replace(result, reproduced=outcome.reproduced)
