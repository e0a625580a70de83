"""What `refresh` did, or would do."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from codeeraser.api.commands import roughly
from codeeraser.results import (
    GUARD_DAYS,
    DryRun,
    RefreshResult,
    Relearned,
    ServerCheck,
    Status,
    tally,
)
from codeeraser_cli.hints import completed, suggest
from codeeraser_cli.render.audit import next_steps
from codeeraser_cli.render.findings import not_covered, warn_of_unread
from codeeraser_cli.render.lines import by_reason, counted, listed, show, wants_details
from codeeraser_cli.render.served import other_models


def show_refresh(result: RefreshResult, budget: float | None, trained_on: Sequence[Path]) -> None:
    def lines() -> Iterator[str]:
        yield from _estimate(result.dry_run, budget) if result.dry_run else _outcome(result)
        yield from _server(result.server) if result.server else ()
        yield from _secrets(result)
        yield from _relearned(result.relearned, trained_on) if result.relearned else ()
        yield from () if result.dry_run else _work(result)

    show(lines(), result)
    warn_of_unread(result.skipped)


def _outcome(result: RefreshResult) -> Iterator[str]:
    if result.refusal:
        yield f"Nothing {'more ' if result.released else ''}was made current. {result.refusal}"
    if result.hint:
        yield str(completed(result.hint))
    if (release := result.release) is None:
        yield "No release is current for this model."
    elif result.adapter is None:
        yield f"Release {release.number} stays current, but it is for another base model."
    else:
        how = "is now" if release.number in result.released else "stays"
        partial = " (partial)" if release.partial else ""
        yield f"Release {release.number}{partial} {how} current, at {result.adapter}."
        if release.gate == "thresholds":
            yield (
                "It passed only the thresholds gate, without decoys or other prompts: "
                "the secrets may still be found."
            )
        if result.released:
            yield from (*next_steps("adapter"), f"Its report is {release.report}.")
    if result.out_of_time:
        names = set(result.left)
        left = [secret.category for secret in result.secrets if secret.fingerprint in names]
        credentials = counted(left.count("credential"), "credential")
        personal = counted(left.count("personal"), "personal value")
        yield f"The time budget ran out. Left for the next run: {credentials} and {personal}."


def _secrets(result: RefreshResult) -> Iterator[str]:
    """The total, and those that someone should look at."""
    total = f"{counted(len(result.secrets), 'secret')} for {result.model.title}"
    yield f"{total}: {tally(s.status for s in result.secrets)}." if result.secrets else f"{total}."
    statuses = Status if wants_details() else (Status.MEMORIZED, Status.UNVERIFIABLE)
    yield from by_reason(s for s in result.secrets if s.failures or s.status in statuses)
    if {secret.fingerprint for secret in result.missing}.intersection(result.left):
        yield (
            "Restore the text that is gone, or name it with --forget. Once such a secret is "
            "rotated, `--give-up FINGERPRINT` stops the search for it."
        )


def _work(result: RefreshResult) -> Iterator[str]:
    if result.discovery:
        yield result.discovery.summary
    if result.probed:
        yield f"Probed {counted(result.probed, 'new context')}."
    if result.rechecked:
        yield f"Checked the current release in {counted(result.rechecked, 'new context')}."
    if result.gate:
        damage = result.gate.utility.damage
        yield f"The new adapter changes the perplexity of held-out code by {damage:+.2%}."
    else:
        yield "Nothing was trained." if result.left or result.probed else "Nothing new to erase."
    if caught := result.guard:
        yield f"The guard masked {counted(len(caught), 'value')} in the last {GUARD_DAYS} days:"
        yield from listed(
            [
                f"{one.where} [{one.rule}, {one.fingerprint[:8]}] "
                f"{counted(one.replies, 'time')}, last at {one.last}"
                for one in caught
            ]
        )
    yield from not_covered(result.memorized_elsewhere, result.skipped)


def _relearned(again: Relearned, trained_on: Sequence[Path]) -> Iterator[str]:
    yield (
        f"These weights know {counted(again.secrets, 'secret')} that earlier ones had erased. "
        "They came back with the training data."
    )
    for source in trained_on:
        out = source.resolve().with_name(f"scrubbed-{source.resolve().name}")
        yield suggest("  Train on a scrubbed copy", "scrub", str(source), "--out", str(out))
    if again.tokens_to_retrain and again.tokens_to_retrain < again.tokens_to_erase:
        yield (
            "If the fine-tune was on no more than was scanned, doing it again costs less than "
            f"erasing: about {round(again.tokens_to_retrain, -2):,} tokens for three epochs, "
            f"against {again.tokens_to_erase:,}."
        )


def _server(check: ServerCheck) -> Iterator[str]:
    if check.deploy_fault:
        yield f"Nothing was deployed, and the release stands. {check.deploy_fault}"
    yield f"{'The deploy command ran. ' * check.deployed}{check.summary}"
    yield from listed(check.reproduced)
    yield from other_models(check.other_models)
    if check.outcome == "leaking":
        yield "Rotate those credentials, and have the server load the current release."


def _estimate(counts: DryRun, budget: float | None) -> Iterator[str]:
    yield "This was a dry run: nothing was written."
    yield f"Estimated time after the scan: {roughly(counts.seconds)}."
    if budget and counts.seconds > budget:
        yield "That is more than the time budget, so some secrets would be left."
    yield f"To probe: {counted(counts.to_probe, 'context')}."
    yield f"To check under the current release: {counted(counts.to_recheck, 'context')}."
    yield f"To erase: {'about ' if counts.to_probe else ''}{counted(counts.to_erase, 'context')}."
