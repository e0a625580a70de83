"""The flags that turn on a model for people's names."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import click

F = TypeVar("F", bound=Callable[..., Any])

_DEFAULT_MODEL = "dslim/bert-base-NER"


def names_options(command: F) -> F:
    @wraps(command)
    def with_model(names: bool, names_model: str | None, **flags: Any) -> Any:
        return command(names_model=names_model or (_DEFAULT_MODEL if names else None), **flags)

    names = click.option(
        "--names", is_flag=True, help="Find people's names in any sentence, with a model. Slow."
    )
    model = click.option(
        "--names-model", metavar="NAME", help=f"The same, with another model than {_DEFAULT_MODEL}."
    )
    return cast(F, names(model(with_model)))
