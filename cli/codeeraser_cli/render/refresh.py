"""What `refresh` did, or would do."""

from collections.abc import Iterator

from codeeraser.api.commands import ADVICE
from codeeraser.results import GUARD_DAYS, DryRun, RefreshResult, Status, tally
from codeeraser_cli.render.findings import not_covered, warn_of_unread
from codeeraser_cli.render.lines import counted, show
from codeeraser_cli.render.releases import secret_line, secret_name

_MOST_LINES = 50


def show_refresh(result: RefreshResult, budget: float | None, form: str) -> None:
    rest = _estimate(result.dry_run, budget) if result.dry_run else _work(result)
    show(result, form, [*_secrets(result), *rest])
    warn_of_unread(result.skipped)


def _secrets(result: RefreshResult) -> Iterator[str]:
    """The total, and those that someone should look at."""
    total = f"{counted(len(result.secrets), 'secret')} for {result.model.name}"
    yield f"{total}: {tally(s.status for s in result.secrets)}." if result.secrets else f"{total}."
    yield from (
        f"{secret_name(s)} failed the gate: {s.failures[0]}" for s in result.secrets if s.failures
    )
    statuses = Status.MEMORIZED, Status.UNVERIFIABLE
    rest = [s for s in result.secrets if s.status in statuses and not s.failures]
    yield from map(secret_line, rest[:_MOST_LINES])
    yield from _more(len(rest))
    if {secret.fingerprint for secret in result.missing}.intersection(result.left):
        yield (
            "Restore the text that is gone, or name it with --forget. Once such a secret is "
            "rotated, `--give-up FINGERPRINT` stops the search for it."
        )


def _more(count: int) -> Iterator[str]:
    if count > _MOST_LINES:
        yield f"  and {count - _MOST_LINES:,} more; --format json lists them"


def _work(result: RefreshResult) -> Iterator[str]:
    if result.probed:
        yield f"Probed {counted(result.probed, 'new context')}."
    if result.rechecked:
        yield f"Checked the current release in {counted(result.rechecked, 'new context')}."
    if result.gate:
        damage = result.gate.utility.damage
        yield f"The new adapter changes the perplexity of held-out code by {damage:+.2%}."
    else:
        yield "Nothing was trained." if result.left or result.probed else "Nothing new to erase."
    if result.out_of_time:
        names = set(result.left)
        left = [secret.category for secret in result.secrets if secret.fingerprint in names]
        credentials = counted(left.count("credential"), "credential")
        personal = counted(left.count("personal"), "personal value")
        yield f"The time budget ran out. Left for the next run: {credentials} and {personal}."
    if result.refusal:
        yield f"Nothing {'more ' if result.released else ''}was made current. {result.refusal}"
    yield from _current(result)
    if caught := result.guard:
        yield f"The guard masked {counted(len(caught), 'value')} in the last {GUARD_DAYS} days:"
    for one in caught[:_MOST_LINES]:
        times = counted(one.replies, "time")
        yield f"  {one.where} [{one.rule}, {one.fingerprint[:8]}] {times}, last at {one.last}"
    yield from _more(len(caught))
    yield from not_covered(result.memorized_elsewhere, result.skipped)


def _current(result: RefreshResult) -> Iterator[str]:
    if (release := result.release) is None:
        yield "No release is current for this model."
        return
    if result.adapter is None:
        yield f"Release {release.number} stays current, but it is for another base model."
        return
    how = "is now" if release.number in result.released else "stays"
    partial = " (partial)" if release.partial else ""
    yield f"Release {release.number}{partial} {how} current, at {result.adapter}."
    if release.gate == "thresholds":
        yield (
            "It passed only the thresholds gate, without decoys or other prompts: "
            "the secrets may still be found."
        )
    if result.released:
        yield f"Its report is {release.report}."
        yield from (f"  {line}" for line in ADVICE["adapter"])


def _estimate(counts: DryRun, budget: float | None) -> Iterator[str]:
    yield f"To probe: {counted(counts.to_probe, 'context')}."
    yield f"To check under the current release: {counted(counts.to_recheck, 'context')}."
    yield f"To erase: {'about ' if counts.to_probe else ''}{counted(counts.to_erase, 'context')}."
    yield f"Estimated time after the scan: {_roughly(counts.seconds)}."
    if budget and counts.seconds > budget:
        yield "That is more than the time budget, so some secrets would be left."
    yield "This was a dry run: nothing was written."


def _roughly(seconds: int) -> str:
    if seconds < 90:
        return counted(seconds, "second")
    return f"{round(seconds / 60)} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
