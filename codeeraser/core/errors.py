"""The failures that a user can do something about."""

import os
import shlex
import subprocess

from msgspec import Struct


class Hint(Struct, frozen=True):
    """A next step. If a command takes it, `text` leads up to that command."""

    text: str
    # The words after `codeeraser`. The command line adds the user's own flags to them.
    command: tuple[str, ...] = ()

    def __str__(self) -> str:
        quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return f"{self.text}: `codeeraser {quote(self.command)}`." if self.command else self.text


class CodeEraserError(Exception):
    """An expected failure. It names the cause and the next step, and holds no secret."""

    def __init__(self, message: str, hint: Hint | None = None) -> None:
        super().__init__(message)
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.args[0]} {self.hint}" if self.hint else str(self.args[0])


class DamagedError(CodeEraserError):
    """A stored file says nothing that can be trusted."""
