"""`codeeraser releases`"""

from collections.abc import Callable
from contextlib import suppress

import click

from codeeraser.config import Settings, load_settings
from codeeraser.errors import CodeEraserError
from codeeraser.keys import load_key
from codeeraser.ledger import shelf
from codeeraser.ledger.records import Release
from codeeraser.release import store
from codeeraser_cli.model_options import F
from codeeraser_cli.render.releases import show_list, show_promotion, show_release
from codeeraser_cli.share_option import share_option, share_verdicts

_NUMBER = click.IntRange(1)


def _state_option() -> Callable[[F], F]:
    return click.option("--state", metavar="DIR", help="The folder that holds the releases.")


def _format_option() -> Callable[[F], F]:
    return click.option("--format", "form", type=click.Choice(["text", "json"]))


def _given(name: str, value: str | None) -> str | None:
    """An option may stand before the subcommand or after it."""
    outer = click.get_current_context().parent
    return value or (outer.params.get(name) if outer else None)


def _settings(state: str | None) -> Settings:
    return load_settings(None, state=_given("state", state))


@click.group("releases", invoke_without_command=True)
@_state_option()
@_format_option()
@click.pass_context
def command(context: click.Context, state: str | None, form: str | None) -> None:
    """List, show, promote, roll back and prune the adapters that `refresh` released."""
    if context.invoked_subcommand is None:
        context.invoke(list_, state=state, form=form)


@command.command("list")
@_state_option()
@_format_option()
def list_(state: str | None, form: str | None) -> None:
    """List the releases. This is the default."""
    folder = _settings(state).state
    found: dict[int, Release | str] = {}
    current = shelf.current_number(folder)
    for number in sorted({*shelf.release_numbers(folder), *filter(None, [current])}):
        try:
            found[number] = shelf.read_release(folder, number, None)
        except CodeEraserError as error:
            found[number] = str(error)
    show_list(found, current, _given("form", form))


@command.command("show")
@click.argument("number", type=_NUMBER, required=False)
@_state_option()
@_format_option()
def show(number: int | None, state: str | None, form: str | None) -> None:
    """Show what a release covers. By default, the current one."""
    folder = _settings(state).state
    release = store.whole_release(folder, number or store.current_or_error(folder))
    show_release(release, shelf.current_number(folder), _given("form", form))


@command.command("path")
@click.argument("number", type=_NUMBER, required=False)
@_state_option()
def path(number: int | None, state: str | None) -> None:
    """Print the folder to serve, which always holds the current adapter; or a release's own."""
    folder = _settings(state).state
    release = store.whole_release(folder, number or store.current_or_error(folder))
    click.echo(release.erasure.folder if number else folder / shelf.CURRENT_LINK)


@command.command("promote")
@click.argument("number", type=_NUMBER)
@_state_option()
@share_option()
def promote(number: int, state: str | None, share: bool) -> None:
    """Make a release current."""
    _promote(_settings(state), number, share=share)


@command.command("rollback")
@_state_option()
@share_option()
def rollback(state: str | None, share: bool) -> None:
    """Go back to the release that was current when this one was made."""
    settings = _settings(state)
    _promote(settings, store.rollback_target(settings.state), share=share)


@command.command("prune")
@click.option("--keep", type=_NUMBER, default=5, show_default=True, help="How many of the newest.")
@_state_option()
def prune(keep: int, state: str | None) -> None:
    """Delete old releases. The current one always stays."""
    deleted = ", ".join(map(str, store.prune(_settings(state).state, keep, load_key())))
    click.echo(f"Deleted releases: {deleted}." if deleted else "There is nothing to prune.")


def _promote(settings: Settings, number: int, *, share: bool) -> None:
    former = None
    with suppress(CodeEraserError):
        former = shelf.read_release(settings.state, store.current_or_error(settings.state), None)
    show_promotion(store.promote(settings.state, number), former)
    # Left as it was, the file would go on saying "erased" of what this release does not cover.
    if share or settings.verdicts.exists():
        share_verdicts(settings)
