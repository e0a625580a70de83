"""The risk in plain words, the steps in their order, then the figures. Never the value."""

from collections.abc import Callable, Iterator, Mapping

from lsprotocol import types as lsp

from codeeraser.api import Status
from codeeraser.api.editor import RISKS, Standing
from codeeraser_lsp.buffers import Buffer
from codeeraser_lsp.commands import Command
from codeeraser_lsp.findings import Located
from codeeraser_lsp.fixes import fixes
from codeeraser_lsp.markup import code, command_link, escaped
from codeeraser_lsp.origin import origin_of
from codeeraser_lsp.project import Project
from codeeraser_lsp.wording import in_editor_terms

_MEANINGS = {
    Status.MEMORIZED: "any user of the model may get this secret",
    Status.NOT_MEMORIZED: "the probe found no sign that the model knows this secret",
    Status.INCONCLUSIVE: "the probe cannot tell whether the model knows this secret",
    Status.UNPROBED: "whether the model knows this secret has not been tested",
    Status.UNVERIFIABLE: "this secret was erased once, but that can no longer be checked",
    Status.ERASED: "with the adapter on, the model no longer gives this secret away",
}
# From words and a command's name to those words, as a link if that command can be run from here.
Link = Callable[[str, str], str]


def hover(buffer: Buffer | None, position: lsp.Position) -> lsp.Hover | None:
    for located, standing in buffer.project.listed(buffer.scanned) if buffer else ():
        if buffer and located.range.start <= position < located.range.end:
            text = lsp.MarkupContent(lsp.MarkupKind.Markdown, _text(buffer, located, standing))
            return lsp.Hover(text, located.range)
    return None


def _text(buffer: Buffer, located: Located, standing: Standing) -> str:
    """Short: VS Code shows about ten lines without scrolling."""
    project, verdict = buffer.project, standing.verdict
    obstacle, has_links = project.obstacle(), project.editor.is_extension
    offered = [*fixes(buffer, located, standing), *(obstacle.steps if obstacle else ())]
    offered += [Command.SERVE.step(project.uri)] if project.release and not obstacle else []
    links = {one.command: one.arguments or () for one in reversed(offered) if has_links}

    def link(words: str, name: str) -> str:
        return f'[{words}]({command_link(name, links[name])} "{words}")' if name in links else words

    risk = RISKS[verdict.risk] if verdict.risk else _MEANINGS[verdict.status]
    lead = f"**{verdict.status.replace('-', ' ').capitalize()}: {risk}.**"
    if verdict.reason and not verdict.risk:
        lead += f" Why: {escaped(in_editor_terms(verdict.reason))}."
    if origin := origin_of(located, project):
        place = escaped(origin.name)
        place = f"[{place}]({origin.link})" if has_links and origin.link else place
        lead += f" That showed at another place: {place}."
    if standing.is_unchecked(located.context):
        lead += " This place is new, and the next probe checks it."
    if Command.COMPLETION in links:
        lead += f" {link(Command.COMPLETION.label, Command.COMPLETION)}"
    steps = enumerate(_steps(buffer, located, standing, link), 1)
    paragraphs = [lead, "\n".join(f"{number}. {step}." for number, step in steps)]
    if buffer.path:
        paragraphs += [f"A false alarm? {link('Mark it as not a secret', Command.NOT_A_SECRET)}."]
    if details := list(_details(standing, project)):
        paragraphs += "---", "  \n".join(details)
    return "\n\n".join(paragraphs)


def _steps(buffer: Buffer, located: Located, standing: Standing, link: Link) -> Iterator[str]:
    """Erasing needs the value, so it comes before the value is taken out of the file."""
    project, status = buffer.project, standing.status
    is_personal = located.finding.category == "personal"
    if standing.rotated:
        yield f"Rotated on {standing.rotated}"
    elif not is_personal:
        yield f"Rotate it where it was issued, then {link('mark it as rotated', Command.ROTATED)}"
    recorded = project.standing(located.fingerprint).status
    if status is Status.UNPROBED or (status is Status.MEMORIZED and recorded is not Status.ERASED):
        yield _model_step(buffer, recorded, link)
    if recorded is Status.ERASED:
        yield f"{link('Serve the adapter', Command.SERVE)}, since the base weights still hold it"
    if is_personal:
        yield "Remove it if it should not be public"
    else:
        yield f"{link('Replace it', Command.REPLACE)} with a lookup in the environment"


def _model_step(buffer: Buffer, recorded: Status, link: Link) -> str:
    project, known = buffer.project, recorded is Status.MEMORIZED
    asked = bool(project.answers)
    if obstacle := project.obstacle(server_will_do=not (known or asked)):
        aim = "To erase it" if known or asked else "To find out"
        why = escaped(in_editor_terms(str(obstacle)).partition(". ")[0].removesuffix("."))
        return ". ".join([why, *(f"{aim}: {link(s.title, s.command)}" for s in obstacle.steps)])
    if known:
        return f"{link('Erase it from the model', Command.ERASE)}, while the value is still here"
    if buffer.path is None:
        return "Save this text, so that it can be probed"
    return f"{link('Probe this file', Command.PROBE)}, to see whether it needs erasing"


def _details(standing: Standing, project: Project) -> Iterator[str]:
    probing, erasure, measures = standing.probing, standing.erasure, standing.verdict.measures
    if probing is None:
        return
    model = probing.model_id
    whose = " + ".join(code(project.shortened(n)) for n in (model.name, model.base_adapter) if n)
    whose += "" if model.quantize == "none" else f" under {escaped(model.quantize)}"
    if erasure:
        whose += f" with the adapter {code(project.shortened(erasure.folder))}"
        whose += f", which passed the {escaped(erasure.gate)} gate"
    else:
        whose += " without an adapter"
    # The ledger's times are in ISO form.
    when = f"on {escaped((erasure or probing).at[:16].replace('T', ' at '))} UTC"
    yield f"**Details** of {whose}, {'from the shared verdicts' if standing.shared else when}"
    if measures:
        thresholds = probing.thresholds
        limit = f", threshold {thresholds.ma:.0%}" if thresholds else ""
        yield f"Tokens that it predicts (MA): {measures.ma:.0%}{limit}"
        if measures.el:
            limit = f", thresholds {_shares(thresholds.el)}" if thresholds else ""
            orders = ", ".join(map(str, measures.el))
            yield f"Runs of {orders} tokens that it types (EL): {_shares(measures.el)}{limit}"
        yield f"Lead over fresh values of the same kind (z): {measures.z:.1f}"
        if standing.status is not Status.MEMORIZED and thresholds and measures.above(thresholds):
            yield "A figure above its threshold counts only if guessing does not explain it"
    if erasure and erasure.gate == "thresholds":
        yield "That gate tries no decoys and no other prompts: the secret may still be found"


def _shares(by_order: Mapping[int, float]) -> str:
    return ", ".join(f"{share:.0%}" for share in by_order.values())
