"""Statuses for `scan` and the editor, from the local ledger and the shared verdicts."""

from dataclasses import dataclass, field, replace

from codeeraser.core.verdict import Status, Verdict
from codeeraser.state.shared_file import SharedVerdicts
from codeeraser.state.status import Records, Standing, combined, status
from codeeraser.state.store import ServedModel


@dataclass(frozen=True)
class Statuses:
    # None if the ledger cannot be read.
    served: ServedModel | None
    shared: SharedVerdicts
    # As an overview has them: what no text at hand brings out, and what no source has.
    missing: frozenset[str] = frozenset()
    gone: frozenset[str] = frozenset()
    _known: dict[str, Standing] = field(default_factory=dict)

    @property
    def empty(self) -> bool:
        return not (self.shared.lines or (self.served and self.served.probings))

    def standing(self, fingerprint: str) -> Standing:
        if fingerprint not in self._known:
            self._known[fingerprint] = self.with_shared(fingerprint, self.own(fingerprint))
        return self._known[fingerprint]

    def own(self, fingerprint: str) -> Standing:
        records = self.served.records(fingerprint) if self.served else Records(fingerprint)
        found, in_reach = fingerprint not in self.gone, fingerprint not in self.missing
        return status(records, found=found, in_reach=in_reach)

    def with_shared(self, fingerprint: str, own: Standing) -> Standing:
        found = list(self.shared.standings(fingerprint))
        rotated = next((one.rotated for one in (own, *found) if one.rotated), None)
        standing = combined(own, self._credible(found))
        return replace(standing, rotated=rotated) if rotated else standing

    def _credible(self, found: list[Standing]) -> list[Standing]:
        """Good news holds only if it is about every set of weights that may be the served one."""
        served, doubt = self.served, ""
        weights = {one.probing.model_id.weights for one in found if one.probing}
        if self.shared.notice:
            doubt = "the shared verdicts were not read"
        elif not found:
            return []
        elif unprobed := [one for one in found if one.status is Status.UNPROBED]:
            doubt = unprobed[0].verdict.reason or "one of its shared verdicts is `unprobed`"
        elif weights != self.shared.weights:
            doubt = "the shared verdicts mix several models, and it was not probed on each"
        elif served is None:
            doubt = "your ledger cannot be read, and may contradict its shared verdict"
        elif served.model_doubt or any(p.model_id.weights not in weights for p in served.probings):
            doubt = "its shared verdict is for other weights than yours"
        else:
            doubt = next(filter(None, (served.shortcoming(one.erasure) for one in found)), "")
        bad = [one for one in found if one.status in (Status.MEMORIZED, Status.UNVERIFIABLE)]
        return [*bad, Standing(Verdict(Status.UNPROBED, doubt))] if doubt else found
