"""One text with its secrets replaced. The command, `scrub_text` and datatrove all come here."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.matcher import Matcher
from codeeraser.scan.known.weak import is_weak
from codeeraser.scan.records import Document
from codeeraser.scan.rules import personal_rules
from codeeraser.scan.syntax.parsers import parse
from codeeraser.scan.text.filetypes import Dialect, file_type
from codeeraser.scrub.replacements import RUN, decoy, placeholder

_MOST_RESCANS = 4
_QUOTES = ("'", '"', "`")
# A word can stand for such a value if that begins with a letter or follows a quote.
_WITHOUT_SYNTAX = re.compile(r"[\w.@+/=!#$%^~ -]+")
# Around a number in JSON, which may itself be written inside a string.
_BEFORE_A_NUMBER = re.compile(r'(?:":|[\[,])(?:\s|\\+[nrt])*+-?\Z')
_AFTER_A_NUMBER = re.compile(r"(?:\.\d+)?(?:\s|\\+[nrt])*+[,}\]]")
_INDENTATION = 200
# Where a word breaks the code, these are tried in turn: for a number, and for a value that has
# quotes or line ends of the code in it.
_FALLBACKS: tuple[Callable[[str], str], ...] = (
    lambda _value: "0",
    lambda value: RUN.sub(lambda run: "0" if run[1] else run[0], value),
)


class Hit(NamedTuple):
    """A stretch of text to replace."""

    start: int
    end: int
    rule: str


def is_distinctive(value: str, rule: str) -> bool:
    """Whether its copies in other texts can be told. The name Mark there is someone else's."""
    return rule not in personal_rules() or not is_weak(value)


class Known:
    def __init__(self, rules: Mapping[SecretText, str], *, bulk: bool = False) -> None:
        """By value, the rule that found it."""
        self.rules, self._bulk = rules, bulk
        self._matcher = Matcher(rules, bulk=bulk)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Known, bulk=self._bulk), (self.rules,)

    def may_be_in(self, text: SecretText) -> bool:
        return bool(self._matcher.every_copy(text.reveal()))

    def find(self, text: str) -> Iterator[Hit]:
        return (Hit(c.start, c.end, self.rules[c.value]) for c in self._matcher.find(text))


class Edit(NamedTuple):
    start: int
    end: int
    rule: str
    new: str


def hits_of(document: Document) -> list[Hit]:
    hits = [Hit(*finding.span, finding.rule) for finding in document.findings]
    return hits + [Hit(*span, "secret") for span in document.others]


@dataclass(frozen=True)
class Rewriter:
    known: Known
    # With a key, decoys are written and not placeholders.
    key: Key | None = None

    def rewrite(self, text: str, name: str, found: Sequence[Hit]) -> tuple[list[Edit], bool]:
        """The edits, in order and apart, and whether the text parsed and no longer does.

        `found` is what the scanner finds in this text.
        """
        own = _own_copies(text, name, found, self.known.rules)
        hits = apart([*self.known.find(text), *found, *own])
        return _parsing(text, name, [Edit(*hit, self._new(text, hit)) for hit in hits])

    def _new(self, text: str, hit: Hit) -> str:
        value = text[hit.start : hit.end]
        if self.key:
            return decoy(value, hit.rule, self.key)
        is_number = (
            value.isdigit()
            and _BEFORE_A_NUMBER.search(text, max(0, hit.start - _INDENTATION), hit.start)
            and _AFTER_A_NUMBER.match(text, hit.end)
        )
        return "0" if is_number else placeholder(hit.rule)


def _own_copies(
    text: str, name: str, found: Sequence[Hit], known: Container[SecretText]
) -> Iterator[Hit]:
    """A person's short name is a copy in prose, and in code where it is a whole string."""
    own = {SecretText(text[hit.start : hit.end]): hit.rule for hit in reversed(found)}
    if not (own := {value: rule for value, rule in own.items() if value not in known}):
        return
    yield from Known(own).find(text)
    names = [value for value, rule in own.items() if not is_distinctive(value.reveal(), rule)]
    is_prose = file_type(name, text).dialect is Dialect.PROSE
    for start, end, value, _ in Matcher(names).every_copy(text):
        before, after = text[start - 1 : start], text[end : end + 1]
        is_word = is_prose and not re.search(r"\w", before + after)
        if is_word or (before in _QUOTES and after == before):
            yield Hit(start, end, own[value])


