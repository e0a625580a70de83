"""`releases`: listing, promoting and pruning. Only pruning needs the key and the ledger."""

from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import asdict

from codeeraser import results
from codeeraser.core.errors import CodeEraserError, DamagedError, Hint
from codeeraser.core.settings import Settings
from codeeraser.core.storage import locked
from codeeraser.state import layout
from codeeraser.state.current import linked_release, make_current, read_current
from codeeraser.state.keys import state_key
from codeeraser.state.records import Release, Trace
from codeeraser.state.releases import delete_release, read_release, whole_release
from codeeraser.state.shared_file import write_shared
from codeeraser.state.shared_lines import is_named, shared_name
from codeeraser.state.status import Records, status
from codeeraser.state.store import Store, open_store


def current_number(settings: Settings) -> int | None:
    """The release of the named model, or else of the model that was refreshed or promoted last."""
    models = read_current(settings.state)
    own = models.get(_known_name(settings) or next(reversed(models), ""))
    return own.release if own else None


def require_known(settings: Settings) -> None:
    if _known_name(settings) is None:
        raise _no_release(settings, settings.model)


def _known_name(settings: Settings) -> str | None:
    """A model's folder may have moved since, or lie elsewhere on a server."""
    names = list(reversed(read_current(settings.state)))
    alike = (name for name in names if is_named(shared_name(name), settings.model))
    return settings.model if settings.model in names else next(alike, None)


def list_releases(settings: Settings, *, only_named: bool = False) -> results.ReleaseList:
    state, found = settings.state, list[results.Release | results.DamagedRelease]()
    current = {own.release for own in read_current(state).values() if own.release}
    for number in sorted(current.union(layout.release_numbers(state))):
        try:
            release = whole_release(state, number)
        except CodeEraserError as error:
            found.append(results.DamagedRelease(number, number in current, str(error)))
            continue
        if not only_named or release.erasure.model_id.name == _known_name(settings):
            found.append(release_result(release, current=number in current))
    return results.ReleaseList(1, current_number(settings), found)


def show_release(settings: Settings, number: int | None) -> results.ReleaseDetails:
    """A release is refused unless its adapter is byte for byte what passed the gate."""
    state, current = settings.state, {own.release for own in read_current(settings.state).values()}
    layout.require_untracked(state)
    number = number or _current_or_error(settings)
    if number not in current.union(layout.release_numbers(state)):
        raise CodeEraserError(f"There is no release {number}.", Hint("List them", ("releases",)))
    release = whole_release(state, number)
    summary = asdict(release_result(release, current=number in current))
    return results.ReleaseDetails(**summary, schema=1, secrets=_secrets(release))


def not_current(number: int, current: int | None) -> str:
    """What a page about release `number` must say first, unless that is the current one."""
    if current is None:
        return f"Release {number} is not current, and no other release of its model is."
    how = "has been replaced" if number < current else "was rolled back, or never promoted"
    return f"Release {number} {how}. Release {current} is current." if number != current else ""


def require_same_weights(settings: Settings, number: int) -> None:
    """On other weights an adapter still loads, and erases nothing."""
    if (model := read_release(settings.state, number).erasure.model_id).has_other_weights():
        raise CodeEraserError(
            f"Release {number} is for weights that {model.name} no longer has, and would erase "
            "nothing from those it has now.",
            Hint("Make a new release", ("refresh",)),
        )


def folder_to_serve(state: Path, number: int) -> Path:
    """The link, which always leads to the current adapter, unless several models share it."""
    if linked_release(state) == number and not has_several_models(state):
        return state / layout.CURRENT_LINK
    return layout.release_folder(state, number) / layout.ADAPTER_FOLDER


def has_several_models(state: Path) -> bool:
    return len({own.release for own in read_current(state).values()} - {None}) > 1


def promote(settings: Settings, number: int) -> tuple[results.ReleaseDetails, list[results.Secret]]:
    """Also gives the secrets that lose their cover. It does not wait for a running refresh."""
    state, details = settings.state, show_release(settings, number)
    release, lost = read_release(state, number), []
    with locked(state, layout.STATE_LOCK):
        own = read_current(state).get(release.erasure.model_id.name)
        with suppress(CodeEraserError):
            former = read_release(state, own.release) if own and own.release else release
            gone = former.erasure.covered - release.erasure.covered
            lost = [secret for secret in _secrets(former) if secret.fingerprint in gone]
        make_current(state, release.erasure.model_id, number)
    return details, lost


