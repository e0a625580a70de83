"""The methods by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from codeeraser.errors import CodeEraserError
from codeeraser.unlearn.matched import Matched
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.selective import Selective

_METHODS: dict[str, Any] = {"matched": Matched, "codeeraser": Selective}


def make_method(name: str, tuning: Mapping[str, float]) -> Method:
    for setting in tuning.keys() - {field.name for field in fields(_METHODS[name])}:
        flag = setting.strip("_").replace("_", "-")
        raise CodeEraserError(f"The method {name} has no --{flag}. Leave it out, or see --method.")
    method: Method = _METHODS[name](**tuning)
    return method
