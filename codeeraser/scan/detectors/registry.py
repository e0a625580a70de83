"""Every detector, with the trigger that sends it to a text."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from codeeraser.scan.detectors import keyed, operands, prose, secret_files, tables, unnamed
from codeeraser.scan.detectors.names import kind_of
from codeeraser.scan.detectors.patterns import find_by_pattern
from codeeraser.scan.detectors.prefilter import Prefilter
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.records import Category
from codeeraser.scan.rules import built_in_rules
from codeeraser.scan.text import encoded

Hits = list[int]
Find = Callable[[Source, Hits], Iterator[Match]]


class Detector(NamedTuple):
    trigger: str
    find: Find
    # A file whose name has one of these endings is read without a trigger.
    endings: tuple[str, ...] = ()
    # It goes by the value alone, and so can be used among the names and digests of a lock file.
    by_form: bool = False


class Detectors:
    """Those of one category, so that a scan for credentials pays nothing for the others."""

    def __init__(self, detectors: Sequence[Detector], *more_triggers: str) -> None:
        self._detectors = detectors
        self._by_name = {i: d.endings for i, d in enumerate(detectors) if d.endings}
        self.prefilter = Prefilter([*(d.trigger for d in detectors), *more_triggers])

    def aimed_at(self, source: Source) -> tuple[list[tuple[Find, Hits]], Hits, Hits]:
        """The detectors that a text calls for, and where it may hold base64 and escapes."""
        hits, count = self.prefilter.hits(source.text), len(self._detectors)
        for index, endings in self._by_name.items():
            if source.path.lower().endswith(endings):
                hits.setdefault(index, [])
        base64, escapes = hits.pop(count, []), hits.pop(count + 1, [])
        own = [(self._detectors[index], hits[index]) for index in sorted(hits)]
        finds = [(one.find, at) for one, at in own if one.by_form or not source.type.lock_file]
        return finds, base64, escapes


@cache
def detectors(category: Category) -> Detectors:
    if category is Category.PERSONAL:
        return Detectors(_personal())
    return Detectors(_credentials(), encoded.BASE64_TRIGGER, encoded.ESCAPE_TRIGGER)


def _credentials() -> list[Detector]:
    in_tables = partial(tables.find_in_tables, kind_of, keyed.secret_under)
    rules = (rule for rule in built_in_rules() if rule.trigger)
    return [
        Detector(secret_files.KEY_TRIGGER, secret_files.find_private_keys, by_form=True),
        Detector(keyed.TRIGGER, keyed.find_keyed),
        Detector(keyed.OTHER_SCRIPT_TRIGGER, keyed.find_keyed_in_other_scripts),
        Detector(operands.COMPARISON_TRIGGER, operands.find_in_comparisons),
        Detector(operands.PARAMETER_TRIGGER, operands.find_arguments),
        Detector(tables.TRIGGER, in_tables, tables.ENDINGS),
        Detector(secret_files.LONE_TRIGGER, secret_files.find_lone_secret),
        Detector(secret_files.KUBERNETES_TRIGGER, secret_files.find_in_kubernetes, by_form=True),
        Detector(prose.TRIGGER, prose.find_in_prose),
        Detector(unnamed.PREFIXED_TRIGGER, unnamed.find_prefixed_tokens),
        Detector(unnamed.STRING_TRIGGER, unnamed.find_random_strings),
        *(Detector(rule.trigger, partial(find_by_pattern, rule), by_form=True) for rule in rules),
    ]


def _personal() -> list[Detector]:
    from codeeraser.scan.personal import fields, internet, labelled, numbers, people

    in_tables = partial(tables.find_in_tables, fields.is_personal, fields.value_under)
    return [
        Detector(internet.EMAIL_TRIGGER, internet.find_emails, by_form=True),
        Detector(internet.IP_TRIGGER, internet.find_public_addresses, by_form=True),
        Detector(numbers.TRIGGER, numbers.find_by_shape),
        Detector(labelled.TRIGGER, labelled.find_labelled),
        Detector(people.TRIGGER, people.find_addresses_with_names),
        Detector(fields.TRIGGER, fields.find_names),
        Detector(tables.TRIGGER, in_tables, tables.ENDINGS),
    ]
