"""What the user decides about a secret: it is rotated, it is none, or it leaves its file."""

import asyncio
from datetime import date
from pathlib import Path

from lsprotocol import types as lsp

from codeeraser.api import CodeEraserError, Settings, Status
from codeeraser.api.editor import is_committed, mark_not_secret, mark_rotated, take_back_marks
from codeeraser_lsp.buffers import Buffer
from codeeraser_lsp.commands import Command
from codeeraser_lsp.findings import Located
from codeeraser_lsp.fixes import lookup
from codeeraser_lsp.open_project import OpenProject
from codeeraser_lsp.positions import Positions

CHANGED = "The text has changed meanwhile, so nothing was done. Try again."
# By a secret's status, and whether a commit has it.
_ONLY_COPY = {
    (Status.MEMORIZED, False): "The model has memorized this secret, and this is its only copy: no "
    "commit of this file has it. Erasing needs the value, so erase it first.",
    (Status.ERASED, False): "This is the only copy of an erased secret: no commit of this file has "
    "it. Once it is gone, no check can show that it stays erased, and it becomes unverifiable.",
    (Status.ERASED, True): "This is the workspace's only copy of an erased secret. Checking the "
    "adapter, and keeping the secret erased in the next one, will need it from git's history.",
}
_STILL_KNOWN = (
    "The model has memorized this value. Unless another file has it, it is then no longer "
    "counted, probed or erased, and the next release does not cover it."
)


async def replace(project: OpenProject, buffer: Buffer, located: Located) -> None:
    version, found, editor = buffer.version, lookup(buffer, located), project.editor
    if found is None or version is None:
        raise CodeEraserError("No environment lookup fits there. Edit it by hand.")
    name, status = located.fingerprint, project.standing(located.fingerprint).status
    if len(project.account.found.get(name, ())) <= 1 and (status, False) in _ONLY_COPY:
        asked = Path(buffer.name), located.finding.value
        committed = bool(buffer.path) and await asyncio.to_thread(is_committed, *asked)
        warning = _ONLY_COPY.get((status, committed))
        if warning and not await editor.confirm(warning, "Replace anyway"):
            return
    if buffer.version != version or buffer not in project.buffers:
        raise CodeEraserError(CHANGED)
    positions = Positions(buffer.text.reveal(), editor.encoding)
    edits = [lsp.TextEdit(positions.range(edit.span), edit.text) for edit in found.edits]
    await editor.edit(buffer.uri, version, edits)


async def not_a_secret(project: OpenProject, buffer: Buffer, located: Located) -> None:
    settings = _good_settings(project)
    known = project.shown(located.fingerprint).status in (Status.MEMORIZED, Status.ERASED)
    if known and not await project.editor.confirm(_STILL_KNOWN, "Mark anyway"):
        return
    mark_not_secret(located.finding, settings)
    # The notebook's file may spell it with escapes.
    if saved := buffer.notebook and buffer.notebook.saved.get(located.finding.value):
        mark_not_secret(saved.finding, settings)
    back = Command.A_SECRET.step(buffer.uri, located.fingerprint)
    project.workspace.refresh()
    project.say(f"Marked as not a secret in {settings.baseline.name}. Commit it.", back)


async def a_secret(project: OpenProject, fingerprint: str) -> None:
    own = [located.finding for _, located in project.account.dismissed.get(fingerprint, ())]
    take_back_marks(own, _good_settings(project))
    project.workspace.refresh()
    project.say(f"It counts as a secret again. Commit {project.settings.baseline.name}.")


async def rotated(project: OpenProject, fingerprint: str, given: str = "") -> None:
    try:
        day = date.fromisoformat(given.strip()) if given else date.today()
    except ValueError:
        raise CodeEraserError("That is no date. Write it as YYYY-MM-DD.") from None
    mark_rotated([fingerprint], _good_settings(project), day)
    project.workspace.refresh()
    text, steps = f"Marked as rotated on {day}.", []
    if project.standing(fingerprint).status is Status.MEMORIZED:
        text += " The model still knows the old value."
        steps = [] if project.obstacle() else [Command.ERASE.step(project.uri)]
    project.say(text, *steps)


async def not_rotated(project: OpenProject, fingerprint: str) -> None:
    mark_rotated([fingerprint], _good_settings(project), None)
    project.workspace.refresh()
    project.say("It counts as live again.")


def _good_settings(project: OpenProject) -> Settings:
    """With bad ones, the baseline and the ledger could be other files than the default ones."""
    if project.faults:
        raise CodeEraserError(project.faults[0])
    return project.settings
