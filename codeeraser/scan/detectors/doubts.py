"""How sure a find is. A strong value is a secret anywhere; another may be a name or some code."""

import re

from codeeraser.scan.detectors.names import Kind, kind_of, word_set, words_of
from codeeraser.scan.detectors.randomness import (
    UUID,
    is_generated,
    is_jumbled,
    looks_random,
    spoken_share,
)
from codeeraser.scan.detectors.source import Source
from codeeraser.scan.detectors.values import is_counting
from codeeraser.scan.known.weak import reads_as_words
from codeeraser.scan.text.encoded import base64_at, unescaped
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.filetypes import Dialect, holds_no_text
from codeeraser.scan.text.lines import line_start
from codeeraser.scan.text.spans import Span

# A badge's token is there to be published, and GPG's options take a key's fingerprint.
_BEFORE_A_PUBLIC_VALUE = ("badge.svg?token=", "--send-keys ", "--recv-keys ", "--sign-key ")
# So far into a line, the code is minified.
_BUNDLED = 2000
# Code with more is a table of identifiers.
_MOST_UUIDS = 8
_SIGNS_OF_CODE = expression(r"[/|:=;,(){}\[\]<>]")
_CONSTANT = expression(r"[A-Z]{2,}(?:_[A-Z]{2,})+")
# As in `rename_index("api_keys", "idx_5f37a13b")`.
_NEXT_ARGUMENT = expression(r"""\(\s*["'][a-z\d_]+(?<!s)s["'],\s*["']$""")
_NUMBERED_NAME = expression(r"[a-z]+(?:[A-Z][a-z]+)+[A-Z]{0,3}\d|\d+(?:_[a-z]+){2,}")
_CHOSEN = expression(r"\d\d|\d$|[^\w.:/-]")
_OF_A_PHRASE = expression(r"[^!-~]|\\u[0-9A-Fa-f]{4}|^[^\\]{2,}(?:\\x[C-Fc-f]\w[^\\]*){1,3}$")
_OF_A_STATUS = word_set("failed invalid cannot error missing mismatch expired incorrect required")

_SHORTEST, _SHORTEST_OF_LETTERS, _FEWEST_DISTINCT = 12, 16, 7
_STOCK = expression(r"(?i)secret|pass|pwd|testing|token|123456|abcdef|qwerty")
_SEPARATOR = expression(r"[-_.:/ ]")


def is_doubtful(source: Source, span: Span, name: str) -> bool:
    text, value = source.text, source.text[span[0] : span[1]]
    if text.endswith(_BEFORE_A_PUBLIC_VALUE, 0, span[0]):
        return True
    if (source.type.translation or words_of(name) == ["key"]) and not is_strong(value):
        return True
    # Bundles are full of lexers' tokens, maps' keys, translations and packed data.
    if _in_a_bundle(text, span[0]):
        if text[span[0] - 1] == ":" or _OF_A_PHRASE.search(value):
            return True
        chosen = r"\d\d" if kind_of(name) < Kind.PASSWORD else r"[\d\W]"
        return spoken_share(value) >= 0.55 and not re.search(chosen, value)
    if (call := _NEXT_ARGUMENT.search(text, max(0, span[0] - 80), span[0])) and name in call[0]:
        return True
    if _is_program(source) and UUID.fullmatch(value) and len(UUID.findall(text)) > _MOST_UUIDS:
        return True
    return _reads_as_a_name(value, name)


def is_doubtful_in_prose(source: Source, span: Span) -> bool:
    """Comments and manuals say "password" beside the names of much else."""
    text, value = source.text, source.text[span[0] : span[1]]
    if holds_no_text(source.path):  # an image that begins with a long description of itself
        return True
    has_signs = _SIGNS_OF_CODE.search(value)
    is_name = has_signs and spoken_share(value) > 0.4
    if _is_program(source) and (is_name or _in_a_bundle(text, span[0]) or f"{value}(" in text):
        return True
    return bool(has_signs or not re.search(r"\d", value)) and not is_strong(value)


def _is_program(source: Source) -> bool:
    return source.type.dialect is Dialect.CODE and source.type.grammar != "json"


def _in_a_bundle(text: str, at: int) -> bool:
    return at > _BUNDLED and line_start(text, at, at - _BUNDLED) == at - _BUNDLED


def _reads_as_a_name(value: str, name: str) -> bool:
    """Words are a fine password, but seldom a key, and seldom those of their own name."""
    is_key, words = kind_of(name) < Kind.PASSWORD, words_of(value)
    if is_key and _CONSTANT.fullmatch(value):
        return True
    if spoken_share(value) < 0.55 or len(words) < 2:
        return False
    if _CHOSEN.search(value):
        return is_key and bool(_NUMBERED_NAME.fullmatch(value))
    repeated = {word for word in words if len(word) > 3} & set(words_of(name))
    return is_key or len(repeated) > 1 or not _OF_A_STATUS.isdisjoint(words)


def is_strong(value: str) -> bool:
    """Random, and not chosen by a person. Of base64 that holds text, the text counts."""
    end, data = base64_at(value := unescaped(value[:1024]), 0)
    if end == len(value) and len(data) > 6 and data.isascii() and data.decode().isprintable():
        value = data.decode().split(":", 1)[-1]
    # Words, stock words and runs such as `abcd` add no strength.
    parts = _SEPARATOR.split(_STOCK.sub("", value))
    rest = "-".join(part for part in parts if not _is_spoken_or_counted(part))
    if len(set(rest)) < _FEWEST_DISTINCT or len(rest) < _SHORTEST:
        return is_generated(rest) and len(parts) <= 3
    if is_generated(rest) or is_jumbled(rest):
        return True
    if not any(map(str.isdigit, rest)):
        is_mixed = 3 <= sum(map(str.isupper, rest)) < len(rest) - 2 and len(parts) == 1
        return (is_mixed or len(rest) >= _SHORTEST_OF_LETTERS) and not reads_as_words(rest)
    return looks_random(rest) or not reads_as_words(rest)


def _is_spoken_or_counted(part: str) -> bool:
    is_word = part.isalpha() and part[1:] in (part[1:].lower(), part[1:].upper())
    is_run = len(set(part)) == 1 < len(part) or is_counting(part)
    return is_run or (is_word and reads_as_words(part) and not looks_random(part))
