"""Where every secret stands, and what the next adapter covers. It needs no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from codeeraser.audit.decoys.public import is_public
from codeeraser.audit.reuse import still_valid, without_verdict
from codeeraser.core.model_id import ModelId
from codeeraser.core.verdict import PROBE_VERSION, Label, Metrics, Status, Verdict, worst
from codeeraser.jobs.selection import Selection
from codeeraser.scan.split import Secret
from codeeraser.state.records import Erasure, Trace
from codeeraser.state.status import Standing, status
from codeeraser.state.store import ServedModel


@dataclass(frozen=True)
class Plan:
    model_id: ModelId
    thresholds: Metrics | None
    served: ServedModel
    # Those that the scan found, and those that their sources gave back.
    secrets: Sequence[Secret]
    # Of the secrets that were looked for at their sources.
    traces: Mapping[str, Trace]
    # The model that this run's probes compare with.
    reference: str | None = None
    selection: Selection = field(default_factory=Selection)
    # The method can take a value back to the reference, which does no harm if it was never seen.
    covers_all: bool = False

    def under(self, erasure: Erasure | None) -> "Plan":
        """As it would be if that adapter were served."""
        return replace(self, served=replace(self.served, erasure=erasure, release=None))

    @cached_property
    def standings(self) -> dict[str, Standing]:
        return {
            name: status(
                self.served.records(name),
                found=name in self.at_hand,
                in_reach=name not in self.missing,
            )
            for name in self.labels
        }

    @cached_property
    def at_hand(self) -> dict[str, Secret]:
        return {secret.fingerprint: secret for secret in self.secrets}

    @cached_property
    def labels(self) -> dict[str, Label]:
        absent = sorted(self.traces.keys() - self.at_hand.keys() - self.given_up)
        return {s.fingerprint: s.label for s in self.secrets} | {n: self.traces[n] for n in absent}

    @cached_property
    def given_up(self) -> frozenset[str]:
        return frozenset(name for name, trace in self.traces.items() if trace.given_up)

    @cached_property
    def written_off(self) -> frozenset[str]:
        """Those that hold up no release when their source is gone."""
        return self.given_up.union(self.served.rotations)

    # The base model.

    @cached_property
    def verdicts(self) -> Mapping[str, Mapping[str, Verdict]]:
        """Those that a new probe would give again, by fingerprint and then by context."""
        stored = {name: self.served.ledger.verdicts(self.model_id, name) for name in self.at_hand}
        return still_valid(stored, self.secrets, calibrated=bool(self.reference))

    def before(self, secret: Secret) -> Verdict:
        """In the worst of the contexts at hand."""
        found = self.verdicts[secret.fingerprint]
        return worst(found.get(s.context_id, Verdict(Status.UNPROBED)) for s in secret.samples)

    @cached_property
    def unprobed(self) -> list[Secret]:
        return without_verdict(self.verdicts, self.secrets)

    @cached_property
    def memorized(self) -> set[str]:
        """In any context, at hand or not."""
        return self.served.ledger.fingerprints(self.model_id, memorized=True)

    @cached_property
    def erasable(self) -> list[Secret]:
        return [secret for secret in self.secrets if self.before(secret).memorized]

    @cached_property
    def suspected(self) -> list[Secret]:
        """Memorized or doubtful, in a context at hand."""

        def verdicts(secret: Secret) -> Iterator[Verdict]:
            found = self.verdicts[secret.fingerprint]
            return (found[context] for context in secret.contexts & found.keys())

        return [s for s in self.secrets if any(verdict.suspected for verdict in verdicts(s))]

    @cached_property
    def unmemorized(self) -> list[Secret]:
        return [secret for secret in self.secrets if secret.fingerprint not in self.memorized]

    @cached_property
    def missing(self) -> frozenset[str]:
        """Those that no text at hand brings out. A gate on that text would pass any adapter."""
        absent = (self.traces.keys() | self.covered) - self.at_hand.keys()
        # A doubt here does not stand in for the text after which the value is memorized.
        shown = {secret.fingerprint for secret in self.suspected} - self.memorized
        shown |= {secret.fingerprint for secret in (*self.erasable, *self.unprobed)}
        silent = self.at_hand.keys() - shown
        return frozenset(
            absent | {n for n in silent if n in self.memorized or self._lacks_a_source(n)}
        )

    # The served adapter.

    @cached_property
    def parent(self) -> Erasure | None:
        return None if self.served.adapter_doubt else self.served.erasure

    @cached_property
    def covered(self) -> frozenset[str]:
        return self.parent.covered if self.parent else frozenset()

    @property
    def taken_back(self) -> frozenset[str]:
        """The parent's precautions, but for those that have shown memory since."""
        own = self.parent.precautions if self.parent else frozenset()
        return own.difference(secret.fingerprint for secret in self.fresh)

    @property
    def is_stacked(self) -> bool:
        """Whether the parent holds the team's own LoRA unchanged, under ranks of ours."""
        return bool(self.parent and self.model_id.base_adapter and not self.parent.in_place)

    @cached_property
    def unchecked(self) -> dict[str, frozenset[str]]:
        """The contexts of covered secrets that the parent has yet to pass in."""
        if (parent := self.parent) is None:
            return {}
        holds = not self.served.gate_doubt and parent.holds_for(PROBE_VERSION, self.reference)
        found = {s.fingerprint: s.contexts for s in self.held}
        for name in parent.verdicts.keys() & self.at_hand.keys() if holds else ():
            found[name] = self.at_hand[name].contexts - parent.contexts
        return {name: contexts for name, contexts in found.items() if contexts}

    # The next adapter covers `held`, `fresh` and `precautions`, and carries `unverifiable` along.

    @cached_property
    def held(self) -> list[Secret]:
        checkable = self.covered - self.missing
        return [secret for secret in self.secrets if secret.fingerprint in checkable]

    @cached_property
    def fresh(self) -> list[Secret]:
        exposed = {name for name, standing in self.standings.items() if standing.verdict.memorized}
        wanted = exposed.union(secret.fingerprint for secret in self.suspected)
        return self._selected(wanted - self.missing - self.covered)

    @cached_property
    def precautions(self) -> list[Secret]:
        """Those that show no memory, and are taken back to the reference all the same: a value
        that training saw once seldom shows any.
        """
        if not (self.covers_all and self.reference):
            return []
        names = {secret.fingerprint for secret in self.others if not is_public(secret.value)}
        return self._selected(names.difference(secret.fingerprint for secret in self.fresh))

    @property
    def unverifiable(self) -> frozenset[str]:
        return (self.covered & self.missing) - self.given_up

    @property
    def others(self) -> list[Secret]:
        """Probed and not memorized, which an adapter must leave them."""
        taken = {secret.fingerprint for secret in (*self.held, *self.unprobed)}
        return [
            secret
            for secret in self.unmemorized
            if secret.fingerprint not in taken
            and not self.standings[secret.fingerprint].verdict.memorized
        ]

    @property
    def needs_anchor(self) -> bool:
        """The parent may hide something after text that training cannot be shown."""
        lacking = filter(self._lacks_a_source, self.covered - self.given_up)
        return bool(self.unverifiable or any(lacking))

    @cached_property
    def left(self) -> list[str]:
        """Those that the served model may still give away."""
        untried = {secret.fingerprint for secret in self.unprobed}.union(self.unchecked)
        exposed = self.missing - self.covered - self.written_off
        return [
            name
            for name, standing in self.standings.items()
            if (standing.verdict.memorized or name in untried or name in exposed)
            and not (name in self.missing and name in self.given_up)
        ]

    def _selected(self, names: set[str]) -> list[Secret]:
        return [
            secret
            for secret in self.secrets
            if secret.fingerprint in names
            and self.selection.includes(secret, self.standings[secret.fingerprint].verdict)
        ]

    def _lacks_a_source(self, name: str) -> bool:
        contexts = self.at_hand[name].contexts if name in self.at_hand else frozenset()
        sources = self.traces[name].sources if name in self.traces else ()
        return any(source.context not in contexts for source in sources)
