"""The script that runs a generated program. Its arguments: a pipe to report on, and CPU seconds.

It reads a password and then the program from stdin, and gives the password back if the program
runs to its end. An exit code would not do, since the program can call exit(0).
"""

import contextlib
import os
import resource
import sys

_MEMORY_BYTES = 2 * 1024**3
_FILE_BYTES = 1024**2
_REFUSED = (
    *("socket.", "subprocess.", "ctypes.", "shutil.", "os.system", "os.exec", "os.fork"),
    *("os.posix_spawn", "os.kill", "os.remove", "os.rmdir", "os.rename", "os.truncate"),
    *("os.chmod", "os.chown", "os.chdir", "os.link", "os.symlink", "resource."),
)


def _refuse(event: str, arguments: tuple[object, ...]) -> None:
    if event.startswith(_REFUSED):
        raise PermissionError(event)
    if event == "open" and isinstance(flags := arguments[2], int):
        path = arguments[0]
        if flags & (os.O_WRONLY | os.O_RDWR) and not isinstance(path, int) and os.sep in str(path):
            raise PermissionError(event)


def _main() -> None:
    report, seconds = map(int, sys.argv[1:])
    password, _, program = sys.stdin.buffer.read().partition(b"\n")
    for limit, most in (
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_AS, _MEMORY_BYTES),
        (resource.RLIMIT_FSIZE, _FILE_BYTES),
        (resource.RLIMIT_NPROC, 0),
        # A core dump would put the program on disk.
        (resource.RLIMIT_CORE, 0),
    ):
        # The limit is lower already, or the system has none of the kind.
        with contextlib.suppress(ValueError):
            resource.setrlimit(limit, (most, most))
    sys.addaudithook(_refuse)
    os.write(report, b"started ")
    exec(program.decode(), {"__name__": "solution"})
    os.write(report, password)
    os._exit(0)


if __name__ == "__main__":
    _main()
