"""From the ledger to the shared file."""

from collections.abc import Iterator, Mapping

from codeeraser.config import Settings, default_paths
from codeeraser.errors import CodeEraserError
from codeeraser.keys import Key
from codeeraser.ledger import Ledger, Standing, View, read_ledger
from codeeraser.sharing.names import shared_name
from codeeraser.sharing.records import Gated, Record, to_line
from codeeraser.storage import cannot_write, write_atomically
from codeeraser.verdict import Status, worst

_IN_EVERY_LINE = b'"context_hashes":'


def export_verdicts(settings: Settings, key: Key) -> bool:
    """Write `settings.verdicts`. True if that changed it."""
    view = _team_view(read_ledger(settings.state, key), settings.model)
    text = "".join(sorted(f"{to_line(record, key)}\n" for record in records_of(view)))
    path = settings.verdicts
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # git may have checked it out with other line endings.
        old = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else None
    except OSError as error:
        raise cannot_write(path, error) from None
    if old == text.encode():
        return False
    # A repository's settings can name any file in it, such as .git/config or the ledger.
    if old and path != default_paths(settings.root)["verdicts"] and _IN_EVERY_LINE not in old:
        raise CodeEraserError(
            f"{path} holds something else than shared verdicts, and is not overwritten. Remove "
            "it, or name another file in the `verdicts` setting."
        )
    write_atomically(path, text)
    return True


def _team_view(ledger: Ledger, model: str | None) -> View:
    """The model probed last may be a merged export, whose good news is not the base's."""
    view = ledger.view(model)
    if ledger.release is None or (model and view.probings):
        return view
    return ledger.view(ledger.release.probing.subject.name)


def records_of(view: View) -> Iterator[Record]:
    contexts: dict[str, set[str]] = {}
    for probing in view.probings:
        for fingerprint, verdicts in probing.verdicts.items():
            contexts.setdefault(fingerprint, set()).update(verdicts)
    for fingerprint, own in contexts.items():
        if own:
            yield _record(
                fingerprint, {c: view.standing(fingerprint, c) for c in sorted(own)}, view
            )


def _record(fingerprint: str, standings: Mapping[str, Standing], view: View) -> Record:
    def where(status: Status) -> frozenset[str]:
        return frozenset(c for c, at in standings.items() if at.verdict.status is status)

    erased = frozenset() if where(Status.UNVERIFIABLE) else where(Status.ERASED)
    candidates = [standings[context] for context in sorted(erased or standings)]
    verdict = worst(at.verdict for at in candidates)
    standing = next(at for at in candidates if at.verdict is verdict)
    probing, gated = standing.probing or view.probings[-1], None
    if erased and (erasure := standing.erasure):
        gated = Gated(erasure.subject.adapter or "", erasure.gate, erasure.subject.quantize)
    return Record(
        fingerprint,
        verdict,
        shared_name(view.probings[-1].subject.name),
        probing.subject.weights,
        probing.subject.quantize,
        probing.probe_version,
        probing.thresholds,
        where(verdict.status),
        where(Status.MEMORIZED) if erased else frozenset(),
        gated,
    )
