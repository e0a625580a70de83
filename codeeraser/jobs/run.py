"""What every job with a model starts from: the secrets, the state, and the model once needed."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.keys import Key
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import Metrics
from codeeraser.inputs.collect import Scope
from codeeraser.inputs.gather import Gathered, between_secrets, gather, read_unseen
from codeeraser.inputs.recover import with_recovered
from codeeraser.model.devices.memory import explaining_memory
from codeeraser.model.loading.files import changed_meanwhile, identify, locate
from codeeraser.results import Discovery
from codeeraser.scan.engine import Scanner
from codeeraser.scan.known.copies import Copies
from codeeraser.scan.records import REQUEST_RULE, Document
from codeeraser.scan.split import Secret, split
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.discovered import with_discovered
from codeeraser.state.keys import state_key
from codeeraser.state.records import Calibration, Probing, Trace
from codeeraser.state.store import Mode, Store

if TYPE_CHECKING:
    from codeeraser.model.corpus import Corpus
    from codeeraser.model.loaded import Model


@dataclass
class Run:
    """Torch is imported only with the model, which a night with nothing new does not need."""

    settings: Settings
    store: Store
    progress: Progress
    scanned: Gathered
    # It speaks for the model as a whole, and so takes in the secrets on record wherever they are.
    whole: bool = False
    loaded: "Model | None" = None
    told_of_plain_chats: bool = False
    discovery: Discovery | None = None

    @property
    def key(self) -> Key:
        return self.store.key

    @cached_property
    def found(self) -> Gathered:
        traces = self.store.ledger.all(Trace) if self.whole else {}
        return with_recovered(self.scanned, traces, self.settings, self.key)

    @cached_property
    def secrets(self) -> Sequence[Secret]:
        return split(self.found.documents, self.key, self.as_trained)

    def as_trained(self, document: Document) -> Document:
        if not (document.row and document.row.turns):
            return document
        tokenizer = self.model.tokenizer
        from codeeraser.model.chats import in_chat_template

        trained = in_chat_template(document, tokenizer)
        if trained is document and not self.told_of_plain_chats:
            self.told_of_plain_chats = True
            cause = "does not fit them" if tokenizer.chat_template else "is missing"
            self.progress.say(
                f"Chats such as in {document.path} are read as plain text, since the model's chat "
                f"template {cause}. Put the one that it was trained with in the folder of the "
                "adapter or the model, as chat_template.jinja."
            )
        return trained

    @property
    def model(self) -> "Model":
        if self.loaded is None:
            # Importing torch takes seconds, so a wrong name or folder fails before that.
            _ = locate(self.settings), self._unseen
            from codeeraser.model.distributed.process_group import load_in_group as load

            known, settings = identify(self.settings), self.settings
            if known and (recorded := self._recorded_reference(known)):
                settings = replace(settings, reference=recorded)
                self.progress.say(f"The reference is {recorded}, as in the earlier probes.")
            self.loaded = load(settings, self.progress)
            if "model_id" in vars(self) and self.model_id.key != self.loaded.model_id.key:
                raise changed_meanwhile(self.model_id.name)
        if not self.loaded.reference and (name := self._recorded_reference(self.loaded.model_id)):
            raise CodeEraserError(
                f"This model was probed against {name}, and some secrets may show only so. Name "
                "that model with --reference, or as `reference` in the settings."
            )
        return self.loaded

    def prepare_network(self) -> None:
        """Before training or a gate, which need more of a model than a probe does."""
        from codeeraser.model.loader import with_network

        self.loaded = with_network(self.model, self.progress)

    @property
    def reference(self) -> str | None:
        return self._recorded_reference(self.model_id) or self.settings.reference_name

    def _recorded_reference(self, model_id: ModelId) -> str | None:
        """That of earlier probes, if this run has secrets to test and names none."""
        if self.settings.reference or not (self.whole or self.scanned.documents):
            return None
        recorded = self.store.reference_of(model_id)
        return None if recorded == model_id.name else recorded

    @cached_property
    def model_id(self) -> ModelId:
        found = None if self.loaded else identify(self.settings)
        if found and self.store.ledger.get(Probing, found.key):
            return found
        from codeeraser.audit.thresholds import require_trained

        if not self.store.ledger.get(Probing, self.model.model_id.key):
            require_trained(self.model)
        return self.model.model_id

    @property
    def known_thresholds(self) -> Metrics | None:
        """Those on record or asked for. Measuring them takes longer than most probes do."""
        stored = self.store.ledger.get(Calibration, self.model_id.key)
        return self.thresholds if stored or self.settings.details or self._unseen else None

    @cached_property
    def thresholds(self) -> Metrics:
        """They are kept until a run names other unseen code than they were measured on. Ask for
        them before an adapter goes on.
        """
        stored = self.store.ledger.get(Calibration, self.model_id.key)
        if not stored or (self._unseen and stored.unseen != self._digest(self._unseen)):
            stored = self.calibrate()
        return stored.thresholds

    def calibrate(self) -> Calibration:
        from codeeraser.audit.thresholds import measure_thresholds, shipped_unseen_code

        model_id, unseen = self.model_id, self._unseen or shipped_unseen_code()
        thresholds = measure_thresholds(self.model, unseen, self.progress)
        calibration = Calibration(model_id, self._digest(unseen), thresholds)
        self.store.ledger.put(model_id.key, calibration)
        return calibration

    def corpus(self, *, with_numbers: bool = False) -> "Corpus":
        from codeeraser.model.corpus import build_corpus, rows_of

        scanner, known = Scanner(self.settings.rules), Copies(s.value for s in self.secrets)

        def is_secret_free(text: str) -> bool:
            return not known.find(text) and not scanner.scan_text(text, "").findings

        found = self.found
        documents = (*found.code, *(() if self.settings.retain else found.documents))
        texts = between_secrets(map(self.as_trained, documents))
        corpus = build_corpus(self.model, texts, is_secret_free, with_numbers=with_numbers)
        kept = (item for item in found.retain_set if not known.find(item.text.reveal()))
        return corpus.keeping(list(rows_of(self.model, kept)))

    @cached_property
    def _unseen(self) -> list[SecretText]:
        return read_unseen(self.settings, self.progress)

    def _digest(self, unseen: Sequence[SecretText]) -> str:
        return self.key.digest("unseen", "\0".join(text.reveal() for text in unseen))


@contextmanager
def open_run(
    paths: Sequence[Path] | None,
    settings: Settings,
    progress: Progress,
    scope: Scope = Scope.FILES,
    *,
    with_code: bool = False,
    whole: bool = False,
    mode: Mode = "write",
    model: "Model | None" = None,
) -> Iterator[Run]:
    """Cheap mistakes fail first. With None for `paths`, nothing is scanned."""
    key, _ = state_key(settings, write=mode == "write"), model or settings.model_name
    settings = with_discovered(settings, key)
    with closing(Store(settings.state, key, mode)) as store, explaining_memory():
        # What the rules found clean may hold a requested value.
        is_usual = scope is Scope.EVERYTHING and all(REQUEST_RULE not in t for t in settings.rules)
        clean = CleanBlobs(settings, key) if is_usual else None
        found = gather(
            paths, settings, key, progress, scope=scope, with_code=with_code or whole, clean=clean
        )
        if clean and mode == "write":
            clean.save()
        yield Run(settings, store, progress, found, whole, model)
