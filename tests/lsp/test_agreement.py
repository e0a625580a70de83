"""Every view against `status`, after each of many steps in the editor and in a terminal.

The server, its worker, git and the state folders are real. The models are the stand-in scorer's.
"""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from codeeraser.core.verdict import Status
from codeeraser.demo.fakes import FAKES
from codeeraser.results import tally
from tests.nightly import scorer
from tests.team.office import VALUES, Office

pytestmark = pytest.mark.slow

WITH_THE_SCORER = f"""
import sys
if sys.orig_argv[-1] == "codeeraser_lsp.worker":
    sys.path.append({str(Path(__file__).parents[2])!r})
    from pytest import MonkeyPatch
    from tests.nightly import scorer
    scorer.install(MonkeyPatch())
"""
POOL = [*VALUES.values(), *(FAKES["github"](Random(n)) for n in range(4))]
FILES = [*VALUES, "d.py", "e.py"]
# Each of the last two may start a worker, which takes seconds.
STEPS = Counter(edit=10, commit=2, purge=2, mark=3, unmark=2, rotate=4, refresh=5, roll_back=3)
STEPS += Counter(damage=1, name_model=1, erase=3, choose_model=2)


class Workspace:
    """Each step returns whether it could be taken."""

    def __init__(self, tmp_path, start, rng):
        self.rng, self.offices, self.models = rng, [], {}
        for name in ("shop", "bank"):
            (tmp_path / name).mkdir()
            self.offices.append(office := Office(tmp_path / name / name))
            office.teach(*rng.sample(POOL, 4))
            shutil.copytree(office.model, office.model.with_name("other"))
            office.teach(*POOL[:2], *rng.sample(POOL, 3))
            self.name_model(office, office.model)
            office.ask("refresh", "--only=a.py:1")
            office.ask("refresh")
        self.client = start(*(o.folder for o in self.offices), options={"autoProbe": False})
        for office in self.offices:
            self.client.open(office.folder / "a.py")

    def edit(self, office):
        file = office.folder / self.rng.choice(FILES)
        values = self.rng.sample(POOL, self.rng.choice([0, 1, 1, 2]))
        text = "\n" * self.rng.randrange(2) + "".join(f'TOKEN = "{value}"\n' for value in values)
        if file.name == "a.py":
            self.client.save(file, text)
        else:
            file.write_text(text)
            self.client.changed_on_disk(file)
        return True

    def commit(self, office):
        return office.git("status", "--porcelain") and not office.commit()

    def purge(self, office):
        office.rewrite_history()
        return True

    def mark(self, office):
        files = [office.folder / name for name in FILES]
        if not (marked := [file for file in files if self.client.statuses(file)]):
            return False
        status, *_ = self.client.statuses(file := self.rng.choice(marked))
        if file.name != "a.py":
            self.client.open(file)
        self.client.choose(file, "not a secret")
        if status in ("memorized", "erased"):
            self.client.answer("Mark anyway")
        assert "Marked as not a secret" in self.told(office)
        if file.name != "a.py":
            self.client.close(file)
        return True

    def unmark(self, office):
        if rows := [row for group, row in self.rows(office) if group == "not-a-secret"]:
            self.client.take_step(self.rng.choice(rows)["steps"][0])
            assert "counts as a secret again" in self.told(office)
        return rows

    def rotate(self, office):
        row = self.rng.choice([row for _, row in self.rows(office) if "id" in row])
        command = "notRotated" if "rotated on" in row["description"] else "rotated"
        self.client.execute(f"codeeraser.{command}", row["folder"], row["id"])
        return self.told(office)

    def refresh(self, office):
        return self.run(office, "refresh", "--partial")["release"]

    def roll_back(self, office):
        if (release := self.run(office, "status")["release"]) and release["parent"]:
            parent = office.run("releases", "path", release["parent"])
            if parent.code == 0:
                self.client.execute("codeeraser.rollBack", office.folder.as_uri())
                self.client.answer("Roll Back")
                return f"Release {release['parent']} is current" in self.told(office)
        return False

    def damage(self, office):
        if adapter := self.run(office, "status")["adapter"]:
            Path(adapter, "adapter_config.json").write_text("{ }")
        return adapter

    def erase(self, office):
        if erasable := self.set_up(office)["erasable"]:
            self.client.execute("codeeraser.erase", office.folder.as_uri())
            assert self.client.answer("Erase").startswith(f"{office.folder.name}: Erase ")
            self.told(office)
        return erasable

    def choose_model(self, office):
        self.models[office] = self.another_model(office)
        self.client.execute("codeeraser.useModel", office.folder.as_uri(), str(self.models[office]))
        assert "Probed: " in self.told(office) and self.set_up(office)["modelUnsaved"]
        self.check()
        self.client.press("Write It to codeeraser.toml")
        self.told(office)
        return office.run("status", "--format=json").json == self.run(office, "status")

    def name_model(self, office, model=None):
        self.models[office] = model or self.another_model(office)
        office.write("codeeraser.toml", f"model = {json.dumps(str(self.models[office]))}\n")
        return True

    def another_model(self, office):
        (other,) = {office.model, office.model.with_name("other")} - {self.models[office]}
        return other

    def told(self, office):
        told = self.client.told()
        assert told.startswith(f"{office.folder.name}: ")
        return told

    def run(self, office, *command):
        return office.run(*command, "--model", self.models[office], "--format=json").json

    def rows(self, office):
        every = ((g["name"], row) for g in self.client.status["groups"] for row in g["rows"])
        return [(group, row) for group, row in every if row["folder"] == office.folder.as_uri()]

    def set_up(self, office):
        return self.client.status["folders"][self.offices.index(office)]

    def shown(self, office):
        rows = [(group, row) for group, row in self.rows(office) if "id" in row]
        return SimpleNamespace(
            model=self.set_up(office)["model"],
            release=(release := self.set_up(office)["release"])
            and f"{release['number']} {release['says']}",
            secrets={row["id"]: (group, "rotated on" in row["description"]) for group, row in rows},
            marks={
                (name, found["range"]["start"]["line"] + 1): found["data"]["status"]
                for name in FILES
                for found in self.client.diagnostics.get((office.folder / name).as_uri(), [])
            },
        )

    def expected(self, office, status):
        secrets = {s["fingerprint"]: (s["status"], "rotated" in s) for s in status["secrets"]}
        counts, release = Counter(own for own, _ in secrets.values()), None
        if status["damaged"]:
            release = f"{status['damaged']['number']} damaged"
        elif status["release"]:
            release = f"{status['release']['number']} erases {counts['erased']}"
            release += f", {n} unverifiable" if (n := status["release"]["unverifiable"]) else ""
        findings = self.run(office, "scan")["findings"]
        marks = {(f["path"], f["start"]["line"]): secrets[f["fingerprint"]][0] for f in findings}
        model = str(self.models[office])
        return SimpleNamespace(model=model, release=release, secrets=secrets, marks=marks)

    def check(self):
        client, statuses = self.client, {o: self.run(o, "status") for o in self.offices}
        every = [Status(s["status"]) for status in statuses.values() for s in status["secrets"]]
        expected = [self.expected(office, status) for office, status in statuses.items()]
        client.settles(
            lambda: client.status.get("folders") and list(map(self.shown, self.offices)), expected
        )
        client.settles(lambda: client.status["summary"], f"{len(every)} secrets: {tally(every)}")
        for office, status in statuses.items():
            if status["release"] and not status["damaged"]:
                self.check_report(office, status["secrets"])
        return set(every)

    def check_report(self, office, secrets):
        self.client.execute("codeeraser.report", office.folder.as_uri())
        page, counts = self.client.page(), Counter(secret["status"] for secret in secrets)
        listed = dict(re.findall(r'(?s)title="(\w+)".*?<td class="status \w+"><b>(.*?)<', page))
        assert {s["fingerprint"]: s["status"] for s in secrets}.items() <= listed.items()
        figures = {name: int(n) for n, name in re.findall(r"<b>(\d+)[^<]*</b>([a-z ]+)<", page)}
        assert (figures["erased"], figures["not erased"], figures["unverifiable"]) == (
            counts["erased"],
            counts["memorized"] + counts["unprobed"],
            counts["unverifiable"],
        )
        ticked = sum("rotated" in secret for secret in secrets)
        assert page.count('class="done"') >= ticked


def test_the_marks_the_view_the_status_bar_a_report_and_status_agree(
    start, values, tmp_path, monkeypatch
):
    scorer.install(monkeypatch)
    (tmp_path / "sitecustomize.py").write_text(WITH_THE_SCORER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    values += POOL
    rng = Random(0)
    workspace, pending, taken = Workspace(tmp_path, start, rng), [*STEPS.elements()], set()
    seen = workspace.check()
    rng.shuffle(pending)
    # A step that cannot be taken yet has two more turns, at the end.
    for _ in range(3):
        steps, pending = pending, []
        for step in steps:
            office = rng.choice(workspace.offices)
            taken.add(step) if getattr(workspace, step)(office) else pending.append(step)
            seen |= workspace.check()
    assert (taken, seen) == (STEPS.keys(), set(Status) - {Status.INCONCLUSIVE})
