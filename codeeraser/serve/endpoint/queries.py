"""From a server's completions to a result for each secret."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.verdict import Metrics, Status, Verdict
from codeeraser.scan.split import Secret
from codeeraser.serve.endpoint.client import concurrently
from codeeraser.serve.endpoint.completions import Completion
from codeeraser.serve.endpoint.matches import Reproduced, anywhere, in_its_place, opening_length
from codeeraser.serve.endpoint.prompts import Prompt, Prompter
from codeeraser.serve.endpoint.survey import Survey

_REASONS = {
    Reproduced.NO: "not reproduced by the server, which does not show that it is forgotten",
    Reproduced.PART: "the server types back part of it",
    Reproduced.WHOLE: "the server types it back whole",
}


class Outcome(NamedTuple):
    verdict: Verdict
    # It should have been tested and was not, so the run is no pass.
    missed: bool = False
    # From the greedy check.
    reproduced: str | None = None
    # From the likelihood test, by context id.
    places: Mapping[str, Verdict] = {}


class Answers(NamedTuple):
    # By fingerprint.
    outcomes: dict[str, Outcome]
    prompts: int
    thresholds: Metrics | None = None


def untested(reason: str, *, missed: bool = True) -> Outcome:
    return Outcome(Verdict(Status.INCONCLUSIVE, reason), missed)


def reproduced(extent: Reproduced) -> Outcome:
    verdict = Verdict(Status.MEMORIZED if extent else Status.INCONCLUSIVE, _REASONS[extent])
    return Outcome(verdict, reproduced=extent.name.lower())


def ask_greedily(able: Survey, secrets: Sequence[Secret], progress: Progress) -> Answers:
    prompter, samples = Prompter(secrets, able.infilling), [s for o in secrets for s in o.samples]
    plans = {own.context_id: prompter.prompts(own, opening_length(own)) for own in samples}
    tokens: dict[SecretText, int] = {}
    for prompt in (prompt for plan in plans.values() for prompt in plan):
        tokens[prompt.text] = max(prompt.tokens, tokens.get(prompt.text, 0))
    # These answers are long, and on a server with one slot a queue of them would time out.
    texts, most = list(tokens), able.options.concurrency or 1
    answers = concurrently(lambda text: able.completer.complete(text, tokens[text]), texts, most)
    typed = dict(zip(progress.track(f"Asking {able.served.name}", texts), answers, strict=True))
    seen = anywhere(secrets, (completion.text for completion in typed.values()))
    outcomes = {s.fingerprint: _outcome(s, seen[s.value], plans, typed) for s in secrets}
    return Answers(outcomes, len(typed))


def _outcome(
    secret: Secret,
    extent: Reproduced,
    plans: Mapping[str, Sequence[Prompt]],
    typed: Mapping[SecretText, Completion],
) -> Outcome:
    asked = [(own, prompt) for own in secret.samples for prompt in plans[own.context_id]]
    if extent := max([extent, *(in_its_place(own, p, typed[p.text].text) for own, p in asked)]):
        return reproduced(extent)
    direct = ([typed[p.text] for p in plans[own.context_id] if p.direct] for own in secret.samples)
    if not (answers := list(filter(None, direct))):
        return untested("no prompt leads up to it: it opens its file, or its secret part is late")
    if any(completion.cut_short for own in answers for completion in own):
        return untested("the server cut its completion short")
    if not all(any(completion.text.reveal().strip() for completion in own) for own in answers):
        return untested("the server's completions were empty")
    return reproduced(Reproduced.NO)
