"""What `refresh` did, or would do."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from codeeraser.ledger.shelf import CURRENT_LINK
from codeeraser.pipeline.advice import tally
from codeeraser.pipeline.nightly.records import Forecast, Log, Refreshed
from codeeraser.pipeline.nightly.survey import Survey
from codeeraser.printable import printable
from codeeraser.release.manifest import ADVICE
from codeeraser.scan.records import Category, Skipped
from codeeraser.verdict import Status
from codeeraser_cli.render.findings import counted
from codeeraser_cli.render.json_output import finding_json, skipped_json
from codeeraser_cli.render.lines import show
from codeeraser_cli.render.releases import release_json, report_of, secret_line, secret_name

_MOST_LINES = 50


def show_night(night: Refreshed, state: Path, form: str) -> None:
    survey, log = night.survey, night.log
    data = None
    if form == "json":
        data = _survey_json(survey, night.skipped, log) | {
            "adapter": str(state / CURRENT_LINK) if survey.parent else None,
            "gate": log.gate,
            "probed": log.probed,
            "rechecked": log.rechecked,
            "trained": log.trained,
            "released": log.released,
            "refusal": log.refusal,
            "out_of_time": log.out_of_time,
        }
    show(_night_text(night, state), data)
    _warn(night.skipped)


def show_forecast(forecast: Forecast, budget: float | None, form: str) -> None:
    data = None
    if form == "json":
        counts = {name: getattr(forecast, name) for name in ("to_probe", "to_recheck", "to_erase")}
        data = _survey_json(forecast.survey, forecast.skipped, Log())
        data["dry_run"] = counts | {"seconds": round(forecast.seconds)}
    show(_forecast_text(forecast, budget), data)
    _warn(forecast.skipped)


def _warn(skipped: Sequence[Skipped]) -> None:
    for item in skipped:
        if item.failed:
            click.echo(f"The scan is incomplete: {printable(item.path)}: {item.reason}.", err=True)


def _night_text(night: Refreshed, state: Path) -> Iterator[str]:
    survey, log = night.survey, night.log
    yield _summary(survey)
    yield from _attention(survey, log)
    if log.probed:
        yield f"Probed {counted(log.probed, 'new context')}."
    if log.rechecked:
        yield f"Checked the current release in {counted(log.rechecked, 'new context')}."
    if log.gate:
        utility = log.gate["utility"]
        damage = utility["perplexity_after"] / utility["perplexity_before"] - 1
        yield f"Tonight's adapter changes the perplexity of held-out code by {damage:+.2%}."
    else:
        yield "Nothing was trained." if survey.left or log.probed else "Nothing new to erase."
    if log.out_of_time:
        yield f"The time budget ran out. Left for the next run: {_left(survey)}."
    if log.refusal:
        yield f"Nothing {'more ' if log.released else ''}was made current. {log.refusal}"
    yield from _current(survey, log, state)
    if night.skipped:
        yield f"Skipped {counted(len(night.skipped), 'path')}; --format json lists them."


def _current(survey: Survey, log: Log, state: Path) -> Iterator[str]:
    release = survey.ledger.release
    if release is None:
        yield "No release is current."
    elif survey.parent is None:
        yield f"Release {release.number} stays current, but it is for another base model."
    else:
        how = "is now" if release.number in log.released else "stays"
        partial = " (partial)" if release.partial else ""
        yield f"Release {release.number}{partial} {how} current, at {state / CURRENT_LINK}."
        if release.erasure.gate == "thresholds":
            yield (
                "It passed only the thresholds gate, without decoys or the thorough checks: "
                "the secrets may still be found."
            )
        if log.released:
            yield f"Its report is {report_of(release)}."
            yield from (f"  {line}" for line in ADVICE)


def _attention(survey: Survey, log: Log) -> Iterator[str]:
    """The secrets that someone should look at, those that failed the gate first."""
    statuses = Status.MEMORIZED, Status.UNVERIFIABLE
    failed = [known for known in survey.known if known.fingerprint in log.failures]
    rest = [
        known
        for known in survey.known
        if known.verdict.status in statuses and known.fingerprint not in log.failures
    ]
    for known in failed:
        yield f"{secret_name(known)} failed the gate: {log.failures[known.fingerprint][0]}"
    yield from map(secret_line, rest[:_MOST_LINES])
    if len(rest) > _MOST_LINES:
        yield f"  and {len(rest) - _MOST_LINES:,} more; --format json lists them"
    if any(known.fingerprint in survey.missing for known in survey.left):
        yield (
            "Restore the text that is gone, or name it with --forget. Once such a secret is "
            "rotated, `--give-up FINGERPRINT` stops the search for it."
        )


def _summary(survey: Survey) -> str:
    parts = tally(known.verdict.status for known in survey.known)
    total = f"{counted(len(survey.known), 'secret')} for {survey.subject.name}"
    return f"{total}: {parts}." if parts else f"{total}."


def _left(survey: Survey) -> str:
    credentials = sum(known.label.category == Category.CREDENTIAL for known in survey.left)
    personal = len(survey.left) - credentials
    return f"{counted(credentials, 'credential')} and {counted(personal, 'personal value')}"


def _forecast_text(forecast: Forecast, budget: float | None) -> Iterator[str]:
    yield _summary(forecast.survey)
    yield from _attention(forecast.survey, Log())
    yield f"To probe: {counted(forecast.to_probe, 'context')}."
    yield f"To check under the current release: {counted(forecast.to_recheck, 'context')}."
    about = "about " if forecast.to_probe else ""
    yield f"To erase: {about}{counted(forecast.to_erase, 'context')}."
    yield f"Estimated time after the scan: {_roughly(forecast.seconds)}."
    if budget and forecast.seconds > budget:
        yield "That is more than the time budget, so some secrets would be left."
    yield "This was a dry run: nothing was written."


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return counted(round(seconds), "second")
    return f"{round(seconds / 60)} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def _survey_json(survey: Survey, skipped: Sequence[Skipped], log: Log) -> dict[str, Any]:
    findings = [
        finding_json(finding, s.fingerprint, survey.verdict(s.fingerprint))
        | {"failures": log.failures.get(s.fingerprint, [])}
        for s in survey.secrets
        for finding in s.findings
    ]
    release = survey.ledger.release
    return {
        "findings": sorted(findings, key=lambda f: (f["path"], *f["start"].values())),
        "missing": [k.to_json() for k in survey.known if k.fingerprint in survey.missing],
        "left": [known.fingerprint for known in survey.left],
        "skipped": [skipped_json(item) for item in skipped],
        "model": survey.subject.to_json(),
        "thresholds": survey.thresholds.to_json(),
        "release": release_json(release, release.number) if release else None,
    }
