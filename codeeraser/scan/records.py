"""What a scan gives to the later stages."""

import dataclasses
from bisect import bisect_right
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import REQUEST

# A prompt is cut from at most this many characters before a secret.
CONTEXT_CHARS = 1500
# The rule of a finding that someone asked to have forgotten.
REQUEST_RULE = REQUEST
# The rule of a finding that only another scanner made.
IMPORTED_RULE = "imported"
# Those of a value and of a person's name that only the model has shown.
DISCOVERED_RULES = DISCOVERED_RULE, DISCOVERED_NAME_RULE = "discovered", "discovered-name"


class Category(StrEnum):
    CREDENTIAL = "credential"
    PERSONAL = "personal"


class Confidence(StrEnum):
    HIGH = "high"
    # As likely something else. It is probed, but by default it fails no scan.
    LOW = "low"


class Position(NamedTuple):
    """Both start at 1. Columns count code points."""

    line: int
    column: int


@dataclass(frozen=True, slots=True)
class Finding:
    """One occurrence of a secret. `value` is its document's `text[span[0]:span[1]]`."""

    path: str
    start: Position
    end: Position
    span: tuple[int, int]
    rule: str
    category: Category
    value: SecretText
    # Allowed by a comment or a baseline: `scan` keeps quiet, but it is still probed and erased.
    allowed: bool = False
    # Set where the value was found in git's history and not in today's file.
    commit: str | None = None
    confidence: Confidence = Confidence.HIGH
    # In a notebook: the number of its cell, from 1.
    cell: int | None = None
    # In a data set. The line is then the row's number too, and the columns count in the field.
    row: int | None = None
    field: str | None = None


# The names and indexes that lead to a value in a row.
Keys = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, repr=False)
class Part:
    """One string of a row, and where it stands in the document's text."""

    keys: Keys
    span: tuple[int, int]
    value: str
    # Its name, if the text leaves that out and it could mark the value as a secret.
    label: str = ""
    # `value` is the string as JSON writes it, without the quotes.
    escaped: bool = False


class Turn(NamedTuple):
    role: str
    span: tuple[int, int]


@dataclass(frozen=True, slots=True, repr=False)
class Row:
    """Where in a data set a document's text is from."""

    # From 1: the line in JSON Lines, the place in an array, the row as a spreadsheet shows it.
    number: int
    # The file that the text was taken from, if the row names one.
    name: str = ""
    parts: tuple[Part, ...] = ()
    # Only of a chat.
    turns: tuple[Turn, ...] = ()
    # False for the columns beside the text, and for what there is of a broken row.
    trained: bool = False
    # The keys that the text shows, since a key can be a secret too.
    names: tuple[Part, ...] = ()

    def part_at(self, offset: int) -> Part | None:
        after = bisect_right(self.parts, offset, key=lambda part: part.span[1])
        return self.parts[min(after, len(self.parts) - 1)] if self.parts else None


@dataclass(frozen=True, slots=True)
class Document:
    """A decoded file, without BOM and with its own line ends. Findings are in order and apart."""

    path: str
    text: SecretText
    findings: tuple[Finding, ...]
    # A line was past the scanner's limits, so findings may be missing.
    incomplete: bool = False
    # Parsing ran out of time, so another scan could find more.
    hurried: bool = False
    # For a version from git's history: the commit that added it, and its blob id. The blob id
    # is an unkeyed hash of the secret's file, so it is never shown, and stays in the state folder.
    commit: str | None = None
    blob: str | None = dataclasses.field(default=None, repr=False)
    repository: str | None = None
    # The spans of secrets that are not among the findings, on which no loss may fall either.
    others: tuple[tuple[int, int], ...] = ()
    row: Row | None = None

    @property
    def file_name(self) -> str:
        """What tells the text's language."""
        return self.row.name if self.row else self.path

    def named(self, path: str) -> "Document":
        if path == self.path:
            return self
        return replace(
            self, path=path, findings=tuple(replace(f, path=path) for f in self.findings)
        )

    def context(self, finding: Finding) -> SecretText:
        """The text that leads up to a finding."""
        start = finding.span[0]
        return SecretText(self.text.reveal()[max(0, start - CONTEXT_CHARS) : start])


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    reason: str
    # The file should have been read and could not be, so the scan cannot be called clean.
    failed: bool = False
