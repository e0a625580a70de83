"""Choosing the model, and asking it: on request, when a file is opened or saved, or at a place."""

from pathlib import Path

from codeeraser.api import CodeEraserError, Status, load_settings
from codeeraser.api.editor import SecretText
from codeeraser.results import tally
from codeeraser_lsp import outcomes, pages
from codeeraser_lsp.buffers import Buffer
from codeeraser_lsp.commands import Command
from codeeraser_lsp.findings import Located
from codeeraser_lsp.open_project import OpenProject
from codeeraser_lsp.origin import origin_of
from codeeraser_lsp.wording import NOT_TESTED, counted


def probe_if_new(buffer: Buffer) -> None:
    project, path = buffer.project, Path(buffer.name)

    def is_wanted() -> bool:
        judged = ((f, project.standing(f.fingerprint)) for f in buffer.scanned.findings)
        new = any(at.status is Status.UNPROBED or at.is_unchecked(f.context) for f, at in judged)
        # After a failure, probing by itself would only fail again.
        return new and path.is_file() and "probe" not in project.failures and not project.obstacle()

    if project.options.auto_probe and buffer.path and is_wanted():
        project.editor.spawn(project.run("probe", [path], only_if=is_wanted), project.named)


async def probe(project: OpenProject, buffer: Buffer | None) -> None:
    """The buffer's file, or else the whole project."""
    if project.has_only_a_server:
        await ask_server(project, buffer)
        return
    project.require_model()
    await project.run("probe", _paths(project, buffer))
    account = await project.latest()
    statuses = [
        entry.status
        for entry in account.entries
        if not buffer
        or (entry.marked and any(f.finding.path == buffer.name for _, f in entry.found))
    ]
    text = f"Probed: {tally(statuses)}." if statuses else f"{NOT_TESTED}."
    text += " Unsaved text is not probed." if Status.UNPROBED in statuses else ""
    steps = [Command.ERASE] if account.erasable and Status.MEMORIZED in statuses else []
    if not buffer:
        if gaps := len(account.unread):
            text += f" Not scanned in full: {counted(gaps, 'path')}."
        text = f"{text} {account.remaining}".rstrip()
        if project.model_is_unsaved:
            text += " The command line does not know of this model yet."
            steps.append(Command.SAVE_MODEL)
    project.say(text, *(command.step(project.uri) for command in steps))


async def ask_server(project: OpenProject, buffer: Buffer | None) -> None:
    project.require_model(server_will_do=True)
    if not project.options.endpoint:
        raise CodeEraserError("No server is named. Set the editor's option `endpoint`.")
    server = project.options.endpoint, project.options.served_model or None
    reply = await project.run("ask", _paths(project, buffer), *server, outcome=outcomes.asked)
    project.answers |= reply.data
    project.show_all()
    project.say(reply.message, Command.CHOOSE_MODEL.step(project.uri))


async def show_completion(project: OpenProject, buffer: Buffer, located: Located) -> None:
    project.require_model()
    text = SecretText(buffer.text.reveal().removeprefix("\ufeff"))
    reply = await project.run("complete", text, buffer.language, located.finding.span[0])
    model = project.shortened(project.settings.model_name)
    origin = origin_of(located, project)
    page = pages.render("completion", model=model, origin=origin, **reply.data._asdict())
    if project.editor.is_extension:
        pages.show(project, "What the Model Types", page, beside=True)
    else:
        project.say(pages.in_words(page))


async def use_model(project: OpenProject, model: str) -> None:
    """It takes the place of the folder's model only once it has loaded."""
    project.require_model(any_model=True)
    await project.run("load", settings=load_settings(project.real, model=model))
    project.choose(model)
    project.answers.clear()
    _store_model(project, model)
    await probe(project, None)


async def save_model(project: OpenProject) -> None:
    project.require_model()
    file = project.save_model()
    _store_model(project, "")
    project.say(f"The model is in {file.name}, where the command line reads it too.")


def _store_model(project: OpenProject, model: str) -> None:
    """The extension keeps it as the folder's setting. An empty one is cleared."""
    project.editor.notify("model", folder=project.uri, model=model)
    project.workspace.refresh()


def _paths(project: OpenProject, buffer: Buffer | None) -> list[Path]:
    if buffer and not (buffer.path and buffer.path.is_file()):
        raise CodeEraserError("Only what is on disk is probed. Save the file first.")
    return [Path(buffer.name)] if buffer else project.all_paths()
