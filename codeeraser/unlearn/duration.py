"""How long training and all the checks will take: a count of tokens, at this machine's pace."""

import math
import time
from collections.abc import Sequence
from random import Random
from statistics import fmean

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.pieces import Piece, places_of
from codeeraser.audit.prompts import SHORT_TOKENS
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Secret
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Schedule

# What each part reads, or takes as long as, in tokens. They were fitted to the benchmarks' runs.
_CLOSED_FORM = 8000
# For a secret of a LoRA, and of a full fine-tune.
_CLOSED_FORM_SECRET = {True: 1300, False: 450}
_STEP, _STEP_PASSES = 1100, 3.3
_DAMAGE_AND_LOADING = 35_000
_SECRET, _PLACE, _OTHER = 1500, 350, 700
# How often a context is read, by the `gate` setting. Neighbours share about a third of theirs.
_READINGS = {"full": 8.4, "thresholds": 3}
_CHARS_PER_TOKEN, _UNSHARED = 3, 0.62
# Later rounds add this to the first. A plan of one epoch is repeated for about this many.
_LATER, _FEWEST_EPOCHS = 1.4, 6
# What the closed form leaves of a LoRA, and of a full fine-tune.
_USUAL_DISTANCE = {True: 0.4, False: 2.0}
_RETAIN_ROWS = 96
_PACE_ROWS, _PACE_TOKENS = 4, 96


def seconds_to_erase(
    model: Model,
    recipe: Recipe,
    fresh: Sequence[Secret],
    held: Sequence[Secret],
    others: Sequence[Secret],
) -> float:
    """If the first gate passes. The `held` secrets are only checked, and the `others` probed."""
    gate, both = model.settings.gate, 2 if model.reference else 1
    to_train, to_hold = ([p for s in some for p in pieces_to_check(s)] for some in (fresh, held))
    contexts = [_context(model, len(piece.context)) for piece in (*to_train, *to_hold)]
    distinct = [own[0] for own in places_of(to_train).values()]
    tokens = _READINGS[gate] * _UNSHARED * sum(contexts) + _DAMAGE_AND_LOADING
    tokens += both * (_SECRET * (len(distinct) + len(places_of(to_hold))) + _PLACE * len(contexts))
    tokens += both * _OTHER * len(others)
    if fresh:
        prompt = fmean(min(SHORT_TOKENS, context) for context in contexts)
        step = _STEP + _STEP_PASSES * recipe.batch_size * prompt
        tokens += step * _steps(model, recipe, distinct)
    if model.reference and recipe.method.bounded and not held:
        tokens += _CLOSED_FORM + _CLOSED_FORM_SECRET[model.base_adapter is not None] * len(distinct)
    return tokens * _seconds_per_token(model)


def in_words(seconds: float) -> str:
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _context(model: Model, characters: int) -> float:
    return min(characters / _CHARS_PER_TOKEN, model.max_tokens)


def _steps(model: Model, recipe: Recipe, pieces: Sequence[Piece]) -> float:
    distance = _USUAL_DISTANCE[model.base_adapter is not None] if model.reference else None
    rows = [Row((), ())] * _RETAIN_ROWS
    brief = model.settings.gate == "thresholds"
    schedule = Schedule(
        pieces, (), rows, 1.0, recipe.batch_size, Random(0), brief=brief, distance=distance
    )
    planned = _LATER * len(recipe.method.plan(schedule))
    epochs = 0 if recipe.method.bounded else _FEWEST_EPOCHS
    usual = max(planned, epochs * math.ceil(len(pieces) / recipe.batch_size))
    return min(usual, recipe.max_steps or usual)


def _seconds_per_token(model: Model) -> float:
    """By the quicker of two passes, since the first may have to warm up."""
    rng, length = Random(0), min(_PACE_TOKENS, model.max_tokens)
    targets, times = tuple(range(3 * length // 4, length)), []
    for _ in range(2):
        every = (rng.choices(range(len(model.tokenizer)), k=length) for _ in range(_PACE_ROWS))
        rows, began = [Row(tuple(ids), targets) for ids in every], time.monotonic()
        read(model, rows)
        times.append(time.monotonic() - began)
    return min(times) / (_PACE_ROWS * length)
