"""What a server knows, or what it typed back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from codeeraser.results import PUBLIC, EndpointResult, tally
from codeeraser_cli.render.audit import Blocks, needs_reason, risk_table, which_test
from codeeraser_cli.render.findings import not_covered
from codeeraser_cli.render.lines import by_reason, counted, listed, secret_name, show

_LABELS = {
    "whole": "reproduced",
    "part": "reproduced in part",
    "no": "not reproduced",
    None: "not tested",
    "public": "public example",
}
_MOST_MODELS = 10


def show_served(result: EndpointResult, *, sends_secrets: bool) -> None:
    server = result.endpoint

    def blocks() -> Blocks:
        if not result.secrets:
            yield f"No secrets were found, so there was nothing to ask {server.model} for."
        elif server.test == "likelihood":
            yield from _likelihoods(result)
        else:
            yield from _greedy(result, sends_secrets)
        if result.discovery:
            yield result.discovery.summary
        yield from other_models(server.other_models)
        yield from not_covered(server.memorized_elsewhere, result.skipped)

    show(blocks(), result)


def _likelihoods(result: EndpointResult) -> Blocks:
    yield from _outcome(result, tally(secret.status for secret in result.secrets), "memorized")
    yield from risk_table(result.secrets, result.endpoint.thresholds)
    yield from by_reason(filter(needs_reason, result.secrets))
    yield which_test(result.endpoint.reference)
    yield "These verdicts are the server's as it runs now, and are not recorded for any model."


def _greedy(result: EndpointResult, sends_secrets: bool) -> Iterator[str]:
    extents = {
        f.fingerprint: "public" if f.reason == PUBLIC else f.reproduced for f in result.findings
    }
    counts, groups = [], defaultdict[str, list[str]](list)
    for extent, label in _LABELS.items():
        own = [secret for secret in result.secrets if extents[secret.fingerprint] == extent]
        counts += [f"{len(own):,} {label}"] if own else []
        for secret in own if extent != "no" else ():
            groups[label if extent else f"{label}, since {secret.reason}"].append(
                secret_name(secret)
            )
    yield from _outcome(result, ", ".join(counts), "reproduced")
    for label, names in groups.items():
        yield from (f"{counted(len(names), 'secret')} {label}:", *listed(names))
    yield "Test: greedy completion, the weaker one. It finds only what the server types."
    yield from result.endpoint.notes
    if not {"whole", "part"}.issuperset(extents.values()):
        yield "Not reproduced is not erased: other prompts, or sampling, may still bring one out."
        if not sends_secrets:
            yield "For the full test, on a server that you trust, add --send-secrets --tokenizer M."


def _outcome(result: EndpointResult, counts: str, found: str) -> Iterator[str]:
    server, secrets = result.endpoint, counted(len(result.secrets), "secret")
    prompts = counted(server.prompts, "prompt")
    yield f"{secrets}, {prompts} to {server.model} at {server.url}: {counts}."
    if result.exit_code == 1:
        yield f"Next, rotate the {found} credentials, and serve the erased model."


def other_models(others: Sequence[str]) -> Iterator[str]:
    if others:
        more = f" and {len(others) - _MOST_MODELS} more" if others[_MOST_MODELS:] else ""
        names = ", ".join(name[:100] for name in others[:_MOST_MODELS])
        yield f"Not tested, and open to the same clients: {names}{more}."
