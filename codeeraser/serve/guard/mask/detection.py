"""Which stretches of a text are secrets, and which could still become one as the text goes on.

To ask whether an unfinished text could be the start of a secret, it finishes the text with made-up
characters and has the scanner judge the result.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.known.weak import WIDE, is_words
from codeeraser.scan.personal.labelled import kinds_named
from codeeraser.serve.guard.mask.known import REACH, KnownSecrets
from codeeraser.serve.guard.mask.languages import PROSE, file_names, is_code
from codeeraser.serve.guard.mask.made_up import is_made_up
from codeeraser.serve.guard.mask.scanner import Match, Secret, TextScanner

# How much earlier text a word is first looked at with, how much it is judged with, and how far
# back the header of a private key may stand.
_NEAR, _CONTEXT, LONGEST_CONTEXT = 200, 1000, 16384

_FILLER = "Zq7xK2vB"
# They end whatever the value stands in: a string, an escaped one, an element.
_CLOSERS = '"\'`\\"]]></a>\n'
_OPEN_STRING = re.compile(r"""(?<!\\)("{3}|'{3}|["'`])[^\s"'`]+\Z""")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
# Between them they fit the alphabet of nearly every provider's tokens.
_TOKEN_FILLERS = ("7c2e9a4f1b8d3605e1c94b7a20f6d853" * 4, "Q7ZK2XV5BW3JM6RT4HY2PN7GD5CL3FS6" * 2)
_TOKEN_START = re.compile(r"[A-Za-z0-9]{2,12}[_.-][\w.-]*\Z|[A-Z]{4}\w*\Z", re.ASCII)
_LONGEST_TOKEN = 110

_RUN = re.compile(r"[A-Za-z0-9+/]{8,}")
# What the scanner can take for a secret by its shape, or through syntax that is yet to come.
_UNLIKE_A_NAME = re.compile(r"""\d.*[A-Za-z]|[A-Za-z].*\d|[A-Za-z]{16}|["'`]\w+[!@#$%^&*?]""")
_SHORTEST_UNLIKE, _JUDGED = 8, 256
_COMMENT = re.compile(r"""#|//|["'`]""")
# An address, or what may be the first group of a number. After a label, a date or a street.
_PERSONAL = re.compile(r"\w@\w|\d\.\d+\.\d+\.\d|[+\d]\d")
_LABELLED = re.compile(rf"\d|^\W*[^\Wa-z{WIDE}]")
_KEY_HEADER = re.compile(r"BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY|Private-Lines|OpenVPN Static key")
_KEY_LINE, _KEY_GAP = re.compile(r"[A-Za-z0-9+/]{32}"), 400


class Detector:
    def __init__(
        self, known: KnownSecrets, rules: Sequence[Mapping[str, Any]] = (), personal: bool = True
    ) -> None:
        self._known, self._remembered, self._personal = known, KnownSecrets(), personal
        self._scanner = TextScanner(rules, personal)
        self._scanned = self._scanner.matches

    def anew(self) -> "Detector":
        """One that remembers nothing yet, and shares nothing that it will."""
        detector = copy(self)
        detector._remembered = KnownSecrets()
        return detector

    def remember(self, secrets: Iterable[Secret]) -> bool:
        """Find these from now on, also where nothing marks them. True if one is new."""
        count = len(self._remembered)
        self._remembered.add(secret for secret in secrets if secret.value not in self._known)
        return len(self._remembered) > count

    def knows(self, text: str) -> bool:
        return bool(self._known.find(text, 0) or self._remembered.find(text, 0))

    def warm_up(self) -> None:
        """Rules, grammars and the dictionary load on first use, which a request would wait for."""
        self.find("", f'def f(): password = "{_FILLER}" + ghp_{_FILLER}', "")
        is_words("dictionary")

    def may_start_secret(
        self, before: str, word: str, following: str, was_sent: Callable[[str], bool]
    ) -> bool:
        """Whether a finished `word` has to wait for the rest of its line.

        `following` is the character that ended it, if one had to. What the client sent never
        waits for being known, since the wait would confirm a guess.
        """
        near = before[-_NEAR:]
        text, start = near + word, len(near)
        # Nothing tells where a match of a user's pattern could start.
        if self._scanner.has_own_rules or self._known.lost_may_have_spaces:
            return True
        if _is_unlike_a_name(word) or _key_start(before) is not None:
            return True
        if self._personal and _may_be_personal(near, word):
            return True
        for known in (self._known, self._remembered) if self._remembered else (self._known,):
            found = [text[match.start : match.end] for match in known.candidates(text, start)]
            if not all(map(was_sent, (*found, *known.beginnings(text, following)))):
                return True
        finished = text + _FILLER + _CLOSERS
        is_triggered = self._scanner.may_match(finished)
        values = self._scanned(finished, (PROSE, "a.conf")) if is_triggered else ()
        return any(match.start < len(text) and start < match.end for match in values)

    @staticmethod
    def needs_next_line(before: str, line: str) -> bool:
        """Whether what makes a secret of it may follow: its name, a closing tag, a key's END."""
        words = line.split()
        is_alone = len(words) == 1 and before[-_NEAR:].rstrip(" \t").endswith(("\r", "\n"))
        return is_alone or any(map(_is_unlike_a_name, words)) or _key_start(before) is not None

    def find(self, before: str, text: str, following: str | None) -> list[Match]:
        """The secrets in `before + text` that end in `text`. Known ones come first.

        `following` is None if `text` goes on. Otherwise the reply ends here, perhaps within a
        secret, and it is what stands after the cursor.
        """
        key = _key_start(before)
        skipped = max(0, len(before) - _CONTEXT if key is None else min(key, len(before) - _NEAR))
        window, start = before[skipped:] + text, len(before) - skipped
        names = file_names(window)
        found = self._known.find(window, start)
        scanned = [*self._scanned(window + (following or "")[:_NEAR], names)]
        # Earlier text can also hide a secret: a token is none in the middle of a word.
        scanned += self._scanned(text, (PROSE,), start)
        made_up = {m[:2] for m in scanned if self._is_made_up(m.secret)}
        scanned = [match for match in scanned if match[:2] not in made_up]
        if following is not None:
            # Such a password may be complete, with its closing quote after the cursor. A word alone
            # is as likely the start of a real one.
            ended = {first for first, end in made_up if not window[first:end].isalpha()}
            scanned += (m for m in self._unfinished(window, names) if m.start not in ended)
        for match in _without_misreadings(scanned, window, in_code=is_code(names)):
            end = min(match.end, len(window))
            value = SecretText(window[match.start : end])
            if max(start, match.start) < end and value not in self._known.dismissed:
                found.append(Match(match.start, end, Secret(value, match.secret.rule)))
        found += self._repeats(window, start)
        return [own._replace(start=own.start + skipped, end=own.end + skipped) for own in found]

    def _repeats(self, text: str, start: int) -> Iterator[Match]:
        """A model makes up passwords from the words of its code. So only what is random counts in
        part, or within a name.
        """
        for match in self._remembered.find(text, start):
            written = text[match.start : match.end]
            if SecretText(written) in self._known.dismissed:
                continue
            around = text[match.start - 1 : match.start] + text[match.end : match.end + 1]
            is_random = any(map(looks_random, _RUN.findall(written)))
            if is_random or (match.whole and not re.search(r"\w", around)):
                yield match

    def _is_made_up(self, secret: Secret) -> bool:
        """A weak password that is no known value belongs to a test or an example."""
        if secret.rule not in self._scanner.by_place or not is_made_up(
            value := secret.value.reveal()
        ):
            return False
        return not self._known.candidates(f"password={value}", 0)

    def _unfinished(self, text: str, names: tuple[str, ...]) -> Iterator[Match]:
        """Secrets that the end of the reply cut short, as `max_tokens` does."""
        if not text or text[-1].isspace():
            return
        for match in self._scanned(text + _FILLER + _closing(text) + _CLOSERS, names):
            # Without quotes, it is as likely the start of a variable's name.
            quoted = text[match.start - 1 : match.start] in ("'", '"', "`")
            is_setting = not is_code(names) and text[match.start - 1 : match.start] == "="
            if match.start < len(text) < match.end and (quoted or is_setting):
                yield match
        keys = (PROSE,) if _KEY_HEADER.search(text) else ()
        for line in self._scanned(text + _TOKEN_FILLERS[0][:32] + "\n", keys):
            if line.start < len(text) < line.end and line.secret.rule == "private-key":
                yield line
        if token := _TOKEN_START.search(text, max(0, len(text) - _LONGEST_TOKEN)):
            yield from self._unfinished_token(token[0], token.start())

    def _unfinished_token(self, token: str, offset: int) -> Iterator[Match]:
        """Most formats have one length, so every length is tried, each on a line of its own."""
        starts = (word.start() for word in re.finditer(r"[A-Za-z0-9]+", token))
        if not any(_has_secret_part(token[start:]) for start in starts):
            return
        lines = (
            token + filler[:length]
            for filler in _TOKEN_FILLERS
            for length in range(1, min(len(filler), _LONGEST_TOKEN - len(token)))
        )
        text = "\n".join(lines)
        for match in self._scanned(text, (PROSE,)) if self._scanner.may_hold_token(text) else ():
            column = match.start - text.rfind("\n", 0, match.start) - 1
            # The filler would make a token of every name, with any prefix or in the name's middle.
            is_whole = match.secret.rule != "prefixed-token" and not token[:column].endswith("_")
            if is_whole and column < len(token) and _has_secret_part(token[column:]):
                yield match._replace(start=offset + column, end=offset + len(token))
                return


def _without_misreadings(matches: list[Match], text: str, *, in_code: bool) -> Iterator[Match]:
    """What was found only because the text was read as the wrong kind of file."""
    for match in matches:
        value, lead = match.secret.value.reveal(), text[max(0, match.start - 2) : match.start]
        is_variable = lead in ("= ", ": ") and value.isidentifier() and not looks_random(value)
        line = text[text.rfind("\n", 0, match.start) + 1 : match.start]
        if in_code and is_variable and not _COMMENT.search(line):
            continue
        # In `NAME=value command`, a file of settings has one long value.
        ends = (other.end for other in matches if other.start == match.start)
        if not (lead.endswith("=") and any(text[end : match.end][:1] == " " for end in ends)):
            yield match


def _closing(text: str) -> str:
    """What ends the string that `text` stops in, and then its statement, so that it parses."""
    if not (string := _OPEN_STRING.search(text, max(0, len(text) - _NEAR))):
        return ""
    closers: list[str] = []
    for character in text[max(0, string.start() - _NEAR) : string.start()]:
        if character in _BRACKETS:
            closers.append(_BRACKETS[character])
        elif closers[-1:] == [character]:
            closers.pop()
    return string[1] + "".join(reversed(closers)) + ";\n"


def _may_be_personal(before: str, word: str) -> bool:
    # The prompt may end within the word.
    if _PERSONAL.search(before[-1:] + word) or "@" in before[-REACH:].rpartition(" ")[2]:
        return True
    return bool(_LABELLED.search(word) and kinds_named(before[-REACH:]))


def _is_unlike_a_name(word: str) -> bool:
    if len(word) < _SHORTEST_UNLIKE:
        return False
    if len(word) > _JUDGED or _UNLIKE_A_NAME.search(word):
        return True
    return any(map(looks_random, _RUN.findall(word)))


def _has_secret_part(token: str) -> bool:
    """`hf_model` and `npm_config` are names, and `AKIA` alone gives nothing away."""
    body = re.split(r"[_.-]", token)[-1] if re.search(r"[_.-]", token) else token[4:]
    return bool(body) and not (body.isalpha() and body.islower() and not looks_random(body))


def _key_start(before: str) -> int | None:
    """Where the header stands, if `before` ends inside a private key."""
    at = max(before.rfind(mark) for mark in ("BEGIN ", "Private-Lines"))
    if at < 0 or before.find("END ", at) >= 0 or before.find("Private-MAC", at) >= 0:
        return None
    # Code that only names the header has no END either, and no lines of a key follow it.
    if (recent := len(before) - _KEY_GAP) > at and not _KEY_LINE.search(before, recent):
        return None
    return max(0, at - REACH) if _KEY_HEADER.search(before, at, at + REACH) else None
