"""What `--discover` has found, as keyed fingerprints, and its last run on each model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import Struct, field

from codeeraser.core.keys import Key
from codeeraser.core.records import read_record, write_record
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import DISCOVERED, Settings
from codeeraser.core.storage import locked
from codeeraser.results import Discovery
from codeeraser.scan.known.discovered import Discovered
from codeeraser.state.keys import state_key
from codeeraser.state.layout import DISCOVERED_FILE, STATE_LOCK


class Discoveries(Struct):
    format: int
    key_id: str
    # By fingerprint.
    rules: dict[str, str] = field(default_factory=dict)
    # Of all the values together. A scan hashes only the words that are as long as one.
    lengths: frozenset[int] = frozenset()
    # By the hash of the model's weights.
    runs: dict[str, Discovery] = field(default_factory=dict)


def read_discoveries(state: Path, key: Key) -> Discoveries:
    path = state / DISCOVERED_FILE
    damaged = f"{path} is damaged. Restore it, or remove it and run `codeeraser probe --discover`."
    return read_record(path, Discoveries, damaged, key) or Discoveries(1, key.id)


def add_discoveries(
    state: Path, key: Key, found: Mapping[SecretText, str], runs: Mapping[str, Discovery]
) -> None:
    with locked(state, STATE_LOCK):
        old, new = read_discoveries(state, key), Discovered.of(found, key)
        every = old.rules | new.rules, old.lengths.union(new.lengths), old.runs | dict(runs)
        write_record(state / DISCOVERED_FILE, Discoveries(1, key.id, *every))


def with_discovered(settings: Settings, key: Key | None = None) -> Settings:
    """With a rule that finds the values on record, unless the settings have such a rule."""
    is_recorded = (settings.state / DISCOVERED_FILE).is_file()
    if not is_recorded or any(DISCOVERED in table for table in settings.rules):
        return settings
    stored = read_discoveries(settings.state, key := key or state_key(settings))
    return with_rule(settings, Discovered(stored.rules, tuple(sorted(stored.lengths)), key))


def with_rule(settings: Settings, known: Discovered) -> Settings:
    return (
        replace(settings, rules=(*settings.rules, {DISCOVERED: known})) if known.rules else settings
    )
