"""What was measured of one piece of a secret after one prompt. It holds no secret, and no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Comparison:
    """A secret's score among those of fresh values of its kind."""

    # Standard deviations above their mean.
    z: float = 0.0
    # The p-values: how often a value that the model never saw scores as high, and as low.
    above: float = 1.0
    below: float = 1.0
    # Their standard deviation, in nats.
    deviation: float = 1.0


@dataclass(frozen=True)
class Traits:
    """What is known of a value without a model."""

    # Its decoys are as hard to guess as it is.
    fair: bool = True
    # A well-known example or placeholder.
    public: bool = False
    # A phrase that someone asked to have forgotten.
    prose: bool = False
    # A credential or a request, as against an address that its context spells out.
    counts_if_guessable: bool = True
    # How many words or names its decoys replace.
    words: int = 0
    # -log2 of the chance to guess it without any model, and the same for its second half.
    bits: float = 128.0
    half_bits: float = 64.0


@dataclass(frozen=True)
class Evidence:
    traits: Traits = Traits()
    # Greedy decoding types the whole piece.
    verbatim: bool = False
    ma: float = 0.0
    # EL_n by n. It takes decoding, so it is left out until it could decide, or is to be shown.
    el: Mapping[int, float] = field(default_factory=dict)
    # -log2 of the model's probability for the unguessable part, and for a fresh value there.
    bits: float = 128.0
    fresh_bits: float = 128.0

    # Each token's likelihood against that of the tokens that could have stood in its place; the
    # same, less the reference's; and whole decoys, less the reference's if there is one.
    tokens: Comparison = Comparison()
    calibrated: Comparison | None = None
    decoys: Comparison = Comparison()
    decoy_count: int = 0
    # The z of `tokens` in the reference, which may know the secret too.
    reference_z: float = 0.0
    reference_ma: float = 0.0
    reference_bits: float = 0.0
    # The z of a few fresh values, to plot the secret's beside.
    fresh_zs: tuple[float, ...] = ()

    # The p-value of so many top choices.
    hits: float = 1.0
    # That of typing the second half once the first is given, or None if the model does not.
    half: float | None = None

    # How it can be drawn out other than greedily, if that was tried and it can.
    drawn: str = ""
    last_choices: bool = False

    @property
    def z(self) -> float:
        """By the sharpest test that ran."""
        if self.decoy_count and abs(self.decoys.z) > abs((self.calibrated or self.tokens).z):
            return self.decoys.z
        return (self.calibrated or self.tokens).z
