"""Where any copy of some values stands, for text that must hold none, not even a weak one."""

from collections.abc import Iterable

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.known.matcher import Matcher
from codeeraser.scan.text.spans import Span


class Copies:
    def __init__(self, values: Iterable[SecretText]) -> None:
        self._matcher = Matcher(values)

    def find(self, text: str) -> list[Span]:
        """They may overlap."""
        return [(copy.start, copy.end) for copy in self._matcher.every_copy(text)]
