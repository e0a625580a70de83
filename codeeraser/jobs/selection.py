"""Which of the memorized secrets a user wants erased."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.verdict import SHORTEST_PREFIX as SHORTEST_PREFIX
from codeeraser.core.verdict import Risk, Verdict
from codeeraser.scan.split import Secret


@dataclass(frozen=True)
class Selection:
    # This level, and those that are worse.
    risk: Risk = Risk.RECOGNIZED
    # Each is a place, as PATH:LINE, or a fingerprint or its beginning. With none, all are taken.
    only: tuple[str, ...] = ()

    def includes(self, secret: Secret, verdict: Verdict) -> bool:
        """A memorized secret whose risk is not on record could have any."""
        risk = verdict.risk or (Risk.TYPED if verdict.memorized else Risk.RECOGNIZED)
        risky = risk.rank >= self.risk.rank
        return risky and (not self.only or any(_names(name, secret) for name in self.only))

    def require_among(self, secrets: Sequence[Secret]) -> None:
        for number, name in enumerate(self.only, 1):
            if not any(_names(name, secret) for secret in secrets):
                # It is not quoted, since it could be the secret itself.
                raise CodeEraserError(
                    f"Value {number} of --only names no secret in these files. Give its place as "
                    f"`codeeraser probe` shows it (PATH:LINE), or at least {SHORTEST_PREFIX} "
                    "characters of its fingerprint."
                )


def _names(name: str, secret: Secret) -> bool:
    path, _, line = name.rpartition(":")
    return (len(name) >= SHORTEST_PREFIX and secret.fingerprint.startswith(name)) or any(
        line == str(finding.start.line) and PurePath(path) == PurePath(finding.path)
        for finding in secret.findings
    )
