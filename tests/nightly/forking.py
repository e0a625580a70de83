"""A process that imports torch once, and forks a `refresh` for each line of its input.

An order names the folder, the arguments, and perhaps when the run is to be killed with SIGKILL:
after so much processor time, at the nth call of publishing, or once a file appears. Unlike the
clock's, these moments do not move when the machine is busy.
"""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from codeeraser.jobs import deliver
from codeeraser_cli.main import run

_CHANGES = ("open", "os.rename", "os.symlink", "os.mkdir", "os.remove", "os.rmdir")


def say(line):
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def watch(order, measured):
    """Publishing is taken to begin when the gate is over, and to last until the run ends."""
    state, real = Path(".codeeraser").resolve(), deliver.harm_of
    busy = publishing = False

    def count(_frame, event, _argument):
        measured["calls"] += event == "call"
        if measured["calls"] == order.get("call"):
            die()

    def audit(event, arguments):
        nonlocal busy
        if busy or event not in _CHANGES:
            return
        busy = True
        if "file" in order and (state / order["file"]).exists():
            die()
        reading = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if publishing and "copies" in order and not reading:
            # What a crash just here would leave behind.
            measured["steps"] += 1
            shutil.copytree(state, Path(order["copies"], f"{measured['steps']:03}"), symlinks=True)
        busy = False

    def harm_of(*arguments, **options):
        nonlocal publishing
        publishing = True
        say("Publishing...")
        sys.setprofile(count)
        return real(*arguments, **options)

    deliver.harm_of = harm_of
    sys.addaudithook(audit)
    if "seconds" in order:
        signal.signal(signal.SIGPROF, die)
        signal.setitimer(signal.ITIMER_PROF, order["seconds"])


def carry_out(order):
    os.chdir(order["folder"])
    with Path(order["log"]).open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    measured = {"calls": 0, "steps": 0}
    watch(order, measured)
    code = run(order["arguments"])
    sys.setprofile(None)
    say(json.dumps(measured | {"seconds": time.process_time()}))
    return code


def main():
    for line in sys.stdin:
        orders, children = json.loads(line), []
        for order in orders:
            if order.get("warm_up"):
                os.chdir(order["folder"])
                with Path(order["log"]).open("w") as log, redirect_stdout(log):
                    run(order["arguments"])
            elif child := os.fork():
                children.append(child)
            else:
                try:
                    os._exit(carry_out(order))
                finally:
                    os._exit(99)
        codes = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]
        say(json.dumps(codes))


if __name__ == "__main__":
    main()
