"""Which commits a push would send, as git or pre-commit tells a pre-push hook."""

from collections.abc import Mapping
from typing import NamedTuple, TextIO

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.text.expressions import expression

_UPDATE = expression(r".+ ([0-9a-f]{40,64}) \S+ ([0-9a-f]{40,64})\s*")


class Push(NamedTuple):
    """The revisions that are sent, and those that the remote is known to have."""

    sent: tuple[str, ...]
    there: tuple[str, ...]


def read_push(variables: Mapping[str, str], hook_input: TextIO | None) -> Push:
    """At a terminal, where no hook is running, it is what no remote has of the current branch."""
    # pre-commit reads git's input itself. For a branch's first commit it sets no range.
    if tip := variables.get("PRE_COMMIT_TO_REF") or variables.get("PRE_COMMIT_LOCAL_BRANCH"):
        known = variables.get("PRE_COMMIT_FROM_REF")
        return Push((tip,), (known,) if known else ())
    if hook_input is None or hook_input.isatty():
        return Push(("HEAD",), ())
    sent, there = [], []
    for number, line in enumerate(hook_input, 1):
        if not (update := _UPDATE.fullmatch(line)):
            raise CodeEraserError(
                f"Line {number} of the input is not what git gives a pre-push hook. "
                "Run --pushed from that hook, or from a terminal."
            )
        # Zeros stand for a branch that is deleted, or that the remote does not have yet.
        sent += [update[1]] if update[1].strip("0") else []
        there += [update[2]] if update[2].strip("0") else []
    return Push(tuple(sent), tuple(there))
