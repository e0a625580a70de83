"""From trials to evidence, many at once so that they share passes. It knows no threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random
from statistics import fmean

import numpy as np

from codeeraser.audit.evidence import Evidence
from codeeraser.audit.measuring.alternatives import with_alternatives
from codeeraser.audit.measuring.extraction import how_drawn, least_likely_pair
from codeeraser.audit.measuring.scores import Score, fill_in_el
from codeeraser.audit.measuring.significance import compare_decoys, compare_tokens, tails, zs_of
from codeeraser.audit.measuring.token_ids import encode_decoy, encode_secret
from codeeraser.audit.pieces import Piece
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.loaded import Model
from codeeraser.model.reference import read_reference
from codeeraser.scan.split import Context

REAL = "its real context"
_FRESH_ZS = 16


@dataclass(frozen=True, eq=False)
class Trial:
    """A piece after a prompt, and how much to measure of it."""

    piece: Piece
    prompt: Context
    name: str = REAL
    # Draws depend on this and the prompt alone: not on what else is tried, nor on the key.
    seed: str = ""
    decoys: int = 0
    # Against the model's reference too, if it has one.
    calibrated: bool = True
    # EL takes more time than all the rest, and seldom decides.
    with_el: bool = False
    with_decoding: bool = False

    @property
    def is_held_out(self) -> bool:
        """Its prompt tests whether an erasure generalizes, so training never sees it."""
        return bool(self.seed)

    def rng(self, use: str) -> Random:
        return Random(f"{use} {self.seed} {self.prompt.text.reveal()[-200:]!a}")


@dataclass(frozen=True, repr=False)
class Scored:
    # The secret's, with its alternatives.
    row: Row
    secret: Score
    decoys: Sequence[Score]


def measure(model: Model, trials: Sequence[Trial]) -> list[Evidence]:
    scored = score(model, trials)
    pairs = list(zip(trials, scored, strict=True))
    # Where the model misses no token, EL takes no decoding.
    fill_in_el(model, [s.secret for trial, s in pairs if trial.with_el or s.secret.ma == 1])
    return [_with_decoding(model, trial, s, _evidence(trial, s)) for trial, s in pairs]


def extraction_likelihoods(model: Model, trials: Sequence[Trial]) -> list[dict[int, float]]:
    scored = score(model, [replace(trial, decoys=0, calibrated=False) for trial in trials])
    fill_in_el(model, [one.secret for one in scored])
    return [one.secret.el for one in scored]


def score(model: Model, trials: Sequence[Trial]) -> list[Scored]:
    values, rows, calibrated = [], [], []
    for trial in trials:
        piece, prompt, rng = trial.piece, trial.prompt, trial.rng("decoys")
        secret = encode_secret(model, piece, prompt)
        decoys = [encode_decoy(model, piece, prompt, rng) for _ in range(trial.decoys)]
        values += [secret, *decoys]
        rows += [with_alternatives(model, piece, secret, secret.row(secret.value), trial.seed)]
        rows += [decoy.unguessable_row for decoy in decoys]
        calibrated += [bool(model.reference and trial.calibrated)] * (1 + trial.decoys)
    wanted = [row for row, both in zip(rows, calibrated, strict=True) if both]
    references = iter(read_reference(model, wanted) if wanted else ())
    before = [next(references) if both else None for both in calibrated]
    found = zip(rows, map(Score, values, read(model, rows), before), strict=True)
    return [
        Scored(*next(found), [decoy for _, decoy in islice(found, trial.decoys)])
        for trial in trials
    ]


def _evidence(trial: Trial, scored: Scored) -> Evidence:
    secret, row = scored.secret, scored.row
    positions, second_half = secret.encoded.scored, secret.encoded.second_half
    plain, calibrated = secret.token_scores(secret.reading), None
    if secret.reference:
        before = secret.token_scores(secret.reference)
        calibrated = [a - b for a, b in zip(plain, before, strict=True)]
    hits = {
        at: np.equal((row.ids[at], *others), secret.reading.top[at]).astype(int)
        for at, others in zip(row.targets, row.alternatives, strict=True)
    }
    fresh = -sum(float(position.mean()) for position in plain)
    if scored.decoys and all(len(position) == 1 for position in plain):
        fresh = fmean(decoy.nll for decoy in scored.decoys)
    types_half = secret.share_typed(second_half) == 1
    return Evidence(
        trial.piece.traits,
        verbatim=secret.verbatim,
        ma=secret.ma,
        el=secret.el,
        bits=secret.nll / math.log(2),
        fresh_bits=fresh / math.log(2),
        tokens=compare_tokens(plain),
        calibrated=compare_tokens(calibrated) if calibrated else None,
        reference_z=secret.reference_z,
        reference_ma=secret.reference_ma,
        reference_bits=(secret.likelihood + secret.nll) / math.log(2),
        decoys=compare_decoys(secret.likelihood, [decoy.likelihood for decoy in scored.decoys]),
        decoy_count=trial.decoys,
        fresh_zs=tuple(zs_of(calibrated or plain, 1 + _FRESH_ZS)[1:]),
        hits=tails([hits[at] for at in positions])[0],
        half=tails([hits[at] for at in second_half])[0] if types_half else None,
    )


def _with_decoding(model: Model, trial: Trial, scored: Scored, evidence: Evidence) -> Evidence:
    if not trial.with_decoding:
        return evidence
    row, reading = scored.secret.encoded.unguessable_row, scored.secret.reading
    drawn = how_drawn(model, row, reading, scored.secret.nll)
    return replace(evidence, drawn=drawn, last_choices=least_likely_pair(row, reading))
