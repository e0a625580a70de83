"""A worker's main loop. It ends when its input does, but first finishes a lasting job."""

import _thread
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from typing import NoReturn

from codeeraser.api import CodeEraserError
from codeeraser.api.editor import Forecast, Session, describe_bug
from codeeraser_lsp.messages import CANCELLED, Reply, Request

_SECONDS_TO_CLEAN_UP = 8
_SECONDS_BETWEEN_REPORTS = 0.5


class _Worker:
    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        # No library and no child process may read a request, or write among the replies.
        for descriptor in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._telling = threading.RLock()
        self._job: Request | None = None
        self._told: Reply | None = None
        self._forecast = Forecast(self._report)
        self._session = Session(self._forecast)

    def work(self) -> None:
        for beside in (self._listen, self._watch):
            threading.Thread(target=beside, daemon=True).start()
        while request := self._requests.get():
            with ExitStack() as stack:
                reply = self._answer(request, stack)
                with self._telling:
                    self._store(reply)
                    self._job = self._told = None
            self._send(reply)

    def _answer(self, request: Request, stack: ExitStack) -> Reply:
        try:
            if not request.folder.is_dir():
                raise CodeEraserError(f"{request.folder} is gone. Restore it, or close the folder.")
            stack.enter_context(chdir(request.folder))
            if request.record:
                stack.enter_context(request.record.held())
            self._forecast.begin()
            self._job, call = request, request.function
            call = getattr(self._session, call) if isinstance(call, str) else call
            result = call(*request.arguments)
            return request.outcome(result) if request.outcome else Reply("done", data=result)
        except KeyboardInterrupt:
            return CANCELLED
        except CodeEraserError as error:
            return Reply("failed", str(error))
        except Exception as error:
            return Reply("failed", describe_bug(error))

    def _listen(self) -> None:
        request = None
        with suppress(Exception):
            while True:
                self._requests.put(request := pickle.load(self._input))
        self._requests.put(None)
        if not (request and request.record):
            _interrupt()

    def _watch(self) -> NoReturn:
        while not ((job := self._job) and job.record and job.record.cancellation.exists()):
            self._report()
            time.sleep(_SECONDS_BETWEEN_REPORTS)
        _interrupt()

    def _report(self) -> None:
        with self._telling:
            if self._job and (reply := Reply("progress", *self._forecast.now())) != self._told:
                self._told = reply
                self._store(reply)
                self._send(reply)

    def _store(self, reply: Reply) -> None:
        if self._job and self._job.record:
            self._job.record.write(self._job.function, reply)

    def _send(self, reply: Reply) -> None:
        # The server may be gone.
        with suppress(OSError):
            self._output.write(pickle.dumps(reply))
            self._output.flush()


def _interrupt() -> NoReturn:
    _thread.interrupt_main()
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(1)


if __name__ == "__main__":
    # `interrupt_main` does nothing in a process that inherited SIGINT as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # It works inside the workspace, from where no `git` may be taken.
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    os.environ |= {"PATH": path, "NODEFAULTCURRENTDIRECTORYINEXEPATH": "1"}
    if "--nice" in sys.argv and sys.platform != "win32":
        os.nice(5)
    try:
        _Worker().work()
    finally:
        # Unloading torch takes seconds, and gains nothing.
        os._exit(0)
