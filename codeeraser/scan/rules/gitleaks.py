"""The rules and allowlists of a team's .gitleaks.toml.

Its expressions are RE2's and run on RE2, whose time is linear whatever a repository writes there.
"""

import tomllib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.secret_text import encodable
from codeeraser.scan.detectors.randomness import entropy_of
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.files.entries import path_in, shown_path
from codeeraser.scan.records import Document, Finding
from codeeraser.scan.text.decoding import decode
from codeeraser.scan.text.expressions import linear
from codeeraser.scan.text.lines import line_end, line_start

# gitleaks follows no longer chain of `extend`.
_MOST_EXTENDED = 2
# How much of a line an allowlist sees on each side of a secret, and how much of that as the match.
_LINE, _MATCH = 2000, 60

_compiled = lru_cache(maxsize=4096)(linear)


class Allowed(Struct):
    """One allowlist. Without `targetrules` it holds for all."""

    targetrules: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    regexes: tuple[str, ...] = ()
    stopwords: tuple[str, ...] = ()
    regextarget: str = "secret"
    condition: str = "or"

    def covers(self, path: str, document: Document, finding: Finding) -> bool:
        if self.targetrules and finding.rule not in self.targetrules:
            return False
        text, (start, end) = document.text.reveal(), finding.span
        if (is_line := self.regextarget == "line") or self.regextarget == "match":
            start = line_start(text, start, start - (_LINE if is_line else _MATCH))
            end = min(line_end(text, end), end + (_LINE if is_line else 1))
        criteria = [
            [commit == finding.commit for commit in self.commits],
            [_compiled(regex).search(encodable(path)) for regex in self.paths],
            [_compiled(regex).search(text[start:end]) for regex in self.regexes],
            [word.lower() in finding.value.reveal().lower() for word in self.stopwords],
        ]
        met = [any(answers) for answers in criteria if answers]
        return bool(met) and (all if self.condition.lower() in ("and", "&&") else any)(met)


class GitleaksRule(Struct):
    id: str = ""
    description: str = ""
    regex: str = ""
    path: str = ""
    secretgroup: int = 0
    entropy: float = 0
    keywords: tuple[str, ...] = ()
    allowlists: tuple[Allowed, ...] = ()

    def find(self, source: Source, root: Path) -> Iterator[Match]:
        if self.keywords and not any(word.lower() in source.lowered for word in self.keywords):
            return
        path = self.path and encodable(path_in(root, source.path or "."))
        if self.path and not _compiled(self.path).search(path):
            return
        for match in _compiled(self.regex).finditer(source.text):
            filled = (number for number, text in enumerate(match.groups(), 1) if text)
            start, end = match.span(self.secretgroup or next(filled, 0))
            value = source.text[start:end]
            if value and (not self.entropy or entropy_of(value) > self.entropy):
                yield Match(start, end, self.id)


class _Extend(Struct):
    path: str = ""
    disabledrules: tuple[str, ...] = ()


class Gitleaks(Struct):
    rules: tuple[GitleaksRule, ...] = ()
    allowlists: tuple[Allowed, ...] = ()
    extend: _Extend | None = None


def read_gitleaks(file: Path) -> Gitleaks:
    """With the files that it extends, and with each rule's allowlists among the others."""
    root, rules, allowlists = file.parent, dict[str, GitleaksRule | None](), list[Allowed]()
    for _ in range(_MOST_EXTENDED + 1):
        config = _parsed(_text(file, root), shown_path(file))
        allowlists += config.allowlists
        for rule in config.rules:
            allowlists += (replace(own, targetrules=(rule.id,)) for own in rule.allowlists)
            # One without an expression adds to a rule of gitleaks' own, or names files.
            if rule.regex:
                rules.setdefault(rule.id, rule)
        if not (config.extend and config.extend.path):
            break
        rules |= dict.fromkeys(set(config.extend.disabledrules) - set(rules))
        file = root / config.extend.path
    return Gitleaks(tuple(filter(None, rules.values())), tuple(allowlists))


def _text(file: Path, root: Path) -> str:
    if not file.resolve().is_relative_to(root.resolve()):
        raise CodeEraserError(
            f"{shown_path(file)} leads outside {root}, which a repository may not ask for. "
            "Copy the gitleaks settings into the repository."
        )
    try:
        return decode(file.read_bytes()) or ""
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {shown_path(file)}: {error.strerror}. Correct the gitleaks settings."
        ) from None


@lru_cache(maxsize=8)
def _parsed(text: str, name: str) -> Gitleaks:
    try:
        config = convert(_normalized(tomllib.loads(text)), Gitleaks)
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise CodeEraserError(f"{name} is not valid TOML for gitleaks: {error}. Mend it.") from None
    _check(name, config.allowlists)
    for number, rule in enumerate(config.rules, 1):
        if not rule.id:
            raise CodeEraserError(f"Rule {number} in {name} has no 'id'. Give it one.")
        _check(where := f"Rule {rule.id!r} in {name}", rule.allowlists, rule.regex, rule.path)
        if rule.regex and not 0 <= rule.secretgroup <= _compiled(rule.regex).groups:
            raise CodeEraserError(f"{where} has no group {rule.secretgroup}. Mend 'secretGroup'.")
    return config


def _normalized(value: Any) -> Any:
    """gitleaks reads its keys in any case, and takes one allowlist or several under either name."""
    if not isinstance(value, dict):
        return list(map(_normalized, value)) if isinstance(value, list) else value
    table = {key.lower(): _normalized(inner) for key, inner in value.items()}
    given = table.get("allowlist", []), table.get("allowlists", [])
    lists = [one for own in given for one in (own if isinstance(own, list) else [own])]
    return table | {"allowlists": lists}


def _check(where: str, allowlists: tuple[Allowed, ...], *patterns: str) -> None:
    import re2

    try:
        for pattern in (*patterns, *(p for one in allowlists for p in (*one.paths, *one.regexes))):
            _compiled(pattern)
    except re2.error as error:
        # After the colon, RE2 quotes the expression, which in an allowlist can be a secret.
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise CodeEraserError(f"{where} has a bad RE2 expression: {reason}. Mend it.") from None
