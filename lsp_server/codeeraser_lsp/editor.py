"""Everything that the server says to the editor, and the boundary that failures stop at."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from lsprotocol import types as lsp
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from codeeraser import __version__
from codeeraser.api import CodeEraserError
from codeeraser.api.editor import describe_bug
from codeeraser_lsp.commands import OF_THE_SERVER
from codeeraser_lsp.markup import without_links
from codeeraser_lsp.wording import in_editor_terms

Report = Callable[[str, int | None], None]
# Adds to a failure's message the folder that it is about.
Named = Callable[[str], str]


class Options(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """What an editor may ask for in `initializationOptions`."""

    # Empty where the project's own settings decide.
    model: str = ""
    # By the URI of a folder, in place of `model`.
    models: dict[str, str] = msgspec.field(default_factory=dict)
    auto_probe: bool = True
    trusted: bool = True
    # A server to ask, on request only, and which of its models.
    endpoint: str = ""
    served_model: str = ""


class Editor(LanguageServer):
    def __init__(self) -> None:
        # pygls breaks lines at form feeds, which would corrupt incremental changes.
        whole = lsp.TextDocumentSyncKind.Full
        jupyter = lsp.NotebookDocumentFilterWithNotebook("jupyter-notebook")
        notebooks = lsp.NotebookDocumentSyncOptions([jupyter], save=True)
        super().__init__("codeeraser", __version__, whole, notebooks)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._bugs: set[str] = set()
        self._status: dict[str, Any] = {}
        # A bad option may be the one that was meant to withhold trust.
        self.options = Options(trusted=False)

    def read_options(self, params: lsp.InitializeParams) -> None:
        try:
            # Lua cannot tell an empty table from an empty list.
            self.options = msgspec.convert(params.initialization_options or {}, Options)
        except msgspec.ValidationError as error:
            names = ", ".join(Options.__struct_encode_fields__)
            raise CodeEraserError(
                f"Mend the editor's options ({names}). {error}. Until then, no model is loaded."
            ) from None

    @property
    def folders(self) -> list[str]:
        return [*self.workspace.folders] or [self.workspace.root_uri or ""]

    @property
    def encoding(self) -> str:
        return lsp.PositionEncodingKind(self.workspace.position_encoding).value

    def capability(self, name: str) -> Any:
        """By its dotted path. None if the editor does not have it."""
        return get_capability(self.client_capabilities, name)

    @property
    def is_extension(self) -> bool:
        """Our VS Code extension, which has a view, pages, buttons and commands of its own."""
        return bool((self.capability("experimental") or {}).get("codeeraserStatus"))

    def say(
        self, message: str, *steps: lsp.Command, kind: lsp.MessageType = lsp.MessageType.Info
    ) -> None:
        message = without_links(in_editor_terms(message))
        self.window_log_message(lsp.LogMessageParams(kind, message))
        if steps and self.is_extension:
            self.notify("message", type=kind, message=message, steps=list(steps))
            return
        if names := [step.command for step in steps if step.command in OF_THE_SERVER]:
            message += f" Commands for what comes next: {', '.join(names)}."
        self.window_show_message(lsp.ShowMessageParams(kind, message))

    def notify(self, name: str, **fields: object) -> None:
        """For the extension."""
        self.protocol.notify(f"codeeraser/{name}", fields)

    async def confirm(self, question: str, yes: str) -> bool:
        choices = [lsp.MessageActionItem(yes), lsp.MessageActionItem("Cancel")]
        kind, question = lsp.MessageType.Warning, without_links(question)
        params = lsp.ShowMessageRequestParams(kind, question, choices)
        try:
            answer = await self.window_show_message_request_async(params)
        except JsonRpcException:
            raise CodeEraserError(
                "This editor cannot ask for a confirmation, so nothing was done. Do it by hand or "
                f"on the command line. The question was: {question}"
            ) from None
        return answer is not None and answer.title == yes

    async def show_file(self, path: Path, *, external: bool = False) -> None:
        if self.capability("window.show_document.support"):
            with suppress(JsonRpcException):
                params = lsp.ShowDocumentParams(path.as_uri(), external, take_focus=True)
                if (await self.window_show_document_async(params)).success:
                    return
        self.say(f"Open {path}.")

    def publish(self, uri: str, found: list[lsp.Diagnostic], version: int | None = None) -> None:
        params = lsp.PublishDiagnosticsParams(uri, found, version)
        self.text_document_publish_diagnostics(params)

    def show_status(self, **fields: Any) -> None:
        """Feeds the extension's view and status bar."""
        if self.is_extension and (status := self._status | fields) != self._status:
            self._status = status
            self.notify("status", **status)

    async def edit(self, uri: str, version: int, edits: list[lsp.TextEdit]) -> None:
        if self.capability("workspace.workspace_edit.document_changes"):
            document = lsp.OptionalVersionedTextDocumentIdentifier(uri, version)
            edit = lsp.WorkspaceEdit(document_changes=[lsp.TextDocumentEdit(document, edits)])
        else:
            edit = lsp.WorkspaceEdit(changes={uri: edits})
        result = await self.workspace_apply_edit_async(lsp.ApplyWorkspaceEditParams(edit))
        if not result.applied:
            raise CodeEraserError("The editor did not apply the edit. Try again.")

    async def watch_files(self) -> None:
        if self.capability("workspace.did_change_watched_files.dynamic_registration"):
            options = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher("**/*")])
            watch = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            with suppress(JsonRpcException):
                await self.client_register_capability_async(lsp.RegistrationParams([watch]))

    @asynccontextmanager
    async def progress_bar(
        self, title: str, cancel: Callable[[], None], *, quiet: bool = False
    ) -> AsyncIterator[Report]:
        bars, token = self.work_done_progress, uuid.uuid4().hex
        if self.capability("window.work_done_progress"):
            with suppress(JsonRpcException):
                await bars.create_async(token)
        self.show_status(job=title, quiet=quiet)
        if shown := token in bars.tokens:
            bars.tokens[token].add_done_callback(lambda _: cancel())
            bars.begin(token, lsp.WorkDoneProgressBegin(title, cancellable=True, percentage=0))

        def report(message: str, percent: int | None) -> None:
            if shown:
                message = without_links(in_editor_terms(message))
                bars.report(token, lsp.WorkDoneProgressReport(message=message, percentage=percent))

        try:
            yield report
        finally:
            self.show_status(job=None)
            if shown:
                bars.end(token, lsp.WorkDoneProgressEnd())

    def spawn(self, work: Coroutine[None, None, object], named: Named = str) -> asyncio.Task[Any]:
        """Run `work` beside the editor's requests, which never wait for it."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(self.boundary(named)(lambda _: task.cancelled() or task.result()))
        return task

    @contextmanager
    def boundary(self, named: Named = str) -> Iterator[None]:
        """Left to pygls, an exception's own text would reach the editor."""
        try:
            yield
        except CodeEraserError as error:
            self.say(named(str(error)), *getattr(error, "steps", ()), kind=lsp.MessageType.Error)
        except Exception as error:
            self.report_server_error(error, None)

    def report_server_error(self, error: Exception, source: object) -> None:
        """Once, since it may come back at every keystroke."""
        if (message := describe_bug(error)) not in self._bugs:
            self._bugs.add(message)
            self.say(message, kind=lsp.MessageType.Error)
