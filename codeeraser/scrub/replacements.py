"""What stands in a secret's place: a placeholder, or a decoy."""

import re
import string
from collections.abc import Iterator
from functools import cache
from random import Random

from codeeraser.core.keys import Key
from codeeraser.scan.records import Category
from codeeraser.scan.rules import built_in_rules, context_rules
from codeeraser.scan.rules.providers import Field, parts_of

# The group is a run of letters and digits that is no part of an escape.
RUN = re.compile(r"\\+(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)|%[0-9A-F]{2}|&#?\w{2,6};|([^\W_]+)")
_HEX = re.compile(r"[0-9a-f]{8,}|[0-9A-F]{8,}")
_PERSONAL = {rule.id for rule in context_rules() if rule.category is Category.PERSONAL}
# What a format dictates, for the rules that providers.toml does not describe.
_DICTATED = {
    "artifactory-token": r"^(?:AKCp?|cmVmdGtuOjAx)",
    "aws-access-key-id": r"^....",
    "azure-key": r"(?<=^...)\dQ~",
    "birth-date": r"[A-Za-z]+",
    "discord-token": r"^.",
    "discord-webhook": r"^.*/webhooks/",
    "email": r"\.[A-Za-z]+$",
    "gitlab-token": r"^gl[a-z]+-",
    "iban": r"^..",
    "jwt": r"^[\w-]+\.(?:eyJ)?",
    "mailchimp-key": r"-us",
    "password-hash": r"^\$\w+\$(?:\d\d\$)?",
    "private-key": r"^AGE-SECRET-KEY-1",
    "pypi-token": r"^pypi-AgE(?:IcHlwaS5vcmc|NdGVzdC5weXBpLm9yZw)",
    "sendgrid-key": r"^SG\.",
    "slack-token": r"^(?:xoxe\.)?x\w{3}-",
    "slack-webhook": r"^https://[^/]+/\w+/",
    "square-token": r"^sq0\w{3}-",
    "telegram-token": r":AA",
    "twilio-key": r"^(?:AC|SK)",
}
# The range of a number, by its digits.
_NUMBERS = {
    "public-ip": {1: (1, 9), 2: (11, 99), 3: (100, 223)},
    "birth-date": {1: (1, 9), 2: (10, 12), 4: (1950, 2005)},
}


def placeholder(rule: str) -> str:
    """One word, which is a name in code and text anywhere else."""
    return "REDACTED_" + re.sub(r"[^A-Z0-9]+", "_", rule.upper())


def decoy(value: str, rule: str, key: Key) -> str:
    """Of the same shape, and the same wherever the value stands.

    Unlike the probe's decoys it keeps no word and no guessable part, which could be the secret.
    """
    rng = Random(key.digest("decoy", value))

    def fresh(run: re.Match[str]) -> str:
        return _fresh(run[1], rule, rng) if run[1] else run[0]

    for _ in range(8):
        new = "".join(p if kept else RUN.sub(fresh, p) for p, kept in _pieces(value, rule))
        if new != value:
            return new
    return placeholder(rule)


def _fresh(run: str, rule: str, rng: Random) -> str:
    if run.isdigit() and (limits := _NUMBERS.get(rule, {}).get(len(run))):
        return str(rng.randint(*limits))
    letters = "abcdef" if _HEX.fullmatch(run) or rule == "public-ip" else string.ascii_lowercase
    own = [
        string.digits if c.isdigit() else letters.upper() if c.isupper() else letters for c in run
    ]
    # Which places hold capitals or digits is the form of a name, but a part of a credential.
    rest = own[1:] if rule in _PERSONAL else ["".join(sorted(set(own)))] * (len(run) - 1)
    # A word stays one, and a number does not begin with a zero.
    return "".join(map(rng.choice, (own[0].lstrip("0"), *rest)))


def _pieces(value: str, rule: str) -> Iterator[tuple[str, bool]]:
    """Each with whether the format dictates it."""
    for form, literals in _formats(rule):
        if match := form.match(value):
            yield from zip(match.groups(), literals, strict=True)
            yield value[match.end() :], False
            return
    pieces = re.split(f"({_DICTATED[rule]})", value) if rule in _DICTATED else [value]
    yield from ((piece, bool(index % 2)) for index, piece in enumerate(pieces))


@cache
def _formats(rule: str) -> list[tuple[re.Pattern[str], list[bool]]]:
    """Each with a group for each of its parts, and which of those are literal."""
    formats = []
    for parts in (parts_of(one.form) for one in built_in_rules() if one.id == rule and one.form):
        groups = (
            f"([{part.alphabet}]{{{part.least},{part.most or ''}}})"
            if isinstance(part, Field)
            else f"({'|'.join(map(re.escape, part))})"
            for part in parts
        )
        formats.append((re.compile("".join(groups)), [not isinstance(p, Field) for p in parts]))
    return formats
