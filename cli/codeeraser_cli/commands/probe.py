"""`codeeraser probe`"""

import math
from collections.abc import Iterator
from typing import Any

import click

from codeeraser import api
from codeeraser.api.commands import probe_canaries
from codeeraser.results import CanaryResult
from codeeraser_cli.command import SWITCH, Flag, declare, refuse_together
from codeeraser_cli.endpoint import ENDPOINT, ask_server
from codeeraser_cli.flags import DISCOVER, FOLDER, MODEL, SECRETS, duration
from codeeraser_cli.render.audit import show_audit
from codeeraser_cli.render.lines import show
from codeeraser_cli.render.progress import terminal_progress


@declare(
    *SECRETS,
    *MODEL,
    Flag("--adapter", FOLDER, "Probe the model with this LoRA adapter on."),
    Flag("--canaries", SWITCH, "Probe the fakes that `scrub` planted in PATH instead."),
    DISCOVER,
    Flag("--time-budget", duration, "For --discover, such as 45m or 2h."),
    *ENDPOINT,
)
def command(canaries: bool, server: dict[str, Any], **asked: Any) -> int:
    """Show which of the secrets the model has memorized."""
    refuse_together(
        "canaries", "adapter", "history", "endpoint", "trained_at", "findings", "forget", "discover"
    )
    if asked["time_budget"] and not asked["discover"]:
        raise click.UsageError("--time-budget needs --discover.")
    if server:
        server |= {"discover": asked["time_budget"] or math.inf} if asked["discover"] else {}
        return ask_server(asked["paths"], asked["settings"], asked["history"], server, whole=False)
    if canaries:
        found = probe_canaries(asked["paths"], asked["settings"], terminal_progress())
        show(_canary_text(found), found)
        return 0
    show_audit(result := api.probe(**asked, progress=terminal_progress()))
    return result.exit_code


def _canary_text(result: CanaryResult) -> Iterator[str]:
    aside, found = result.kept_aside, sum(level.memorized for level in result.planted)
    yield (
        f"True alarms: {found:,} of the {aside.canaries:,} planted canaries "
        f"({result.true_alarms:.0%}) are memorized in {result.model.title}."
    )
    yield (
        f"False alarms: {aside.memorized:,} of the {aside.canaries:,} kept aside "
        f"({result.false_alarms:.0%})."
    )
    row = "{:>10}{:>10}{:>11}{:>7}{:>14}".format
    yield from ("", row("Copies", "Canaries", "Memorized", "Typed", "Inconclusive"))
    for level in (*result.planted, aside):
        name = "kept aside" if level is aside else level.copies
        yield row(name, level.canaries, level.memorized, level.typed, level.inconclusive)
    yield from ("", "A real secret of their kinds, at as many copies, is about as likely found.")
    if not result.reference:
        yield "With --reference and the model before the fine-tune, the test is sharper."
