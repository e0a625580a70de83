"""The axes of the report's two plots. x is in percent of the width, and y in pixels."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from codeeraser.state.manifest import ErasedSecret

# In percent of the width: what a tick's label needs on a phone.
_LABEL_WIDTH = 13
_BAND = 4
_Z_TICKS = (0, 2, 4, 10, 20, 50, 100, 200, 500, 1000)
_ROW, _THINNEST_LABELLED_ROW, _TALLEST = 28, 14, 600
_LOSS_HEIGHT, _MOST_POINTS = 170, 800
Scale = Callable[[float], float]


def decoy_plot(secrets: Sequence[ErasedSecret]) -> dict[str, object] | None:
    """A row for each secret. Many get thin rows, in which only every so many are numbered."""
    if not secrets:
        return None
    pitch = min(_ROW, _TALLEST / len(secrets))
    named = pitch >= _THINNEST_LABELLED_ROW
    values = [z for s in secrets for z in (s.after.z, (s.before or s.after).z, *s.decoys)]
    low, high = min(-_BAND - 1, *values), max(_BAND + 1, *values)
    scale = _scale(math.asinh(low / _BAND) - 0.1, math.asinh(high / _BAND) + 0.1, 100)

    def x(z: float) -> float:
        """Nearly linear among the decoys, and logarithmic far out, where memorized secrets lie."""
        return scale(math.asinh(z / _BAND))

    zs = {sign * z for z in _Z_TICKS for sign in (1, -1) if low <= sign * z <= high}
    every = 1 if named else int(_round_step(2 * _THINNEST_LABELLED_ROW / pitch))
    rows = {"pitch": pitch, "named": named, "numbered_every": every}
    return {"x": x, "band": _BAND, "ticks": _ticks(sorted(zs, key=abs), x), **rows}


def loss_plot(losses: Sequence[float]) -> dict[str, object] | None:
    points = [(step, loss) for step, loss in enumerate(losses, 1) if math.isfinite(loss)]
    if len(points) < 2:
        return None
    values = [loss for _, loss in points]
    rise = _round_step((max(0, *values) - min(0, *values)) / 5 or 1)
    first, last = math.floor(min(0, *values) / rise), math.ceil(max(rise, *values) / rise)
    x, y = _scale(0, len(losses), 100), _scale(last * rise, first * rise, _LOSS_HEIGHT)
    run, half = max(1, int(_round_step(len(losses) / 8))), max(1, len(points) // 50)
    shown = range(0, len(points), math.ceil(len(points) / _MOST_POINTS))
    means = {i: fmean(values[max(0, i - half) : i + half + 1]) for i in shown}
    return {
        "height": _LOSS_HEIGHT,
        "x_ticks": _ticks(range(0, len(losses) + 1, run), x),
        "y_ticks": {y(n * rise): f"{n * rise:g}" for n in range(first, last + 1)},
        "steps": " ".join(f"{x(points[i][0])},{y(values[i])}" for i in shown),
        "trend": " ".join(f"{x(points[i][0])},{y(means[i])}" for i in shown),
        "window": 2 * half + 1,
    }


def _scale(start: float, end: float, length: float) -> Scale:
    return lambda value: round(length * (value - start) / (end - start), 2)


def _ticks(values: Sequence[int], x: Scale) -> list[tuple[float, str, bool]]:
    """Each with its label, and whether a narrow page has room for that. The first ones do."""
    kept: list[float] = []
    for at in map(x, values):
        kept += [at] if all(abs(at - other) >= _LABEL_WIDTH for other in kept) else []
    return [(x(value), f"{value:,}", x(value) in kept) for value in values]


def _round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on that reaches `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
