"""Running a rule's regular expressions over the lines where its trigger was seen."""

import importlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from codeeraser.core.errors import CodeEraserError
from codeeraser.scan.detectors.extents import token_end
from codeeraser.scan.detectors.names import Kind
from codeeraser.scan.detectors.randomness import looks_random, spoken_share
from codeeraser.scan.detectors.source import MOST_CANDIDATES, Match, Source
from codeeraser.scan.detectors.values import is_counting, is_placeholder, is_secret
from codeeraser.scan.rules import Rule
from codeeraser.scan.rules.notation import checksum_of, pattern_of
from codeeraser.scan.text.encoded import from_base64
from codeeraser.scan.text.expressions import expression
from codeeraser.scan.text.lines import line_start, lines_holding

# For a user's pattern on a text, and again for each megabyte of it.
_PATTERN_SECONDS = 10
_ESCAPE = expression(r"(?:\\[nrt]|%[0-9A-F]{2}|\\u00[0-9a-f]{2}|\[[\d;]{0,12}[mK])$")
_REST_OF_TOKEN = expression(r"[\w-]*", re.ASCII)
_BASE64 = expression(r"[A-Za-z0-9+/]{48}(?<=[+/])|(?=.*[A-Z].*\d)[\w-]{8}[A-Za-z0-9]{39}[_-]")
_DIGITS_INSIDE = expression(r"(?:\d[A-Za-z]++\d*?){3}")
# Their `--user` takes a user and a group.
_TAKES_A_GROUP = expression(r"\b(?:docker|podman|nerdctl|compose|chroot)\b(?!.*\b(?:curl|wget)\b)")


def find_by_pattern(rule: Rule, source: Source, hits: Sequence[int]) -> Iterator[Match]:
    check = _CHECKS[rule.check]
    for start, end in _stretches(source.text, hits, rule.reach):
        most = MOST_CANDIDATES * (1 + (end - start >> 20))
        for pattern in _patterns(rule):
            verdicts: dict[str, bool] = {}
            for match in pattern.finditer(source.text, start, end + rule.reach):
                if rule.reach and (match.start() > end or match.end() == end + rule.reach):
                    break  # the next stretch's, or cut short
                if match[0] not in verdicts or rule.check in _LOOK_AROUND:
                    verdicts[match[0]] = _has_checksum(rule, match) or check(match)
                if verdicts[match[0]]:
                    yield Match(*_span(rule, match), rule.id)
                if len(verdicts) > most or match.start() <= source.given_up_until:
                    source.overflowed = True
                    break


def _stretches(text: str, hits: Sequence[int], reach: int) -> Iterator[tuple[int, int]]:
    """Where matches may start. Lines within `reach` go together, so that none is read often."""
    covered = -1
    for start, end in lines_holding(text, hits):
        if end > covered:
            covered = end + reach
            yield start, covered


def find_by_users_pattern(rule: Rule, source: Source) -> Iterator[Match]:
    """A scanned repository can bring a pattern that would never end, which `re` cannot stop."""
    import regex

    seconds = _PATTERN_SECONDS * (1 + len(source.text) / 2**20)
    try:
        found = regex.finditer(rule.pattern, source.text, timeout=seconds)
        spans = [match.span(_secret_group(match)) for match in found]
    except TimeoutError:
        raise CodeEraserError(
            f"The pattern of the rule {rule.id} takes too long, as one with nested repeats does. "
            "Simplify it in the codeeraser.toml that has it."
        ) from None
    return (Match(start, end, rule.id) for start, end in spans if start < end)


@cache
def _patterns(rule: Rule) -> tuple[re.Pattern[str], ...]:
    if not rule.detector:
        return (re.compile(rule.pattern or pattern_of(rule.form), re.ASCII),)
    # Importing detect-secrets takes longer than most scans, so it waits for a trigger.
    module, name = rule.detector.split(".")
    return tuple(
        getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name).denylist
    )


def _secret_group(match: re.Match[str]) -> str | int:
    groups = match.groupdict()
    return next((name for name in groups if name.startswith("secret") and groups[name]), 0)


def _span(rule: Rule, match: re.Match[str]) -> tuple[int, int]:
    start, end = match.span(_secret_group(match))
    # detect-secrets' patterns may stop short of a token's end.
    if rule.detector and (rest := _REST_OF_TOKEN.match(match.string, end, end + 1024)):
        end = rest.end()
    if rule.form or rule.detector:
        end = token_end(match.string, start, end)
    # A full stop after a token ends the sentence.
    return start, end - (bool(rule.form) and match.string[end - 1] == ".")


def _has_checksum(rule: Rule, match: re.Match[str]) -> bool:
    """That settles it, even in the middle of a word."""
    checksum = checksum_of(match[0], rule.form)
    return checksum is not None and match[0].endswith(checksum)


def _value(match: re.Match[str]) -> str:
    return match[_secret_group(match)]


def starts_a_word(text: str, start: int) -> bool:
    before = text[max(0, start - 14) : start]
    joined = before[-1:].isascii() and before[-1:].isalnum() and text[start].isalnum()
    if joined and not _ESCAPE.search(before) and not before.endswith("/bot"):
        return False
    # A short prefix turns up by chance in any long stretch of base64.
    return not (start > 48 and _BASE64.fullmatch(text, start - 48, start))


def _is_token(match: re.Match[str]) -> bool:
    return starts_a_word(match.string, match.start()) and not is_placeholder(_value(match))


def _is_providers_token(match: re.Match[str]) -> bool:
    """The less its prefix tells, the less the rest may look like words."""
    prefix, body = match.string[match.start() : match.start("body")], match["body"]
    # A format of short fields is random only as a whole.
    body = body if len(body) >= 12 else match[0][len(prefix) :].replace("-", "")
    if not _is_token(match) or is_placeholder(body) or is_counting(body):
        return False
    tells = len(prefix) >= 4 and not prefix.isalnum() and spoken_share(prefix) < 1
    if tells or (body.isalnum() and (len(body) >= 32 or _DIGITS_INSIDE.search(body))):
        return spoken_share(body) < 0.85
    return looks_random(body) and spoken_share(body) < 0.7


def _is_login(match: re.Match[str]) -> bool:
    text, start = match.string, match.start()
    command = text[line_start(text, start, start - 400) : start]
    return is_secret(_value(match), Kind.SECRET) and not _TAKES_A_GROUP.search(command)


def _is_jwt(match: re.Match[str]) -> bool:
    header, payload, signature = match[0].split(".")[:3]
    try:
        is_json = isinstance(json.loads(from_base64(header)), dict)
        # The example from jwt.io, which tutorials copy.
        is_example = b'"sub":"1234567890","name":"John Doe"' in from_base64(payload)
    except (ValueError, RecursionError):
        return False
    return is_json and not is_example and not is_placeholder(signature or payload or header)


# The checks that also read the text before a match.
_LOOK_AROUND = ("token", "random-token", "provider", "login")
_CHECKS: dict[str, Callable[[re.Match[str]], bool]] = {
    "token": _is_token,
    "random-token": lambda m: _is_token(m) and looks_random(_value(m)[-32:]),
    "password": lambda m: is_secret(_value(m), Kind.PASSWORD, m.groupdict().get("user") or ""),
    "key": lambda m: is_secret(_value(m), Kind.SECRET),
    "jwt": _is_jwt,
    "wrapped-key": lambda m: b"PRIVATE KEY" in from_base64(m[0]),
    "provider": _is_providers_token,
    "login": _is_login,
    "hash": lambda m: not is_placeholder(m[0]) and looks_random(m[0][-22:]),
}
