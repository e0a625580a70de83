"""The models to erase from: a natural fine-tune or a planted set, with a reference or without."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.erasure.sets import planted_set
from benchmarks.natural.bench import Bench
from codeeraser.core.settings import load_settings
from codeeraser.jobs.run import Run, open_run
from codeeraser_cli.render.progress import terminal_progress

PLANTED, ERASED = "planted", "erased"


@dataclass(frozen=True)
class Subject(Bench):
    """Its `way` may be "planted" too."""

    reference: bool = True
    secrets: int = 16

    @cached_property
    def weights(self) -> Path:
        if self.way == PLANTED:
            return planted_set(self.seed, self.secrets).model
        return Bench(self.seed, self.way).weights

    @cached_property
    def files(self) -> Path:
        if self.way == PLANTED:
            return self.weights.with_name("repository")
        return Bench(self.seed, self.way).files

    @property
    def results(self) -> Path:
        return self.weights.with_name(f"{self.way}-erasure{'' if self.reference else '-alone'}")

    @property
    def flags(self) -> dict[str, Any]:
        return super().flags if self.reference else {"model": str(self.weights)}

    def erased(self) -> Any:
        """From a ledger that has the thresholds alone, so the probe is part of it."""

        def run() -> Any:
            shutil.rmtree(out := self.results / "adapter", ignore_errors=True)
            return self.command(self.state("erase"), "erase", "--out", out)

        result = self.stored("erase", run)
        if not (result.get("gate") or {}).get("passed"):
            raise SystemExit(f"There is no adapter to measure. See {self.results / 'erase.json'}.")
        return result

    @contextmanager
    def after_erasing(self) -> Iterator[Run]:
        """The attacker has the reference, whether or not the erasure had."""
        self.erased()
        flags = replace(self, reference=True).flags
        settings = load_settings(self.files, state=self.results / "erase-state", **flags)
        with open_run([self.files], settings, terminal_progress(), with_code=True) as run:
            yield run


def erased_in(result: Any) -> set[str]:
    return {found["fingerprint"] for found in result["findings"] if found["status"] == ERASED}
