"""`codeeraser releases`"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from codeeraser.api import Settings
from codeeraser.api.commands import ADVICE, releases, write_current_report
from codeeraser.results import DamagedRelease, ReleaseDetails, ReleaseList
from codeeraser_cli.command import Flag, declare, with_subcommands
from codeeraser_cli.flags import COUNT, FORMAT, NEW_FILE, SHARE, STATE, WHOSE
from codeeraser_cli.hints import given, suggest
from codeeraser_cli.render.lines import by_reason, say, secret_name, show, warn, write
from codeeraser_cli.render.progress import terminal_progress

_WHICH = click.Argument(["number"], type=COUNT, required=False), STATE, WHOSE


def _checked(settings: Settings) -> Settings:
    if "model" in given():
        releases.require_known(settings)
    return settings


@declare(STATE, WHOSE, FORMAT, name="list")
def list_(settings: Settings) -> None:
    """List the releases. This is the default."""
    found = releases.list_releases(_checked(settings), only_named="model" in given())
    show(_list_text(found), found)


@declare(*_WHICH, FORMAT, name="show")
def show_(settings: Settings, number: int | None) -> None:
    """Show what a release covers. By default, the current one."""
    release = releases.show_release(_checked(settings), number)
    click.get_current_context().obj = replace(settings, details=True)
    show(_details_text(release), release)


@declare(*_WHICH)
def path(settings: Settings, number: int | None) -> None:
    """Print the folder to serve, after checking its files; or a release's own."""
    release, state = releases.show_release(_checked(settings), number), settings.state
    releases.require_same_weights(settings, release.number)
    write(release.adapter if number else str(releases.folder_to_serve(state, release.number)))
    if not (number or "model" in given()) and releases.has_several_models(state):
        warn(f"It is for {release.model.name}. Name another model with --model.")


@declare(*_WHICH, Flag("--out", NEW_FILE, "The HTML file.", required=True))
def report(settings: Settings, number: int | None, out: Path) -> None:
    """Write a release's report for an auditor, with the statuses of today."""
    number = write_current_report(_checked(settings), number, out, terminal_progress())
    say(f"Wrote the report of release {number} to {out}.")


@declare(click.Argument(["number"], type=COUNT), STATE, WHOSE, SHARE)
def promote(settings: Settings, number: int, share: bool) -> None:
    """Make a release current for its model."""
    _promote(_checked(settings), number, share=share)


@declare(STATE, WHOSE, SHARE)
def rollback(settings: Settings, share: bool) -> None:
    """Go back to the release that was current when this one was made."""
    _promote(settings, releases.rollback_target(_checked(settings)), share=share)


@declare(Flag("--keep", COUNT, "How many of each model's newest. By default, 5.", default=5), STATE)
def prune(settings: Settings, keep: int) -> None:
    """Delete old releases. The current ones always stay."""
    deleted = ", ".join(map(str, releases.prune(settings, keep)))
    say(f"Deleted releases: {deleted}." if deleted else "There is nothing to prune.")


command = with_subcommands(
    list_,
    [list_, show_, path, report, promote, rollback, prune],
    "List, show, promote, roll back and prune the adapters that `refresh` released.",
)


def share_verdicts(settings: Settings) -> None:
    if releases.share(settings):
        warn(f"The verdicts in {settings.verdicts} have changed. Commit that file.")


def _promote(settings: Settings, number: int, *, share: bool) -> None:
    release, lost = releases.promote(settings, number)
    model = f"{release.model.name} (weights {release.model.sha256[:12]})"
    say(f"Release {number} is current for {model}: {release.counts}. Have the server reload it.")
    if lost:
        say("It does not cover these secrets, which the former one did:")
        say(*(f"  {secret_name(secret)}" for secret in lost))
    # Left as it was, the file would go on saying "erased" of what this release does not cover.
    if share or settings.verdicts.exists():
        share_verdicts(replace(settings, model=release.model.name))


def _list_text(found: ReleaseList) -> Iterator[str]:
    for one in found.releases:
        yield f"{'*' if one.current else ' '} {one.number:>4}  " + (
            one.damaged
            if isinstance(one, DamagedRelease)
            else f"{one.created}  {one.model.name} ({one.model.sha256[:12]})  {one.counts}"
        )
    if not found.releases:
        yield suggest("There are no releases yet. To make one", "refresh")


def _details_text(release: ReleaseDetails) -> Iterator[str]:
    model, after = release.model, f", after release {release.parent}" if release.parent else ""
    yield f"Release {release.number}{' (current)' if release.current else ''}: {release.counts}"
    yield f"Made:    {release.created}{after}"
    yield f"Base:    {model.name} (weights {model.sha256[:12]}, quantize {model.quantize})"
    yield f"Gate:    {release.gate}"
    yield f"Adapter: {release.adapter}"
    yield f"Report:  {release.report}"
    yield from by_reason(release.secrets)
    if unnamed := release.erased + release.unverifiable + release.left - len(release.secrets):
        yield f"Another {unnamed:,} had not been probed. The report lists them."
    yield from ADVICE["adapter"]
