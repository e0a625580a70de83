"""What a model makes of one value, be it a secret or a decoy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codeeraser.audit.measuring.metrics import measure_el, memorization_accuracy
from codeeraser.audit.measuring.significance import zs_of
from codeeraser.audit.measuring.token_ids import Encoded
from codeeraser.model.likelihoods import Reading
from codeeraser.model.loaded import Model


@dataclass(repr=False)
class Score:
    encoded: Encoded
    reading: Reading
    reference: Reading | None = None
    # Takes decoding, so it is filled in only when something asks.
    el: dict[int, float] = field(default_factory=dict)

    @property
    def nll(self) -> float:
        return sum(self.reading.nll[position] for position in self.encoded.scored)

    @property
    def likelihood(self) -> float:
        """The log-likelihood, less the reference's if there is one."""
        before = self.reference.nll if self.reference else {}
        return sum(before.get(position, 0.0) for position in self.encoded.scored) - self.nll

    def token_scores(self, reading: Reading) -> list[NDArray[Any]]:
        """At each position, the log-likelihood of the true token and then of its alternatives."""
        positions = self.encoded.scored
        return [
            -np.concatenate(([reading.nll[at]], reading.alternative_nll[at])) for at in positions
        ]

    @property
    def reference_z(self) -> float:
        """How far the reference itself finds it above fresh values."""
        return zs_of(self.token_scores(self.reference), 1)[0] if self.reference else 0.0

    @property
    def ma(self) -> float:
        return self.share_typed(self.encoded.scored)

    @property
    def reference_ma(self) -> float:
        return self.share_typed(self.encoded.scored, self.reference) if self.reference else 0.0

    def share_typed(self, positions: Sequence[int], reading: Reading | None = None) -> float:
        truth, top = [self.encoded.ids[at] for at in positions], (reading or self.reading).top
        return memorization_accuracy(truth, [top[at] for at in positions])

    @property
    def verbatim(self) -> bool:
        return self.share_typed(self.encoded.value) == 1


def fill_in_el(model: Model, scores: Sequence[Score]) -> None:
    rows = [score.encoded.unguessable_row for score in scores]
    for score, el in zip(scores, measure_el(model, rows, [s.reading for s in scores]), strict=True):
        score.el = el
