"""The folders and documents that the editor has open, as its notifications change them."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from codeeraser.api.editor import SecretText
from codeeraser_lsp.buffers import Buffer, Notebook, path_of
from codeeraser_lsp.editor import Editor
from codeeraser_lsp.jobs import Jobs
from codeeraser_lsp.open_project import OpenProject
from codeeraser_lsp.overview import Account, listing
from codeeraser_lsp.probing import probe_if_new
from codeeraser_lsp.supervisor import Supervisor
from codeeraser_lsp.wording import in_editor_terms

_SECONDS_BETWEEN_LOOKS = 1


class Workspace:
    def __init__(self, editor: Editor) -> None:
        self.editor, self.jobs = editor, Jobs(editor, self.refresh)
        self.reader = Supervisor(["codeeraser_lsp.worker", "--nice"], "Save a file to scan again.")
        # The workspace's own, and that of each file that was opened from elsewhere.
        self._projects: dict[Path, OpenProject] = {}
        self._buffers: dict[str, Buffer] = {}
        # Apart, since a notebook's file can be open as text too.
        self._notebooks: dict[str, Notebook] = {}
        self._listing: tuple[list[Account], dict[str, Any]] = [], listing([])

    @property
    def projects(self) -> list[OpenProject]:
        return [project for project in self._projects.values() if project.in_workspace]

    def owner(self, path: Path) -> OpenProject | None:
        """The innermost workspace folder that holds `path`."""
        found = (self._projects.get(parent) for parent in (path, *path.parents))
        return next((project for project in found if project and project.in_workspace), None)

    def buffer(self, uri: str) -> Buffer | None:
        """The open document, with findings that match its text."""
        if (buffer := self._buffers.get(uri)) and buffer.pending:
            buffer.show_whole()
        return buffer or self._notebooks.get(uri)

    async def _follow_disk(self) -> None:
        """Editors watch neither outside the workspace nor what git ignores, so this polls."""
        while True:
            with self.editor.boundary():
                self.refresh()
            for project in self.projects:
                self.editor.spawn(self.jobs.take_up(project))
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    def refresh(self) -> None:
        for project in self._projects.values():
            project.update()
        self.show_status()

    def show_status(self) -> None:
        """Not while the user types in a long text, whose marks would then have to wait."""
        if not self.editor.is_extension or any(b.pending for b in self._buffers.values()):
            return
        every = self._projects.values()
        if (accounts := [project.account for project in every]) != self._listing[0]:
            self._listing = accounts, listing(accounts)
        faults = ((p, text) for p in every for text in (*p.all_faults, p.read_fault) if text)
        failures = ((p, text) for p in every for text in dict.fromkeys(p.failures.values()))
        self.editor.show_status(
            scanning=not all(project.scanned for project in every),
            behind=any(project.behind for project in every),
            faults=[project.named(in_editor_terms(text)) for project, text in faults],
            failures=[project.named(in_editor_terms(text)) for project, text in failures],
            folders=[project.account.set_up() for project in self.projects],
            **self._listing[1],
        )

    def initialized(self, _params: lsp.InitializedParams) -> None:
        self.editor.spawn(self._follow_disk())
        self.editor.spawn(self.editor.watch_files())
        self.folders_changed(None)

    def folders_changed(self, _params: lsp.DidChangeWorkspaceFoldersParams | None) -> None:
        paths = [path for uri in self.editor.folders if (path := path_of(uri))]
        for path, project in list(self._projects.items()):
            project.buffers.clear()
            if not (path in paths and project.in_workspace):
                self._projects.pop(path).close()
        for path in paths:
            if path not in self._projects:
                self._projects[path] = OpenProject(path, self, in_workspace=True)
        for project in self.projects:
            project.show_all()
        for buffer in (*self._notebooks.values(), *self._buffers.values()):
            buffer.join(self._project_for(buffer.path))
        self.refresh()

    def files_changed(self, params: lsp.DidChangeWatchedFilesParams) -> None:
        for change in params.changes:
            self._touch(path_of(change.uri))

    def opened(self, params: lsp.DidOpenTextDocumentParams) -> None:
        self._open([params.text_document])

    def changed(self, params: lsp.DidChangeTextDocumentParams) -> None:
        document = params.text_document
        self._buffers[document.uri].change(params.content_changes, document.version)

    def saved(self, uri: str) -> None:
        if saved := self.buffer(uri):
            self._touch(saved.path)
            self.refresh()
            for buffer in saved.project.buffers:
                if buffer.path == saved.path:
                    probe_if_new(buffer)

    def closed(self, params: lsp.DidCloseTextDocumentParams) -> None:
        self._close(self._buffers.pop(params.text_document.uri, None))

    def notebook_opened(self, params: lsp.DidOpenNotebookDocumentParams) -> None:
        path = path_of(uri := params.notebook_document.uri)
        notebook = self._notebooks[uri] = Notebook(uri, path, SecretText(""), None)
        notebook.join(self._project_for(path))
        probe_if_new(notebook)
        self._open(params.cell_text_documents, notebook)

    def notebook_changed(self, params: lsp.DidChangeNotebookDocumentParams) -> None:
        cells = params.change.cells or lsp.NotebookDocumentCellChanges()
        if structure := cells.structure:
            self._close(*(self._buffers.pop(cell.uri, None) for cell in structure.did_close or ()))
            self._open(structure.did_open or (), self._notebooks[params.notebook_document.uri])
        for content in cells.text_content or ():
            self._buffers[content.document.uri].change(content.changes, content.document.version)

    def notebook_closed(self, params: lsp.DidCloseNotebookDocumentParams) -> None:
        notebook = self._notebooks.pop(params.notebook_document.uri)
        self._close(*(self._buffers.pop(cell.uri) for cell in notebook.cells), notebook)

    def _open(
        self, items: Iterable[lsp.TextDocumentItem], notebook: Notebook | None = None
    ) -> None:
        for item in items:
            self._close(self._buffers.pop(item.uri, None))
            path, text = notebook.path if notebook else path_of(item.uri), SecretText(item.text)
            language = getattr(item.language_id, "value", str(item.language_id))
            buffer = Buffer(item.uri, path, text, item.version, language, notebook)
            self._buffers[item.uri] = buffer
            buffer.join(self._project_for(path))
            probe_if_new(buffer)

    def _close(self, *buffers: Buffer | None) -> None:
        for buffer in filter(None, buffers):
            buffer.leave()
            if not (buffer.project.in_workspace or buffer.project.buffers):
                del self._projects[buffer.project.folder]
            if not buffer.notebook:
                self._touch(buffer.path)

    def _touch(self, path: Path | None) -> None:
        """That file may have changed on disk."""
        if path and ".git" not in path.parts and (project := self.owner(path)):
            project.touch(path)
            # The project watches what matters there, and a job writes there all the time.
            if not project.locate(path).is_relative_to(project.settings.state):
                project.read_again()
        for notebook in self._notebooks.values():
            for buffer in (notebook, *notebook.cells) if notebook.path == path else ():
                buffer.show_whole()

    def _project_for(self, path: Path | None) -> OpenProject:
        if project := self.owner(path) if path else next(iter(self.projects), None):
            return project
        if (parent := path.parent if path else Path.cwd()) not in self._projects:
            self._projects[parent] = OpenProject(parent, self, in_workspace=False)
        return self._projects[parent]