def with_uncovered(found: Document, scanner: Scanner, *, personal: bool) -> list[Hit]:
    """Also what a scan would find once those are replaced, such as a value nearer to its label."""
    text, hits = found.text.reveal(), hits_of(found)
    for _ in range(_MOST_RESCANS if hits else 0):
        copies = _own_copies(text, found.file_name, hits, ())
        edits = [Edit(*hit, placeholder(hit.rule)) for hit in apart([*hits, *copies])]
        shifts = [0, *accumulate(len(edit.new) - edit.end + edit.start for edit in edits)]
        ends = [edit.end + shift for edit, shift in zip(edits, shifts[1:], strict=True)]
        new = []
        rescanned = scanner.scan_text(edited(text, edits), found.file_name, personal=personal)
        for start, end, rule in hits_of(rescanned):
            # One that touches a placeholder has no place in the text as it was.
            after = bisect_right(ends, start)
            if after == len(edits) or end <= edits[after].start + shifts[after]:
                new.append(Hit(start - shifts[after], end - shifts[after], rule))
        if not new:
            break
        hits += new
    return hits


def renamed(path: str, known: Known, scanner: Scanner, key: Key | None = None) -> str:
    """A file's name without its secrets. With a key, names that differed still do."""
    hits = apart([*known.find(path), *hits_of(scanner.scan_text(path, "", personal=False))])
    marks = {h: f"_{key.digest('name', path[h.start : h.end])[:8]}" if key else "" for h in hits}
    return edited(path, (Edit(*hit, placeholder(hit.rule) + marks[hit]) for hit in hits))


def apart(hits: Iterable[Hit]) -> list[Hit]:
    """Those that overlap become one, of the kind of the one that comes first."""
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if kept and hit.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(hit.end, kept[-1].end))
        else:
            kept.append(hit)
    return kept


def edited(text: str, edits: Iterable[Edit], offset: int = 0) -> str:
    """`text` may be a part, at `offset`. A value that spans parts is replaced in the first."""
    pieces: list[str] = []
    done = 0
    for edit in edits:
        start, end = edit.start - offset, edit.end - offset
        if end > 0 and start < len(text):
            pieces += text[done : max(0, start)], edit.new if start >= 0 else ""
            done = end
    return "".join(pieces) + text[done:]


def _parsing(text: str, name: str, edits: list[Edit]) -> tuple[list[Edit], bool]:
    doubtful = {edit for edit in edits if not _is_safe(text, edit)}
    grammar = file_type(name, text).grammar or ("json" if text.startswith(("{", "[")) else None)

    def parses(candidate: str) -> bool | None:
        return None if (tree := parse(candidate, grammar)) is None else not tree.root_node.has_error

    def with_fallback(new: Callable[[str], str], among: set[Edit]) -> list[Edit]:
        return [e._replace(new=new(text[e.start : e.end])) if e in among else e for e in edits]

    if not (doubtful and grammar) or parses(edited(text, edits)) or (was := parses(text)) is False:
        return edits, False
    numbers = {edit for edit in doubtful if text[edit.start : edit.end].isdigit()}
    candidates = [with_fallback(_FALLBACKS[0], numbers)]
    # Of a text that is too long to parse, only that much can be told.
    if was is None:
        return candidates[0], False
    candidates += (with_fallback(new, doubtful) for new in _FALLBACKS)
    good = next((one for one in candidates if parses(edited(text, one))), None)
    return good or edits, good is None


def _is_safe(text: str, edit: Edit) -> bool:
    before = text[edit.start - 1 : edit.start]
    opens = before in _QUOTES or (text[edit.start].isalpha() and not re.match(r"[\w\\]", before))
    return opens and bool(_WITHOUT_SYNTAX.fullmatch(text, edit.start, edit.end))
