"""Records of a model and an adapter, made by hand."""

import shutil
from contextlib import closing

from msgspec.structs import replace

from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ADAPTER_CONFIG, ADAPTER_WEIGHTS, ModelId, adapter_hash
from codeeraser.core.records import now
from codeeraser.core.verdict import PROBE_VERSION, Metrics, Status, Verdict
from codeeraser.state.layout import draft_folder, release_numbers
from codeeraser.state.records import Erasure, Probing, Release
from codeeraser.state.releases import publish_release
from codeeraser.state.store import Store

MODEL = ModelId("team/coder", "1a2b", "a1" * 32, "none")
LIMITS = Metrics(0.5, {3: 0.2, 5: 0.1, 10: 0.05})
KNOWN, UNKNOWN, ERASED = map(Verdict, (Status.MEMORIZED, Status.NOT_MEMORIZED, Status.ERASED))


def opened(state, mode="write"):
    return closing(Store(state, load_key(), mode))


def erasure(folder, secrets, contexts="13", model_id=MODEL):
    """Its folder has files that stand in for an adapter's, and differ by the folder's name."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
        (folder / name).write_text(folder.name)
    adapted, verdicts = (
        replace(model_id, adapter=adapter_hash(folder)),
        dict.fromkeys(secrets, ERASED),
    )
    return Erasure(
        adapted, "full", now(), verdicts, frozenset(contexts), str(folder), PROBE_VERSION
    )


def serve(store, made):
    """As the next release, in place of the current one."""
    state, base = store.folder, replace(made.model_id, adapter=None)
    number, parent = max(release_numbers(state), default=0) + 1, store.current_number(base)
    made = made.failing(store.failures_of(made.model_id))
    probing = Probing(base, PROBE_VERSION, now(), LIMITS)
    known = {"parent": parent, "partial": False, "files": {}, "left": {}, "traces": {}}
    release = Release(key_id=store.key.id, number=number, erasure=made, probing=probing, **known)
    with draft_folder(state) as adapter:
        shutil.copytree(made.folder, adapter, dirs_exist_ok=True)
        assert publish_release(state, adapter.parent, release, parent)