def rollback_target(settings: Settings) -> int:
    """The release that the current one was made from, or else its model's nearest older one."""
    state, current = settings.state, _current_or_error(settings)
    older = [number for number in layout.release_numbers(state) if number < current]
    with suppress(DamagedError):
        release = read_release(state, current)
        if release.parent in older:
            return release.parent
        name = release.erasure.model_id.name
        older = [n for n in older if read_release(state, n).erasure.model_id.name == name]
    if not older:
        raise CodeEraserError(f"Release {current} is the oldest, so there is none to go back to.")
    return older[-1]


def prune(settings: Settings, keep: int) -> list[int]:
    """Keep each model's current release and its `keep` newest. Keep too any that alone covers a
    secret of a current one's weights: if its source is gone, it cannot be erased again.
    """
    state = settings.state
    if len(layout.release_numbers(state)) <= keep:
        return []
    with open_store(settings, "write") as store, locked(state, layout.STATE_LOCK):
        erasures = {release.number: release.erasure for release in store.releases()}
        given_up = {name for name, trace in store.ledger.all(Trace).items() if trace.given_up}
        models = read_current(state).values()
        kept = {own.release for own in models}.union(layout.release_numbers(state)[-keep:])
        for name in {erasure.model_id.name for erasure in erasures.values()}:
            kept.update([n for n, e in erasures.items() if e.model_id.name == name][-keep:])
        for weights in {own.weights for own in models}:
            covers = {n: e.covered for n, e in erasures.items() if e.model_id.weights == weights}
            for number in sorted(covers, reverse=True):
                if covers[number].difference(given_up, *(covers[n] for n in covers.keys() & kept)):
                    kept.add(number)
        doomed = [number for number in layout.release_numbers(state) if number not in kept]
        for number in doomed:
            delete_release(state, number)
    return doomed


def share(settings: Settings) -> bool:
    """Write the shared verdicts. True if that changed them."""
    with closing(Store(settings.state, key := state_key(settings, write=True))) as store:
        served = store.served_as(settings)
        # The model probed last may be a merged export, whose good news is not the base's.
        if not (settings.model and served.probings) and (models := read_current(settings.state)):
            served = store.served_by_name(next(reversed(models)))
        return write_shared(settings, served, key)


def probed_with(settings: Settings) -> dict[str, str | None]:
    """The settings that load the model which `scan` and `status` speak of. Empty if none is on
    record. It serves messages, so a fault in the state is none of its own.
    """
    with suppress(CodeEraserError), open_store(settings) as store:
        for probing in store.served_as(settings).probings[-1:]:
            own = probing.model_id
            return {
                "model": own.name,
                "base_adapter": own.base_adapter,
                "quantize": own.quantize,
                "reference": None if probing.reference == own.name else probing.reference,
            }
    with suppress(CodeEraserError):
        for name in list(read_current(settings.state))[-1:]:
            return {"model": settings.model or name}
    return {}


def release_result(release: Release, *, current: bool) -> results.Release:
    erasure = release.erasure
    return results.Release(
        number=release.number,
        current=current,
        parent=release.parent,
        partial=release.partial,
        created=erasure.at,
        model=results.Model.of(erasure.model_id),
        gate=erasure.gate,
        adapter=erasure.folder,
        adapter_sha256=erasure.model_id.adapter,
        report=str(Path(erasure.folder).with_name(layout.REPORT_FILE)),
        erased=len(erasure.covered - erasure.unverifiable),
        unverifiable=len(erasure.unverifiable),
        left=len(erasure.failed.union(release.left) - erasure.covered),
    )


def _secrets(release: Release) -> list[results.Secret]:
    erasure, secrets = release.erasure, []
    for name in sorted(erasure.covered.union(erasure.failed, release.left) & release.traces.keys()):
        left = [(release.probing, {"": release.left[name]})] if name in release.left else []
        standing = status(Records(name, left, erasure), found=name not in erasure.unverifiable)
        secrets.append(results.Secret.of(name, release.traces[name], standing.verdict))
    return secrets


def _current_or_error(settings: Settings) -> int:
    if number := current_number(settings):
        return number
    raise _no_release(settings, _known_name(settings))


def _no_release(settings: Settings, model: str | None) -> CodeEraserError:
    others = [name for name, own in read_current(settings.state).items() if own.release]
    return CodeEraserError(
        f"No release is current{f' for {model}' if model else ''} in {settings.state}. Check "
        + (f"--model: there is one for {', '.join(others)}." if others else "--state."),
        Hint("To make a release", ("refresh",)),
    )
