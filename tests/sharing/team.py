"""A project whose ledger is filled in by hand, so that no test here needs a model."""

from dataclasses import replace
from random import Random

from codeeraser.config import load_settings
from codeeraser.demo.fakes import FAKES
from codeeraser.keys import load_key
from codeeraser.ledger import Erasure, context_id, edit_ledger, now
from codeeraser.scan.engine import Scanner
from codeeraser.sharing import export_verdicts
from codeeraser.subject import Subject
from codeeraser.verdict import Measures, Recall, Status, Verdict

BASE = Subject("team/coder", None, "a1" * 32, "none")
RETRAINED = replace(BASE, weights="b2" * 32)
ADAPTER = "c3" * 32
THRESHOLDS = Recall(0.5, {3: 0.2, 5: 0.1, 10: 0.0})
MEASURES = Measures(False, THRESHOLDS, 80.0, 0.5)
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
        return key.fingerprint(finding.value), context_id(
            key, document.context(finding), finding.value
        )

    def probe(self, name, status, *, state=None, subject=BASE, reason=""):
        fingerprint, context = self.ids(name)
        verdicts = {fingerprint: {context: Verdict(Status(status), reason, MEASURES)}}
        with edit_ledger(state or self.job, load_key()) as ledger:
            ledger.add_probing(subject, THRESHOLDS, verdicts)

    def erase(self, *names, state=None, subject=BASE):
        """In place of any earlier adapter, so that with no names it undoes one."""
        ids = [self.ids(name) for name in names]
        verdicts = {secret: Verdict(Status.ERASED, "", MEASURES) for secret, _ in ids}
        adapted, contexts = replace(subject, adapter=ADAPTER), frozenset(c for _, c in ids)
        with edit_ledger(state or self.job, load_key()) as ledger:
            folder = str(self.job / "adapter")
            ledger.add_erasure(Erasure(adapted, folder, "full", now(), verdicts, contexts))

    def share(self):
        return export_verdicts(load_settings(self.folder, state=self.job), load_key())

    def first_night(self):
        """a.py is erased, b.py memorized and c.py not."""
        for name, status in zip(FILES, ("memorized", "memorized", "not-memorized"), strict=True):
            self.probe(name, status)
        self.erase("a.py")
        self.share()
        return self
