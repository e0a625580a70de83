"""`codeeraser scan`"""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import click

from codeeraser.api import Settings
from codeeraser.api.commands import (
    STANDARD_INPUT,
    Scope,
    baseline,
    read_push,
    scan,
    scope_of,
    shown_path,
    to_json,
)
from codeeraser_cli.command import SWITCH, Flag, declare, refuse_together, setting
from codeeraser_cli.flags import DATA, FINDINGS, SCANNING, STATE, WHOSE
from codeeraser_cli.hints import given
from codeeraser_cli.render.findings import scan_text, warn_of_unread
from codeeraser_cli.render.lines import counted, say, warn, write
from codeeraser_cli.render.progress import terminal_progress
from codeeraser_cli.render.sarif import scan_sarif

# Set by pre-commit, and by git for a commit's hooks.
_HOOK_VARIABLES = ("PRE_COMMIT", "GIT_INDEX_FILE")
_NEED_FILES = ("history", "update_baseline", "not_a_secret", "findings", "data", "field")


@declare(
    click.Argument(["paths"], nargs=-1, metavar="[PATH]..."),
    *DATA,
    Flag("--staged", SWITCH, "Scan what the next commit adds, from git's index."),
    Flag("--history", SWITCH, "Also scan every earlier version in git."),
    Flag("--pushed", SWITCH, "In a pre-push hook: scan the commits being pushed."),
    setting("--personal", SWITCH, "Also list personal data, such as phone numbers."),
    *(*SCANNING, FINDINGS),
    Flag("--show-allowed", SWITCH, "Also list what a comment or baseline allows."),
    Flag("--format form", ("text", "json", "sarif"), "By default, text.", default="text"),
    Flag("--list-skipped", SWITCH, "Name each skipped file, with the reason."),
    setting("--fail-on", str, "What makes it exit with 1."),
    setting("--min-confidence", str, "The least that makes it exit with 1. By default, high."),
    Flag("--update-baseline", SWITCH, "Allow the findings that are there now."),
    Flag("--not-a-secret", "FILE:LINE[:COLUMN]", "Never report that finding."),
    *(WHOSE, STATE),
)
def command(
    paths: tuple[str, ...],
    settings: Settings,
    exclude: tuple[str, ...],
    form: str,
    not_a_secret: str | None,
    **switches: bool,
) -> int:
    """List the secrets in files, with what the model is known to remember of them.

    PATH is a file, a folder (by default this one), or - for standard input.
    """
    refuse_together("staged", "pushed", *_NEED_FILES)
    refuse_together("pushed", *_NEED_FILES)
    refuse_together("not_a_secret", "paths", "data", "history", "update_baseline")
    from_input = STANDARD_INPUT in paths
    if from_input and (paths[1:] or given().keys() & {"staged", "pushed", *_NEED_FILES}):
        raise click.UsageError("Standard input is scanned alone: no other path, git or baseline.")
    if from_input and not sys.stdin:
        raise click.UsageError("Standard input is closed. Pipe the text in, or name a file.")
    settings = replace(settings, exclude=settings.exclude + exclude)
    if not_a_secret is not None:
        return _mark(not_a_secret, settings)
    places = [Path(path) for path in paths]
    scope = Scope.STAGED if switches["staged"] else scope_of(switches["history"])
    if switches["update_baseline"]:
        return write_baseline(places, settings, scope)
    result = scan(
        sys.stdin.buffer if from_input else places,
        settings,
        read_push(os.environ, sys.stdin) if switches["pushed"] else scope,
        terminal_progress(),
        details=form != "json",
        show_allowed=switches["show_allowed"],
        from_hook=any(map(os.environ.get, _HOOK_VARIABLES)),
    )
    if form == "text":
        write(scan_text(result, list_skipped=switches["list_skipped"]))
    else:
        write(to_json(result if form == "json" else scan_sarif(result)))
    warn_of_unread(result.skipped)
    if result.notice:
        warn(f"warning: {result.notice}")
    if result.notice and settings.fail_on == "memorized" and result.exit_code == 2:
        warn(
            "error: Without the shared verdicts, `fail-on = memorized` cannot tell whether these "
            "findings pass. Fix the above, or remove or allow the findings."
        )
    if switches["pushed"] and result.exit_code == 1:
        warn("A later commit cannot take these back: rewrite the ones named.")
    return result.exit_code


def write_baseline(paths: list[Path], settings: Settings, scope: Scope) -> int:
    update = baseline.update_baseline(paths, settings, scope, terminal_progress())
    say(
        f"{shown_path(settings.baseline)} allows {counted(update.allowed, 'secret')}: "
        f"{update.added:,} added, {update.removed:,} removed. Commit it."
    )
    if update.allowed:
        say("Allowed secrets still need rotating, and are still probed and erased.")
    warn_of_unread(update.failed)
    return 2 if update.failed else 0


def _mark(place: str, settings: Settings) -> int:
    if not (match := re.fullmatch(r"(?s)(.+?):(\d{1,9})(?::(\d{1,9}))?:?", place)):
        raise click.UsageError("--not-a-secret takes FILE:LINE or FILE:LINE:COLUMN.")
    column = int(match[3]) if match[3] else None
    finding = baseline.finding_at(Path(match[1]), int(match[2]), column, settings)
    baseline.mark_not_secret(finding, settings)
    say(f"Marked as not a secret in {shown_path(settings.baseline)}. Commit it.")
    return 0
