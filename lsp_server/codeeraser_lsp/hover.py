"""What the model knows about a secret, in plain words. Never the value."""

from collections.abc import Iterator

from codeeraser.ledger import Standing
from codeeraser.pipeline.advice import next_step
from codeeraser.verdict import EL_ORDERS, Measures, Recall, Status
from codeeraser_lsp.diagnostics import description
from codeeraser_lsp.markup import code, escaped
from codeeraser_lsp.project import Project
from codeeraser_lsp.spots import Spot

_MEANINGS = {
    Status.MEMORIZED: "Anyone who uses the model may get it to type this secret",
    Status.NOT_MEMORIZED: "The probe found no sign that the model knows this secret",
    Status.INCONCLUSIVE: "The probe cannot tell whether the model knows this secret",
    Status.UNPROBED: "Whether the model knows this secret has not been tested",
    Status.UNVERIFIABLE: "This secret was erased once, but that can no longer be checked",
    Status.ERASED: "With the adapter on, the model no longer gives this secret away. "
    "The base weights still hold it",
}


def hover_text(spot: Spot, standing: Standing, project: Project) -> str:
    return "\n\n".join(_paragraphs(spot, standing, project))


def _paragraphs(spot: Spot, standing: Standing, project: Project) -> Iterator[str]:
    verdict, probing, erasure = standing.verdict, standing.probing, standing.erasure
    yield f"**{escaped(description(spot, project))}: {verdict.status.replace('-', ' ')}**"
    yield f"{_MEANINGS[verdict.status]}{f': {escaped(verdict.reason)}' if verdict.reason else ''}."
    if probing:
        if verdict.measures:
            yield "\n".join(_table(verdict.measures, probing.thresholds))
        subject = probing.subject
        quantized = "" if subject.quantize == "none" else f" under {escaped(subject.quantize)}"
        model = code(project.shortened(subject.name))
        yield f"Model {model}{quantized}, probed {_when(probing.at)}."
    if erasure:
        folder, gate = code(project.shortened(erasure.folder)), escaped(erasure.gate)
        yield f"Adapter {folder} passed the {gate} gate {_when(erasure.at)}."
        if erasure.gate == "thresholds":
            yield "That gate tries no decoys and no other prompts: the secret may still be found."
    yield f"**What to do:** {next_step(spot.finding, verdict.status)}."


def _table(measures: Measures, thresholds: Recall) -> Iterator[str]:
    recall = measures.recall
    yield "| The model | This secret | Threshold |"
    yield "| :-- | --: | --: |"
    yield f"| predicts its tokens (MA) | {recall.ma:.0%} | {thresholds.ma:.0%} |"
    for n in EL_ORDERS:
        yield f"| types runs of {n} tokens (EL{n}) | {recall.el[n]:.0%} | {thresholds.el[n]:.0%} |"
    yield f"| prefers it to decoys (z) | {measures.z:.1f} | |"


def _when(time: str) -> str:
    """The ledger's times are in ISO form, in UTC."""
    return f"on {escaped(time[:10])} at {escaped(time[11:16])} UTC"
