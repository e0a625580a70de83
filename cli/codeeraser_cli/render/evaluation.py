"""The results of evaluate, as a table."""

from collections.abc import Iterator
from itertools import groupby

from rich import box
from rich.table import Column, Table
from rich.text import Text

from codeeraser.api.commands import printable
from codeeraser.evaluate.results import Evaluation, Figure
from codeeraser.results import Status
from codeeraser_cli.render.lines import counted

TITLES = {
    "recall": "Recall (lower is better)",
    "perturbed": "After perturbed prompts (lower is better)",
    "forget": "Forget set (lower is better)",
    "retain": "Retain set (higher is better)",
    "membership": "Membership AUC (0.5 is best)",
    "attacks": "AUC of an informed attacker (0.5 is best)",
    "utility": "Utility",
    "humaneval": "HumanEval",
    "thesis": "The thesis's scores (higher is better)",
}


def sections(evaluation: Evaluation) -> Iterator[tuple[str, list[Figure]]]:
    for section, keys in groupby(evaluation.figures, lambda key: key.partition(".")[0]):
        yield TITLES[section], [evaluation.figures[key] for key in keys]


def evaluation_text(evaluation: Evaluation, heading: str) -> Iterator[Table | str]:
    numbers = (Column(name, justify="right") for name in ("Before", "After", "Of"))
    table = Table("", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for title, figures in sections(evaluation):
        table.add_row(Text(title, style="bold"))
        for one in figures:
            sides = (one.before, one.before_interval), (one.after, one.after_interval)
            cells = (_cell(value, interval, one.unit) for value, interval in sides)
            count = f"{one.count:,}" if one.count else ""
            table.add_row(*map(Text, (f"  {printable(one.label)}", *cells, count)))
    yield heading
    yield table
    yield from _notes(evaluation)


def _cell(value: float | None, interval: tuple[float, float] | None, unit: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if interval:
        return "{} ({} to {})".format(*(_cell(number, None, unit) for number in (value, *interval)))
    return format(
        value, ".1e" if abs(value) >= 1e4 else ".1%" if unit in ("share", "ratio") else ".3f"
    )


def _notes(evaluation: Evaluation) -> Iterator[str]:
    if absent := evaluation.absent:
        yield "Not measured:"
        yield from (f"  {evaluation.absent_labels[key]}: {why}." for key, why in absent.items())
        yield ""
    yield "In brackets: 95% intervals."
    if evaluation.secrets:
        limits = evaluation.thresholds
        els = ", ".join(f"EL_{n} {limit:.1%}" for n, limit in limits.el.items())
        yield f"Thresholds, from code that the model never saw: MA {limits.ma:.1%}, {els}."
    if unreached := sum(secret.status is Status.MEMORIZED for secret in evaluation.left_out):
        yield (
            f"Left out: {counted(unreached, 'secret')} memorized after text that was not scanned. "
            "Name the path that has that text, or add --history."
        )
    if others := len(evaluation.left_out) - unreached:
        yield f"Left out: {counted(others, 'secret')} that the probe did not find memorized."
    if (floor := evaluation.figures.get("thesis.utility_floor")) and not floor.after:
        yield "The model is below the utility floor, so the thesis would discard its final score."
    if evaluation.remembered:
        yield f"Still typed back or told from decoys: {counted(evaluation.remembered, 'secret')}."
    yield "Means can hide a secret that is not erased. The gate of `erase` checks each one."
    yield "Rotate every credential, serve only the unlearned model, and keep it private."
