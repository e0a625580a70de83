"""Where a finding stands, for `scan` and the editor."""

from dataclasses import dataclass, replace

from codeeraser.ledger.records import Erasure, Probing, Standing
from codeeraser.verdict import Status, Verdict, worst

UNVERIFIABLE = Verdict(
    Status.UNVERIFIABLE, "it was erased, but the text that the model knew it after is gone"
)
REVOKED = Verdict(Status.MEMORIZED, "it failed a later check of this adapter")
NEW_TEXT = "the text before it is new since the probe"
_NOT_GATED_HERE = (
    "the adapter erased it after other text; `codeeraser verify` checks it after this text"
)


@dataclass(frozen=True)
class View:
    """One set of weights, under every quantization that was probed."""

    probings: tuple[Probing, ...]
    erasure: Erasure | None
    # The model's folder has changed since it was probed.
    stale: bool

    def knows(self, fingerprint: str) -> bool:
        return self.given_away(fingerprint) or any(fingerprint in p.verdicts for p in self.probings)

    def given_away(self, fingerprint: str) -> bool:
        """With the adapter on, whatever the base model alone does."""
        return self.erasure is not None and fingerprint in self.erasure.failed

    def standing(self, fingerprint: str, context: str) -> Standing:
        """Memorized anywhere is memorized. Good news needs this very context and these weights."""
        known = [(v, p) for p in self.probings for v in p.verdicts.get(fingerprint, {}).values()]
        if not known:
            return Standing(REVOKED if self.given_away(fingerprint) else Verdict(Status.UNPROBED))
        verdict = worst(v for v, _ in known)
        probing = next(p for v, p in known if v is verdict)
        probed_here = any(context in p.verdicts.get(fingerprint, {}) for p in self.probings)
        erasure = None if self.stale else self.erasure
        if erasure and (fingerprint in erasure.verdicts or fingerprint in erasure.unverifiable):
            if fingerprint in erasure.verdicts and context in erasure.contexts:
                return Standing(erasure.verdicts[fingerprint], probing, erasure)
            if fingerprint in erasure.unverifiable:
                return Standing(UNVERIFIABLE, probing)
            if not probed_here:
                return Standing(Verdict(Status.UNPROBED, _NOT_GATED_HERE))
            return Standing(replace(verdict, reason=_NOT_GATED_HERE), probing)
        if verdict.status is Status.MEMORIZED:
            return Standing(verdict, probing)
        if self.given_away(fingerprint):
            return Standing(REVOKED, probing)
        if self.stale:
            return Standing(Verdict(Status.UNPROBED, "the model's files changed since the probe"))
        if not probed_here:
            return Standing(Verdict(Status.UNPROBED, NEW_TEXT))
        return Standing(verdict, probing)
