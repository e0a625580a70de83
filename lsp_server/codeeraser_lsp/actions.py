"""From a command and its arguments to the folders that it is for, and what carries it out."""

from collections.abc import Awaitable, Callable
from typing import Any

from lsprotocol import types as lsp

from codeeraser.api import CodeEraserError
from codeeraser_lsp import marking, probing, releasing
from codeeraser_lsp.buffers import Buffer, path_of
from codeeraser_lsp.commands import Command
from codeeraser_lsp.findings import Located
from codeeraser_lsp.open_project import OpenProject
from codeeraser_lsp.workspace import Workspace

Table = dict[Command, Callable[..., Awaitable[None]]]
_ON_FILES: Table = {Command.PROBE: probing.probe, Command.ASK_SERVER: probing.ask_server}
_ON_A_RELEASE: Table = {
    Command.VERIFY: releasing.verify,
    Command.REPORT: releasing.report,
    Command.SERVE: releasing.serve,
    Command.ROLL_BACK: releasing.roll_back,
}
_ON_A_VALUE: Table = {
    Command.USE_MODEL: probing.use_model,
    Command.ROTATED: marking.rotated,
    Command.NOT_ROTATED: marking.not_rotated,
    Command.A_SECRET: marking.a_secret,
}
_ON_A_FINDING: Table = {
    Command.REPLACE: marking.replace,
    Command.NOT_A_SECRET: marking.not_a_secret,
    Command.COMPLETION: probing.show_completion,
}


async def execute(workspace: Workspace, command: Command, uri: object = None, *rest: Any) -> None:
    """`uri` names an open document or a workspace folder. Without it, every folder is meant."""
    if command is Command.CANCEL:
        workspace.jobs.cancel()
        return
    workspace.refresh()
    projects, buffer = _named(workspace, uri)
    if action := _ON_FILES.get(command):
        projects, rest = _usable(projects, server_will_do=True), (buffer,)
    elif action := _ON_A_RELEASE.get(command):
        projects = [project for project in projects if project.release] or projects[:1]
    elif command is Command.ERASE:
        projects, action = _usable(projects, server_will_do=False), releasing.erase
    elif command is Command.SAVE_MODEL:
        projects, action = projects[:1], probing.save_model
    elif buffer and (action := _ON_A_FINDING.get(command)):
        rest = buffer, _located(buffer, rest)
    elif not (rest and (action := _ON_A_VALUE.get(command))):
        raise CodeEraserError("Put the cursor on a finding, and choose this as a code action.")
    for project in projects:
        with workspace.editor.boundary(project.named):
            await action(project, *rest)


def _named(workspace: Workspace, uri: object) -> tuple[list[OpenProject], Buffer | None]:
    if buffer := workspace.buffer(str(uri)):
        return [buffer.project], buffer
    if own := [p for p in workspace.projects if uri is None or p.folder == path_of(str(uri))]:
        return own, None
    if uri is None:
        raise CodeEraserError("No folder is open. Open the repository's folder first.")
    raise CodeEraserError("That file is not open in the editor. Open it, and try again.")


def _usable(projects: list[OpenProject], *, server_will_do: bool) -> list[OpenProject]:
    """Those that have a model. The others are named, unless one can say why for all."""
    obstacles = {p: p.obstacle(server_will_do=server_will_do) for p in projects}
    if all(obstacles.values()) and len(set(map(str, obstacles.values()))) == 1:
        return projects[:1]
    for project, obstacle in obstacles.items():
        if obstacle:
            count = len(project.account.memorized)
            shows = f", though it shows {count:,} memorized" if count else ""
            kind = lsp.MessageType.Error if count else lsp.MessageType.Warning
            text = f"The folder {project.folder.name} is skipped{shows}. {obstacle}"
            project.editor.say(text, *obstacle.steps, kind=kind)
    return [project for project in projects if not obstacles[project]]


def _located(buffer: Buffer, target: tuple[object, ...]) -> Located:
    for located in buffer.scanned.findings:
        if (located.finding.span[0], located.fingerprint) == target:
            return located
    raise CodeEraserError(marking.CHANGED)
