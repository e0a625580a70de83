"""`codeeraser scan`"""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import click

from codeeraser.config import CHOICES, Settings, load_settings
from codeeraser.pipeline.reporting import STANDARD_INPUT, Report, report_on, report_on_stream
from codeeraser.pipeline.scanning import Scope
from codeeraser.printable import printable
from codeeraser.scan.entries import shown_path
from codeeraser.verdict import Status
from codeeraser_cli.render.findings import counted, failures, report_text
from codeeraser_cli.render.json_output import report_json
from codeeraser_cli.render.lines import write
from codeeraser_cli.render.progress import terminal_progress
from codeeraser_cli.render.sarif import report_sarif


@click.command("scan")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--staged", is_flag=True, help="Scan what the next commit adds, from git's index.")
@click.option("--history", is_flag=True, help="Also scan every earlier version in git.")
@click.option("--personal", is_flag=True, help="Also list emails and public IP addresses.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Skip paths, as in .gitignore.")
@click.option("--format", "form", type=click.Choice(["text", "json", "sarif"]), default="text")
@click.option("--list-skipped", is_flag=True, help="Name each skipped file, with the reason.")
@click.option("--fail-on", type=click.Choice(CHOICES["fail_on"]), help="What makes it exit with 1.")
@click.option("--update-baseline", is_flag=True, help="Allow the findings that are there now.")
@click.option("--not-a-secret", metavar="FILE:LINE[:COLUMN]", help="Never report that finding.")
@click.option("--model", metavar="NAME", help="Whose verdicts to show; else the last one probed.")
@click.option("--state", metavar="DIR", help="The folder that holds the ledger.")
@click.option("--jobs", type=click.IntRange(0), metavar="N", help="Processes; 0 is one a core.")
def command(
    paths: tuple[str, ...],
    staged: bool,
    history: bool,
    personal: bool,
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
    if from_input and (len(paths) > 1 or staged or history or update_baseline):
        raise click.UsageError("Standard input is scanned alone: no other path, git or baseline.")
    if from_input and not sys.stdin:
        raise click.UsageError("Standard input is closed. Pipe the text in, or name a file.")
    if not_a_secret is not None and (paths or staged or history or update_baseline):
        raise click.UsageError("--not-a-secret names its own file, and scans nothing else.")
    settings = load_settings(None, personal=personal or None, **flags)
    settings = replace(settings, exclude=settings.exclude + exclude)
    scope = Scope.STAGED if staged else Scope.HISTORY if history else Scope.FILES
    places = [Path(path) for path in paths]

    if not_a_secret is not None:
        return _mark(not_a_secret, settings)
    if update_baseline:
        return write_baseline(places, settings, scope)
    if from_input:
        report = report_on_stream(sys.stdin.buffer, settings)
    else:
        report = report_on(places, settings, scope, terminal_progress())
    if form == "text":
        write("\n".join(report_text(report, list_skipped=list_skipped)))
    else:
        write(json.dumps((report_json if form == "json" else report_sarif)(report), indent=1))
    for line in failures(report.skipped):
        click.echo(line, err=True)
    if report.notice:
        click.echo(f"warning: {printable(report.notice)}", err=True)
    return _exit_code(report, settings)


def write_baseline(paths: list[Path], settings: Settings, scope: Scope) -> int:
    from codeeraser.pipeline.baselining import update_baseline

    update = update_baseline(paths, settings, scope, terminal_progress())
    click.echo(
        f"{printable(shown_path(settings.baseline))} allows {counted(update.allowed, 'secret')}: "
        f"{update.added:,} added, {update.removed:,} removed. Commit it."
    )
    if update.allowed:
        click.echo("Allowed secrets still need rotating, and are still probed and erased.")
    for line in failures(update.failed):
        click.echo(line, err=True)
    return 2 if update.failed else 0


def _mark(place: str, settings: Settings) -> int:
    from codeeraser.pipeline.baselining import finding_at, mark_not_secret

    if not (match := re.fullmatch(r"(?s)(.+?):(\d{1,9})(?::(\d{1,9}))?:?", place)):
        raise click.UsageError("--not-a-secret takes FILE:LINE or FILE:LINE:COLUMN.")
    column = int(match[3]) if match[3] else None
    mark_not_secret(finding_at(Path(match[1]), int(match[2]), column, settings), settings)
    click.echo(f"Marked as not a secret in {printable(shown_path(settings.baseline))}. Commit it.")
    return 0


def _exit_code(report: Report, settings: Settings) -> int:
    if any(settings.fail_on == "any" or item.status is Status.MEMORIZED for item in report.listed):
        return 1
    if report.notice and any(item.status is Status.UNPROBED for item in report.listed):
        click.echo(
            "error: Without the shared verdicts, `fail-on = memorized` cannot tell whether these "
            "findings pass. Mend the above, or remove or allow the findings.",
            err=True,
        )
        return 2
    return 2 if any(item.failed for item in report.skipped) else 0
