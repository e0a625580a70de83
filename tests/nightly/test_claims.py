"""Whatever happens to the code, the model and the state folder, no claim is false."""

import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from codeeraser.core.keys import load_key
from codeeraser.core.model_id import ADAPTER_WEIGHTS
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import load_settings
from codeeraser.demo.fakes import FAKES
from codeeraser.model.loading.files import identify
from codeeraser.state.current import read_current
from codeeraser.state.layout import release_folder
from tests.nightly import scorer
from tests.nightly.site import Site

pytestmark = pytest.mark.slow

VALUES = [FAKES["github"](Random(seed)) for seed in range(3)]
values, names = st.sampled_from(VALUES), st.sampled_from(["a.py", "b.py", "c.py"])
memories = st.sampled_from([VALUES[:2], VALUES[1:], VALUES[::2]])
seen = Counter()


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.site, self.model = Site(None, self.root / "code"), self.root / "model"
        # The bytes of each adapter as it was released.
        self.released = {}

    def teardown(self):
        shutil.rmtree(self.root)

    @initialize(memory=memories)
    def begin(self, memory):
        for folder in (self.site.folder, self.model):
            folder.mkdir()
        (self.model / "config.json").write_text("{}")
        (self.site.folder / "codeeraser.toml").write_text('model = "../model"')
        self.swap_model(memory)
        self.add("a.py", VALUES[0])
        self.add("b.py", VALUES[1])
        self.site.git("init")
        self.site.commit()
        self.refresh()

    @rule(memory=memories)
    def swap_model(self, memory):
        """Every model has the same size and time."""
        self.memory, file = memory, self.model / "model.safetensors"
        file.write_text(json.dumps({"values": list(map(scorer.name_of, memory))}))
        os.utime(file, ns=(0, 0))

    @rule(name=names, value=values)
    def add(self, name, value):
        with (self.site.folder / name).open("a") as file:
            file.write(f'TOKEN = "{value}"\n')

    @rule(name=names)
    def edit_above(self, name):
        if (file := self.site.folder / name).exists():
            file.write_text(f"import os\n{file.read_text()}")

    @rule(name=names, to=names | st.none())
    def rename_or_delete(self, name, to):
        if (file := self.site.folder / name).exists():
            file.replace(self.site.folder / to) if to else file.unlink()

    @rule(rewrite=st.booleans())
    def commit(self, rewrite):
        self.site.git("add", "--all")
        self.site.git("commit", "--allow-empty", "--message", "Work")
        if rewrite:
            self.site.rewrite_history()

    @rule(pick=st.integers(0, 99), harm=st.sampled_from(["cut", "delete", "swap"]))
    def damage(self, pick, harm):
        kinds = ADAPTER_WEIGHTS, "release.json", "ledger.sqlite", "current.json"
        files = sorted(f for f in (self.site.state).rglob("*") if f.name in kinds)
        if not files:
            return
        file = files[pick % len(files)]
        others = [f for f in files if f.name == file.name == ADAPTER_WEIGHTS and f != file]
        if harm == "delete":
            file.unlink()
        else:
            whole = others[0].read_bytes() if others and harm == "swap" else None
            file.write_bytes(whole or file.read_bytes()[:-20])

    @rule()
    def refresh(self):
        ran = self.site.run("refresh", "--partial", "--format", "json")
        assert "unexpected" not in ran.err
        for number in ran.json["released"] if ran.out else ():
            self.released[number] = self.weights(number).read_bytes()
        if ran.code == 0:
            in_files = {self.value_at(finding) for finding in ran.json["findings"]}
            assert in_files >= self.in_files()
            assert all(map(self.is_hidden, self.in_files().intersection(self.memory)))

    @rule()
    def rollback(self):
        assert "unexpected" not in self.site.run("releases", "rollback").err

    @invariant()
    def no_claim_is_false(self):
        ran = self.site.run("scan", "--fail-on", "memorized", "--format", "json")
        assert "unexpected" not in ran.err
        findings = ran.json["findings"] if ran.out else []
        seen.update(finding["status"] for finding in findings)
        for finding in findings:
            value, status = self.value_at(finding), finding["status"]
            assert status != "erased" or self.is_hidden(value)
            assert status != "not-memorized" or value not in self.memory
        assert ran.code or set(map(self.value_at, findings)) == self.in_files()

    def weights(self, number):
        return release_folder(self.site.state, number) / "adapter" / ADAPTER_WEIGHTS

    def is_hidden(self, value):
        """By an intact adapter, which is current for the model as it is now."""
        weights = identify(load_settings(self.site.folder)).weights
        current = (own for own in read_current(self.site.state).values() if own.weights == weights)
        file = self.weights(number := next(current).release)
        return file.read_bytes() == self.released[number] and scorer.name_of(
            value
        ) in scorer.listed(file)

    def value_at(self, finding):
        return next(
            v for v in VALUES if load_key().fingerprint(SecretText(v)) == finding["fingerprint"]
        )

    def in_files(self):
        text = "".join(file.read_text() for file in self.site.folder.glob("*.py"))
        return {value for value in VALUES if value in text}


def test_no_sequence_of_events_makes_a_claim_false(monkeypatch):
    scorer.install(monkeypatch)
    how = settings(
        max_examples=25,
        stateful_step_count=16,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Team, settings=how)
    assert seen.keys() >= {"erased", "memorized", "not-memorized", "unprobed"}
