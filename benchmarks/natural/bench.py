"""One fine-tuned model with its repository, and the real command line to run on them."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import convert, to_builtins

from benchmarks.natural.fine_tune import BASE, fine_tuned
from benchmarks.natural.repository import Repository
from benchmarks.stored import stored
from codeeraser.api.commands import calibrate
from codeeraser.core.settings import load_settings
from codeeraser.core.verdict import Metrics
from codeeraser.jobs.run import Run, open_run
from codeeraser_cli.render.progress import terminal_progress

PROJECT = Path(__file__).parents[2]
_COUNTED = Path(__file__).with_name("counted.py")
# The commit that times are compared with.
RELEASED = "3c5e610"


@dataclass(frozen=True)
class Bench:
    seed: int
    # "lora" or "full".
    way: str

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.seed)

    @cached_property
    def weights(self) -> Path:
        return fine_tuned(self.seed, self.way)

    @cached_property
    def files(self) -> Path:
        self.repository.write(folder := self.weights.parent / "repository")
        return folder

    @property
    def results(self) -> Path:
        return self.weights.parent / f"{self.way}-results"

    @property
    def flags(self) -> dict[str, Any]:
        if self.way == "lora":
            return {"model": BASE, "base_adapter": self.weights}
        return {"model": str(self.weights), "reference": BASE}

    def stored(self, name: str, compute: Callable[[], Any]) -> Any:
        return stored(self.results / f"{name}.json", compute)

    def thresholds(self) -> Metrics:
        def measured() -> Any:
            settings = load_settings(self.files, state=self.results / "calibrated", **self.flags)
            return to_builtins(calibrate(settings, terminal_progress()), str_keys=True)

        return convert(self.stored("thresholds", measured), Metrics, str_keys=True)

    def state(self, name: str) -> Path:
        """An empty state folder, so that a probe is a first one."""
        shutil.rmtree(folder := self.results / f"{name}-state", ignore_errors=True)
        return folder

    def command(
        self,
        state: Path,
        *arguments: str | Path,
        source: Path = PROJECT,
        files: Path | None = None,
        most_seconds: int = resource.RLIM_INFINITY,
    ) -> Any:
        """The command's JSON, with CPU "seconds" and "tokens". `source` is the code to run."""
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.flags.items()]
        as_json = arguments[0] != "calibrate"
        flags += [f"--state={state}", *["--format=json"] * as_json]
        paths = source, source / "cli", *filter(None, [os.environ.get("PYTHONPATH")])
        began, count = _children_seconds(), self.results / "tokens"
        count.parent.mkdir(exist_ok=True)
        count.write_text("0")
        ran = subprocess.run(
            [
                sys.executable,
                "-P",
                Path(__file__).with_name("counted.py"),
                count,
                *arguments,
                *flags,
            ],
            cwd=files or self.files,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (most_seconds,) * 2),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
            stdout=subprocess.PIPE,
        )
        output = json.loads(ran.stdout if as_json and ran.returncode >= 0 else "{}")
        return output | {"seconds": _children_seconds() - began, "tokens": int(count.read_text())}

    def probed(self) -> Any:
        return self.stored("probe", lambda: self.command(self.state("probe"), "probe"))

    @contextmanager
    def run_on(self, repository: Repository) -> Iterator[Run]:
        with tempfile.TemporaryDirectory() as scratch:
            repository.write(files := Path(scratch) / "repository")
            settings = load_settings(files, state=Path(scratch) / "state", **self.flags)
            with open_run([files], settings, terminal_progress()) as run:
                yield run


@contextmanager
def released_source() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "source.tar"
        subprocess.run(["git", "archive", "-o", archive, RELEASED], cwd=PROJECT, check=True)
        shutil.unpack_archive(archive, folder)
        yield Path(folder)


def _children_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
