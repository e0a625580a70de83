"""The placeholder split: from findings to secrets, each with the contexts it stands in."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.core.verdict import Label, Place
from codeeraser.scan.known.copies import Copies
from codeeraser.scan.records import CONTEXT_CHARS, REQUEST_RULE, Category, Document, Finding
from codeeraser.scan.syntax.parsers import boundaries
from codeeraser.scan.text.spans import Span, merged

PLACEHOLDER = "REDACTED"
_FOLLOWING_CHARS = 64
# Secrets near each other have contexts with the same beginning, which a model reads only once.
_LONGEST_CONTEXT = 3 * CONTEXT_CHARS
_NOTHING = SecretText("")
# Punctuation after a value can share a token with its end.
_CLOSING = re.compile(r"[\"'`,;)\]}>@]{0,3}(\r?\n)?")


@dataclass(frozen=True)
class Context:
    """The text before a secret. Other secrets stay in it, but no loss may fall on `hidden`."""

    text: SecretText
    hidden: tuple[Span, ...] = ()
    # Offsets at which a statement starts, so that a prompt may.
    cuts: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.text.reveal())

    def from_offset(self, offset: int) -> "Context":
        return Context(
            SecretText(self.text.reveal()[offset:]),
            tuple((max(s - offset, 0), e - offset) for s, e in self.hidden if e > offset),
            tuple(cut - offset for cut in self.cuts if cut >= offset),
        )

    def __add__(self, other: "Context") -> "Context":
        shift = len(self)
        return Context(
            SecretText(self.text.reveal() + other.text.reveal()),
            (*self.hidden, *((s + shift, e + shift) for s, e in other.hidden)),
            (*self.cuts, *(cut + shift for cut in other.cuts)),
        )

    def edited(self, edit: Callable[[str], str]) -> "Context":
        """With `edit` applied to the stretches between secrets. It has no cuts."""
        text, result, done = self.text.reveal(), Context(SecretText("")), 0
        for start, end in self.hidden:
            result += Context(SecretText(edit(text[done:start]))) + secret_context(text[start:end])
            done = end
        return result + Context(SecretText(edit(text[done:])))


def secret_context(text: str) -> Context:
    return Context(SecretText(text), ((0, len(text)),) if text else ())


@dataclass(frozen=True, repr=False)
class Origin:
    """A finding in its file, from which longer contexts can be cut."""

    finding: Finding
    text: SecretText
    # The file's secrets and statement starts.
    hidden: list[Span]
    cuts: list[int]
    file_name: str = ""

    def before(self, start: int) -> Context:
        return self._between(start, self.finding.span[0])

    def after(self, length: int) -> Context:
        end = self.finding.span[1]
        return self._between(end, min(end + length, len(self.text.reveal())))

    def _between(self, start: int, end: int) -> Context:
        """With the finding's own copies replaced: copying is not memory."""
        # A copy may reach over either end.
        length = len(self.finding.value.reveal())
        early = max(0, start - length)
        near = self.text.reveal()[early : end + length]
        context, done = Context(SecretText(""), cuts=(0,) if start == 0 else ()), start
        for first, last in merged(Copies([self.finding.value]).find(near)):
            if early + last > start and early + first < end:
                context += self._stretch(done, max(done, early + first))
                context, done = context + secret_context(PLACEHOLDER), min(early + last, end)
        return context + self._stretch(done, end)

    def _stretch(self, first: int, last: int) -> Context:
        hidden, cuts = self.hidden, self.cuts
        low = bisect_right(hidden, first, key=lambda span: span[1])
        near = hidden[low : bisect_left(hidden, last, key=lambda s: s[0])] if first < last else []
        return Context(
            SecretText(self.text.reveal()[first:last]),
            tuple((max(s, first) - first, min(e, last) - first) for s, e in near),
            tuple(cut - first for cut in cuts[bisect_left(cuts, first) : bisect_left(cuts, last)]),
        )


