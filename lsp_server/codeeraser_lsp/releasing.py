"""Erasing into a release, and what can be done with one: verify, read, serve, roll back.

Where a release's `number` is None, the current one is meant.
"""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from codeeraser.api import CodeEraserError
from codeeraser.api.editor import read_report, releases, write_atomically
from codeeraser.results import Release
from codeeraser_lsp import outcomes, pages
from codeeraser_lsp.commands import Command, Obstacle
from codeeraser_lsp.open_project import OpenProject
from codeeraser_lsp.wording import counted

# In the state folder, for an editor that shows no pages.
_REPORT_FILE = "editor-report.html"


async def erase(project: OpenProject, fingerprint: str | None = None) -> None:
    """That secret, or else all that are memorized. It asks once it knows that there are any."""
    project.require_model()
    asked = project.all_paths(), [fingerprint] if fingerprint else []
    reply = await project.run("plan", *asked, outcome=outcomes.planned)
    if reply.data:
        if not await project.editor.confirm(project.named(reply.message), "Erase"):
            return
        reply = await project.run("erase", *asked, outcome=outcomes.erased)
    project.tell(reply._replace(message=f"{reply.message} {project.account.remaining}".rstrip()))


async def verify(project: OpenProject, number: int | None = None) -> None:
    project.require_model()
    release = await _release(project, number)
    asked = project.all_paths(), Path(release.adapter)
    told = partial(outcomes.verified, release=release)
    project.tell(await project.run("verify", *asked, outcome=told))


async def report(project: OpenProject, number: int | None = None) -> None:
    number = (await _release(project, number)).number
    html = await project.read(read_report, project.settings, number)
    if project.editor.is_extension:
        pages.show(project, f"Report of Release {number}", html)
    else:
        write_atomically(file := project.settings.state / _REPORT_FILE, html)
        await project.editor.show_file(file, external=True)


async def serve(project: OpenProject, number: int | None = None) -> None:
    project.require_model()
    release = await _release(project, number)
    export = (await project.run("export", release)).data
    # Only of the current release does the overview know more than the record. Without an
    # overview, the view tells why.
    with suppress(CodeEraserError):
        left = len((await project.latest()).memorized)
        today = project.overview.release if project.overview else None
        release = replace(today, left=left) if today and today.number == release.number else release
    note = releases.not_current(release.number, project.release.number if project.release else None)
    if project.editor.is_extension:
        page = pages.serving(release, note, export, project.real)
        pages.show(project, f"Serve Release {release.number}", page)
        return
    await project.editor.show_file(export.file)
    if note:
        project.say(note, is_bad=True)


async def roll_back(project: OpenProject) -> None:
    current = _current(project)
    older = await _release(project, releases.rollback_target(project.settings))
    question = (
        f"Roll back from release {current} to release {older.number}, which erases "
        f"{counted(older.erased, 'secret')}? Release {current} stays stored."
    )
    if not await project.editor.confirm(project.named(question), "Roll Back"):
        return
    _, lost = await asyncio.to_thread(releases.promote, project.settings, older.number)
    project.workspace.refresh()
    text = f"Release {older.number} is current. A server keeps its adapter until you change it."
    text += f" No longer erased: {counted(len(lost), 'secret')}." if lost else ""
    project.say(text, Command.SERVE.step(project.uri, older.number))


async def _release(project: OpenProject, number: int | None) -> Release:
    """Provided that its files are whole."""
    if not project.has_state:
        project.require_model()
    number = number or _current(project)
    return await asyncio.to_thread(releases.show_release, project.settings, number)


def _current(project: OpenProject) -> int:
    """Whole or not: a damaged one is a reason to roll back."""
    if release := project.release or (project.overview and project.overview.damaged):
        return release.number
    words = "This model has no current release. Erasing makes one."
    raise Obstacle(words, Command.ERASE.step(project.uri))
