"""Which part answers which of the protocol's messages. None waits for the model."""

import logging
import os
import signal
from collections.abc import Callable
from typing import Any, NoReturn

from lsprotocol import types as lsp

from codeeraser.api.editor import local_models
from codeeraser_lsp.actions import execute
from codeeraser_lsp.commands import OF_THE_SERVER, Command
from codeeraser_lsp.editor import Editor
from codeeraser_lsp.fixes import code_actions
from codeeraser_lsp.hover import hover
from codeeraser_lsp.workspace import Workspace


def serve() -> NoReturn:
    # pygls logs whole messages, and asyncio logs exceptions. Either can hold a secret.
    logging.disable()
    # An orderly exit would wait for the threads that read the input and the workers' replies.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    workspace = Workspace(editor := Editor())

    def on(method: str, handler: Callable[[Any], object], options: object = None) -> None:
        editor.feature(method, options)(editor.boundary()(handler))

    def on_command(command: Command) -> None:
        @editor.command(command.value)
        def start(*arguments: Any) -> None:
            editor.spawn(execute(workspace, command, *arguments))

    on(lsp.INITIALIZE, editor.read_options)
    on("codeeraser/localModels", lambda _: local_models())
    on(lsp.INITIALIZED, workspace.initialized)
    on(lsp.TEXT_DOCUMENT_DID_OPEN, workspace.opened)
    on(lsp.TEXT_DOCUMENT_DID_CHANGE, workspace.changed)
    on(lsp.TEXT_DOCUMENT_DID_SAVE, lambda params: workspace.saved(params.text_document.uri))
    on(lsp.TEXT_DOCUMENT_DID_CLOSE, workspace.closed)
    on(lsp.NOTEBOOK_DOCUMENT_DID_OPEN, workspace.notebook_opened)
    on(lsp.NOTEBOOK_DOCUMENT_DID_CHANGE, workspace.notebook_changed)
    on(lsp.NOTEBOOK_DOCUMENT_DID_SAVE, lambda params: workspace.saved(params.notebook_document.uri))
    on(lsp.NOTEBOOK_DOCUMENT_DID_CLOSE, workspace.notebook_closed)
    on(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, workspace.files_changed)
    on(lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, workspace.folders_changed)
    on(lsp.TEXT_DOCUMENT_HOVER, lambda p: hover(workspace.buffer(p.text_document.uri), p.position))
    on(
        lsp.TEXT_DOCUMENT_CODE_ACTION,
        lambda p: list(code_actions(workspace.buffer(p.text_document.uri), p.range)),
        lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]),
    )
    for command in sorted(OF_THE_SERVER):
        on_command(command)
    editor.start_io()
    os._exit(0)
