"""A project whose ledger is filled in by hand, so that no test here needs a model."""

import dataclasses
from random import Random

from msgspec.structs import replace

from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ModelId
from codeeraser.core.settings import load_settings
from codeeraser.core.verdict import Measures, Metrics, Status, Verdict
from codeeraser.demo.fakes import FAKES
from codeeraser.jobs.releases import share
from codeeraser.scan.engine import Scanner
from tests.state.records import erasure, opened, serve

BASE = ModelId("team/coder", None, "a1" * 32, "none")
RETRAINED = replace(BASE, weights="b2" * 32)
THRESHOLDS = Metrics(0.5, {3: 0.2, 5: 0.1, 10: 0.0})
MEASURES = Measures(THRESHOLDS.ma, THRESHOLDS.el, False, 80.0, 0.5)
FILES = "a.py", "b.py", "c.py"


class Team:
    """The job's ledger lies outside the project, which so looks as it does to a teammate."""

    def __init__(self, folder):
        rng = Random(5)
        self.folder, self.job = folder, folder.parent / "job-state"
        self.local, self.file = folder / ".codeeraser", folder / ".codeeraser-verdicts.jsonl"
        self.values = [FAKES["github"](rng) for _ in FILES]
        folder.mkdir(exist_ok=True)
        for name, value in zip(FILES, self.values, strict=True):
            (folder / name).write_text(f'import os\nTOKEN = "{value}"\n')

    def ids(self, name):
        document, key = Scanner().scan_text((self.folder / name).read_text(), name), load_key()
        (finding,) = document.findings
        context = key.context_id(document.context(finding), finding.value)
        return key.fingerprint(finding.value), context

    def probe(self, name, status, *, state=None, model_id=BASE, reason=""):
        fingerprint, context = self.ids(name)
        verdicts = {fingerprint: {context: Verdict(Status(status), reason, MEASURES)}}
        with opened(state or self.job) as store:
            store.ledger.add_verdicts(model_id, THRESHOLDS, verdicts)

    def erase(self, *names, state=None, model_id=BASE):
        """In place of any earlier adapter, so that with no names it undoes one."""
        ids = [self.ids(name) for name in names]
        verdicts = {secret: Verdict(Status.ERASED, "", MEASURES) for secret, _ in ids}
        made = erasure(self.folder.parent / "adapter", "", [c for _, c in ids], model_id)
        self.adapter = made.model_id.adapter
        with opened(state or self.job) as store:
            serve(store, replace(made, verdicts=verdicts))

    def share(self, model=None):
        return share(dataclasses.replace(load_settings(self.folder, state=self.job), model=model))

    def first_night(self):
        """a.py is erased, b.py memorized and c.py not."""
        for name, status in zip(FILES, ("memorized", "memorized", "not-memorized"), strict=True):
            self.probe(name, status)
        self.erase("a.py")
        self.share()
        return self
