"""The entry point, and the one boundary where failures become messages and exit codes."""

import importlib
import io
import os
import signal
import sys
from typing import NoReturn

import click

from codeeraser import CodeEraserError, __version__
from codeeraser.api.commands import describe_bug, process_group
from codeeraser_cli.render.lines import warn
from codeeraser_cli.streams import protect

COULD_NOT_RUN = 2
INTERRUPTED = 130

_JOBS = {
    "Get started": ("demo", "init", "status", "doctor"),
    "Keep secrets out of commits and training data": ("scan", "scrub", "lsp"),
    "See what the model knows": ("probe", "calibrate"),
    "Make it forget": ("erase", "verify", "refresh", "forget", "evaluate"),
    "Serve it": ("export", "releases", "guard"),
    "Keep the team's records": ("rotated", "key"),
}
_DISTRIBUTED_COMMANDS = ("probe", "erase", "verify", "refresh")


class _Commands(click.Group):
    """Imports only the command that runs, so that a pre-commit hook starts fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _JOBS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, names in _JOBS.items():
            with formatter.section(job):
                rows = [(n.ljust(width), _command(n).get_short_help_str(200)) for n in names]
                formatter.write_dl(rows)


def _command(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"codeeraser_cli.commands.{name}").command
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="codeeraser")
def cli() -> None:
    """Find the secrets that your code model has memorized, and erase them.

    Exit codes: 0 clean or done; 1 secrets found, memorized, or a check failed;
    2 could not run; 130 interrupted.
    """


def run(arguments: list[str]) -> int:
    """Run one command. Commands return their exit code."""
    try:
        return int(cli.main(arguments, prog_name="codeeraser", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except CodeEraserError as error:
        warn(f"error: {error}")
    except (KeyboardInterrupt, click.Abort):
        warn("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        warn(f"error: {describe_bug(error)}")
    return COULD_NOT_RUN


def _run_distributed(arguments: list[str]) -> int:
    with process_group() as size:
        if not size:
            return 0
        warn(f"Sharing the work among {size} processes.")
        return run(arguments)


def _is_launched(arguments: list[str]) -> bool:
    """Whether torchrun or accelerate started several processes for a command that can use them."""
    several = os.environ.get("WORLD_SIZE", "1") != "1" and "LOCAL_RANK" in os.environ
    return several and bool(arguments) and arguments[0] in _DISTRIBUTED_COMMANDS


def main() -> NoReturn:
    # A scheduler's request to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output, _ = protect("stdout"), protect("stderr")
    sys.stderr = sys.stderr or io.StringIO()
    if sys.stdout is None:
        _fail("Standard output is closed. To discard the output, send it to /dev/null.")
    code = (_run_distributed if _is_launched(sys.argv[1:]) else run)(sys.argv[1:])
    sys.stdout.flush()
    # With a broken pipe the reader has seen enough, as `head` does.
    if output and output.failure and not isinstance(output.failure, BrokenPipeError):
        _fail(f"Cannot write the output: {output.failure.strerror}. Free space, or redirect it.")
    sys.exit(code)


def _fail(message: str) -> NoReturn:
    warn(f"error: {message}")
    sys.exit(COULD_NOT_RUN)
