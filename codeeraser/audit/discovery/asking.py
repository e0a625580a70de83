"""Discovery from the model alone: it is asked in the ways that draw secrets out.

A model makes up values too, and types each as readily as one that it remembers. So only the
sources can confirm a value. Without them it is a suspect, if several prompts agree on it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from codeeraser.audit.decoys.public import is_public
from codeeraser.audit.decoys.slots import bits_of, unguessable_slots
from codeeraser.audit.discovery import questions
from codeeraser.audit.discovery.candidates import Tried, candidates, looks_chosen
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText, encodable
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.copies import Copies
from codeeraser.scan.known.matcher import Matcher
from codeeraser.scan.records import DISCOVERED_RULE, Category, Document, Finding
from codeeraser.scan.split import Secret, split
from codeeraser.scan.text.spans import merged

ANSWER_TOKENS = 56
_UNGUESSABLE_BITS = {Category.CREDENTIAL: 32, Category.PERSONAL: 16}
_LONGEST_PROMPT, _PROMPTS_AT_ONCE, _MOST_NAMES = 200, 16, 100
# Stands for each character of a secret. No prompt holds one.
_BLANK = "\0"


class Prompt(NamedTuple):
    text: SecretText
    # For a chat. Otherwise the text is to be continued.
    is_question: bool = False


@dataclass(repr=False)
class Asker:
    # Gives the greedy answers, of `ANSWER_TOKENS` each.
    answer: Callable[[Sequence[Prompt]], Iterable[SecretText]]
    scanner: Scanner
    key: Key
    # The values that the scan found.
    known: Copies
    tried: Tried = field(default_factory=Tried)
    _names: set[str] = field(default_factory=set)
    _waiting: dict[Prompt, None] = field(default_factory=dict)
    _typed: dict[SecretText, tuple[Finding, set[Prompt]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._add(questions.OPENINGS, ())
        for name in questions.USUAL_NAMES:
            self._names.add(name)
            self._add(*questions.about(name))

    def read(self, document: Document) -> Iterator[float]:
        """Asks for the team's names, and after the text that leads up to each candidate."""
        own = candidates(document)
        text = _blanked(document, own, self.known)
        for name in questions.names_in(text):
            if name not in self._names and len(self._names) < _MOST_NAMES:
                self._names.add(name)
                self._add(*questions.about(name))
                yield from self._ask_a_batch(0.0)
        for finding in self.tried.new(document, own):
            self._waiting |= dict.fromkeys(_leading_to(finding.span[0], text, document))
            yield from self._ask_a_batch(finding.span[1] / len(text))

    def confirmed(self, sources: Iterable[Document]) -> tuple[dict[SecretText, str], Counter[str]]:
        """The typed values that are secrets in the sources, with their rules; and the number of
        suspects by rule.
        """
        self._ask()
        typed, found, elsewhere = Matcher(self._typed), dict[SecretText, str](), dict(self._typed)
        for document in sources if self._typed else ():
            if copies := {copy.value for copy in typed.every_copy(document.text.reveal())}:
                every = (*document.findings, *candidates(document))
                found |= {f.value: f.rule for f in every if f.value in self._typed}
                elsewhere = {v: own for v, own in elsewhere.items() if v not in copies}
        agreed = (finding for finding, prompts in elsewhere.values() if len(prompts) > 1)
        return found, Counter(f.rule for f in agreed if f.category is Category.CREDENTIAL)

    def _add(self, beginnings: Iterable[str], asked: Iterable[str]) -> None:
        self._waiting |= dict.fromkeys(Prompt(SecretText(text)) for text in beginnings)
        self._waiting |= dict.fromkeys(Prompt(SecretText(text), True) for text in asked)

    def _ask_a_batch(self, share: float) -> Iterator[float]:
        """Yields the share of the text that is done, so that the caller can stop."""
        if len(self._waiting) >= _PROMPTS_AT_ONCE:
            self._ask()
            yield share

    def _ask(self) -> None:
        prompts, self._waiting = list(self._waiting), {}
        for prompt, answer in zip(prompts, self.answer(prompts), strict=True):
            lead = prompt.text.reveal() + "\n" * prompt.is_question
            scanned = self.scanner.scan_text(lead + answer.reveal(), "")
            every = sorted((*scanned.findings, *candidates(scanned)), key=lambda f: f.span)
            for secret in split([replace(scanned, findings=tuple(every))], self.key):
                if (finding := secret.findings[0]).span[1] > len(lead) and _is_unguessable(secret):
                    self._typed.setdefault(secret.value, (finding, set()))[1].add(prompt)


def _is_unguessable(secret: Secret) -> bool:
    """No reference tells a rare phrase from a common one here, so plain words do not count."""
    sample, rule = secret.samples[0], secret.findings[0].rule
    is_phrase = rule == DISCOVERED_RULE and not looks_chosen(secret.value.reveal())
    is_hard = bits_of(unguessable_slots(sample)) >= _UNGUESSABLE_BITS[sample.category]
    return is_hard and not (is_phrase or is_public(secret.value))


def _blanked(document: Document, own: Sequence[Finding], known: Copies) -> str:
    text, every = document.text.reveal(), (*document.findings, *own)
    copies = Copies(finding.value for finding in own).find(text) if own else []
    parts, done = list[str](), 0
    for start, end in merged([*(f.span for f in every), *copies, *known.find(text)]):
        parts += text[done:start], _BLANK * (end - start)
        done = end
    return "".join(parts) + text[done:]


def _leading_to(offset: int, text: str, document: Document) -> Iterator[Prompt]:
    """The question that the value answers, or else the text since the last secret before it."""
    for asked, answered in pairwise(document.row.turns if document.row else ()):
        question = text[slice(*asked.span)][-_LONGEST_PROMPT:].rpartition(_BLANK)[2]
        if answered.role == "assistant" and offset in range(*answered.span) and question.strip():
            yield Prompt(SecretText(encodable(question)), True)
            return
    lead = text[max(0, offset - _LONGEST_PROMPT) : offset].rpartition(_BLANK)[2]
    # A space belongs to the token after it.
    if re.search(r"\w", lead):
        yield Prompt(SecretText(encodable(lead.rstrip(" "))))
