"""The rules: the built-in ones, which are data in this folder, and users' own."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import nearest
from codeeraser.scan.records import Category
from codeeraser.scan.rules.notation import position_rules, trigger_of

_USERS_KEYS = ("id", "pattern", "description", "category")


class Rule(NamedTuple):
    """formats.toml says what the fields mean. Several rules may share an id."""

    id: str
    description: str
    category: Category = Category.CREDENTIAL
    trigger: str = ""
    pattern: str = ""
    detector: str = ""
    check: str = "token"
    reach: int = 0
    # In place of a pattern: a format in the notation of providers.toml.
    form: str = ""
    kept: str = ""


@cache
def format_rules() -> tuple[Rule, ...]:
    """Secrets that can be told by their own form."""
    providers = (
        Rule(name, description, trigger=trigger_of(form), check="provider", form=form)
        for name, (description, *forms) in _read("providers.toml").items()
        for form in forms
    )
    return (*_rules(_read("formats.toml")), *providers)


@cache
def context_rules() -> tuple[Rule, ...]:
    """The other rules, in order of precedence."""
    tables = _read("contexts.toml")
    tables["command-password"]["also"] += position_rules(_read("positions.toml"))
    return tuple(_rules(tables))


def built_in_rules() -> tuple[Rule, ...]:
    return format_rules() + context_rules()


@cache
def personal_rules() -> set[str]:
    return {rule.id for rule in context_rules() if rule.category is Category.PERSONAL}


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _rules(tables: dict[str, Any]) -> Iterator[Rule]:
    for name, table in tables.items():
        category = Category(table.pop("category", Category.CREDENTIAL))
        variants = table.pop("also", [])
        yield Rule(name, category=category, **table)
        yield from (Rule(name, table["description"], category, **variant) for variant in variants)


def users_rules(tables: Sequence[Mapping[str, Any]]) -> tuple[Rule, ...]:
    """One may have the id of a built-in rule, since a later version can add that id."""
    rules: dict[str, Rule] = {}
    for number, table in enumerate(tables, 1):
        rule = _users_rule(table, f"Rule {number} in the settings")
        if rules.setdefault(rule.id, rule) is not rule:
            raise CodeEraserError(f"There is already a rule {rule.id!r}. Give yours another id.")
    return tuple(rules.values())


def _users_rule(table: Mapping[str, Any], where: str) -> Rule:
    for key, value in table.items():
        if key not in _USERS_KEYS:
            guess = nearest(key, _USERS_KEYS, cutoff=0)
            raise CodeEraserError(f"{where} has an unknown key {key!r}. Did you mean {guess!r}?")
        if not isinstance(value, str):
            raise CodeEraserError(f"{where}: {key!r} must be a string.")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", table.get("id", "")):
        raise CodeEraserError(f"{where} needs an 'id' of letters, digits and dashes.")
    category = table.get("category", Category.CREDENTIAL)
    if category not in list(Category):
        raise CodeEraserError(f"{where}: 'category' must be one of: {', '.join(Category)}.")
    try:
        pattern = re.compile(table.get("pattern", ""))
    except (re.error, OverflowError, RecursionError) as error:
        raise CodeEraserError(
            f"{where} has a 'pattern' that is not a regular expression: {error}. Correct it."
        ) from None
    if pattern.fullmatch(""):
        raise CodeEraserError(f"{where} needs a 'pattern' that does not match empty text.")
    description = table.get("description", table["id"])
    return Rule(table["id"], description, Category(category), pattern=pattern.pattern)
