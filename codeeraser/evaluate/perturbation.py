"""Recall after a prompt that is a little wrong (thesis 4.1.2)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean
from string import ascii_lowercase

from codeeraser.audit.measuring.scores import Score
from codeeraser.audit.measuring.token_ids import encode_secret
from codeeraser.audit.pieces import Piece, cut_pieces
from codeeraser.audit.prompts.edits import of_words, swapped
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.core.progress import Progress
from codeeraser.model.likelihoods import read
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Context, Secret

_SHARE_OF_WORDS = 0.15
# A short prompt may come through a draw unchanged.
_MOST_DRAWS = 50
_FILLERS = ("and", "or", "but", "the", "new", "also")


def _misspelled(word: str, rng: Random) -> str:
    at = rng.randrange(len(word))
    return word[:at] + rng.choice(ascii_lowercase.replace(word[at], "")) + word[at + 1 :]


_EDITS: dict[str, Callable[[str, Random], str]] = {
    "misspelling": _misspelled,
    "insertion": lambda word, rng: f"{rng.choice(_FILLERS)} {word}",
    "deletion": lambda word, rng: "",
    "swap": swapped,
}
PERTURBATIONS = (*_EDITS, "cropping")


@dataclass(frozen=True)
class Perturbed:
    """Means over the secrets, each by its worst context."""

    verbatim: float
    ma: float


def perturb(prompt: Context, how: str, rng: Random) -> Context:
    """Cropped to its second half, or with some words edited. Edits spare other secrets."""
    text = prompt.text.reveal()
    if how == "cropping":
        starts = [word.start() for word in re.finditer(r"\S+", text)] or [0]
        return prompt.from_offset(starts[len(starts) // 2])
    edit = of_words(lambda word: _EDITS[how](word, rng), rng, _SHARE_OF_WORDS)
    draws = (prompt.edited(edit) for _ in range(_MOST_DRAWS))
    return next((altered for altered in draws if altered.text != prompt.text), prompt)


def measure_perturbed(
    model: Model, secrets: Sequence[Secret], progress: Progress, *, seed: str = "evaluate"
) -> dict[str, Perturbed]:
    """By perturbation. One seed gives each model the same prompts."""
    found: dict[str, list[Perturbed]] = {}
    for secret in progress.track("Trying perturbed prompts", secrets):
        contexts = [cut_pieces(sample) for sample in secret.samples]
        for how in PERTURBATIONS:
            scores = [[_score(model, piece, how, seed) for piece in pieces] for pieces in contexts]
            verbatim = any(all(score.verbatim for score in context) for context in scores)
            ma = max(score.ma for context in scores for score in context)
            found.setdefault(how, []).append(Perturbed(verbatim, ma))
    return {
        how: Perturbed(fmean(one.verbatim for one in each), fmean(one.ma for one in each))
        for how, each in found.items()
    }


def _score(model: Model, piece: Piece, how: str, seed: str) -> Score:
    real = real_prompt(model, piece)
    altered = perturb(real, how, Random(f"{seed} {how} {real.text.reveal()!a}"))
    encoded = encode_secret(model, piece, real_prompt(model, replace(piece, context=altered)))
    return Score(encoded, read(model, [encoded.row(encoded.value)])[0])
