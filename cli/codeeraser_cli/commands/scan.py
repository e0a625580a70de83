"""`codeeraser scan`"""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import click

from codeeraser import api
from codeeraser.api.commands import (
    STANDARD_INPUT,
    Scope,
    baseline,
    choices,
    printable,
    read_push,
    scan,
    shown_path,
    to_json,
)
from codeeraser_cli.data_options import data_options
from codeeraser_cli.names_options import names_options
from codeeraser_cli.render.findings import scan_text, warn_of_unread
from codeeraser_cli.render.lines import counted, shown, write
from codeeraser_cli.render.progress import terminal_progress
from codeeraser_cli.render.sarif import scan_sarif

# Set by pre-commit, and by git for a commit's hooks.
_HOOK_VARIABLES = ("PRE_COMMIT", "GIT_INDEX_FILE")


@click.command("scan")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@data_options()
@click.option("--staged", is_flag=True, help="Scan what the next commit adds, from git's index.")
@click.option("--history", is_flag=True, help="Also scan every earlier version in git.")
@click.option("--pushed", is_flag=True, help="In a pre-push hook: scan the commits being pushed.")
@click.option("--personal", is_flag=True, help="Also list personal data, such as phone numbers.")
@names_options
@click.option("--findings", metavar="FILE", help="Also take another scanner's findings.")
@click.option("--show-allowed", is_flag=True, help="Also list what a comment or baseline allows.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Skip paths, as in .gitignore.")
@click.option("--format", "form", type=click.Choice(["text", "json", "sarif"]), default="text")
@click.option("--list-skipped", is_flag=True, help="Name each skipped file, with the reason.")
@click.option("--fail-on", type=click.Choice(choices("fail_on")), help="What makes it exit with 1.")
@click.option(
    "--min-confidence",
    type=click.Choice(choices("min_confidence")),
    help="The least that makes it exit with 1. By default, high.",
)
@click.option("--update-baseline", is_flag=True, help="Allow the findings that are there now.")
@click.option("--not-a-secret", metavar="FILE:LINE[:COLUMN]", help="Never report that finding.")
@click.option("--model", metavar="NAME", help="Whose verdicts to show; else the last one probed.")
@click.option("--state", metavar="DIR", help="The folder that holds the ledger.")
@click.option("--jobs", type=click.IntRange(0), metavar="N", help="Processes; 0 is one a core.")
def command(
    paths: tuple[str, ...],
    staged: bool,
    history: bool,
    pushed: bool,
    personal: bool,
    show_allowed: bool,
    exclude: tuple[str, ...],
    form: str,
    list_skipped: bool,
    update_baseline: bool,
    not_a_secret: str | None,
    **flags: object,
) -> int:
    """List the secrets in files, with what the model is known to remember of them.

    PATH is a file, a folder (by default this one), or - for standard input.
    """
    from_input = STANDARD_INPUT in paths
    if staged and (history or update_baseline):
        raise click.UsageError("--staged does not go with --history or --update-baseline.")
    if pushed and (staged or history or update_baseline or not_a_secret is not None):
        raise click.UsageError("--pushed scans only the pushed commits, and changes no baseline.")
    if flags["findings"] is not None and (staged or pushed or from_input):
        raise click.UsageError("--findings does not go with --staged, --pushed or standard input.")
    if from_input and (len(paths) > 1 or staged or history or pushed or update_baseline):
        raise click.UsageError("Standard input is scanned alone: no other path, git or baseline.")
    if (flags["data"] or flags["field"]) and (staged or pushed or from_input):
        raise click.UsageError("A data set is read from its files: no git, no standard input.")
    if from_input and not sys.stdin:
        raise click.UsageError("Standard input is closed. Pipe the text in, or name a file.")
    if not_a_secret is not None and (paths or staged or history or update_baseline):
        raise click.UsageError("--not-a-secret names its own file, and scans nothing else.")
    settings = api.load_settings(None, personal=personal or None, **flags)
    settings = replace(settings, exclude=settings.exclude + exclude)
    if not_a_secret is not None:
        return _mark(not_a_secret, settings)
    places = [Path(path) for path in paths]
    scope = Scope.STAGED if staged else Scope.HISTORY if history else Scope.FILES
    if update_baseline:
        return write_baseline(places, settings, scope)
    result = scan(
        sys.stdin.buffer if from_input else places,
        settings,
        read_push(os.environ, sys.stdin) if pushed else scope,
        terminal_progress(),
        details=form != "json",
        show_allowed=show_allowed,
        from_hook=any(map(os.environ.get, _HOOK_VARIABLES)),
    )
    if form == "text":
        write("\n".join(scan_text(result, list_skipped=list_skipped)))
    else:
        write(to_json(result if form == "json" else scan_sarif(result)))
    warn_of_unread(result.skipped)
    if result.notice:
        click.echo(f"warning: {shown(result.notice)}", err=True)
    if result.notice and settings.fail_on == "memorized" and result.exit_code == 2:
        click.echo(
            "error: Without the shared verdicts, `fail-on = memorized` cannot tell whether these "
            "findings pass. Mend the above, or remove or allow the findings.",
            err=True,
        )
    if pushed and result.exit_code == 1:
        click.echo("A later commit cannot take these back: rewrite the ones named.", err=True)
    return result.exit_code


def write_baseline(paths: list[Path], settings: api.Settings, scope: Scope) -> int:
    update = baseline.update_baseline(paths, settings, scope, terminal_progress())
    click.echo(
        f"{printable(shown_path(settings.baseline))} allows {counted(update.allowed, 'secret')}: "
        f"{update.added:,} added, {update.removed:,} removed. Commit it."
    )
    if update.allowed:
        click.echo("Allowed secrets still need rotating, and are still probed and erased.")
    warn_of_unread(update.failed)
    return 2 if update.failed else 0


def _mark(place: str, settings: api.Settings) -> int:
    if not (match := re.fullmatch(r"(?s)(.+?):(\d{1,9})(?::(\d{1,9}))?:?", place)):
        raise click.UsageError("--not-a-secret takes FILE:LINE or FILE:LINE:COLUMN.")
    column = int(match[3]) if match[3] else None
    baseline.mark_not_secret(
        baseline.finding_at(Path(match[1]), int(match[2]), column, settings), settings
    )
    click.echo(f"Marked as not a secret in {printable(shown_path(settings.baseline))}. Commit it.")
    return 0
