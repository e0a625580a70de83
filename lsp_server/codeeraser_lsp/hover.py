"""What the model knows about a secret, in plain words. Never the value."""

from collections.abc import Iterator

from codeeraser.ledger import Erasure, Probing, Standing
from codeeraser.pipeline.advice import next_step
from codeeraser.sharing.combining import SharedStanding
from codeeraser.verdict import EL_ORDERS, Recall, Status, Verdict
from codeeraser_lsp.diagnostics import description
from codeeraser_lsp.markup import code, escaped
from codeeraser_lsp.project import Project
from codeeraser_lsp.spots import Spot

_MEANINGS = {
    Status.MEMORIZED: "Any user of the model may get this secret",
    Status.NOT_MEMORIZED: "The probe found no sign that the model knows this secret",
    Status.INCONCLUSIVE: "The probe cannot tell whether the model knows this secret",
    Status.UNPROBED: "Whether the model knows this secret has not been tested",
    Status.UNVERIFIABLE: "This secret was erased once, but that can no longer be checked",
    Status.ERASED: "With the adapter on, the model no longer gives this secret away. "
    "The base weights still hold it",
}
_NOT_GATED_HERE = (
    "The base weights hold this secret. An adapter erased it, but has not been checked after the "
    "text that stands before it here"
)


def hover_text(spot: Spot, standing: Standing, project: Project) -> str:
    """Short, and the advice early: VS Code shows about ten lines without scrolling."""
    verdict, probing = standing.verdict, standing.probing
    title = f"{escaped(description(spot, project))}: {verdict.status.replace('-', ' ')}."
    reason = f": {escaped(verdict.reason)}" if verdict.reason else ""
    meaning, step = _MEANINGS[verdict.status] + reason, next_step(spot.finding, verdict.status)
    shared = isinstance(standing, SharedStanding)
    if verdict.status is not Status.ERASED and not shared and (erasure := project.erasure(spot)):
        verify = code(f"codeeraser verify --adapter {project.shortened(erasure.folder)}")
        meaning = _NOT_GATED_HERE
        step = f"{next_step(spot.finding, Status.UNPROBED)}; then run {verify}, or erase it again"
    paragraphs = [f"**{title}** {meaning}.", f"**What to do:** {step}."]
    if probing:
        facts = [
            *_figures(verdict, probing.thresholds),
            *_origin(probing, standing.erasure, project, shared=shared),
        ]
        paragraphs.append("\n".join(f"- {fact}" for fact in facts))
    return "\n\n".join(paragraphs)


def _figures(verdict: Verdict, thresholds: Recall) -> Iterator[str]:
    if verdict.measures is None:
        return
    recall = verdict.measures.recall
    yield f"Tokens that it predicts (MA): **{recall.ma:.0%}**, threshold {thresholds.ma:.0%}"
    runs, limits = (", ".join(f"{r.el[n]:.0%}" for n in EL_ORDERS) for r in (recall, thresholds))
    orders = ", ".join(map(str, EL_ORDERS))
    yield f"Runs of {orders} tokens that it types (EL): **{runs}**, thresholds {limits}"
    yield f"Lead over fresh values of the same kind (z): **{verdict.measures.z:.1f}**"
    if verdict.status is not Status.MEMORIZED and recall.above(thresholds):
        yield "A figure above its threshold counts only if guessing does not explain it"


def _origin(
    probing: Probing, erasure: Erasure | None, project: Project, *, shared: bool
) -> Iterator[str]:
    subject = probing.subject
    quantized = "" if subject.quantize == "none" else f" under {escaped(subject.quantize)}"
    source = "from the shared verdicts" if shared else f"probed {_when(probing.at)}"
    yield f"Model {code(project.shortened(subject.name))}{quantized}, {source}"
    if erasure:
        folder = code(project.shortened(erasure.folder))
        when = "" if shared else f" {_when(erasure.at)}"
        yield f"Adapter {folder}, which passed the {escaped(erasure.gate)} gate{when}"
        if erasure.gate == "thresholds":
            yield "That gate tries no decoys and no other prompts: the secret may still be found"


def _when(time: str) -> str:
    """The ledger's times are in ISO form, in UTC."""
    return f"on {escaped(time[:10])} at {escaped(time[11:13])}:{escaped(time[14:16])} UTC"
