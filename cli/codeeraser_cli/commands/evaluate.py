"""`codeeraser evaluate`"""

from pathlib import Path
from typing import Any

import click

from codeeraser.api import CodeEraserError
from codeeraser.api.commands import evaluate, printable, require
from codeeraser_cli.command import SWITCH, Flag, declare, setting
from codeeraser_cli.flags import COUNT, EXISTING, FILE, FOLDER, MODEL, NEW_FILE, NUMBER, SECRETS
from codeeraser_cli.hints import given
from codeeraser_cli.render.evaluation import evaluation_text
from codeeraser_cli.render.lines import show
from codeeraser_cli.render.progress import terminal_progress

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@declare(
    *SECRETS,
    *MODEL,
    Flag("--adapter", FOLDER, "The adapter that was trained to forget."),
    Flag("--unlearned", FOLDER, "A whole unlearned model, in place of an adapter."),
    setting("--retain", EXISTING, "The retain set: a data set, or a folder of code."),
    Flag("--non-members", FILE, "Text like the forget set's that the model never saw."),
    Flag("--humaneval", SWITCH, "Score HumanEval's reference solutions."),
    Flag("--run-code", SWITCH, "Measure pass@k too. It runs the model's code, with no sandbox."),
    Flag("--samples", COUNT, "For each problem. By default 1, greedy.", default=1),
    Flag("--mmlu", SWITCH, "Run MMLU. Its questions are downloaded."),
    Flag("--mmlu-task", "TASK", "In its place, a harness task or its YAML file."),
    Flag("--limit", COUNT, "Only so many problems, and questions per subject."),
    Flag("--plot", NEW_FILE, "Draw the figures, as PNG, SVG or PDF."),
    setting("--seed", NUMBER, "For decoys and perturbations."),
)
def command(
    adapter: Path | None, unlearned: Path | None, mmlu: bool, plot: Path | None, **wanted: Any
) -> None:
    """Compare a model before and after unlearning, by the papers' measures.

    These are means, for comparing methods. `verify` checks each secret.
    """
    folder = adapter or unlearned
    if folder is None or (adapter and unlearned):
        raise click.UsageError("Name one thing to compare with: --adapter DIR or --unlearned DIR.")
    if "samples" in given() and not wanted["run_code"]:
        raise click.UsageError("--samples is for pass@k, which needs --run-code.")
    if plot:
        _check_plot(plot)
    wanted["humaneval"] |= wanted["run_code"]
    wanted["mmlu_task"] = wanted["mmlu_task"] or ("mmlu" if mmlu else None)
    evaluation = evaluate(folder, bool(adapter), progress=terminal_progress(), **wanted)
    heading = printable(f"Before: {evaluation.before.name}. After: {folder}.")
    show(evaluation_text(evaluation, heading), evaluation)
    if plot:
        from codeeraser_cli.render.plots import write_plot

        write_plot(evaluation, heading, plot)


def _check_plot(plot: Path) -> None:
    require("--plot", "evaluate", "matplotlib")
    if plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise click.UsageError(f"The name for --plot must end in {', '.join(_PLOT_SUFFIXES)}.")
    if not plot.parent.is_dir():
        raise CodeEraserError(f"There is no folder {plot.parent} for --plot. Create it first.")
