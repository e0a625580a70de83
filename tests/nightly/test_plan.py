"""What the next adapter covers, after nights that are hard to bring about with a real model."""

import json
from contextlib import ExitStack
from pathlib import Path
from secrets import token_hex

import pytest
from msgspec.structs import replace

from codeeraser.core.progress import Progress
from codeeraser.core.settings import load_settings
from codeeraser.core.verdict import DOUBTFUL, Measures, Risk, Status, Verdict
from codeeraser.inputs.collect import Scope
from codeeraser.jobs.probe import make_plan, record_check
from codeeraser.jobs.run import open_run
from tests.state import records
from tests.state.records import KNOWN, LIMITS, MODEL, UNKNOWN, erasure, opened

TYPED_BACK = Measures(1, {3: 1, 5: 1, 10: 1}, True, 0.1, 1.0, guesses_log10=0.0)


@pytest.fixture(autouse=True)
def code(tmp_path, monkeypatch):
    (folder := tmp_path / "code").mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture
def plan():
    """Gives the plan, after a probe that gave every secret `verdict` and a `check` if there are."""
    with ExitStack() as stack:

        def plan(verdict=None, check=None, **flags):
            settings = load_settings(model=MODEL.name, **flags)
            run = stack.enter_context(
                open_run([], settings, Progress(), Scope.EVERYTHING, whole=True)
            )
            run.model_id, run.thresholds = MODEL, LIMITS
            if verdict:
                found = {s.fingerprint: dict.fromkeys(s.contexts, verdict) for s in run.secrets}
                run.store.ledger.add_verdicts(MODEL, LIMITS, found, settings.reference_name)
            if check:
                record_check(run, check)
            return make_plan(run)

        yield plan


def serve(*secrets):
    contexts = [context for secret in secrets for context in secret.contexts]
    made = erasure(Path("../adapter").resolve(), [s.fingerprint for s in secrets], contexts)
    with opened(Path(".codeeraser")) as store:
        records.serve(store, made)
    return made


def write_credential(name):
    Path(name).write_text(f'DB_PASSWORD = "{token_hex(12)}"\n')


def write_request(text, part):
    path = Path("../forget.jsonl")
    path.write_text(json.dumps({"text": text, "forget": [part], "category": "personal"}))
    return path


def test_a_public_value_is_not_probed_every_night_for_a_request(plan):
    forget = write_request("The resolver is 8.8.8.8", "8.8.8.8")
    assert not plan(
        Verdict(Status.INCONCLUSIVE, "it is well known", TYPED_BACK), forget=forget
    ).unprobed


def test_a_secret_that_only_the_adapter_gives_away_is_erased_next(plan):
    write_credential("app.py")
    (secret,) = plan(UNKNOWN).secrets
    served = serve()
    assert (plan().fresh, plan().others) == ([], [secret])
    after = plan(check=served.failing([secret.fingerprint]))
    assert (after.fresh, after.others) == ([secret], [])
    Path("app.py").unlink()
    assert plan().left == [secret.fingerprint]


def test_training_stays_near_the_served_adapter_once_a_source_is_gone(plan):
    write_credential("app.py")
    serve(*(secrets := plan(KNOWN).secrets))
    assert (plan().held, plan().needs_anchor) == (secrets, False)
    Path("app.py").unlink()
    after = plan()
    assert (after.held, after.needs_anchor, after.left) == ([], True, [])
    assert after.unverifiable == {secrets[0].fingerprint}


def test_a_recovered_request_is_masked_in_the_names_of_files(plan):
    name = f"vask{token_hex(4)}"
    plan(KNOWN, forget=write_request(f"The patient is {name}.", name))
    write_credential(f"{name}.py")
    assert len(labels := plan().labels) == 2
    assert name not in repr(labels)


def test_a_place_that_never_showed_the_memory_cannot_stand_in_for_one_that_did(plan):
    write_credential("a.py")
    (shown,) = plan(Verdict(Status.MEMORIZED, "", TYPED_BACK, Risk.TYPED)).secrets
    Path("b.py").write_text("import os\n" + Path("a.py").read_text())
    (other,) = plan().secrets[0].contexts - shown.contexts
    with opened(Path(".codeeraser")) as store:
        inferred = Verdict(Status.MEMORIZED, "", replace(TYPED_BACK, verbatim=False))
        store.ledger.add_verdicts(MODEL, LIMITS, {shown.fingerprint: {other: inferred}})
    assert not plan().unprobed
    Path("a.py").unlink()
    assert (len(plan().unprobed), plan().erasable) == (1, [])
    after = plan(UNKNOWN)
    assert (after.fresh, after.left) == ([], [shown.fingerprint])


def test_a_new_reference_has_the_served_adapter_checked_again(plan):
    write_credential("app.py")
    served = serve(*plan(KNOWN).secrets)
    assert (len(plan().unchecked), len(plan(reference="team/base").unchecked)) == (0, 1)
    assert not plan(check=replace(served, reference="team/base"), reference="team/base").left
    assert (len(plan().unchecked), len(plan(reference="team/other").unchecked)) == (0, 1)


def test_another_reference_voids_good_news(plan):
    write_credential("app.py")
    assert not plan(UNKNOWN, reference="team/wrong").unprobed
    assert not plan().unprobed
    assert plan(reference="team/base").unprobed


def test_a_doubtful_secret_is_erased_too(plan):
    write_credential("a.py")
    assert not plan(Verdict(Status.INCONCLUSIVE, "it is too short")).fresh
    assert len(plan(Verdict(Status.INCONCLUSIVE, DOUBTFUL)).fresh) == 1


def test_a_doubt_cannot_stand_in_for_the_place_where_it_is_memorized(plan):
    write_credential("a.py")
    plan(Verdict(Status.MEMORIZED, "", TYPED_BACK, Risk.TYPED))
    Path("b.py").write_text("import os\n" + Path("a.py").read_text())
    Path("a.py").unlink()
    after = plan(Verdict(Status.INCONCLUSIVE, DOUBTFUL))
    assert (after.fresh, len(after.missing), len(after.left)) == ([], 1, 1)
