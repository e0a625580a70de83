"""One job on the model at a time, with progress and cancel."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from codeeraser.api import Settings
from codeeraser.api.editor import folder_signs, write_atomically
from codeeraser_lsp.commands import Command, Obstacle
from codeeraser_lsp.editor import Editor, Report
from codeeraser_lsp.messages import CANCELLED, JobRecord, Reply, Request, Stored
from codeeraser_lsp.project import Project
from codeeraser_lsp.supervisor import Supervisor

# By the method of `Session` that does the job.
_TITLES = {
    "load": "Loading the model",
    "probe": "Probing secrets",
    "ask": "Asking the server",
    "plan": "Seeing what there is to erase",
    "erase": "Erasing secrets",
    "verify": "Verifying the release",
    "export": "Exporting the adapter",
    "complete": "Asking the model",
}
# These go on when the editor goes away.
_LASTING = "erase", "verify"
_OF_THE_MODEL = "model", "revision", "base_adapter", "reference", "quantize", "dtype", "device"
_SHORT_OF_MEMORY = 'Close other programs or set quantize = "nf4", then try again.'
_PAUSED = " New secrets stay unprobed until you run a probe or change the settings."
_UNCHANGED = " The folder's model is unchanged."
_IDLE_SECONDS = 300
_SECONDS_BETWEEN_LOOKS = 0.25


class Jobs:
    """`refresh` is called when a job has ended, to read what it wrote."""

    def __init__(self, editor: Editor, refresh: Callable[[], None]) -> None:
        self._editor, self._refresh = editor, refresh
        self._worker = Supervisor(["codeeraser_lsp.worker.launch"], _SHORT_OF_MEMORY, _IDLE_SECONDS)
        self._model: object = None
        self._turn = asyncio.Lock()
        # Goes up at each cancel, which so reaches the jobs that still wait for their turn.
        self._round = 0
        # Of the lasting job that has the turn.
        self._record: JobRecord | None = None
        # A record that cannot be removed is told once.
        self._taken_up: dict[Project, Stored] = {}

    def cancel(self) -> None:
        self._round += 1
        if self._record:
            write_atomically(self._record.cancellation, "")
        if self._turn.locked():
            self._worker.dismiss()

    async def run(
        self,
        project: Project,
        job: str,
        *arguments: object,
        outcome: Callable[[Any], Reply] | None = None,
        settings: Settings | None = None,
        only_if: Callable[[], bool] | None = None,
    ) -> Reply:
        """Raises if the job breaks off or is cancelled. `settings` stand in for the project's.

        A job with `only_if` is one that nobody asked for: it shows no bar, and is left out if it
        is no longer wanted when its turn comes.
        """
        round_, reply = self._round, CANCELLED
        async with self._turn:
            if only_if and (round_ != self._round or not only_if()):
                raise asyncio.CancelledError
            # Scanning processes of its own would outlive a worker that is killed.
            settings = replace(settings or project.settings, jobs=1)
            self._hold_only_the_model_of(settings)
            if record := JobRecord(settings.state) if job in _LASTING else None:
                record.clear()
            request = Request(project.real, job, (settings, *arguments), outcome, record)
            title = project.named(_TITLES[job])
            async with self._editor.progress_bar(title, self.cancel, quiet=bool(only_if)) as report:
                if round_ == self._round:
                    self._record = record
                    reply = await self._worker.run(request, report)
                reply = self._ended(project, job, reply)
            if reply.kind in ("done", "unmet"):
                return reply
            # The model may be left in any state.
            self._worker.dismiss()
        if reply.kind == "cancelled":
            project.tell(reply)
            raise asyncio.CancelledError
        steps = [Command.CHOOSE_MODEL.step(project.uri)] if job in ("load", "probe", "ask") else []
        then = _PAUSED if only_if else _UNCHANGED if job == "load" else ""
        raise Obstacle(reply.message + then, *steps)

    async def take_up(self, project: Project) -> None:
        """Follow a lasting job that another server began, as before a reload of the window."""
        record = JobRecord(project.settings.state)
        stored = None if self._turn.locked() or not project.has_state else record.read()
        if stored is None or stored == self._taken_up.get(project):
            return
        async with self._turn:
            self._record, self._taken_up[project] = record, stored
            title = project.named(_TITLES[stored.job])
            async with self._editor.progress_bar(title, self.cancel) as report:
                reply = await self._follow(record, report)
                ended = self._ended(project, stored.job, reply or CANCELLED)
        if reply:
            project.tell(ended)

    def _hold_only_the_model_of(self, settings: Settings) -> None:
        folders = (Path(name or "") for name in (settings.model, settings.base_adapter))
        model = [getattr(settings, name) for name in _OF_THE_MODEL], *map(folder_signs, folders)
        if model != self._model:
            self._worker.dismiss()
        self._model = model

    async def _follow(self, record: JobRecord, report: Report) -> Reply | None:
        """None if the window that began it has told its end."""
        while record.is_running:
            if (stored := record.read()) and stored.reply.kind == "progress":
                report(stored.reply.message, stored.reply.percent)
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        if (stored := record.read()) is None or stored.reply.kind != "progress":
            return stored.reply if stored else None
        return CANCELLED if record.cancellation.exists() else self._worker.stopped

    def _ended(self, project: Project, job: str, reply: Reply) -> Reply:
        if self._record:
            self._record.clear()
        self._record, reply = None, reply._replace(message=project.shortened(reply.message))
        # A failure is about what the job has left behind.
        self._refresh()
        project.note_outcome(job, reply)
        self._refresh()
        return reply
