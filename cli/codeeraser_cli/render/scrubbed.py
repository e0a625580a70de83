"""The results of `scrub` and of `probe --canaries`."""

from collections import Counter
from collections.abc import Iterator

from codeeraser.results import CanaryLevel, CanaryResult, ScrubResult
from codeeraser_cli.render.lines import counted


def scrub_text(result: ScrubResult) -> Iterator[str]:
    rows = f"{counted(result.rows, 'row')} in " if result.rows else ""
    replaced = counted(sum(result.replaced.values()), "replacement")
    yield f"Wrote {rows}{counted(result.files, 'file')} to {result.out}, with {replaced}."
    yield from (f"{count:>9,}  {rule}" for rule, count in result.replaced.items())
    if result.copies:
        yield f"Of those, copies of a value that was found in another place: {result.copies:,}."
    if result.canaries:
        yield (
            f"Canaries planted: {result.canaries:,}. After training, run with the same key: "
            f"codeeraser probe --canaries {result.out}"
        )
    if result.skipped:
        reasons = Counter(item.reason for item in result.skipped).most_common()
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons)
        yield f"Left out of the copy: {counts}. `--format json` names them."
    for place in result.unparsed:
        yield f"warning: {place} no longer parses."


def canary_text(result: CanaryResult) -> Iterator[str]:
    yield "    Copies  Canaries  Memorized  Typed  Inconclusive"
    yield from (_level(str(level.copies), level) for level in result.planted)
    yield _level("kept aside", aside := result.kept_aside)
    found = sum(level.memorized for level in result.planted)
    yield ""
    yield (
        f"True alarms: {found:,} of the {aside.canaries:,} planted canaries "
        f"({result.true_alarms:.0%}) are memorized in {result.model.name}."
    )
    yield (
        f"False alarms: {aside.memorized:,} of the {aside.canaries:,} kept aside "
        f"({result.false_alarms:.0%})."
    )
    yield "A real secret of their kinds, at as many copies, is about as likely to be found."
    if not result.reference:
        yield "With --reference and the model before the fine-tune, the test is sharper."


def _level(name: str, level: CanaryLevel) -> str:
    return (
        f"{name:>10}{level.canaries:>10,}{level.memorized:>11,}{level.typed:>7,}"
        f"{level.inconclusive:>14,}"
    )
