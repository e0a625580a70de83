"""Running commands, and looking for secrets in all that they leave."""

import json
import sys
from contextlib import chdir
from dataclasses import dataclass
from io import StringIO
from unittest import mock

from codeeraser_cli.main import run

PROGRAM = [sys.executable, "-m", "codeeraser_cli"]
_PUBLIC_PREFIXES = ("sk_live_", "glpat-", "ghp_", "AKIA")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def statuses(self):
        return {(f["path"], f["start"]["line"]): f["status"] for f in self.json["findings"]}


def codeeraser(folder, *arguments):
    """In this process, which saves importing torch each time."""
    out, err = StringIO(), StringIO()
    with chdir(folder), mock.patch("sys.stdout", out), mock.patch("sys.stderr", err):
        code = run([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


def leaks(values, outputs, folders=()):
    """Where 8 characters of a value's secret part stand, in the outputs or in any file."""
    parts = []
    for value in values:
        for prefix in _PUBLIC_PREFIXES:
            value = value.removeprefix(prefix)
        parts += [value[i : i + 8].encode() for i in range(len(value) - 7)]
    places = {f"output {i}": text.encode() for i, text in enumerate(outputs)}
    places |= {f: f.read_bytes() for folder in folders for f in folder.rglob("*") if f.is_file()}
    return [place for place, data in places.items() if any(part in data for part in parts)]
