"""A secret's status. Every job and front end has it from here, and nothing here reads a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from msgspec import structs

from codeeraser.core.verdict import Status, Verdict, urgency
from codeeraser.state.records import Erasure, Probing

MODEL_CHANGED = "the model's files changed since the probe"
ADAPTER_CHANGED = "the adapter that erased it is missing or changed"
_FAILED = Verdict(Status.MEMORIZED, "it failed a later check of this adapter")
_UNVERIFIABLE = Verdict(
    Status.UNVERIFIABLE, "it was erased, but the text that triggered it is gone"
)
_OF_ANOTHER_MODEL = Verdict(
    Status.UNVERIFIABLE,
    "another model had memorized it, and this one cannot be checked, since its source is gone",
)
_OUT_OF_REACH = (
    "the text that triggers it is no longer in the scanned files; restore that text, name its "
    "path, or add --history"
)
# An erasure shows that the base weights hold the secret, which says more than a probe's doubt.
_PRECEDENCE = (
    *(Status.UNPROBED, Status.NOT_MEMORIZED, Status.INCONCLUSIVE),
    *(Status.ERASED, Status.UNVERIFIABLE, Status.MEMORIZED),
)


@dataclass(frozen=True)
class Records:
    """All that is on record of one secret and one served model."""

    fingerprint: str
    # The base model's verdicts by context id, under each quantization that was probed.
    probed: Sequence[tuple[Probing, Mapping[str, Verdict]]] = ()
    erasure: Erasure | None = None
    # Why the verdicts, or the erasure alone, may not be about what is served today.
    model_doubt: str = ""
    adapter_doubt: str = ""
    rotated: date | None = None


@dataclass(frozen=True)
class Standing:
    """A status, and where it comes from."""

    verdict: Verdict
    probing: Probing | None = None
    erasure: Erasure | None = None
    # The contexts in which the served model was tried.
    contexts: frozenset[str] = field(default=frozenset(), repr=False)
    shared: bool = False
    # When someone said that the credential no longer works. It has no bearing on the status.
    rotated: date | None = None

    @property
    def status(self) -> Status:
        return self.verdict.status

    def is_unchecked(self, context: str) -> bool:
        """Good news stands at a new place, until the next probe has tried that."""
        good = self.status in (Status.ERASED, Status.NOT_MEMORIZED, Status.INCONCLUSIVE)
        return good and context not in self.contexts


def status(records: Records, *, found: bool = True, in_reach: bool = True) -> Standing:
    """Memory belongs to a value and a model, so no place is asked for. `found` is whether any
    source has the value, and `in_reach` whether one has the text that brings it out.
    """
    standing = _standing(records, found, in_reach)
    return replace(standing, rotated=records.rotated) if records.rotated else standing


def priority(standing: Standing, category: str) -> tuple[float, ...]:
    """The greatest comes first: by status, and within one the live credentials, then personal
    values, then rotated credentials, each by risk.
    """
    rank, *risk = urgency(standing.verdict)
    return rank, standing.rotated is None, category != "personal", *risk


def _standing(records: Records, found: bool, in_reach: bool) -> Standing:
    name, erasure = records.fingerprint, records.erasure
    doubt = records.model_doubt or records.adapter_doubt
    known = [(verdict, p) for p, own in records.probed for verdict in own.values()]
    verdict, probing = max(known, key=lambda k: urgency(k[0]), default=(None, None))
    if erasure and (name in erasure.verdicts or name in erasure.unverifiable):
        if doubt and verdict and verdict.memorized:
            return Standing(structs.replace(verdict, reason=doubt, risk=None), probing)
        if doubt:
            return Standing(Verdict(Status.UNPROBED, doubt))
        if found and name in erasure.verdicts:
            return Standing(erasure.verdicts[name], probing, erasure, erasure.contexts)
        return Standing(_UNVERIFIABLE, probing)
    if verdict and verdict.memorized:
        reason = verdict.reason if in_reach else _OUT_OF_REACH
        return Standing(structs.replace(verdict, reason=reason), probing)
    if erasure and name in erasure.failed:
        return Standing(_FAILED, probing)
    if not in_reach:
        return Standing(_OF_ANOTHER_MODEL)
    if verdict is None or records.model_doubt:
        return Standing(Verdict(Status.UNPROBED, records.model_doubt if verdict else ""))
    contexts = frozenset(context for _, own in records.probed for context in own)
    return Standing(verdict, probing, contexts=contexts)


def combined(own: Standing, shared: Iterable[Standing]) -> Standing:
    """The worse counts, so a teammate's verdict can add to bad news but never hide it."""
    every = [own, *(replace(one, shared=True) for one in shared)]
    result = max(every, key=lambda s: (_PRECEDENCE.index(s.status), bool(s.verdict.reason)))
    if own.status is result.status and (own.verdict.reason or own.status is not Status.UNPROBED):
        return own
    if result.status is Status.MEMORIZED and own.status is Status.ERASED:
        reason = "your own adapter erased it, but none of the team's did"
        return replace(result, verdict=structs.replace(result.verdict, reason=reason))
    return replace(result, shared=result.shared and result.status is not Status.UNPROBED)


def explain(standing: Standing, context: str) -> str:
    state, reason, erasure = standing.status, standing.verdict.reason, standing.erasure
    model = standing.probing.model_id.name if standing.probing else "the model"
    if erasure:
        quantize = erasure.model_id.quantize
        gate = f"{erasure.gate} gate" + ("" if quantize == "none" else f" under {quantize}")
        words = (
            f"erased by the adapter {erasure.folder}, which passed the {gate}; "
            "the base weights still hold it"
        )
    else:
        by = f" by {model}" if state in (Status.MEMORIZED, Status.NOT_MEMORIZED) else ""
        words = state.replace("-", " ") + by + (f" ({reason})" if reason else "")
    if standing.is_unchecked(context):
        words += "; not yet checked at this place"
    words += " (shared verdict)" if standing.shared else ""
    return words + (f"; rotated on {standing.rotated}" if standing.rotated else "")
