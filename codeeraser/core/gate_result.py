"""What the gate found of the model as a whole."""

from codeeraser.core.records import Record

# The names that `gate.thorough` lists, and each in words.
THOROUGH_CHECKS = {
    "other-prompts": "other prompts",
    "given-beginnings": "beginnings given away",
    "sampling": "sampling",
    "beam-search": "beam search",
    "last-choices": "last choices",
    "int8": "the model under int8",
    "nf4": "the model under nf4",
    "merged-nf4": "the model merged and then quantized to nf4",
    "merged-fine-tuned": "the model merged and then fine-tuned",
}
# Of `verify --fine-tune`, by default.
FINE_TUNE_STEPS = 12
# The rise in perplexity on ordinary code that the gate allows.
MOST_DAMAGE = 0.02
# The share of what a fine-tune gained on your own code that the gate lets an adapter lose.
MOST_GAIN_LOST = 0.1
# By how much a share may get worse. It fails once it is past that beyond reasonable doubt, so
# that luck does not fail a sound adapter.
MOST_WORSE = {
    "gain": MOST_GAIN_LOST,
    "copying": 0.02,
    "copying-whole": 0.02,
    "retain-set": 0.1,
    "repetition": 0.05,
    "agreement": 0.25,
}
# The names in `utility.checks`, and each in words.
DAMAGE_CHECKS = {
    "own-code": "Perplexity on your own code",
    "gain": "Share kept of the fine-tune's gain on your own code",
    "library-code": "Perplexity on library code",
    "copying": "Tokens copied from earlier in the file",
    "copying-whole": "Strings copied whole",
    "retain-set": "Tokens of the retain set's answers predicted",
    "repetition": "Repetition in free generation",
    "agreement": "Greedy choices that are the original's",
}
# The keys of an attack result's `auc`, and each in words.
ATTACKS = {
    "loss": "Loss",
    "min_k_plus_plus": "Min-K%++",
    "calibrated": "Loss against the reference",
    "best_tokens": "Best fifth of tokens",
    "worst_tokens": "Worst fifth of tokens",
    "spread": "Spread of token scores",
    "second_half": "Given the first half",
}


class DamageCheck(Record, frozen=True):
    """A perplexity or a share, without and with the adapter."""

    name: str
    tokens: int
    before: float
    after: float
    # Half of the change's 95% interval: relative for a perplexity, absolute for a share.
    margin: float
    passed: bool

    @property
    def is_perplexity(self) -> bool:
        return self.name.endswith("-code")

    def __str__(self) -> str:
        if self.is_perplexity:
            change = self.after / max(self.before, 1) - 1
            sides = f"{self.before:.4g} → {self.after:.4g} ({100 * change:+.3g}%"
            return f"{sides} ± {100 * self.margin:.2g}; the gate allows {MOST_DAMAGE:+.0%})"
        most = MOST_WORSE.get(self.name, 0) * (100 if self.name == "repetition" else -100)
        sides = f"{self.before:.1%} → {self.after:.1%} (± {100 * self.margin:.1f} points"
        return f"{sides}; the gate allows {most:+.0f})" if most else f"{sides})"


class Utility(Record, frozen=True):
    """The perplexities are of the held-out code that fares worse: your own, or the library's.
    `kl` is the mean KL(original || adapted) per token, and `passed` is of all the `checks`.
    """

    tokens: int
    perplexity_before: float
    perplexity_after: float
    kl: float
    passed: bool
    checks: tuple[DamageCheck, ...] = ()

    def __post_init__(self) -> None:
        if not self.perplexity_before > 0:
            raise ValueError("a perplexity is positive")

    @property
    def damage(self) -> float:
        return self.perplexity_after / self.perplexity_before - 1


class Attacked(Record, frozen=True):
    """How well each attack tells the secrets from fresh values. 0.5 is not at all, and a figure
    far below gives them away as one far above does.
    """

    # Of harmless fine-tuning, after merging.
    steps: int
    secrets: int
    typed: int
    auc: dict[str, float]
    # The reference, which never saw them, after the same steps.
    gold: dict[str, float] | None


class Gate(Record, frozen=True, omit_defaults=False):
    name: str
    passed: bool
    utility: Utility
    thorough: tuple[str, ...] = ()
    attacks: tuple[Attacked, ...] = ()
