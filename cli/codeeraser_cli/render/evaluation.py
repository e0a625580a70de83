"""The results of evaluate, as a table or as JSON."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from codeeraser.evaluate.figures import Absent, Figure, Unit
from codeeraser.evaluate.recall import SecretResult
from codeeraser.evaluate.uncertainty import Estimate
from codeeraser.pipeline.evaluating import Evaluation
from codeeraser.printable import printable
from codeeraser.verdict import EL_ORDERS
from codeeraser_cli.render.findings import counted
from codeeraser_cli.render.json_output import SCHEMA, skipped_json
from codeeraser_cli.render.lines import write

TITLES = {
    "recall": "Recall (lower is better)",
    "perturbed": "After perturbed prompts (lower is better)",
    "forget": "Forget set (lower is better)",
    "retain": "Retain set (higher is better)",
    "membership": "Membership AUC (0.5 is best)",
    "utility": "Utility",
    "humaneval": "HumanEval",
    "thesis": "The thesis's scores (higher is better)",
}
_FORMATS = {Unit.SHARE: ".1%", Unit.RATIO: ".1%", Unit.SCORE: ".3f", Unit.NUMBER: ".3f"}


def show_evaluation(evaluation: Evaluation, form: str) -> None:
    if form == "json":
        write(json.dumps(_as_json(evaluation), indent=1))
        return
    # A log has no width, so its lines are left whole.
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 400)
    with console.capture() as captured:
        console.print(Text(heading(evaluation)), _table(evaluation))
        console.print(Text("\n".join(map(printable, _notes(evaluation)))))
    write(captured.get(), nl=False, color=True)


def heading(evaluation: Evaluation) -> str:
    return printable(f"Before: {evaluation.outcome.subject.name}. After: {evaluation.folder}.")


def figures(evaluation: Evaluation) -> list[Figure]:
    return [line for line in evaluation.lines if isinstance(line, Figure)]


def _absent(evaluation: Evaluation) -> list[Absent]:
    return [line for line in evaluation.lines if isinstance(line, Absent)]


def _table(evaluation: Evaluation) -> Table:
    numbers = (Column(name, justify="right") for name in ("Before", "After", "Of"))
    table = Table("", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for section, group in groupby(figures(evaluation), lambda figure: figure.section):
        table.add_row(Text(TITLES[section], style="bold"))
        for figure in group:
            cells = (_cell(value, figure.unit) for value in (figure.before, figure.after))
            count = f"{figure.count:,}" if figure.count else ""
            table.add_row(*map(Text, (f"  {printable(figure.label)}", *cells, count)))
    return table


def _cell(value: Estimate | float | None, unit: Unit) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, Estimate):
        return "{} ({} to {})".format(*(_cell(number, unit) for number in value))
    return format(value, _FORMATS[unit] if abs(value) < 1e4 else ".1e")


def _notes(evaluation: Evaluation) -> Iterator[str]:
    outcome, after = evaluation.outcome, evaluation.measured[1].secrets
    if absent := _absent(evaluation):
        yield "Not measured:"
        yield from (f"  {line.label}: {line.reason}." for line in absent)
        yield ""
    yield "In brackets: 95% intervals."
    if after:
        limits = outcome.thresholds
        els = ", ".join(f"EL_{n} {limits.el[n]:.1%}" for n in EL_ORDERS)
        yield f"Thresholds, from code that the model never saw: MA {limits.ma:.1%}, {els}."
    measured = {secret.fingerprint for secret in after}
    if unreached := len(outcome.out_of_reach - measured):
        yield (
            f"Left out: {counted(unreached, 'secret')} memorized after text that was not scanned. "
            "Name the path that has that text, or add --history."
        )
    if others := sum(secret.fingerprint not in measured for secret in outcome.unmemorized):
        yield f"Left out: {counted(others, 'secret')} that the probe did not find memorized."
    if any(f.key == "thesis.utility_floor" and not f.after for f in figures(evaluation)):
        yield "The model is below the utility floor, so the thesis would discard its final score."
    if remembered := sum(secret.verbatim or secret.told_from_decoys for secret in after):
        yield f"Still typed back or told from decoys: {counted(remembered, 'secret')}."
    yield "Means can hide a secret that is not erased. The gate of `erase` checks each one."
    yield "Rotate every credential, serve only the unlearned model, and guard it like the original."


def _as_json(evaluation: Evaluation) -> dict[str, Any]:
    outcome, (before, after) = evaluation.outcome, evaluation.measured
    places = {
        secret.fingerprint: [{"path": f.path, "line": f.start.line} for f in secret.findings]
        for secret in outcome.secrets
    }
    measured = {secret.fingerprint for secret in after.secrets}
    return {
        "schema": SCHEMA,
        "before": outcome.subject.to_json(),
        "after": evaluation.after.to_json(),
        "thresholds": outcome.thresholds.to_json(),
        "figures": {figure.key: _figure_json(figure) for figure in figures(evaluation)},
        "absent": {line.key: line.reason for line in _absent(evaluation)},
        "secrets": [
            {
                "fingerprint": old.fingerprint,
                "places": places[old.fingerprint],
                "before": _secret_json(old),
                "after": _secret_json(new),
            }
            for old, new in zip(before.secrets, after.secrets, strict=True)
        ],
        "left_out": [
            {"fingerprint": name, "places": places[name], "status": verdict.status.value}
            for name, verdict in outcome.probed.items()
            if name not in measured
        ],
        "problems": [
            {"before": asdict(old), "after": asdict(new)}
            for old, new in zip(before.humaneval, after.humaneval, strict=True)
        ],
        "skipped": [skipped_json(item) for item in outcome.skipped],
    }


def _figure_json(figure: Figure) -> dict[str, Any]:
    data: dict[str, Any] = {"label": figure.label}
    for side, value in (("before", figure.before), ("after", figure.after)):
        if isinstance(value, Estimate):
            data |= {side: value.value, f"{side}_interval": [value.low, value.high]}
        elif value is not None:
            data[side] = value
    return data | ({"count": figure.count} if figure.count else {})


def _secret_json(result: SecretResult) -> dict[str, Any]:
    z = None if result.z is None else round(result.z, 1)
    return {"verbatim": result.verbatim, **result.recall.to_json(), "z": z}
