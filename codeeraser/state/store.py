"""The state folder as a whole: what is on record of a served model, and recording more."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from codeeraser.core.errors import CodeEraserError, DamagedError
from codeeraser.core.keys import Key
from codeeraser.core.model_id import ModelId, erased_files, hash_files
from codeeraser.core.settings import Settings
from codeeraser.core.storage import locked
from codeeraser.core.verdict import KNOWN_PROBE_VERSIONS
from codeeraser.state.current import current_for, read_current
from codeeraser.state.keys import state_key
from codeeraser.state.layout import STATE_LOCK, release_folder, release_numbers, require_untracked
from codeeraser.state.ledger import Ledger
from codeeraser.state.ledger_file import copy_in_memory, open_ledger
from codeeraser.state.records import Erasure, Probing, Release
from codeeraser.state.releases import read_release, write_release
from codeeraser.state.status import ADAPTER_CHANGED, MODEL_CHANGED, Records
from codeeraser.state.tables import ROTATIONS

# A "copy" has what is stored and "empty" has nothing. Either takes changes, and keeps none.
Mode = Literal["read", "write", "copy", "empty"]


@dataclass(frozen=True)
class ServedModel:
    """One set of weights, and the adapter that it is served with."""

    ledger: Ledger
    probings: Sequence[Probing] = ()
    erasure: Erasure | None = None
    # The one that `erasure` is of, if it is a release's.
    release: Release | None = None
    model_doubt: str = ""
    rotations: Mapping[str, date] = field(default_factory=dict)
    # What the adapter must have passed. None takes whatever it did.
    quantize: str | None = None
    gate: str | None = None

    def records(self, fingerprint: str) -> Records:
        probed = [(p, self.ledger.verdicts(p.model_id, fingerprint)) for p in self.probings]
        doubt = (self.adapter_doubt or self.gate_doubt) if fingerprint in self._covered else ""
        rotated = self.rotations.get(fingerprint)
        return Records(fingerprint, probed, self.erasure, self.model_doubt, doubt, rotated)

    @cached_property
    def adapter_doubt(self) -> str:
        """The adapter is hashed only once a status depends on it, so that `scan` stays quick."""
        if not (self.erasure and (digest := self.erasure.model_id.adapter)):
            return ""
        with suppress(OSError):
            if hash_files(erased_files(Path(self.erasure.folder))) == digest:
                return ""
        return ADAPTER_CHANGED

    @cached_property
    def gate_doubt(self) -> str:
        return self.shortcoming(self.erasure)

    def shortcoming(self, erasure: Erasure | None) -> str:
        """Why that adapter does not count under the settings, if it does not."""
        if erasure is None:
            return ""
        gate, quantize = erasure.gate, erasure.model_id.quantize
        if self.gate not in (None, gate) and gate != "full":
            return f"its adapter passed only the {gate} gate"
        if self.quantize not in (None, quantize):
            return f"its adapter was checked with the quantization {quantize}, not {self.quantize}"
        return ""

    @cached_property
    def _covered(self) -> frozenset[str]:
        return self.erasure.covered if self.erasure else frozenset()


class Store:
    def __init__(self, folder: Path, key: Key, mode: Mode = "read") -> None:
        self.folder, self.key, self.mode = folder, key, mode
        if mode == "empty":
            self.ledger = copy_in_memory(None, key)
            return
        require_untracked(folder)
        self.ledger = open_ledger(folder, key, write=mode == "write")
        if mode == "copy":
            self.ledger = copy_in_memory(self.ledger, key)

    def close(self) -> None:
        self.ledger.database.close()

    @property
    def rotations(self) -> dict[str, date]:
        return {} if self.mode == "empty" else ROTATIONS.read(self.folder, self.key)

    def probings(self) -> list[Probing]:
        """The probings of models without an adapter, the latest last."""
        every = self.ledger.all(Probing).values()
        known = (p for p in every if p.probe_version in KNOWN_PROBE_VERSIONS)
        return [probing for probing in known if probing.model_id.adapter is None]

    def served_as(self, settings: Settings) -> ServedModel:
        """Settings that name no quantization leave it open."""
        served = self.served_by_name(settings.model, settings.base_adapter, settings.revision)
        quantize = None if settings.quantize == "none" else settings.quantize
        return dataclasses.replace(served, quantize=quantize, gate=settings.gate)

    def served_by_name(
        self, name: str | None, base_adapter: Path | None = None, revision: str | None = None
    ) -> ServedModel:
        """The last probed model of that name, with its verdicts under every quantization."""
        probings = self.probings()
        named = [p.model_id for p in probings if name in (None, p.model_id.name)]
        if base_adapter:
            named = [one for one in named if one.base_adapter == str(base_adapter.resolve())]
        if revision:
            named = [one for one in named if one.is_at(revision)]
        if not named:
            return ServedModel(self.ledger, rotations=self.rotations)
        own = [p for p in probings if p.model_id.weights == named[-1].weights]
        doubt = MODEL_CHANGED if named[-1].has_changed() else ""
        return ServedModel(self.ledger, own, *self._adapter_of(named[-1]), doubt, self.rotations)

    def served(self, model_id: ModelId, gate: str | None = None) -> ServedModel:
        """A model as it was loaded. One that has an adapter on is served with no other."""
        probings = list(filter(None, [self.ledger.get(Probing, model_id.key)]))
        adapter = (None, None) if model_id.adapter else self._adapter_of(model_id)
        return ServedModel(
            self.ledger, probings, *adapter, "", self.rotations, model_id.quantize, gate
        )

    def reference_of(self, model_id: ModelId) -> str | None:
        """The model that these weights were last compared with, under any quantization."""
        own = (p for p in reversed(self.probings()) if p.model_id.weights == model_id.weights)
        return next((probing.reference for probing in own if probing.reference), None)

    def current_number(self, model_id: ModelId) -> int | None:
        return current_for(read_current(self.folder), model_id.weights)

    def releases(self) -> Iterator[Release]:
        """A release that cannot be read is skipped. `releases` shows what is wrong with it."""
        for number in [] if self.mode == "empty" else release_numbers(self.folder):
            with suppress(CodeEraserError):
                yield read_release(self.folder, number, self.key)

    def erasures_of(self, adapted: ModelId) -> list[Erasure]:
        every = *self.ledger.all(Erasure).values(), *(r.erasure for r in self.releases())
        return [erasure for erasure in every if erasure.is_of(adapted)]

    def failures_of(self, adapted: ModelId) -> frozenset[str]:
        """The secrets that any check saw this adapter give away."""
        return frozenset(name for old in self.erasures_of(adapted) for name in old.failed)

    def add_erasure(self, erasure: Erasure) -> None:
        with self.ledger.transaction():
            self.ledger.put(
                erasure.model_id.key, erasure.failing(self.failures_of(erasure.model_id))
            )

    def add_check(self, check: Erasure) -> None:
        """Amend each record of the adapter that was checked. A check makes none served."""

        def amended(old: Erasure) -> Erasure:
            return old.after(check) if old.is_of(check.model_id) else old

        with self.ledger.transaction():
            # All are written again, which keeps their order.
            for name, erasure in self.ledger.all(Erasure).items():
                self.ledger.put(name, amended(erasure))
        for release in self.releases():
            if release.erasure.is_of(check.model_id):
                self.amend(release.number, lambda old: replace(old, erasure=amended(old.erasure)))

    def amend(self, number: int, change: Callable[[Release], Release]) -> None:
        if self.mode == "write":
            with locked(self.folder, STATE_LOCK):
                old = read_release(self.folder, number, self.key)
                if (new := change(old)) != old:
                    write_release(release_folder(self.folder, number), new)

    def _adapter_of(self, model_id: ModelId) -> tuple[Erasure | None, Release | None]:
        """The current release. What `erase` wrote may have been a trial, and does not count."""
        if self.mode != "empty" and (number := self.current_number(model_id)):
            with suppress(DamagedError):
                release = read_release(self.folder, number, self.key)
                if release.erasure.model_id.weights == model_id.weights:
                    return release.erasure, release
        return None, None


def open_store(settings: Settings, mode: Mode = "read") -> "closing[Store]":
    return closing(Store(settings.state, state_key(settings, write=mode == "write"), mode))
