"""The methods by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from codeeraser.errors import CodeEraserError
from codeeraser.unlearn.alternating import Alternating
from codeeraser.unlearn.ascent import Ascent
from codeeraser.unlearn.constrained import Constrained
from codeeraser.unlearn.difference import Difference
from codeeraser.unlearn.matched import Matched
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.preference import NegativePreference
from codeeraser.unlearn.regularized import Regularized
from codeeraser.unlearn.selective import Selective
from codeeraser.unlearn.sequential import Sequential

METHODS: dict[str, type[Method]] = {
    "matched": Matched,
    "codeeraser": Selective,
    "ga": Ascent,
    "cu": Constrained,
    "gd": Difference,
    "kl": Regularized,
    "npo": NegativePreference,
    "agad": Alternating,
    "sugd": Sequential,
}


def make_method(name: str, tuning: Mapping[str, Any]) -> Method:
    for setting in tuning.keys() - {field.name for field in fields(METHODS[name])}:
        flag = setting.strip("_").replace("_", "-")
        raise CodeEraserError(f"The method {name} has no --{flag}. Leave it out, or see --method.")
    return METHODS[name](**tuning)
