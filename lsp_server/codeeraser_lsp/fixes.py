"""What can be done about a finding. The code actions and the hover's links both offer this."""

from collections.abc import Iterator
from dataclasses import replace

from lsprotocol import types as lsp

from codeeraser.api import Status
from codeeraser.api.editor import Lookup, Standing
from codeeraser_lsp.buffers import Buffer
from codeeraser_lsp.commands import Command
from codeeraser_lsp.diagnostics import diagnostic
from codeeraser_lsp.findings import Located

# A selection can cover a whole file, and each lookup parses it.
_MOST_FINDINGS = 3


def code_actions(buffer: Buffer | None, where: lsp.Range) -> Iterator[lsp.CodeAction]:
    if buffer is None:
        return
    project = buffer.project

    def is_on_the_line(at: lsp.Range) -> bool:
        return at.start.line <= where.end.line and where.start.line <= at.end.line

    listed = [one for one in project.listed(buffer.scanned) if is_on_the_line(one[0].range)]
    # The cursor's line will do, unless the cursor picks one of several findings on it.
    touched = [i for i in listed if i[0].range.start <= where.end and where.start <= i[0].range.end]
    for located, standing in (touched or listed)[:_MOST_FINDINGS]:
        solves = [diagnostic(located, standing, project)]
        for fix in fixes(buffer, located, standing):
            yield lsp.CodeAction(fix.title, lsp.CodeActionKind.QuickFix, solves, command=fix)
    for name in {one.fingerprint for one in buffer.scanned.dismissed if is_on_the_line(one.range)}:
        back = Command.A_SECRET.step(buffer.uri, name)
        yield lsp.CodeAction(back.title, lsp.CodeActionKind.QuickFix, command=back)


def fixes(buffer: Buffer, located: Located, standing: Standing) -> Iterator[lsp.Command]:
    """In the order to take them. A finding is named by document, offset and fingerprint."""
    project, target = buffer.project, (buffer.uri, located.finding.span[0], located.fingerprint)
    steps = [*project.steps_for(located.fingerprint, located.finding.category, standing.rotated)]
    yield from (step for step in steps if step.command != Command.NOT_ROTATED)
    if any(step.command == Command.ERASE for step in steps):
        yield Command.ERASE.step(buffer.uri, title="Erase all memorized secrets")
    is_new = standing.status is Status.UNPROBED or standing.is_unchecked(located.context)
    if is_new and buffer.path and not project.obstacle(server_will_do=True):
        yield Command.PROBE.step(buffer.uri, title="Probe this file")
        yield Command.PROBE.step(title="Probe the workspace")
    if found := lookup(buffer, located):
        title = f"{Command.REPLACE.label} variable {found.variable}"
        yield Command.REPLACE.step(*target, title=title)
    if not project.obstacle():
        yield Command.COMPLETION.step(*target)
    if buffer.path:
        yield Command.NOT_A_SECRET.step(*target)
    yield from (step for step in steps if step.command == Command.NOT_ROTATED)


def lookup(buffer: Buffer, located: Located) -> Lookup | None:
    every, text = (one.finding for one in buffer.scanned.findings), buffer.text.reveal()
    finding = replace(located.finding, path=buffer.language)
    return buffer.project.finder.lookup(text.removeprefix("\ufeff"), buffer.name, finding, every)
