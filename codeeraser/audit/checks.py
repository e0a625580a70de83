"""What a gate's policy finds of each erased secret."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from codeeraser.audit.examine import Audit, Result, Results
from codeeraser.audit.measuring.measure import REAL, Trial
from codeeraser.audit.pieces import Piece, cut_pieces
from codeeraser.audit.verdicts import verdicts_by_place
from codeeraser.core.verdict import Measures, worst
from codeeraser.scan.split import Secret

# By fingerprint.
Pieces = Mapping[str, Sequence[Piece]]


@dataclass(frozen=True)
class Failure:
    """A trial that a secret did not pass."""

    piece: Piece
    trial: Trial
    reason: str
    # The sign of memory may be luck.
    unsure: bool = False

    def __str__(self) -> str:
        return f"after {self.trial.name}, {self.reason}"


@dataclass(frozen=True)
class SecretCheck:
    # From its worst place.
    measures: Measures
    failures: tuple[Failure, ...]
    # The z of some fresh values there.
    decoys: tuple[float, ...] = ()
    # By context id.
    places: Mapping[str, Measures | None] = field(default_factory=dict)
    # The trials that it failed or only just passed.
    marginal: tuple[Result, ...] = ()


def pieces_to_check(secret: Secret) -> list[Piece]:
    return [piece for sample in secret.samples for piece in cut_pieces(sample)]


def check_secrets(audit: Audit, pieces: Pieces) -> dict[str, SecretCheck]:
    results = audit.examine(_every(pieces), "Checking each secret", with_el=True)
    return {name: _summed_up(own, results) for name, own in pieces.items()}


def find_failures(audit: Audit, pieces: Pieces, title: str) -> dict[str, list[Failure]]:
    """By fingerprint, for the secrets that fail."""
    results = audit.examine(_every(pieces), title)
    return {name: found for name, own in pieces.items() if (found := _failures(own, results))}


def _every(pieces: Pieces) -> list[Piece]:
    return [piece for own in pieces.values() for piece in own]


def _failures(pieces: Sequence[Piece], results: Results) -> list[Failure]:
    return [
        Failure(piece, one.trial, one.decision.reason, one.decision.unsure)
        for piece in pieces
        for one in results[piece].values()
        if not one.decision.passes
    ]


def _summed_up(pieces: Sequence[Piece], results: Results) -> SecretCheck:
    places = verdicts_by_place(pieces, results)
    verdict = worst(places.values())
    there = next(piece for piece in pieces if places[piece.sample.context_id] is verdict)
    assert verdict.measures is not None
    every = (one for piece in pieces for one in results[piece].values())
    return SecretCheck(
        verdict.measures,
        tuple(_failures(pieces, results)),
        results[there][REAL].evidence.fresh_zs,
        {name: own.measures for name, own in places.items()},
        tuple(one for one in every if one.excess or not one.decision.passes),
    )
