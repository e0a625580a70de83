"""Writing results to standard output, and remarks to standard error."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from codeeraser.api.commands import printable, to_json
from codeeraser.results import Secret
from codeeraser_cli.hints import given

if TYPE_CHECKING:
    from rich.console import RenderableType


def show(lines: "Iterable[RenderableType]", result: object = None) -> None:
    """With --format json, the `result` in place of the lines."""
    if result is not None and given().get("format") == "json":
        write(to_json(result))
        return
    for line in lines:
        if isinstance(line, str):
            write(printable(line))
            continue
        from rich.console import Console

        # A log has no width, so its lines are left whole.
        console = Console(highlight=False, width=None if sys.stdout.isatty() else 400)
        with console.capture() as captured:
            console.print(line)
        write(captured.get().removesuffix("\n"), color=True)


def say(*lines: str) -> None:
    show(lines)


def warn(line: str) -> None:
    click.echo(printable(line), err=True)


def write(text: str, *, color: bool | None = None) -> None:
    """The exit code must not depend on the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), color=color)


def wants_details() -> bool:
    settings = click.get_current_context().obj
    return bool(settings and settings.details)


def first_of(items: Sequence[str], most: int) -> Sequence[str]:
    if wants_details() or len(items) <= most:
        return items
    return [*items[:most], f"and {len(items) - most:,} more; --details lists them"]


def listed(items: Sequence[str], most: int = 10) -> list[str]:
    return [f"  {item}" for item in first_of(items, most)]


def by_reason(secrets: Iterable[Secret]) -> Iterator[str]:
    """Each reason once, with how many secrets it holds for, and the first of them."""
    groups = defaultdict[tuple[str, str], list[str]](list)
    for s in secrets:
        why = ("failed the gate", s.failures[0]) if s.failures else (s.status, s.reason)
        groups[why].append(secret_name(s) + (f", rotated on {s.rotated}" if s.rotated else ""))
    for (what, reason), names in groups.items():
        yield f"{counted(len(names), 'secret')} {what}" + (f": {reason}." if reason else ":")
        yield from listed(names, 3)


def secret_name(secret: Secret) -> str:
    return f"{secret.where} [{secret.rule}, {secret.fingerprint[:8]}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
