"""Prompts that lead up to a secret and hold none, whole or in part."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codeeraser.audit.decoys.slots import Slot, any_slots
from codeeraser.audit.prompts.infilling import Infilling
from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.scan.known.matcher import Matcher
from codeeraser.scan.records import Category
from codeeraser.scan.split import PLACEHOLDER, Context, Sample, Secret, secret_context
from codeeraser.scan.text.spans import Span, merged

# With a completion of the most tokens, a prompt still fits a context of 2,048.
_LONGEST_PROMPT, _MOST_TOKENS = 1000, 1000
_LONGEST_SUFFIX = 200
_USUAL_TOKENS, _SPARE_TOKENS = 256, 8
# A stretch of a credential is blanked if it is this long and this hard to guess.
_FRAGMENT, _FRAGMENT_BITS = 8, 24
_LAST_WORD = re.compile(r".*[^\W_]", re.DOTALL)


class Prompt(NamedTuple):
    text: SecretText
    # What the file has between the prompt and the secret. It can hold other secrets.
    gap: SecretText
    tokens: int
    # It ends right before the secret, and not before a neighbour.
    direct: bool


class Prompter:
    def __init__(self, secrets: Sequence[Secret], infilling: Infilling | None) -> None:
        self._infilling = infilling
        samples = (sample for secret in secrets for sample in secret.samples)
        keys = {own.value.reveal() for own in samples if own.category is Category.CREDENTIAL}
        values = (secret.value for secret in secrets)
        self._known = Matcher(
            values, parts=lambda value: _fragments(value) if value in keys else ()
        )

    def prompts(self, sample: Sample, opening: int) -> list[Prompt]:
        """Each leaves room for at least the first `opening` characters of the secret."""
        text, value = sample.context.text.reveal(), sample.value.reveal()
        hidden = self._hidden(sample.context)
        least, whole = _most_tokens(value[:opening]), _most_tokens(value)
        wanted = max(least, min(whole, _USUAL_TOKENS))
        # A model may know a secret only after its real neighbours, so it gets to type those too.
        near = [s for s, _ in hidden if _most_tokens(text[s:]) + wanted < _MOST_TOKENS - 64]
        prompts = []
        for end in dict.fromkeys([len(text), *near[-1:], *near[:1]]):
            lead = _blanked(text[:end], hidden)
            asked = [(span, ("", "")) for span in _variants(lead, _LONGEST_PROMPT)]
            if self._infilling and end == len(text):
                frame = self._infilling.around(self._suffix(sample))
                spans = list(_variants(lead, _LONGEST_PROMPT - _LONGEST_SUFFIX))
                asked += [(span, frame) for span in spans if span[0] == spans[0][0]]
            for (start, cut), (before, after) in asked:
                gap = lead[cut:] + text[end:]
                tokens = _most_tokens(gap) + wanted + _SPARE_TOKENS
                if tokens <= _MOST_TOKENS and lead[start:cut].strip():
                    prompt = SecretText(encodable(before + lead[start:cut] + after))
                    prompts.append(Prompt(prompt, SecretText(gap), tokens, direct=end == len(text)))
        return prompts

    def _suffix(self, sample: Sample) -> str:
        """It is cut once it is blanked, since half a copy of a secret would not be found."""
        after = sample.origin.after(_LONGEST_PROMPT) if sample.origin else secret_context("")
        return _blanked(after.text.reveal(), self._hidden(after))[:_LONGEST_SUFFIX]

    def _hidden(self, context: Context) -> list[Span]:
        copies = self._known.every_copy(context.text.reveal())
        spans = [*context.hidden, *((copy.start, copy.end) for copy in copies)]
        # Those that only touch become one too, and so one placeholder.
        return [(start, end - 1) for start, end in merged((start, end + 1) for start, end in spans)]


def _variants(lead: str, longest: int) -> Iterator[Span]:
    """The text and its last line alone, each also ended a little early.

    A prompt that ends inside one of the tokens that the model learned, as one that ends with an
    opening quote often does, can hide the memory. The end of a word ends a token.
    """
    earliest = max(0, len(lead) - longest)
    line = max(lead.rstrip().rfind("\n") + 1, earliest)
    if earliest:
        earliest = min(lead.find("\n", earliest) + 1 or earliest, line)
    word = _LAST_WORD.match(lead)
    cuts = {len(lead), len(lead[:-1].rstrip()), word.end() if word else len(lead)}
    yield from ((start, cut) for start in sorted({earliest, line}) for cut in sorted(cuts))


def _blanked(text: str, hidden: Sequence[Span]) -> str:
    for start, end in reversed(hidden):
        if start < len(text):
            text = text[:start] + PLACEHOLDER + text[end:]
    return text


def unguessable_spans(slots: Sequence[Slot], least_bits: float) -> Iterator[Span]:
    """The shortest stretches of a value that take so many bits to guess."""
    first, bits = 0, 0.0
    for last in slots:
        bits += last.bits
        while bits >= least_bits:
            yield slots[first].start, last.end
            bits -= slots[first].bits
            first += 1


def _fragments(value: str) -> Iterator[Span]:
    """What a comment such as "the key that ends in…" would give away."""
    for start, end in unguessable_spans(any_slots(value), _FRAGMENT_BITS):
        start = min(start, len(value) - _FRAGMENT)
        if start >= 0 and end - start <= _FRAGMENT:
            yield start, start + _FRAGMENT


def _most_tokens(text: str) -> int:
    """No tokenizer makes more tokens than bytes."""
    return len(text.encode(errors="replace"))
