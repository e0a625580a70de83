"""The code actions on a finding, and the commands behind them."""

from collections.abc import Iterator

from lsprotocol import types as lsp

from codeeraser.errors import CodeEraserError
from codeeraser.pipeline.baselining import mark_not_secret
from codeeraser.scan.masking import Masker
from codeeraser.verdict import Status
from codeeraser_lsp.diagnostics import diagnostic
from codeeraser_lsp.editor import Editor
from codeeraser_lsp.jobs import Jobs, obstacle
from codeeraser_lsp.lookups.rewriting import Lookup, lookup_for
from codeeraser_lsp.positions import Positions
from codeeraser_lsp.project import Project
from codeeraser_lsp.spots import Spot
from codeeraser_lsp.workspace import Buffer, Workspace

PROBE = "codeeraser.probe"
ERASE = "codeeraser.erase"
CANCEL = "codeeraser.cancel"
REPLACE = "codeeraser.replace"
NOT_A_SECRET = "codeeraser.notASecret"
COMMANDS = PROBE, ERASE, CANCEL, REPLACE, NOT_A_SECRET

# A selection can cover a whole file, and each lookup parses it.
_MOST_FINDINGS = 3
_ONLY_COPY = {
    Status.MEMORIZED: "The model has memorized this secret, and this is its only copy in the "
    "workspace. Erasing needs the value: erase it first, or later run `codeeraser erase --history` "
    "if git has it.",
    Status.ERASED: "This is the workspace's only copy of an erased secret. Checking the adapter, "
    "and keeping the secret erased in the next one, will need it from git's history.",
}


class Actions:
    """A command names its finding by document, offset and fingerprint, and never by value."""

    def __init__(self, editor: Editor, workspace: Workspace, jobs: Jobs) -> None:
        self._editor, self._workspace, self._jobs = editor, workspace, jobs

    def offered(self, buffer: Buffer, where: lsp.Range) -> Iterator[lsp.CodeAction]:
        project = buffer.project
        listed = [
            (spot, standing)
            for spot, standing in project.listed(buffer.scanned)
            if spot.range.start.line <= where.end.line and where.start.line <= spot.range.end.line
        ]
        # The cursor's line will do, unless the cursor picks one of several findings on it.
        touched = [
            i for i in listed if i[0].range.start <= where.end and where.start <= i[0].range.end
        ]
        for spot, standing in (touched or listed)[:_MOST_FINDINGS]:
            solves = [diagnostic(spot, standing, project)]
            for command in self._commands(buffer, spot, standing.verdict.status):
                yield lsp.CodeAction(
                    command.title, lsp.CodeActionKind.QuickFix, solves, command=command
                )

    def _commands(self, buffer: Buffer, spot: Spot, status: Status) -> Iterator[lsp.Command]:
        target = [buffer.uri, spot.finding.span[0], spot.fingerprint]
        if buffer.path and not obstacle(buffer.project):
            if status is Status.MEMORIZED:
                yield lsp.Command("Erase this secret from the model", ERASE, arguments=target)
                yield lsp.Command("Erase all memorized secrets", ERASE, arguments=[buffer.uri])
            elif status is Status.UNPROBED:
                yield lsp.Command("Probe this file", PROBE, arguments=[buffer.uri])
                yield lsp.Command("Probe the workspace", PROBE)
        if lookup := _lookup(buffer, spot):
            title = f"Read it from the environment variable {lookup.variable}"
            yield lsp.Command(title, REPLACE, arguments=target)
        if buffer.path:
            yield lsp.Command("Mark as not a secret", NOT_A_SECRET, arguments=target)

    async def execute(self, command: str, arguments: tuple[object, ...]) -> None:
        if command == CANCEL:
            self._jobs.cancel()
            return
        self._workspace.refresh()
        buffer = self._buffer(arguments[0]) if arguments else None
        if command == PROBE:
            for project in self._projects(buffer):
                await self._jobs.probe(project, buffer)
        elif command == ERASE and len(arguments) < 2:
            for project in self._projects(buffer):
                await self._jobs.erase(project, None)
        elif buffer is None:
            raise CodeEraserError("Put the cursor on a finding, and choose this as a code action.")
        else:
            spot = _spot(buffer, arguments[1:])
            if command == ERASE:
                await self._jobs.erase(buffer.project, spot.fingerprint)
            else:
                await (self._replace if command == REPLACE else self._mark)(buffer, spot)

    def _buffer(self, uri: object) -> Buffer:
        if isinstance(uri, str) and (buffer := self._workspace.buffer(uri)):
            return buffer
        raise CodeEraserError("That file is not open in the editor. Open it, and try again.")

    def _projects(self, buffer: Buffer | None) -> list[Project]:
        """Those that have a model. If none has, one that will say why."""
        projects = [buffer.project] if buffer else self._workspace.projects
        if not projects:
            raise CodeEraserError("No folder is open. Open the repository's folder first.")
        return [project for project in projects if not obstacle(project)] or projects[:1]

    async def _replace(self, buffer: Buffer, spot: Spot) -> None:
        version, lookup = buffer.version, _lookup(buffer, spot)
        if lookup is None:
            raise CodeEraserError("No environment lookup fits there. Edit it by hand.")
        files = self._workspace.everything(buffer.project)
        copies = sum(s.fingerprint == spot.fingerprint for file in files for s in file.spots)
        warning = _ONLY_COPY.get(_stake(buffer.project, spot))
        if warning and copies == 1 and not await self._editor.confirm(warning, "Replace anyway"):
            return
        if buffer.version != version or self._workspace.buffer(buffer.uri) is not buffer:
            raise _changed()
        positions = Positions(buffer.text.reveal(), self._editor.encoding)
        edits = [lsp.TextEdit(positions.range(edit.span), edit.text) for edit in lookup.edits]
        await self._editor.edit(buffer.uri, version, edits)

    async def _mark(self, buffer: Buffer, spot: Spot) -> None:
        project = buffer.project
        # With bad settings, the baseline could be another file than the default one.
        if project.faults:
            raise CodeEraserError(project.faults[0])
        question = "The model has memorized this value. Once marked, it is never probed or erased."
        memorized = _stake(project, spot) in (Status.MEMORIZED, Status.ERASED)
        if memorized and not await self._editor.confirm(question, "Mark anyway"):
            return
        mark_not_secret(spot.finding, project.settings)
        self._workspace.refresh()
        self._editor.say(f"Marked as not a secret in {project.settings.baseline.name}. Commit it.")


def _stake(project: Project, spot: Spot) -> Status:
    """An edit above an erased secret makes it unprobed, but the next adapter still needs it."""
    status = project.standing(spot).verdict.status
    erased = status is not Status.MEMORIZED and project.erased_somewhere(spot)
    return Status.ERASED if erased else status


def _spot(buffer: Buffer, target: tuple[object, ...]) -> Spot:
    for spot in buffer.scanned.spots:
        if (spot.finding.span[0], spot.fingerprint) == target:
            return spot
    raise _changed()


def _changed() -> CodeEraserError:
    return CodeEraserError("The text has changed meanwhile, so nothing was done. Try again.")


def _lookup(buffer: Buffer, spot: Spot) -> Lookup | None:
    masker = Masker(buffer.project.spotter.scanner, (s.finding for s in buffer.scanned.spots))
    return lookup_for(buffer.text.reveal().removeprefix("\ufeff"), spot.finding, masker)
