"""The real Ollama, which scripts/serving-tools.sh installs."""

import subprocess
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from tests.loopback import serving
from tests.serving.llama_cpp import free_port, program, running

# Otherwise it takes every core.
ONE_THREAD = "PARAMETER num_thread 1"


class Ollama(NamedTuple):
    url: str
    # Its command line.
    run: partial

    @property
    def command(self):
        return self.run.args[0]

    def create(self, name, folder, modelfile):
        (folder / "Modelfile").write_text(f"{modelfile}{ONE_THREAD}\n", encoding="utf-8")
        self.run("create", name, "--file", folder / "Modelfile")


def _run(command, *arguments):
    ran = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@contextmanager
def ollama(home):
    address, binary = f"127.0.0.1:{free_port()}", program("ollama", "ollama-tools")
    # Whatever it would ask its makers goes to a server that refuses everything.
    with serving(BaseHTTPRequestHandler) as nowhere:
        env = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
        env |= {"HTTPS_PROXY": nowhere.url, "HTTP_PROXY": nowhere.url}
        command = ["env", "-i", *(f"{name}={value}" for name, value in env.items()), str(binary)]
        with running([binary, "serve"], f"http://{address}/api/version", env):
            yield Ollama(f"http://{address}", partial(_run, command))
