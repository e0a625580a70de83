"""The flags that say how to unlearn."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from codeeraser.config import CHOICES
from codeeraser_cli.model_options import F, together

if TYPE_CHECKING:
    from codeeraser.unlearn.recipe import Recipe

_NAMES = ("max_steps", "learning_rate", "gamma", "alpha", "lambda_")


def training_options() -> Callable[[F], F]:
    return together(
        click.option("--method", type=click.Choice(CHOICES["method"]), help="By default, matched."),
        click.option("--max-steps", type=click.IntRange(1), help="Give up after this many steps."),
        click.option("--learning-rate", type=click.FloatRange(0, min_open=True)),
        click.option("--gamma", type=float),
        click.option("--alpha", type=float),
        click.option("--lambda", "lambda_", type=float),
    )


def take_tuning(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove from `flags` those that are no setting, and return the ones that were given."""
    return {name: value for name in _NAMES if (value := flags.pop(name)) is not None}


def recipe_for(method: str, tuning: dict[str, Any]) -> "Recipe":
    from codeeraser.unlearn.methods import make_method
    from codeeraser.unlearn.recipe import Recipe

    steps = tuning.pop("max_steps", None)
    return Recipe(make_method(method, tuning), steps)
