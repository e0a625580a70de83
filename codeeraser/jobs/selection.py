"""Which secrets a user means. A name is PATH:LINE, or a fingerprint's beginning."""

from collections.abc import Sequence
from dataclasses import dataclass

from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.verdict import SHORTEST_PREFIX as SHORTEST_PREFIX
from codeeraser.core.verdict import Place, Risk, Verdict
from codeeraser.scan.files.entries import real_path
from codeeraser.scan.split import Secret

HOW_TO_NAME = f"Give PATH:LINE, or at least {SHORTEST_PREFIX} characters of its fingerprint."


@dataclass(frozen=True)
class Selection:
    # This level, and those that are worse.
    risk: Risk = Risk.RECOGNIZED
    # With no name, all are taken.
    only: tuple[str, ...] = ()

    def includes(self, secret: Secret, verdict: Verdict) -> bool:
        """A memorized secret whose risk is not on record could have any."""
        risk = verdict.risk or (Risk.TYPED if verdict.memorized else Risk.RECOGNIZED)
        named = (names(name, secret.fingerprint, secret.label.places) for name in self.only)
        return risk.rank >= self.risk.rank and (not self.only or any(named))

    def require_among(self, secrets: Sequence[Secret]) -> None:
        for number, name in enumerate(self.only, 1):
            if not any(names(name, s.fingerprint, s.label.places) for s in secrets):
                # It is not quoted, since it could be the secret itself.
                raise CodeEraserError(
                    f"Value {number} of --only names no secret in these files. {HOW_TO_NAME}",
                    Hint("To list them", ("probe",)),
                )


def place_named(name: str) -> Place | None:
    path, _, line = name.strip().rstrip(":").rpartition(":")
    return Place(path, int(line)) if path and line.isdecimal() and len(line) < 10 else None


def names(name: str, fingerprint: str, places: Sequence[Place]) -> bool:
    if at := place_named(name):
        return any(p.line == at.line and real_path(p.path) == real_path(at.path) for p in places)
    return len(name.strip()) >= SHORTEST_PREFIX and fingerprint.startswith(name.strip().lower())
