"""People's names, told without a list of names: by their form, and by their owner's values."""

import re
from collections.abc import Iterator, Sequence

from codeeraser.scan.detectors.names import word_set, words_of
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.personal.labelled import kinds_named, value_at
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.spans import Span

WORD = r"[^\W\d_]{1,24}+(?:['\u2019-](?!s\b)[^\W\d_]{1,24}+){0,2}"
NAME = expression(rf"{WORD}\.?(?:,? {WORD}\.?){{0,4}}")
PARTICLES = word_set("de del della di da dos du la le van von der den bin al el y")
NOBODY = word_set(
    "name names first last given family middle full surname nom nombre nome vorname nachname "
    "doe test tester user admin administrator foo bar baz example sample string none null unknown "
    "anonymous your my the of and required optional default true false text customer guest team "
    "support inc ltd llc gmbh corp company address billing shipping contact developers authors "
    "project foundation software bot service system account field value"
)

# An address without a label is told by its street, and counts only beside a name.
_STREETS = "Street St Road Rd Avenue Ave Lane Ln Drive Dr Boulevard Blvd Court Ct Way Place Terrace"
_STREET = f"(?:{_STREETS.replace(' ', '|')}|Close|Crescent|Square|Gardens|Parkway|Highway)"
_STREET_FIRST = r"\d,? (?:rue|avenue|boulevard) |(?:Calle|Avenida|Rua|Via|Viale|Piazza) [A-Z]"
_STREET_JOINED = r"[a-z](?:stra(?:ss|.)e|str\.|weg|platz|gasse|allee|straat|laan|gatan) \d"
TRIGGER = rf"[a-z?] {_STREET}[^\w(]|{_STREET_FIRST}|{_STREET_JOINED}"
_ADDRESS_START = expression(
    rf"(?<![\w.-])(?:\d{{1,6}}[A-Za-z]? (?:[\w'.-]{{1,24}} ){{1,4}}{_STREET}\b"
    rf"|\d{{0,3}}(?:{_STREET_FIRST})|[^\W\da-z][\w-]{{0,24}}{_STREET_JOINED})"
)

_OWNED = ("street-address", "phone-number", "email", "birth-date", "national-id")
# How far a name may stand before its owner's value, and after it.
_BEFORE, _AFTER = 100, 60
_WORD = expression(rf"(?:(?<=\\[nt])|(?<![\w\\@./-])){WORD}(?![\w@(=/]|\.\w)")
# They have a capital at the start of a sentence or in a heading, and are in nobody's name.
_OTHER_WORDS = NOBODY | word_set(
    "i a an hi hello hey dear thanks thank regards best kind sincerely cheers please call ring "
    "phone tel telephone mobile cell fax email mail e text reach ask ship send deliver bill write "
    "to from for at on in by with or but if when is was this that it he she they we you his her "
    "their our mr mrs ms miss dr prof sir attn cc author maintainer copyright signed patient "
    "tenant client owner manager office main head home work number sales help desk line center "
    "centre department group services university hospital hotel bank school street road avenue "
    "new north south east west united monday tuesday wednesday thursday friday saturday sunday "
    "january february july september october november december today tomorrow yesterday emergency "
    "technical mailing list security social id free public"
)
_NOT_A_PERSON_AFTER = expression(r"(?i)\b(?:the|an?|in|near|our)\s\Z|\d,? \Z")
_NOT_A_PERSON_BEFORE = expression(r",? (?:Inc|Ltd|LLC|GmbH|Corp|Co|Team|Support|Street|Road)\b")
# Code, a paragraph's end, and another sentence unless it goes on about the same person.
_APART = expression(
    r"[{}=;]|\n\s*\n|[a-z]{3}[.?!]\s+(?!(?:He|She|His|Her|My|I|You can|Tel)\b)[A-Z]"
)
_LEADS_TO_THE_OWNER = expression(
    r"(?i)[ \t,(|\u2013\u2014-]*(?:(?:and )?ask for|belongs to|is|for|c/o|attn:?|that's)? ?\Z"
)


def is_name(name: str, *, whole: bool) -> bool:
    """A whole name has two words, in a script that has capitals."""
    words = [word for word in name.split() if word not in PARTICLES]
    if len(name) < 2 or not NAME.fullmatch(name) or NOBODY.intersection(words_of(name)):
        return False
    if not words or any(word[0].islower() for word in words):
        return False
    return not whole or len(words) > 1 or name.lower() == name.upper()


def find_addresses_with_names(source: Source, hits: Sequence[int]) -> Iterator[Match]:
    text, covered = source.text, 0
    (kind,) = kinds_named("street")
    for hit in source.rationed(hits):
        start = _ADDRESS_START.search(text, max(covered, hit - 80), hit + 2)
        if start and (address := value_at(text, start.start(), kind)):
            covered = address.end
            if _owner(text, address):
                yield address


def find_owners(source: Source, matches: Sequence[Match]) -> Iterator[Match]:
    for match in matches:
        if match.rule in _OWNED and (owner := _owner(source.text, match)):
            yield Match(*owner, "person-name", sure=match.sure)


def _owner(text: str, value: Match) -> Span | None:
    """The nearest name before the value, or else one right after it."""
    before = [*_names(text, max(0, value.start - _BEFORE), value.start)][-1:]
    after = [*_names(text, value.end, value.end + _AFTER)][:1]
    # Capitals are a name on an envelope, and keywords anywhere else.
    before = [n for n in before if not text[slice(*n)].isupper() or value.start - n[1] <= 2]
    if value.rule == "email":
        local = text[value.start : value.end].partition("@")[0].lower()
        return next((name for name in before + after if _has_email(text, name, value, local)), None)
    if before and not _APART.search(text[before[0][1] - 3 : value.start].replace("\\n", "\n")):
        return before[0]
    if after and _LEADS_TO_THE_OWNER.match(text, value.end, after[0][0]):
        return after[0]
    return None


def _has_email(text: str, name: Span, email: Match, local: str) -> bool:
    """Lists and logs are full of other people's addresses, so being near is not enough."""
    in_brackets = text[name[1] : email.start] in (" <", '" <', " (")
    return in_brackets or any(len(w) > 2 and w in local for w in words_of(text[slice(*name)]))


def _names(text: str, start: int, end: int) -> Iterator[Span]:
    """Runs of capitalised words, with initials and particles such as "van" between them."""
    runs: list[list[re.Match[str]]] = [[]]
    for word in _WORD.finditer(text, start, end):
        is_initial = len(word[0]) == 1 and text.startswith(".", word.end())
        is_other = not is_initial and _OTHER_WORDS.issuperset(words_of(word[0])[:1] or ["-"])
        if is_other or not (word[0][0].isupper() or (word[0] in PARTICLES and runs[-1])):
            runs.append([])
            continue
        last = runs[-1][-1] if runs[-1] else word
        if text[last.end() : word.start()] != (". " if len(last[0]) == 1 else " "):
            runs.append([])
        runs[-1].append(word)
    for run in filter(None, runs):
        while run[-1][0] in PARTICLES and len(run) > 1:
            run.pop()
        first, final = run[0].start(), run[-1].end()
        if (
            is_name(text[first:final], whole=True)
            and not text[final : final + 1].isalpha()
            and not _NOT_A_PERSON_AFTER.search(text, max(0, first - 6), first)
            and not _NOT_A_PERSON_BEFORE.match(text, final)
        ):
            yield first, final
