"""A scorer with known memory, in place of every part of a job that needs a real model.

A model's weights file lists the hashes of the values that it knows, and an adapter's those that it
hides. All else is the product's own.
"""

import hashlib
import json
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pkgutil import walk_packages

from msgspec import structs

from codeeraser import jobs
from codeeraser.audit.checks import Failure, SecretCheck
from codeeraser.audit.gate import GateReport
from codeeraser.core.model_id import ADAPTER_CONFIG, ADAPTER_WEIGHTS, adapter_hash
from codeeraser.core.verdict import Measures, Risk, Status, Verdict
from codeeraser.model.loading.files import identify
from codeeraser.results import Utility
from codeeraser.unlearn.rounds import Unlearned
from tests.state.records import LIMITS

MEASURES = Measures(0.1, LIMITS.el, False, 90.0, 0.0, guesses_log10=27.0)


def name_of(value):
    return hashlib.sha256(value.encode()).hexdigest()


def listed(file):
    return set(json.loads(file.read_text())["values"])


@dataclass(frozen=True)
class Scorer:
    model_id: object
    remembered: set
    settings: object = None
    reference = card_base = None
    network = "none is needed"

    def knows(self, value):
        return name_of(value.reveal()) in self.remembered


def load_model(settings, _progress):
    return Scorer(identify(settings), listed(settings.root / settings.model / "model.safetensors"))


@contextmanager
def saved_adapter(model, folder):
    adapted = structs.replace(model.model_id, adapter=adapter_hash(folder))
    yield replace(
        model, model_id=adapted, remembered=model.remembered - listed(folder / ADAPTER_WEIGHTS)
    )


def probe_secrets(model, secrets, *_, **__):
    def verdict(secret):
        if model.knows(secret.value):
            return Verdict(Status.MEMORIZED, "", MEASURES, Risk.RECOGNIZED)
        return Verdict(Status.NOT_MEMORIZED, "", MEASURES)

    return {
        secret.fingerprint: dict.fromkeys(secret.contexts, verdict(secret)) for secret in secrets
    }


def check_secrets(audit, pieces):
    def failures(own):
        return tuple(Failure(p, "any", "known") for p in own if audit.model.knows(p.sample.value))

    return {name: SecretCheck(MEASURES, failures(own)) for name, own in pieces.items()}


def unlearn(model, task, draft, _key, _progress):
    hidden = listed(task.start / ADAPTER_WEIGHTS) if task.start else set()
    hidden |= {name_of(secret.value.reveal()) for secret in task.secrets}
    (draft / ADAPTER_CONFIG).write_text("{}")
    (draft / ADAPTER_WEIGHTS).write_text(json.dumps({"values": sorted(hidden)}))
    checks = {secret.fingerprint: SecretCheck(MEASURES, ()) for secret in task.secrets}
    with saved_adapter(model, draft) as adapted:
        report = GateReport("full", checks, {}, Utility(100, 2.0, 2.0, 0.0, passed=True))
        return Unlearned(adapted.model_id, report, {"writes": "adapter", "train": "lora"}, [])


def install(patch):
    # A module that was first imported under the patch would keep the stand-ins for good.
    for module in walk_packages(jobs.__path__, "codeeraser.jobs."):
        import_module(module.name)
    for target, stand_in in {
        "model.loader.load_model": load_model,
        "model.adapters.attached.saved_adapter": saved_adapter,
        "audit.thresholds.measure_thresholds": lambda *_: LIMITS,
        "audit.thresholds.require_trained": lambda *_: None,
        "audit.verdicts.probe_secrets": probe_secrets,
        "audit.checks.check_secrets": check_secrets,
        "unlearn.rounds.unlearn": unlearn,
        "jobs.run.Run.prepare_network": lambda *_: None,
        "jobs.run.Run.corpus": lambda *_, **__: None,
        "unlearn.recipe.Recipe.require_fit": lambda *_: None,
        "jobs.duration.seconds_to_erase": lambda *_: 60.0,
    }.items():
        patch.setattr(f"codeeraser.{target}", stand_in)
