"""Finding in an editor's text what `scan` finds in a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.files.entries import Entry
from codeeraser.scan.files.git import list_history, read_blobs, repository_of
from codeeraser.scan.files.listing import list_files
from codeeraser.scan.lookups.edits import Lookup, lookup_for
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import Finding
from codeeraser.scan.text.decoding import HEAD_BYTES, decode, is_binary
from codeeraser.scan.trees import Trees

# With its fingerprint and context id.
Named = tuple[Finding, str, str]


@dataclass(frozen=True)
class Finder:
    trees: Trees
    key: Key

    def find(
        self, text: str, path: str, language: str | None = None
    ) -> tuple[list[Named], list[Named], bool]:
        """The findings, those that are marked as not secrets, and whether some may be missing."""
        document = self.trees.scanner(path).scan_text(text, language or path).named(path)

        def named(f: Finding) -> Named:
            context = self.key.context_id(document.context(f), f.value)
            return f, self.key.fingerprint(f.value), context

        kept = {finding.span: finding for finding in self.trees.with_marks(document).findings}
        dismissed = [named(f) for f in document.findings if f.span not in kept]
        return list(map(named, kept.values())), dismissed, document.incomplete

    def files(self, folder: Path) -> Iterator[tuple[str, str]]:
        """Each path, and why it cannot be read if it cannot."""
        for item in list_files([folder], folder.resolve(), self.trees.excluded).items:
            if isinstance(item, Entry) or item.failed:
                yield item.path, "" if isinstance(item, Entry) else item.reason

    def description(self, finding: Finding) -> str:
        """A closed file keeps its findings for a moment after the rule that made them is gone."""
        rule = self.trees.scanner(finding.path).rules.get(finding.rule)
        return rule.description if rule else finding.rule

    def lookup(
        self, text: str, path: str, finding: Finding, all_there: Iterable[Finding]
    ) -> Lookup | None:
        """The edits that read the value from the environment instead."""
        return lookup_for(text, finding, Masker(self.trees.scanner(path), all_there))


def is_committed(path: Path, value: SecretText) -> bool:
    """Whether any commit has the value in that file."""
    listed = list_history([path], lambda _: False) if repository_of(path) else []
    versions = [item for item in listed if isinstance(item, Entry)]
    texts = (decode(data) for data in read_blobs(versions) if isinstance(data, bytes))
    return bool(versions) and any(value.reveal() in text for text in texts if text)


def read_text(path: Path, most_bytes: int) -> str | None:
    """Nothing of a binary file, and None of one that is larger."""
    with path.open("rb") as file:
        if is_binary(head := file.read(HEAD_BYTES)):
            return ""
        data = head + file.read(most_bytes)
    return None if len(data) > most_bytes else decode(data) or ""
