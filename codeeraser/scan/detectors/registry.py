"""Every detector, with the trigger that sends it to a text."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from codeeraser.scan import encoded_text
from codeeraser.scan.detectors import (
    entropy,
    key_files,
    keyed,
    kubernetes,
    operands,
    prefixed,
    private_keys,
    prose,
    tables,
)
from codeeraser.scan.detectors.names import kind_of
from codeeraser.scan.detectors.patterns import find_by_pattern
from codeeraser.scan.detectors.source import Match, Source
from codeeraser.scan.prefilter import Prefilter
from codeeraser.scan.records import Category
from codeeraser.scan.rules import built_in_rules

Find = Callable[[Source, Sequence[int]], Iterator[Match]]


class Detector(NamedTuple):
    trigger: str
    find: Find
    # A file whose name has one of these endings is read without a trigger.
    endings: tuple[str, ...] = ()


class Aimed(NamedTuple):
    """The detectors that one text calls for, and where it may hold encoded text."""

    detectors: list[tuple[Find, Sequence[int]]]
    base64: Sequence[int]
    escapes: Sequence[int]


class Detectors:
    """Those of one category, so that a scan for credentials pays nothing for the others."""

    def __init__(self, detectors: Sequence[Detector], *more_triggers: str) -> None:
        self._detectors = detectors
        self._by_name = {i: d.endings for i, d in enumerate(detectors) if d.endings}
        self.prefilter = Prefilter([*(d.trigger for d in detectors), *more_triggers])

    def aimed_at(self, source: Source) -> Aimed:
        hits, count = self.prefilter.hits(source.text), len(self._detectors)
        for index, endings in self._by_name.items():
            if source.path.lower().endswith(endings):
                hits.setdefault(index, [])
        base64, escapes = hits.pop(count, []), hits.pop(count + 1, [])
        return Aimed([(self._detectors[i].find, hits[i]) for i in sorted(hits)], base64, escapes)


@cache
def detectors(category: Category) -> Detectors:
    if category is Category.PERSONAL:
        return Detectors(_personal())
    return Detectors(_credentials(), encoded_text.BASE64_TRIGGER, encoded_text.ESCAPE_TRIGGER)


def _credentials() -> list[Detector]:
    in_tables = partial(tables.find_in_tables, kind_of, keyed.secret_under)
    return [
        Detector(private_keys.TRIGGER, private_keys.find_private_keys),
        Detector(keyed.TRIGGER, keyed.find_keyed),
        Detector(keyed.OTHER_SCRIPT_TRIGGER, keyed.find_keyed_in_other_scripts),
        Detector(operands.COMPARISON_TRIGGER, operands.find_in_comparisons),
        Detector(operands.PARAMETER_TRIGGER, operands.find_arguments),
        Detector(tables.TRIGGER, in_tables, tables.ENDINGS),
        Detector(key_files.TRIGGER, key_files.find_lone_secret),
        Detector(kubernetes.TRIGGER, kubernetes.find_encoded_credentials),
        Detector(prose.TRIGGER, prose.find_in_prose),
        Detector(prefixed.TRIGGER, prefixed.find_prefixed_tokens),
        Detector(entropy.TRIGGER, entropy.find_random_strings),
        *(Detector(r.trigger, partial(find_by_pattern, r)) for r in built_in_rules() if r.trigger),
    ]


def _personal() -> list[Detector]:
    from codeeraser.scan.personal import emails, fields, ip_addresses, labelled, numbers, owners

    in_tables = partial(tables.find_in_tables, fields.is_personal, fields.value_under)
    return [
        Detector(emails.TRIGGER, emails.find_emails),
        Detector(ip_addresses.TRIGGER, ip_addresses.find_public_addresses),
        Detector(numbers.TRIGGER, numbers.find_by_shape),
        Detector(labelled.TRIGGER, labelled.find_labelled),
        Detector(owners.TRIGGER, owners.find_addresses_with_names),
        Detector(fields.TRIGGER, fields.find_names),
        Detector(tables.TRIGGER, in_tables, tables.ENDINGS),
    ]
