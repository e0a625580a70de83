"""One verdict for a finding, from the local ledger and the shared file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from codeeraser.ledger import Erasure, Probing, Standing, View
from codeeraser.ledger.view import NEW_TEXT
from codeeraser.sharing.reading import Shared
from codeeraser.sharing.records import Record
from codeeraser.subject import Subject
from codeeraser.verdict import Status, Verdict, worst

# These hold for a secret wherever it stands. The others hold for the contexts that were tried.
_OF_THE_SECRET = (Status.MEMORIZED, Status.UNVERIFIABLE, Status.UNPROBED)
_NOT_IN_THE_BASE = (Status.NOT_MEMORIZED, Status.INCONCLUSIVE)
_NOT_GATED_HERE = "the team's adapter erased it after other text, and was not checked after this"
_OTHER_WEIGHTS = "its shared verdict is for other weights than yours"
_MIXED_WEIGHTS = "the shared verdicts mix several models, and it was not probed on each"
_UNREAD = "the shared verdicts were not read"
_OWN_ADAPTER = "your own adapter erased it, but none of the team's did"


@dataclass(frozen=True)
class SharedStanding(Standing):
    """One from the shared file. It has no times, and its adapter's `folder` is a short hash."""


class Verdicts:
    """The worse of the two sources counts, so the file can add to bad news but never hide it."""

    def __init__(self, view: View, shared: Shared) -> None:
        self.view, self.notice = view, shared.notice
        self._weights = {record.weights for record in shared.records}
        self._records: dict[str, list[Record]] = {}
        for record in shared.records:
            self._records.setdefault(record.fingerprint, []).append(record)

    @property
    def empty(self) -> bool:
        return not (self.view.probings or self._records)

    def knows(self, fingerprint: str) -> bool:
        return fingerprint in self._records or self.view.knows(fingerprint)

    def unknown(self) -> Standing:
        return Standing(Verdict(Status.UNPROBED, _UNREAD if self.notice else ""))

    def erased_by_team(self, fingerprint: str) -> bool:
        """In some context, if not in the one at hand."""
        records = self._records.get(fingerprint)
        return records is not None and _worst(records).gated is not None

    def standing(self, fingerprint: str, context: str) -> Standing:
        if not self.knows(fingerprint):
            return self.unknown()
        local = self.view.standing(fingerprint, context)
        if not (records := self._records.get(fingerprint)):
            return local
        shared = self._doubted(_standing(records, context), records)
        mine, theirs = local.verdict.status, shared.verdict.status
        if theirs in _NOT_IN_THE_BASE and self._memorized_here(fingerprint):
            return local
        if mine is Status.UNPROBED:
            return local if theirs is Status.UNPROBED and local.verdict.reason else shared
        if theirs is Status.UNPROBED:
            # What the team has erased elsewhere is in the base weights, whatever was probed here.
            erased_elsewhere = mine is Status.NOT_MEMORIZED and self.erased_by_team(fingerprint)
            return shared if erased_elsewhere else local
        if (mine, theirs) == (Status.ERASED, Status.MEMORIZED):
            return replace(shared, verdict=replace(shared.verdict, reason=_OWN_ADAPTER))
        return shared if theirs.rank > mine.rank else local

    def _memorized_here(self, fingerprint: str) -> bool:
        """By the base, even if an adapter of this ledger hides that."""
        found = (v for p in self.view.probings for v in p.verdicts.get(fingerprint, {}).values())
        return any(verdict.status is Status.MEMORIZED for verdict in found)

    def _doubted(self, shared: Standing, records: Sequence[Record]) -> Standing:
        """Good news holds only if it is about every set of weights that may be the current one."""
        if shared.verdict.status in _OF_THE_SECRET:
            return shared
        if {record.weights for record in records} != self._weights:
            return _unprobed(_MIXED_WEIGHTS)
        if self.view.stale or any(
            p.subject.weights not in self._weights for p in self.view.probings
        ):
            return _unprobed(_OTHER_WEIGHTS)
        return shared


def _standing(records: Sequence[Record], context: str) -> Standing:
    """Several records of a secret come from a merge, which does not say which is the newer."""
    record = _worst(records)
    status = record.verdict.status
    if status is not Status.MEMORIZED and any(context in r.ungated for r in records):
        return SharedStanding(Verdict(Status.MEMORIZED, _NOT_GATED_HERE), _probing(record))
    if status not in _OF_THE_SECRET and not all(context in r.contexts for r in records):
        return _unprobed(_NOT_GATED_HERE if status is Status.ERASED else NEW_TEXT)
    if status is Status.UNPROBED:
        return _unprobed(record.verdict.reason)
    return SharedStanding(record.verdict, _probing(record), _erasure(record))


def _worst(records: Sequence[Record]) -> Record:
    verdict = worst(record.verdict for record in records)
    return next(record for record in records if record.verdict is verdict)


def _unprobed(reason: str) -> Standing:
    return Standing(Verdict(Status.UNPROBED, reason))


def _probing(record: Record) -> Probing:
    subject = Subject(record.model, None, record.weights, record.quantize)
    return Probing(subject, record.probe_version, "", record.thresholds, {})


def _erasure(record: Record) -> Erasure | None:
    if not (gated := record.gated):
        return None
    subject = Subject(record.model, None, record.weights, gated.quantize, gated.adapter)
    verdicts = {record.fingerprint: record.verdict}
    return Erasure(subject, gated.adapter[:12], gated.gate, "", verdicts, record.contexts)
