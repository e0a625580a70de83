"""A project as this editor has it: what can be done with it, and what has failed."""

from collections.abc import Iterator
from datetime import date
from functools import cache
from pathlib import Path

from lsprotocol import types as lsp
from pygls.uris import to_fs_path

from codeeraser.api import CodeEraserError, Status
from codeeraser.api import editor as library
from codeeraser.api.editor import Standing, Verdict, is_listed
from codeeraser_lsp.commands import Command, Obstacle
from codeeraser_lsp.editor import Editor
from codeeraser_lsp.findings import DocumentScanner, Located, Scanned
from codeeraser_lsp.messages import Reply

# A failure is not cached, so an extra that is installed later is seen.
_require_engine = cache(library.require_engine)


class Project(library.Project):
    def __init__(self, folder: Path, editor: Editor, *, in_workspace: bool) -> None:
        self.editor, self.options, self.in_workspace = editor, editor.options, in_workspace
        own = (m for uri, m in self.options.models.items() if to_fs_path(uri) == str(folder))
        super().__init__(folder, next(own, self.options.model) or None)
        self.uri = folder.as_uri()
        # What a server said, by fingerprint. It names no weights, so no ledger keeps that.
        self.answers: dict[str, Verdict] = {}
        self._failures: dict[str, tuple[object, str]] = {}

    @property
    def document_scanner(self) -> DocumentScanner:
        return DocumentScanner(self.finder, self.editor.encoding)

    @property
    def has_only_a_server(self) -> bool:
        return bool(self.options.endpoint) and self.settings.model is None

    @property
    def has_state(self) -> bool:
        """Whether its state folder may be written to. Bad settings could mean another folder."""
        return self.in_workspace and self.options.trusted and not self.faults

    @property
    def basis(self) -> str:
        """What a page is about. Once it changes, the page is out of date."""
        return f"{self.settings.model} {self.release and self.release.number}"

    @property
    def failures(self) -> dict[str, str]:
        """By job. Each stands until its job has worked, or what it is about has changed."""
        every = self._failures.items()
        return {job: text for job, (subject, text) in every if subject == self._subject(job)}

    def note_outcome(self, job: str, reply: Reply) -> None:
        # A model that does not load is not chosen, so nothing is left to tell.
        if reply.is_bad and job != "load":
            self._failures[job] = self._subject(job), reply.message
        elif reply.kind == "done":
            self._failures.pop(job, None)

    def named(self, text: str) -> str:
        """With the name of the folder that it is about, where there are several."""
        return f"{self.folder.name}: {text}" if len(self.editor.folders) > 1 else text

    def say(self, text: str, *steps: lsp.Command, is_bad: bool = False) -> None:
        kind = lsp.MessageType.Error if is_bad else lsp.MessageType.Info
        self.editor.say(self.named(text), *steps, kind=kind)

    def tell(self, reply: Reply) -> None:
        number = {Command.SERVE: [reply.release], Command.REPORT: [reply.release]}
        steps = (command.step(self.uri, *number.get(command, ())) for command in reply.steps)
        self.say(reply.message, *steps, is_bad=reply.is_bad)

    def obstacle(self, *, server_will_do: bool = False, any_model: bool = False) -> Obstacle | None:
        """Why the project's model cannot be used from here, if it cannot."""
        if not self.options.trusted:
            words = "No model is loaded in an untrusted workspace. Trust the workspace first."
            return Obstacle(words, Command.TRUST.step())
        if not self.in_workspace:
            words = "No model is loaded for a file outside the workspace. Open its folder first."
            return Obstacle(words)
        if self.faults:
            return Obstacle(self.faults[0])
        if any_model:
            return None
        try:
            _require_engine(self.settings.model)
        except CodeEraserError as error:
            # That is the only extra which the extension installs.
            steps = [Command.INSTALL.step()] if "`ml`" in str(error) else []
            return Obstacle(str(error).replace("This command", "Probing"), *steps)
        if self.settings.model or (server_will_do and self.options.endpoint):
            return None
        why = "A server can only be probed" if self.options.endpoint else "No model is chosen"
        words = f"{why}. Choose the model's folder or hub name, or name it in codeeraser.toml."
        return Obstacle(words, Command.CHOOSE_MODEL.step(self.uri))

    def require_model(self, **leniency: bool) -> None:
        if obstacle := self.obstacle(**leniency):
            raise obstacle

    def steps_for(self, name: str, category: str, rotated: date | None) -> Iterator[lsp.Command]:
        """What can be done about the value with that fingerprint, wherever it is."""
        if self.has_state and category != "personal":
            yield (Command.NOT_ROTATED if rotated else Command.ROTATED).step(self.uri, name)
        is_known = self.standing(name).status is Status.MEMORIZED
        if is_known and name not in self.gone and not self.obstacle():
            yield Command.ERASE.step(self.uri, name, title="Erase this secret from the model")

    def shown(self, fingerprint: str) -> Standing:
        """A server's word can add to bad news, but never hide it."""
        standing, answer = self.standing(fingerprint), self.answers.get(fingerprint)
        if answer is None or standing.status is Status.MEMORIZED:
            return standing
        if answer.memorized or standing.status is Status.UNPROBED:
            return Standing(answer, rotated=standing.rotated)
        return standing

    def listed(self, scanned: Scanned) -> list[tuple[Located, Standing]]:
        """What `scan` would list."""
        judged = ((f, self.shown(f.fingerprint)) for f in scanned.findings)
        return [(f, at) for f, at in judged if is_listed(f.finding, at.status, self.settings)]

    def _subject(self, job: str) -> object:
        """What a job's failure is about, wherever that may then be changed from."""
        if job == "verify":
            return self.settings, self.basis
        # The finder is another whenever the settings or a baseline have changed.
        return self.finder, self.basis, "" if job == "erase" else self.probed
