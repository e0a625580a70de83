"""The flags that name a data set."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import click

F = TypeVar("F", bound=Callable[..., Any])


def field_option() -> Callable[[F], F]:
    return click.option(
        "--field",
        metavar="NAME",
        multiple=True,
        callback=lambda _context, _option, names: names or None,
        help="Read only this field of a row. Repeated, the fields are joined in that order.",
    )


def data_options() -> Callable[[F], F]:
    """For a command with `paths`, which `--data` adds to. Both flags are settings too."""

    def decorate(command: F) -> F:
        @wraps(command)
        def with_data(paths: tuple[Any, ...], data: tuple[str, ...], **flags: Any) -> Any:
            return command(paths=(*paths, *data), data=data or None, **flags)

        data = click.option(
            "--data", metavar="PATH", multiple=True, help="A data set, or a folder of its files."
        )
        return cast(F, data(field_option()(with_data)))

    return decorate
