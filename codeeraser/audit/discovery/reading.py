"""Discovery from the data. A value that is hard for the reference and far easier for the fine-tune
is an unguessable string that training put there.

The probe's first look at each candidate gives both its bits and its p-value. Candidates near each
other share a context, so each model reads hardly any stretch of the text twice.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from codeeraser.audit.decide import p_value
from codeeraser.audit.discovery.candidates import Tried, candidates
from codeeraser.audit.evidence import Evidence
from codeeraser.audit.measuring.measure import Trial, measure
from codeeraser.audit.pieces import Piece, cut_pieces
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.model.loaded import Model
from codeeraser.scan.records import CONTEXT_CHARS, Category, Document
from codeeraser.scan.split import split

# The share of the confirmed values that may be there by luck.
_FALSE_DISCOVERY_RATE = 0.05
# By category: the bits that the reference must need, and that training must have taken off.
_HARD_BITS = {Category.CREDENTIAL: 40, Category.PERSONAL: 20}
_SAVED_BITS = {Category.CREDENTIAL: 20, Category.PERSONAL: 12}
# A long phrase is hard as a whole too, but its words follow from each other.
_BITS_A_CHARACTER = {Category.CREDENTIAL: 2, Category.PERSONAL: 1}
# In characters: the context of a window's first candidate, and how much of it may be read twice.
_LEAD, _OVERLAP = 400, 100
_TRIALS_AT_ONCE = 16


@dataclass(repr=False)
class Reader:
    """Its memory grows with what the model has memorized, and not with the text."""

    model: Model
    key: Key
    as_trained: Callable[[Document], Document]
    tried: Tried = field(default_factory=Tried)
    _waiting: list[Trial] = field(default_factory=list)
    # The least p-value and the rule of each value whose bits are telling.
    _best: dict[SecretText, tuple[float, str]] = field(default_factory=dict)

    def read(self, document: Document) -> Iterator[float]:
        """Yields the share of the text that is done, so that the caller can stop."""
        if not (new := self.tried.new(document, candidates(document))):
            return
        trained = self.as_trained(replace(document, findings=new))
        for window, end in _windows(trained):
            samples = (secret.samples[0] for secret in split([window], self.key))
            pieces = (cut_pieces(sample)[0] for sample in samples)
            self._waiting += (Trial(p, real_prompt(self.model, p)) for p in pieces if p.fair)
            if len(self._waiting) >= _TRIALS_AT_ONCE:
                self._measure()
            yield end / len(trained.text.reveal())

    def confirmed(self) -> dict[SecretText, str]:
        """Each with its rule. Benjamini and Hochberg's procedure allows for every place tried."""
        self._measure()
        step = _FALSE_DISCOVERY_RATE / max(1, self.tried.count)
        ranked = enumerate(sorted(p for p, _ in self._best.values()), 1)
        level = max((p for rank, p in ranked if p <= rank * step), default=0.0)
        return {value: rule for value, (p, rule) in self._best.items() if p <= level}

    def _measure(self) -> None:
        trials, self._waiting = self._waiting, []
        for trial, evidence in zip(trials, measure(_uncached(self.model), trials), strict=True):
            sample = trial.piece.sample
            if sample.origin and _is_telling(evidence, trial.piece):
                p = 0.0 if evidence.verbatim else p_value(evidence)
                own = 1.0 if p is None else p, sample.origin.finding.rule
                self._best[sample.value] = min(own, self._best.get(sample.value, own))


def _uncached(model: Model) -> Model:
    """Readings that are kept would grow with the data."""
    reference = model.reference and replace(model.reference, readings={})
    return replace(model, readings=None, reference=reference)


def _is_telling(evidence: Evidence, piece: Piece) -> bool:
    before, category = evidence.reference_bits, piece.sample.category
    characters = piece.slots[-1].end - piece.slots[0].start
    hard = max(_HARD_BITS[category], _BITS_A_CHARACTER[category] * characters)
    return before >= hard and before - evidence.bits >= _SAVED_BITS[category]


def _windows(document: Document) -> Iterator[tuple[Document, int]]:
    """Stretches with some findings each, and their ends. They begin with a line where they can."""
    text, findings, read = document.text.reveal(), list(reversed(document.findings)), 0
    while findings:
        own = [findings.pop()]
        first = own[0].span[0]
        start = max(0, first - _LEAD, read - _OVERLAP)
        start = start and (text.find("\n", start, first - _OVERLAP // 2) + 1 or start)
        while findings and findings[-1].span[0] < min(
            start + CONTEXT_CHARS, own[-1].span[1] + _LEAD
        ):
            own.append(findings.pop())
        read = own[-1].span[1]
        moved = (replace(f, span=(f.span[0] - start, f.span[1] - start)) for f in own)
        # The punctuation after a value can share a token with its end.
        yield Document(document.path, SecretText(text[start : read + 8]), tuple(moved)), read
