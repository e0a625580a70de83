"""The values that a scan has found, and their copies in any text."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from codeeraser.core.secret_text import SecretText
from codeeraser.scan.known.matcher import Matcher
from codeeraser.scan.known.weak import is_weak
from codeeraser.scan.records import Category
from codeeraser.scan.rules import context_rules

_PERSONAL = {rule.id for rule in context_rules() if rule.category is Category.PERSONAL}


class Hit(NamedTuple):
    """A stretch of text to replace."""

    start: int
    end: int
    rule: str


def is_distinctive(value: str, rule: str) -> bool:
    """Whether its copies in other texts can be told. The name Mark there is someone else's."""
    return rule not in _PERSONAL or not is_weak(value)


class Known:
    def __init__(self, rules: Mapping[SecretText, str], *, bulk: bool = False) -> None:
        """By value, the rule that found it."""
        self.rules, self._bulk = rules, bulk
        self._matcher = Matcher(rules, bulk=bulk)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Known, bulk=self._bulk), (self.rules,)

    def find(self, text: str) -> Iterator[Hit]:
        return (Hit(c.start, c.end, self.rules[c.value]) for c in self._matcher.find(text))
