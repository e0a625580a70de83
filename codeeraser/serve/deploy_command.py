"""Running the team's own command, which has their server load an export."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress

import psutil

from codeeraser.core.errors import CodeEraserError

_STANDARD_ERROR = 2


def run_deploy_command(command: str, variables: Mapping[str, str], timeout: float) -> None:
    """Its output goes to standard error. A server that it leaves running stays, unless it hangs."""
    env = os.environ | variables
    process = psutil.Popen(
        command, shell=True, env=env, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR
    )
    try:
        code = process.wait(timeout)
    except psutil.TimeoutExpired:
        raise CodeEraserError(
            f"The deploy command did not end in {timeout:g} s, and was killed. Have it start the "
            "server in the background, or raise --deploy-timeout."
        ) from None
    finally:
        with suppress(psutil.NoSuchProcess):
            for own in (process, *process.children(recursive=True)):
                with suppress(psutil.Error):
                    own.kill()
        process.wait()
    if code:
        raise CodeEraserError(f"The deploy command failed with exit code {int(code)}.")
