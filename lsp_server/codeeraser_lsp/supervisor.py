"""Starting a worker process when it is needed, and ending it when it is not."""

import asyncio
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from codeeraser_lsp.editor import Report
from codeeraser_lsp.messages import CANCELLED, Reply, Request


class Supervisor:
    """One request at a time. A worker whose input is closed ends, once no lasting job is left."""

    def __init__(self, arguments: list[str], advice: str, idle_seconds: float | None = None):
        # -P keeps a `torch.py` in the working directory from being imported.
        self._command = [sys.executable, "-P", "-m", *arguments]
        self.stopped = Reply("failed", f"A worker stopped, perhaps for lack of memory. {advice}")
        self._idle_seconds = idle_seconds
        self._thread = ThreadPoolExecutor(1)
        self._process: Popen[bytes] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def run(self, request: Request, report: Report = lambda *_: None) -> Reply:
        if self._timer:
            self._timer.cancel()
        if self._process is None:
            # What libraries print goes nowhere, since it could quote a secret.
            self._process = Popen(self._command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        loop, process, data = asyncio.get_running_loop(), self._process, pickle.dumps(request)

        def exchange() -> Reply:
            assert process.stdin and process.stdout
            process.stdin.write(data)
            process.stdin.flush()
            reply: Reply
            while (reply := pickle.load(process.stdout)).kind == "progress":
                loop.call_soon_threadsafe(report, reply.message, reply.percent)
            return reply

        try:
            reply = await loop.run_in_executor(self._thread, exchange)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            if process is not self._process:
                return CANCELLED
            self.dismiss()
            return self.stopped
        if self._idle_seconds:
            self._timer = loop.call_later(self._idle_seconds, self.dismiss)
        return reply

    def dismiss(self) -> None:
        """The next request waits until this worker has ended, and its memory is free."""
        process, self._process = self._process, None
        if process and process.stdin and process.stdout:
            with suppress(OSError):
                process.stdin.close()
            self._thread.submit(process.stdout.read)
