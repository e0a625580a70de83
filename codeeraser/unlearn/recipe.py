"""A method, and how it is run."""

from dataclasses import dataclass, field

from codeeraser.model import adapters
from codeeraser.unlearn.matched import Matched
from codeeraser.unlearn.method import Method


@dataclass(frozen=True)
class Recipe:
    method: Method = field(default_factory=Matched)
    max_steps: int | None = None

    @property
    def writes_adapter(self) -> bool:
        return True

    @property
    def last_file(self) -> str:
        """Without this file, nothing takes the output for finished."""
        return adapters.CONFIG_FILE
