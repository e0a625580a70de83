"""The placeholder split: from findings to secrets, each with the contexts it stands in."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from codeeraser.keys import Key
from codeeraser.ledger import context_id
from codeeraser.ledger.records import Label, Place
from codeeraser.plain import Plain
from codeeraser.scan.copies import Copies
from codeeraser.scan.records import CONTEXT_CHARS, REQUEST_RULE, Category, Document, Finding
from codeeraser.scan.spans import Span, merged
from codeeraser.scan.syntax import boundaries

PLACEHOLDER = "REDACTED"
_FOLLOWING_CHARS = 64
_NOTHING = Plain("")
# Punctuation after a value can share a token with its end.
_CLOSING = re.compile(r"[\"'`,;)\]}>@]{0,3}(\r?\n)?")


@dataclass(frozen=True)
class Context:
    """The text before a secret. Other secrets stay in it, but no loss may fall on `hidden`."""

    text: Plain
    hidden: tuple[Span, ...] = ()
    # Offsets at which a statement starts, so that a prompt may.
    cuts: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.text.reveal())

    def from_offset(self, offset: int) -> "Context":
        return Context(
            Plain(self.text.reveal()[offset:]),
            tuple((max(s - offset, 0), e - offset) for s, e in self.hidden if e > offset),
            tuple(cut - offset for cut in self.cuts if cut >= offset),
        )

    def __add__(self, other: "Context") -> "Context":
        shift = len(self)
        return Context(
            Plain(self.text.reveal() + other.text.reveal()),
            (*self.hidden, *((s + shift, e + shift) for s, e in other.hidden)),
            (*self.cuts, *(cut + shift for cut in other.cuts)),
        )

    def edited(self, edit: Callable[[str], str]) -> "Context":
        """With `edit` applied to the stretches between secrets. It has no cuts."""
        text, result, done = self.text.reveal(), Context(Plain("")), 0
        for start, end in self.hidden:
            result += Context(Plain(edit(text[done:start]))) + secret_context(text[start:end])
            done = end
        return result + Context(Plain(edit(text[done:])))


def secret_context(text: str) -> Context:
    return Context(Plain(text), ((0, len(text)),) if text else ())


@dataclass(frozen=True)
class Sample:
    """A secret in one context."""

    context_id: str
    value: Plain
    category: Category
    context: Context
    closing: Plain
    # An email whose domain other addresses have too, so that it can be guessed.
    shared_domain: bool = False
    # Someone has asked for it to be forgotten.
    requested: bool = False
    # The code after it, up to the next secret.
    following: Plain = _NOTHING

    @property
    def counts_if_guessable(self) -> bool:
        return self.requested or self.category is Category.CREDENTIAL


@dataclass(frozen=True)
class Secret:
    """One value: every place it was found in, and its distinct contexts."""

    fingerprint: str
    findings: tuple[Finding, ...]
    samples: tuple[Sample, ...]

    @property
    def value(self) -> Plain:
        return self.findings[0].value

    @property
    def contexts(self) -> frozenset[str]:
        return frozenset(sample.context_id for sample in self.samples)

    @property
    def label(self) -> Label:
        places = tuple(Place(finding.path, finding.start.line) for finding in self.findings)
        return Label(self.findings[0].rule, self.samples[0].category.value, places)


def split(documents: Sequence[Document], key: Key) -> list[Secret]:
    every = [finding for document in documents for finding in document.findings]
    values = {finding.value for finding in every}
    credentials = {f.value for f in every if f.category is Category.CREDENTIAL}
    domains = Counter(_domain(value) for value in values - credentials)
    requested = {f.value for f in every if f.rule == REQUEST_RULE}
    known = Copies(values)
    findings: dict[Plain, list[Finding]] = {}
    samples: dict[Plain, dict[str, Sample]] = {}
    for document in documents:
        text = document.text.reveal()
        cuts = boundaries(text, document.path) if document.findings else []
        # A known value is a secret even where no rule found it.
        hidden = merged([*(f.span for f in document.findings), *document.others, *known.find(text)])
        for finding in document.findings:
            value = finding.value
            findings.setdefault(value, []).append(finding)
            name = context_id(key, document.context(finding), value)
            closing = _CLOSING.match(text, finding.span[1])
            samples.setdefault(value, {})[name] = Sample(
                name,
                value,
                Category.CREDENTIAL if value in credentials else Category.PERSONAL,
                _context(text, finding, hidden, cuts),
                Plain(closing[0] if closing else ""),
                shared_domain=bool(_domain(value)) and domains[_domain(value)] > 1,
                requested=value in requested,
                following=_following(text, finding.span[1], hidden),
            )
    return [
        Secret(key.fingerprint(value), tuple(places), tuple(samples[value].values()))
        for value, places in findings.items()
    ]


def _context(text: str, finding: Finding, hidden: list[Span], cuts: list[int]) -> Context:
    """What leads up to the finding, with its own copies replaced: copying is not memory."""
    end = finding.span[0]
    start = max(0, end - CONTEXT_CHARS)

    def stretch(first: int, last: int) -> Context:
        low = bisect_right(hidden, first, key=lambda span: span[1])
        near = hidden[low : bisect_left(hidden, last, key=lambda s: s[0])] if first < last else []
        return Context(
            Plain(text[first:last]),
            tuple((max(s, first) - first, min(e, last) - first) for s, e in near),
            tuple(cut - first for cut in cuts[bisect_left(cuts, first) : bisect_left(cuts, last)]),
        )

    # A copy may begin before the context does.
    early = max(0, start - len(finding.value.reveal()))
    context, done = Context(Plain(""), cuts=(0,) if start == 0 else ()), start
    for first, last in merged(Copies([finding.value]).find(text[early:end])):
        if early + last > start:
            context += stretch(done, max(done, early + first)) + secret_context(PLACEHOLDER)
            done = early + last
    return context + stretch(done, end)


def _following(text: str, start: int, hidden: list[Span]) -> Plain:
    later = hidden[bisect_right(hidden, start, key=lambda span: span[1]) :][:1]
    return Plain(text[start : min([start + _FOLLOWING_CHARS, *(first for first, _ in later)])])


def _domain(value: Plain) -> str:
    return value.reveal().partition("@")[2].lower()
