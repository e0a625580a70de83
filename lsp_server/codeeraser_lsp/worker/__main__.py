"""The worker's main loop. It ends when its input does, so it cannot outlive the server."""

import _thread
import json
import os
import queue
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

from codeeraser.bugs import describe_bug
from codeeraser.errors import CodeEraserError
from codeeraser.extras import require_ml
from codeeraser.progress import Advance, Progress
from codeeraser_lsp.orders import Order, Reply

_SECONDS_TO_CLEAN_UP = 8


class _Channel(Progress):
    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), encoding="utf-8")
        self._output: TextIO = os.fdopen(os.dup(1), "w", encoding="utf-8")
        # No library and no child process may read an order, or write among the replies.
        for descriptor in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        self.orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()

    def listen(self) -> NoReturn:
        for line in self._input:
            self.orders.put(Order(*json.loads(line)))
        _thread.interrupt_main()
        self.orders.put(None)
        time.sleep(_SECONDS_TO_CLEAN_UP)
        os._exit(1)

    def send(self, reply: Reply) -> None:
        self._output.write(json.dumps(reply) + "\n")
        self._output.flush()

    def say(self, message: str) -> None:
        self.send(Reply("progress", message))

    @contextmanager
    def task(self, title: str, total: float | None = None) -> Iterator[Advance]:
        done, shown = 0.0, 0
        self.send(Reply("progress", title, 0))

        def advance(amount: float) -> None:
            nonlocal done, shown
            done += amount
            if total and (percent := min(100, int(100 * done / total))) > shown:
                shown = percent
                self.send(Reply("progress", f"{title}: {percent}%", percent))

        yield advance


def _work(channel: _Channel) -> None:
    threading.Thread(target=channel.listen, daemon=True).start()
    require_ml()
    channel.say("Starting PyTorch")
    from codeeraser_lsp.worker.tasks import Tasks

    tasks = Tasks(channel)
    while order := channel.orders.get():
        channel.send(tasks.carry_out(order))


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    channel = _Channel()
    try:
        _work(channel)
    except KeyboardInterrupt:
        channel.send(Reply("cancelled"))
    except CodeEraserError as error:
        channel.send(Reply("failed", str(error)))
    except Exception as error:
        channel.send(Reply("failed", describe_bug(error)))
    finally:
        # Unloading torch takes seconds, and gains nothing.
        os._exit(0)


if __name__ == "__main__":
    main()
