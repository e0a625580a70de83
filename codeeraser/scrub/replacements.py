"""What stands in a secret's place: a placeholder, or a decoy."""

import re
import string
from random import Random

from codeeraser.core.keys import Key
from codeeraser.scan.rules import built_in_rules, personal_rules
from codeeraser.scan.rules.notation import pieces_of

# The group is a run of letters and digits that is no part of an escape.
RUN = re.compile(r"\\+(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)|%[0-9A-F]{2}|&#?\w{2,6};|([^\W_]+)")
_HEX = re.compile(r"[0-9a-f]{8,}|[0-9A-F]{8,}")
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
    rest = own[1:] if rule in personal_rules() else ["".join(sorted(set(own)))] * (len(run) - 1)
    # A word stays one, and a number does not begin with a zero.
    return "".join(map(rng.choice, (own[0].lstrip("0"), *rest)))


def _pieces(value: str, rule: str) -> list[tuple[str, bool]]:
    """Each with whether the format dictates it."""
    own = [one for one in built_in_rules() if one.id == rule]
    for pattern, literals in (pieces_of(one.form) for one in own if one.form):
        if match := re.match(pattern, value):
            return [*zip(match.groups(), literals, strict=True), (value[match.end() :], False)]
    pieces = re.split(f"({own[0].kept})", value) if own and own[0].kept else [value]
    return [(piece, bool(index % 2)) for index, piece in enumerate(pieces)]
