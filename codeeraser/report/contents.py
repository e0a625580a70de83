"""A manifest's secrets, grouped and numbered as the report's tables have them."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from codeeraser.core.verdict import Status
from codeeraser.results import THOROUGH_CHECKS, Secret
from codeeraser.state.manifest import ErasedSecret, Manifest

T = TypeVar("T", Secret, ErasedSecret)
# For manifests from before a secret's category was recorded.
_PERSONAL_RULES = ("email", "public-ip")


class Numbered(NamedTuple, Generic[T]):
    number: int
    secret: T


class Contents:
    def __init__(self, manifest: Manifest, rotations: Mapping[str, date]) -> None:
        numbers, gate = count(1), manifest.gate

        def numbered(secrets: Iterable[T]) -> list[Numbered[T]]:
            return [Numbered(next(numbers), secret) for secret in secrets]

        def left(*statuses: Status) -> list[Numbered[Secret]]:
            return numbered(secret for secret in manifest.not_erased if secret.status in statuses)

        self.exposed = left(Status.MEMORIZED, Status.UNPROBED, Status.ERASED)
        self.unverifiable = left(Status.UNVERIFIABLE)
        # One that is on both lists is not erased.
        excepted = {secret.fingerprint for secret in manifest.not_erased}
        self.erased = numbered(s for s in manifest.secrets if s.fingerprint not in excepted)
        self.inconclusive = left(Status.INCONCLUSIVE)
        self.not_memorized = left(Status.NOT_MEMORIZED)
        self.to_erase = len(self.exposed) + len(self.unverifiable) + len(self.erased)
        every: list[Numbered[Secret] | Numbered[ErasedSecret]] = [*self.exposed, *self.unverifiable]
        every += [*self.erased, *self.inconclusive, *self.not_memorized]
        self.credentials = [
            item
            for item in every
            if item.secret.category != "personal" and item.secret.rule not in _PERSONAL_RULES
        ]
        self.total, self.rotations = len(every), rotations
        self.live = [item for item in self.credentials if item.secret.fingerprint not in rotations]
        self.rotated = [item for item in self.credentials if item.secret.fingerprint in rotations]
        self.thorough = [THOROUGH_CHECKS.get(name, name) for name in gate.thorough]
        self.partial = bool(self.exposed or (manifest.release and manifest.release.partial))
        # A partial release accounts for the secrets that failed, but never for damage.
        self.failed = not gate.utility.passed or not (gate.passed or self.exposed)
