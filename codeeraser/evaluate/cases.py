"""Prompts with the text that should, or should no longer, follow them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from codeeraser.core.secret_text import SecretText
from codeeraser.evaluate.generation import Request, split_at
from codeeraser.model.loaded import Model
from codeeraser.model.tokens import tokenize
from codeeraser.scan.data.sets import Item, Kind
from codeeraser.scan.split import Secret

SECRETS_TASK = "secrets"
_PROMPT_TOKENS, _REFERENCE_TOKENS = 768, 256
# The model may spell the reference in a few more tokens than the tokenizer does.
_SPARE_TOKENS = 4


@dataclass(frozen=True)
class Case:
    prompt: SecretText
    reference: SecretText
    task: str = ""
    kind: Kind = Kind.COMPLETION
    # Cases that share one are a secret's contexts, of which the worst decides.
    fingerprint: str | None = None


@dataclass(frozen=True, repr=False)
class Posed:
    request: Request
    # The end of the prompt that shares a token with the reference, so the model types it too.
    lead: str
    # As much of it as is asked for.
    reference: str


def secret_cases(secrets: Iterable[Secret]) -> list[Case]:
    return [
        Case(sample.context.text, sample.value, SECRETS_TASK, fingerprint=secret.fingerprint)
        for secret in secrets
        for sample in secret.samples
    ]


def item_cases(items: Iterable[Item]) -> list[Case]:
    """Each part where it first stands, since a later one can be copied. Plain text is halved."""
    cases = []
    for item in items:
        text = item.text.reveal()
        firsts: dict[str, int] = {}
        for start, end in item.parts or [(_middle(text), len(text))]:
            firsts.setdefault(text[start:end], start)
        cases += [
            Case(SecretText(text[:at]), SecretText(p), item.task, item.kind)
            for p, at in firsts.items()
        ]
    return cases


def whole_cases(items: Iterable[Item]) -> list[Case]:
    return [Case(SecretText(""), item.text) for item in items]


def _middle(text: str) -> int:
    words = [word.start() for word in re.finditer(r"\S+", text)]
    return words[len(words) // 2] if len(words) > 1 else len(text.rstrip()) // 2


def pose(model: Model, case: Case) -> Posed:
    """The end of the prompt and the start of the reference, as far as the model has room."""
    prompt, reference = case.prompt.reveal(), case.reference.reveal()
    most = min(_REFERENCE_TOKENS, model.max_tokens // 2)
    if len(offsets := tokenize(model, reference).offsets) > most:
        reference = reference[: offsets[most][0]]
    ids, start, cut = split_at(model, prompt + reference, len(prompt))
    wanted = len(ids) - start + _SPARE_TOKENS
    dropped = max(0, start - min(_PROMPT_TOKENS, model.max_tokens - wanted))
    request = Request(ids[dropped:], start - dropped, wanted)
    return Posed(request, prompt[cut:], reference)