@dataclass(frozen=True)
class Sample:
    """A secret in one context."""

    context_id: str
    value: SecretText
    category: Category
    context: Context
    closing: SecretText
    # An email whose domain other addresses have too, so that it can be guessed.
    shared_domain: bool = False
    # Someone has asked for it to be forgotten.
    requested: bool = False
    # The code after it, up to the next secret.
    following: SecretText = _NOTHING
    origin: Origin | None = field(default=None, compare=False)

    @property
    def is_bare(self) -> bool:
        """It is requested, and no text before it could remind the model of it."""
        return self.requested and not self.context.text.reveal().strip()

    @property
    def counts_if_guessable(self) -> bool:
        return self.requested or self.category is Category.CREDENTIAL


@dataclass(frozen=True)
class Secret:
    """One value: every place it was found in, and its distinct contexts."""

    fingerprint: str
    findings: tuple[Finding, ...]
    samples: tuple[Sample, ...]
    # The context id of each finding.
    context_ids: tuple[str, ...]

    @property
    def value(self) -> SecretText:
        return self.findings[0].value

    @property
    def contexts(self) -> frozenset[str]:
        return frozenset(sample.context_id for sample in self.samples)

    @property
    def label(self) -> Label:
        places = tuple(Place(finding.path, finding.start.line) for finding in self.findings)
        return Label(
            rule=self.findings[0].rule, category=self.samples[0].category.value, places=places
        )


def split(
    documents: Sequence[Document],
    key: Key,
    as_trained: Callable[[Document], Document] = lambda document: document,
) -> list[Secret]:
    """`as_trained` gives the text that the model saw, with the same findings. Context ids are of
    the text as it was read, so that they need no model.
    """
    every = [finding for document in documents for finding in document.findings]
    values = {finding.value for finding in every}
    credentials = {f.value for f in every if f.category is Category.CREDENTIAL}
    domains = Counter(_domain(value) for value in values - credentials)
    requested = {f.value for f in every if f.rule == REQUEST_RULE}
    known = Copies(values)
    findings: dict[SecretText, list[Finding]] = {}
    samples: dict[SecretText, dict[str, Sample]] = {}
    names: dict[SecretText, list[str]] = {}
    for read in documents:
        text = (document := as_trained(read)).text.reveal()
        cuts = boundaries(text, document.file_name) if document.findings else []
        # A known value is a secret even where no rule found it.
        hidden = merged([*(f.span for f in document.findings), *document.others, *known.find(text)])
        starts = _context_starts(document)
        for given, finding, start in zip(read.findings, document.findings, starts, strict=True):
            value = finding.value
            origin = Origin(finding, document.text, hidden, cuts, document.file_name)
            findings.setdefault(value, []).append(given)
            name = key.context_id(read.context(given), value)
            names.setdefault(value, []).append(name)
            closing = _CLOSING.match(text, finding.span[1])
            samples.setdefault(value, {})[name] = Sample(
                name,
                value,
                Category.CREDENTIAL if value in credentials else Category.PERSONAL,
                origin.before(start),
                SecretText(closing[0] if closing else ""),
                shared_domain=bool(_domain(value)) and domains[_domain(value)] > 1,
                requested=value in requested,
                following=_following(text, finding.span[1], hidden),
                origin=origin,
            )
    return [
        Secret(key.fingerprint(v), tuple(places), tuple(samples[v].values()), tuple(names[v]))
        for v, places in findings.items()
    ]


def _context_starts(document: Document) -> Iterator[int]:
    """A context begins where the one before it does, if going on is cheaper than starting anew."""
    start = read = 0
    for finding in document.findings:
        latest = finding.span[0] - CONTEXT_CHARS
        if latest > read or finding.span[0] - start > _LONGEST_CONTEXT:
            start = latest
        read = finding.span[1]
        yield start


def _following(text: str, start: int, hidden: list[Span]) -> SecretText:
    later = hidden[bisect_right(hidden, start, key=lambda span: span[1]) :][:1]
    return SecretText(text[start : min([start + _FOLLOWING_CHARS, *(first for first, _ in later)])])


def _domain(value: SecretText) -> str:
    return value.reveal().partition("@")[2].lower()
