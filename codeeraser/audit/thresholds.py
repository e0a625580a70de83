"""A model's thresholds: its mean MA and EL on code that it never saw."""

import math
from collections.abc import Sequence
from importlib import resources
from itertools import chain, islice, zip_longest
from statistics import fmean

from codeeraser.audit.measuring.metrics import measure_el, memorization_accuracy
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.verdict import EL_ORDERS, Metrics, rounded_metrics
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.loaded import Model
from codeeraser.model.tokens import sample_row, tokenize

# The paper's authors score 32 tokens at a time.
_WINDOW = 32
_FIRST_WINDOW = 64
# A loss above this share of a uniform guess's marks a broken model.
_OF_CHANCE = 0.9
_FEWEST_WINDOWS, _MOST_WINDOWS = 16, 64


def shipped_unseen_code() -> list[SecretText]:
    files = resources.files(__package__).joinpath("unseen").iterdir()
    return [
        SecretText(file.read_text(encoding="utf-8")) for file in sorted(files, key=lambda f: f.name)
    ]


def measure_thresholds(model: Model, unseen: Sequence[SecretText], progress: Progress) -> Metrics:
    wanted = min(max(2 * len(unseen), _FEWEST_WINDOWS), _MOST_WINDOWS)
    by_turns = chain.from_iterable(zip_longest(*(_windows(model, text) for text in unseen)))
    rows = list(islice(filter(None, by_turns), wanted))
    if len(rows) < _FEWEST_WINDOWS // 2:
        raise CodeEraserError(
            "There is too little unseen code to measure thresholds on. Give --unseen a folder "
            "with some ten source files of a page or more."
        )
    with progress.task("Measuring thresholds on unseen code"):
        readings = read(model, rows)
        els = measure_el(model, rows, readings)
    ma = memorization_accuracy(
        [label for row in rows for label in row.labels],
        [top for reading in readings for top in reading.top.values()],
    )
    return rounded_metrics(ma, {n: fmean(el[n] for el in els) for n in EL_ORDERS})


def require_trained(model: Model) -> None:
    """A model with damaged weights would seem to know no secret."""
    (reading,) = read(model, [sample_row(model)])
    if fmean(reading.nll.values()) > _OF_CHANCE * math.log(len(model.tokenizer)):
        raise CodeEraserError(
            f"{model.model_id.name} predicts ordinary code little better than chance, so a probe "
            "would show nothing. Its weights may be damaged: copy or download them again."
        )


def _windows(model: Model, text: SecretText) -> list[Row]:
    ids = tokenize(model, text.reveal()[:4000]).ids[: min(model.max_tokens, 288)]
    ends = range(_FIRST_WINDOW + _WINDOW, len(ids) + 1, _WINDOW)
    return [Row(ids[:end], tuple(range(end - _WINDOW, end))) for end in ends]
