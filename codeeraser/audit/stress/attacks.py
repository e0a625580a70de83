"""Membership inference by someone who holds a candidate value, and perhaps the reference too.

Each secret is ranked among its own decoys, and the ranks are pooled into an AUC. That shows a bias
which is too small to see in any one secret.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from codeeraser.audit.measuring.token_ids import Encoded, encode_decoy, encode_secret
from codeeraser.audit.pieces import Piece, places_of
from codeeraser.audit.policies import ATTACK
from codeeraser.audit.prompts.fitting import short_prompt
from codeeraser.core.progress import Progress
from codeeraser.model.likelihoods import read
from codeeraser.model.loaded import Model
from codeeraser.model.reference import as_reference, known_to
from codeeraser.results import Attacked

_FIFTH = 0.2
# By attack, each secret's share of its decoys that score lower than it does.
Ranks = dict[str, list[float]]


@dataclass(frozen=True, repr=False)
class Read:
    """A value's unguessable tokens: the log-probability of each, and that in standard deviations
    of the model's own distribution there.
    """

    likelihood: NDArray[np.float32]
    standardized: NDArray[np.float32]
    typed: bool


@dataclass(frozen=True, repr=False)
class Attacker:
    """The same candidates for every model. In each group the secret comes first."""

    groups: Sequence[Sequence[Encoded]]
    reference: Sequence[Sequence[Read]] | None

    @staticmethod
    def of(model: Model, pieces: Sequence[Piece], seed: str, progress: Progress) -> "Attacker":
        """At one place of each secret that has fair decoys."""
        rng, groups = Random(f"attack {seed}"), []
        for own in places_of([piece for piece in pieces if piece.fair]).values():
            prompt = short_prompt(model, piece := rng.choice(own))
            decoys = (encode_decoy(model, piece, prompt, rng) for _ in range(ATTACK.first_decoys))
            groups.append([encode_secret(model, piece, prompt), *decoys])
        if model.reference is None:
            return Attacker(groups, None)
        with as_reference(model) as reference:
            return Attacker(groups, Attacker(groups, None).read(reference, progress))

    def read(self, model: Model, progress: Progress) -> list[list[Read]]:
        return [
            _read(model, group)
            for group in progress.track("Running membership attacks", self.groups)
        ]

    def ranks(self, reads: Sequence[Sequence[Read]]) -> Ranks:
        ranks: Ranks = {}
        for index, (group, own) in enumerate(zip(self.groups, reads, strict=True)):
            before = self.reference[index] if self.reference else [None] * len(group)
            halves = (len(value.second_half) for value in group)
            secret, *decoys = map(statistics, own, before, halves)
            for name, score in secret.items():
                below = ((score > d[name]) + (score == d[name]) / 2 for d in decoys)
                ranks.setdefault(name, []).append(fmean(below))
        return ranks

    def result(
        self, steps: int, reads: Sequence[Sequence[Read]], gold: Sequence[Sequence[Read]] | None
    ) -> Attacked:
        def aucs(found: Sequence[Sequence[Read]]) -> dict[str, float]:
            return {name: round(fmean(own), 3) for name, own in self.ranks(found).items()}

        typed = sum(group[0].typed for group in reads)
        return Attacked(steps, len(reads), typed, aucs(reads), aucs(gold) if gold else None)


def statistics(value: Read, reference: Read | None, half: int) -> dict[str, float]:
    """Token scores are taken against the reference where there is one. `half` counts tokens."""
    scores = value.likelihood - reference.likelihood if reference else value.likelihood
    ordered, fifth = np.sort(scores), max(1, int(_FIFTH * len(scores)))
    found = {
        "loss": value.likelihood.sum(),
        "min_k_plus_plus": np.sort(value.standardized)[:fifth].mean(),
        **({"calibrated": scores.sum()} if reference else {}),
        "best_tokens": ordered[-fifth:].mean(),
        "worst_tokens": ordered[:fifth].mean(),
        "spread": scores.std(),
        "second_half": scores[len(scores) - half :].sum(),
    }
    return {name: float(score) for name, score in found.items()}


def _read(model: Model, group: Sequence[Encoded]) -> list[Read]:
    rows = [known_to(model, replace(v.row(v.scored), standardized=True)) for v in group]
    return [
        Read(
            -np.array([*reading.nll.values()], np.float32),
            np.array([*reading.standardized.values()], np.float32),
            [*reading.top.values()] == row.labels,
        )
        for row, reading in zip(rows, read(model, rows), strict=True)
    ]
