"""The commands, and each as a next step that a message, a hover or a view can offer."""

from enum import StrEnum
from typing import Self

from lsprotocol import types as lsp

from codeeraser.api import CodeEraserError


class Command(StrEnum):
    label: str

    PROBE = "codeeraser.probe", "Probe the Workspace"
    ASK_SERVER = "codeeraser.askServer", "Ask the Server"
    ERASE = "codeeraser.erase", "Erase All"
    CANCEL = "codeeraser.cancel", "Cancel"
    VERIFY = "codeeraser.verify", "Verify"
    REPORT = "codeeraser.report", "Open Report"
    ROLL_BACK = "codeeraser.rollBack", "Roll Back"
    SERVE = "codeeraser.serve", "Serve the Adapter"
    USE_MODEL = "codeeraser.useModel", "Use This Model"
    SAVE_MODEL = "codeeraser.saveModel", "Write It to codeeraser.toml"
    ROTATED = "codeeraser.rotated", "Mark as rotated"
    NOT_ROTATED = "codeeraser.notRotated", "Take back the mark of rotation"
    A_SECRET = "codeeraser.aSecret", "Count it as a secret again"
    REPLACE = "codeeraser.replace", "Read it from the environment"
    NOT_A_SECRET = "codeeraser.notASecret", "Mark as not a secret"
    COMPLETION = "codeeraser.completion", "Show what the model types here"
    CHOOSE_MODEL = "codeeraser.chooseModel", "Choose the Model"
    INSTALL = "codeeraser.install", "Install CodeEraser"
    TRUST = "workbench.trust.manage", "Manage Workspace Trust"

    def __new__(cls, name: str, label: str = "") -> Self:
        command = str.__new__(cls, name)
        command._value_, command.label = name, label
        return command

    def step(self, *arguments: object, title: str = "") -> lsp.Command:
        return lsp.Command(title or self.label, self.value, arguments=list(arguments))


# VS Code and its extension carry out the others.
OF_THE_SERVER = set(Command) - {Command.CHOOSE_MODEL, Command.INSTALL, Command.TRUST}


class Obstacle(CodeEraserError):
    """A failure, with the commands that get past it."""

    def __init__(self, message: str, *steps: lsp.Command) -> None:
        super().__init__(message)
        self.steps = steps
