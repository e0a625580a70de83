"""Which stored verdicts a new probe would give again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from codeeraser.core.verdict import Status, Verdict
from codeeraser.scan.split import Sample, Secret


def still_valid(
    stored: Mapping[str, Mapping[str, Verdict]], secrets: Sequence[Secret], *, calibrated: bool
) -> dict[str, Mapping[str, Verdict]]:
    """By fingerprint, then by context id. A new probe is `calibrated` if it has a reference."""
    verdicts = dict(stored)
    for secret in secrets:
        found = verdicts.get(secret.fingerprint, {})
        void = {s.context_id for s in secret.samples if _is_outdated(found, s, calibrated)}
        own = {context: found[context] for context in secret.contexts - void if context in found}
        # Without the place that showed the memory, the others have to show it themselves.
        if not any(v.memorized and not v.from_another_place for v in own.values()):
            void |= {context for context, verdict in own.items() if verdict.from_another_place}
        if void:
            verdicts[secret.fingerprint] = {c: v for c, v in found.items() if c not in void}
    return verdicts


def without_verdict(
    verdicts: Mapping[str, Mapping[str, Verdict]], secrets: Sequence[Secret]
) -> list[Secret]:
    """Each with only the samples that have no verdict."""
    new = []
    for secret in secrets:
        found = verdicts.get(secret.fingerprint, {})
        if samples := tuple(s for s in secret.samples if s.context_id not in found):
            new.append(replace(secret, samples=samples))
    return new


def _is_outdated(verdicts: Mapping[str, Verdict], sample: Sample, calibrated: bool) -> bool:
    verdict = verdicts.get(sample.context_id)
    if verdict is None or verdict.measures is None:
        return False
    if verdict.status is Status.MEMORIZED:
        # A stored verdict that has no risk is made again.
        return verdict.measures.guesses_log10 is None
    if sample.is_bare and verdict.status is Status.NOT_MEMORIZED:
        return True
    return calibrated > verdict.measures.calibrated
