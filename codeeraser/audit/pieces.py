"""A sample as pieces short enough to score, so that a long secret is covered whole."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from codeeraser.audit.decoys.public import is_public
from codeeraser.audit.decoys.slots import (
    FAIR_BITS,
    Slot,
    any_slots,
    bits_of,
    is_prose,
    prose_slots,
    unguessable_slots,
)
from codeeraser.audit.evidence import Traits
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.split import Context, Sample, secret_context

_LONGEST_PIECE = 64
# Of the guessable text around the slots, this much is typed as part of the piece.
_MARGIN = 40
# Copied stretches can leave a sliver of a long secret, which says nothing by itself.
_SLIVER_BITS = 24


@dataclass(frozen=True, eq=False)
class Piece:
    sample: Sample
    # The sample's context, and whatever of the secret comes before this piece.
    context: Context
    text: SecretText
    slots: tuple[Slot, ...] = field(repr=False)
    closing: SecretText
    # Its decoys are as hard to guess as it is, so comparing with them means something.
    fair: bool

    @property
    def is_last(self) -> bool:
        """Otherwise its `closing` is more of the secret."""
        return self.closing == self.sample.closing

    @property
    def following(self) -> SecretText:
        return self.sample.following if self.is_last else self.closing

    @property
    def identity(self) -> tuple[SecretText, SecretText]:
        """The same at each place of the secret."""
        return self.sample.value, self.text

    @property
    def traits(self) -> Traits:
        return Traits(
            fair=self.fair,
            public=is_public(self.sample.value),
            prose=is_prose(self.sample),
            counts_if_guessable=self.sample.counts_if_guessable,
            words=sum(slot.is_word for slot in self.slots),
            bits=bits_of(self.slots),
            half_bits=bits_of(self.slots[len(self.slots) // 2 :]),
        )


def places_of(pieces: Sequence[Piece]) -> dict[tuple[SecretText, SecretText], list[Piece]]:
    """By identity."""
    places: dict[tuple[SecretText, SecretText], list[Piece]] = {}
    for piece in pieces:
        places.setdefault(piece.identity, []).append(piece)
    return places


def cut_pieces(sample: Sample) -> list[Piece]:
    value = sample.value.reveal()
    slots = unguessable_slots(sample)
    fair = bits_of(slots) >= FAIR_BITS
    if is_prose(sample):
        slots, fair = prose_slots(value), False
    elif not fair:
        slots = any_slots(value)
    first, extent = slots[0].start, slots[-1].end - slots[0].start
    size = extent / math.ceil(extent / _LONGEST_PIECE)
    groups = [list(g) for _, g in groupby(slots, lambda slot: int((slot.start - first) / size))]
    groups = [g for g in groups if bits_of(g) >= _SLIVER_BITS] or groups
    pieces, done = [], 0
    for group, following in zip(groups, [*groups[1:], None], strict=True):
        start = max(done, group[0].start - _MARGIN)
        done = min(following[0].start if following else len(value), group[-1].end + _MARGIN)
        pieces.append(
            Piece(
                sample,
                sample.context + secret_context(value[:start]),
                SecretText(value[start:done]),
                tuple(slot.moved(-start) for slot in group),
                SecretText((value[done:] + sample.closing.reveal())[:8]),
                fair,
            )
        )
    return pieces
