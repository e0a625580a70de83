"""Where canaries go, and how they are written there."""

from collections import defaultdict
from random import Random

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.scan.data.layouts import learned_part
from codeeraser.scan.known.canaries import COPIES, Canaries, Canary
from codeeraser.scan.records import Document
from codeeraser.scan.text.filetypes import Dialect, file_type

_COMMENTS = {
    **dict.fromkeys(("python", "bash", "ruby", "yaml", "toml", "hcl"), "# "),
    **dict.fromkeys(("javascript", "typescript", "tsx", "go", "java", "kotlin", "swift"), "// "),
    **dict.fromkeys(("rust", "c", "cpp", "c_sharp"), "// "),
}


def has_room(document: Document) -> bool:
    """Whether a line can be added that a trainer learns from, and that breaks no syntax."""
    is_learned = not document.row or learned_part(document.row) is not None
    return is_learned and _lead(document) is not None


def choose_places(count: int, places: int, key: Key) -> dict[int, list[Canary]]:
    """By their number among the texts that have room. No text has two copies of one canary."""
    canaries, rng = Canaries(key), Random(key.digest("canary places", ""))
    if places < (needed := max(COPIES[:count], default=0)):
        raise CodeEraserError(
            f"Canaries need {needed} rows or files that can take another line, and there are "
            f"{places}. Scrub more data at once, or leave out --canaries."
        )
    chosen = defaultdict(list)
    for canary in map(canaries.planted, range(count)):
        for place in rng.sample(range(places), canary.copies):
            chosen[place].append(canary)
    return dict(chosen)


def with_canaries(text: str, document: Document, canaries: list[Canary]) -> str:
    """`text` is the document's, or that of its learned part."""
    end = "\r\n" if "\r\n" in text else "\n"
    lines = "".join(f"{_lead(document)}{canary.line}{end}" for canary in canaries)
    return text + ("" if text.endswith("\n") or not lines else end) + lines


def _lead(document: Document) -> str | None:
    text, name = document.text.reveal(), document.file_name
    kind = file_type(name, text)
    if kind.lock_file or not text:
        return None
    if kind.grammar or kind.dialect is Dialect.CONFIG:
        return _COMMENTS.get(kind.grammar) if kind.grammar else "# "
    is_prose = not name or name.lower().endswith((".md", ".rst", ".txt"))
    return "" if is_prose and not text.startswith(("{", "[", "<")) else None
