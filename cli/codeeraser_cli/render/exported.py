"""What was exported, what it has passed, and how to serve it."""

from collections.abc import Iterator

from codeeraser.pipeline.exporting import Exported, Merged
from codeeraser.release.manifest import advice_for
from codeeraser.release.serving import script
from codeeraser_cli.render.findings import counted
from codeeraser_cli.render.lines import show
from codeeraser_cli.render.outcome import show_gate, show_probe

_SAME_INPUTS = "# Give each check the paths and the --forget file that the erasure had."


def show_exported(exported: Exported) -> None:
    show(
        [
            f"Exported {exported.source} to {exported.out}.",
            *_standing(exported),
            *(f"  {line}" for line in advice_for("adapter")),
            "",
            *script(exported.steps),
            _SAME_INPUTS,
        ]
    )


def show_merged(merged: Merged) -> None:
    outcome = merged.outcome
    if outcome.report is None or (outcome.report.passed and outcome.adapter is None):
        show_probe(outcome, "text")
        return
    show_gate(outcome, "text")
    if merged.absent:
        secrets = counted(merged.absent, "secret")
        unseen = f"{secrets} that the manifest lists and these files do not hold"
        show([f"Not checked: {unseen}. --history, --forget or more paths may bring them in."])
    if merged.steps:
        show(["", *script(merged.steps), _SAME_INPUTS])


def _standing(exported: Exported) -> Iterator[str]:
    if (passed := exported.passed) is None:
        yield (
            "Nothing shows that this adapter has passed a gate: it has no manifest, or has changed "
            "since. Run `codeeraser verify --adapter` on it before you serve it."
        )
        return
    under = "on the weights as stored" if passed.quantize == "none" else f"under {passed.quantize}"
    yield (
        f"By its manifest, it passed the {passed.gate} gate for "
        f"{counted(len(passed.fingerprints), 'secret')}, {under}. That does not speak for another "
        "quantization: test the server with the lines below."
    )
    if passed.not_erased:
        secrets = counted(len(passed.not_erased), "secret")
        yield f"Its manifest lists {secrets} as still memorized, unprobed or unverifiable."
