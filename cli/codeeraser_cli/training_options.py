"""The flags that say how to unlearn. docs/methods.md has each method's defaults."""

from collections.abc import Callable
from typing import Any

import click

from codeeraser.api.commands import choices
from codeeraser_cli.model_options import F, together, tuning_option

_COUNT = click.IntRange(1)
_WEIGHT = click.FloatRange(0)
_POSITIVE = click.FloatRange(0, min_open=True)
_SWITCH = None

# By the name of the recipe's or the method's field.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "train": (click.Choice(["lora", "lora-last-k", "last-k", "all"]), "By default, lora."),
    "layers": (_COUNT, "The k of last-k; by default, 8."),
    "max_steps": (_COUNT, "Give up after this many steps."),
    "learning_rate": (_POSITIVE, "Rarely needed."),
    "batch_size": (_COUNT, "Failing secrets in a step; by default, 4."),
    "accumulate": (_COUNT, "Passes in a step. It rises if memory runs out."),
    "gradient_checkpointing": (_SWITCH, "Less memory, more time."),
    "chunk_size": (_COUNT, "matched, agad, sugd: secrets in a chunk."),
    "gamma": (_WEIGHT, "codeeraser: weight of the context."),
    "alpha": (_WEIGHT, "codeeraser, cu: weight of KL on retain code."),
    "lambda_": (_WEIGHT, "codeeraser, cu: weight of both KL terms. gd, sugd: of retain code."),
    "beta": (_POSITIVE, "npo: the sharpness."),
    "epochs": (_COUNT, "agad, sugd: epochs on a chunk."),
    "interleaving": (click.FloatRange(0, 1), "agad: 0.5 anneals after every second chunk."),
    "annealing_fraction": (click.FloatRange(0, 1, min_open=True), "agad: of the retain set."),
    "annealing_rate": (_POSITIVE, "agad: the learning rate of annealing."),
    "annealing_epochs": (_COUNT, "agad: epochs of annealing."),
    "final_annealing": (_SWITCH, "agad: end on the whole retain set."),
    "retain_ratio": (_COUNT, "sugd: retain rows for each secret."),
    "retain_term": (click.Choice(["ce", "kl"]), "sugd: the loss on retain code."),
}


def training_options() -> Callable[[F], F]:
    return together(
        tuning_option(
            "--method", type=click.Choice(choices("method")), help="By default, matched."
        ),
        *(
            tuning_option(
                f"--{name.strip('_').replace('_', '-')}",
                name,
                default=None,
                help=text,
                **({"is_flag": True} if kind is _SWITCH else {"type": kind}),
            )
            for name, (kind, text) in _OPTIONS.items()
        ),
    )


def take_tuning(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove from `flags` those that are no setting, and return the ones that were given."""
    return {name: value for name in _OPTIONS if (value := flags.pop(name)) is not None}
