"""`probe` and `verify` with `--endpoint`: what does a running server know?

No verdict is recorded: it belongs to weights, and a server does not say which it holds.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from codeeraser import results
from codeeraser.audit.decoys.public import is_public
from codeeraser.audit.discovery.asking import ANSWER_TOKENS, Prompt
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import Status, Verdict
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import Gathered, gather
from codeeraser.inputs.recover import with_recovered
from codeeraser.jobs.discover import Search
from codeeraser.jobs.findings import finding_result, in_order, skipped_results
from codeeraser.scan.records import Document
from codeeraser.scan.split import Secret, split
from codeeraser.serve.endpoint.client import concurrently, connect
from codeeraser.serve.endpoint.queries import Outcome, ask_greedily, untested
from codeeraser.serve.endpoint.survey import Options, Survey, survey
from codeeraser.state.keys import state_key
from codeeraser.state.ledger import Ledger
from codeeraser.state.records import Probing, Trace
from codeeraser.state.status import Standing, priority
from codeeraser.state.store import Store

_MOVED = "it was memorized after other text; name the path that has that text, or add --history"
_CALIBRATED = "only a reference showed it; add --reference with the model before the fine-tune"
_IN_A_CHAT = "it stands in a chat, which needs the model's template; add --tokenizer"
_TYPED = Outcome(
    Verdict(Status.MEMORIZED, "the server gives it out when asked"), reproduced="whole"
)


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
    key = state_key(settings, write=bool(options.discover), must_last=bool(options.discover))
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
        typed, discovery = dict[SecretText, str](), None
        if options.discover:
            deadline = time.monotonic() + options.discover
            search = Search(paths, scope, deadline, settings, key, progress)
            typed, discovery = search.by_asking(partial(_answers, able), found)
            settings = search.with_found(typed, found, runs={})
            found = gather(paths, settings, key, progress, scope=scope, with_code=False)
        found = with_recovered(found, store.ledger.all(Trace) if whole else {}, settings, key)
        chats = (d for d in found.documents if d.row and d.row.turns and not able.tokenizer)
        as_plain_text = {finding.value for chat in chats for finding in chat.findings}
        secrets = split(found.documents, key, partial(_as_trained, able))
        asked = able, found, secrets, store.ledger, progress, scope, whole
        result = ask_server(*asked, as_plain_text, typed)
    is_open = discovery and discovery.is_open and not result.exit_code
    return replace(result, discovery=discovery, exit_code=2 if is_open else result.exit_code)


def _answers(able: Survey, prompts: Sequence[Prompt]) -> Iterator[SecretText]:
    def answer(prompt: Prompt) -> SecretText:
        said = able.completer.chat(prompt.text, ANSWER_TOKENS) if prompt.is_question else None
        return said or able.completer.complete(prompt.text, ANSWER_TOKENS).text

    return concurrently(answer, prompts, able.options.concurrency or 1)


def ask_server(
    able: Survey,
    found: Gathered,
    secrets: Sequence[Secret],
    ledger: Ledger,
    progress: Progress,
    scope: Scope,
    whole: bool,
    as_plain_text: Collection[SecretText] = (),
    typed: Collection[SecretText] = (),
) -> results.EndpointResult:
    """`as_plain_text` are the values in chats that could not be put in the model's template, and
    `typed` those that discovery got from the server.
    """
    private = [secret for secret in secrets if not is_public(secret.value)]
    if able.model and private:
        from codeeraser.serve.endpoint.likelihood import probe_server

        answers = probe_server(able.model, private, progress)
    else:
        answers = ask_greedily(able, private, progress)
    public = untested(results.PUBLIC, missed=False)
    outcomes = {secret.fingerprint: public for secret in secrets} | answers.outcomes
    for secret in private:
        own = outcomes[secret.fingerprint]
        if secret.value in typed and not own.verdict.memorized:
            outcomes[secret.fingerprint] = _TYPED
        elif not (own.missed or own.verdict.memorized):
            is_plain = secret.value in as_plain_text
            doubt = _IN_A_CHAT if is_plain else _doubt(able, ledger, secret, scope)
            outcomes[secret.fingerprint] = untested(doubt) if doubt else own
    traces, probings = found.followed(ledger.all(Trace)), ledger.all(Probing).values()
    known = set(traces).union(*(ledger.fingerprints(p.model_id, memorized=True) for p in probings))
    elsewhere = len(known - outcomes.keys() - {n for n, t in traces.items() if t.given_up})
    missed = sum(outcome.missed for outcome in outcomes.values())
    weaker = able.options.send_secrets and not able.model
    listed = [_secret(s, outcomes[s.fingerprint]) for s in secrets]
    standings = {name: Standing(outcome.verdict) for name, outcome in outcomes.items()}
    listed.sort(key=lambda s: priority(standings[s.fingerprint], s.category), reverse=True)
    return results.EndpointResult(
        schema=1,
        findings=in_order(f for s in secrets for f in _findings(s, outcomes[s.fingerprint])),
        skipped=skipped_results(found.skipped),
        exit_code=results.exit_code(
            bad=any(outcome.verdict.memorized for outcome in outcomes.values()),
            incomplete=bool(missed or weaker or (whole and (elsewhere or not private))),
        ),
        secrets=listed,
        endpoint=results.Endpoint(
            url=able.completer.server.url,
            model=able.served.name,
            other_models=able.served.others,
            prompts=answers.prompts,
            not_measured=(*(() if able.model else ("ma", "el", "bits", "z")), "perplexity"),
            memorized_elsewhere=elsewhere,
            missed=missed,
            test="likelihood" if able.model else "greedy",
            reference=able.options.reference if able.model else None,
            thresholds=answers.thresholds,
            notes=able.notes,
        ),
    )


def _as_trained(able: Survey, document: Document) -> Document:
    if able.tokenizer is None:
        return document
    from codeeraser.model.chats import in_chat_template

    return in_chat_template(document, able.tokenizer)


def _doubt(able: Survey, ledger: Ledger, secret: Secret, scope: Scope) -> str | None:
    """Why, by the ledger, a server that has not forgotten the secret could seem to have."""
    memorized, unknown, is_calibrated = set[str](), set[str](), False
    for probing in ledger.all(Probing).values():
        verdicts = ledger.verdicts(probing.model_id, secret.fingerprint)
        shown = {
            c: v.measures for c, v in verdicts.items() if v.memorized and not v.from_another_place
        }
        memorized |= shown.keys()
        unknown |= verdicts.keys() - shown.keys()
        # A place that is not asked about now is no help, unless none on record is.
        measures = [shown[context] for context in shown.keys() & secret.contexts or shown]
        plain = [own.verbatim or not own.calibrated for own in measures if own]
        is_calibrated |= bool(plain) and not any(plain)
    # History leaves out a version that differs only far before the secret, so there it takes a
    # probe to show that today's text will not do.
    is_moved = memorized and memorized.isdisjoint(secret.contexts)
    if is_moved and (scope is Scope.FILES or secret.contexts <= unknown):
        return _MOVED
    return _CALIBRATED if is_calibrated and able.model and not able.model.reference else None


def _secret(secret: Secret, outcome: Outcome) -> results.Secret:
    named = results.Secret.of(secret.fingerprint, secret.label, outcome.verdict)
    return replace(named, commit=secret.findings[0].commit, before=outcome.verdict.measures)


def _findings(secret: Secret, outcome: Outcome) -> Iterator[results.Finding]:
    for finding, context in zip(secret.findings, secret.context_ids, strict=True):
        result = finding_result(finding, secret.fingerprint, Standing(outcome.verdict))
        measures = outcome.places.get(context, outcome.verdict).measures
        yield replace(result, probe=measures, reproduced=outcome.reproduced)
