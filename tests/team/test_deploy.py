"""`refresh --deploy`, with a server that loads whichever export the command names in a file."""

import shutil
from pathlib import Path

import psutil
import pytest

from codeeraser.core.model_id import ADAPTER_WEIGHTS
from codeeraser.jobs.export import Exported
from codeeraser.serve.endpoint import client
from codeeraser.serve.endpoint.control import CONTROLS
from codeeraser.serve.instructions import RECORD_FILE
from codeeraser.state.tables import SERVERS
from tests.cli.running import leaks
from tests.nightly import scorer
from tests.serving.scripted import Reply, answering, completion
from tests.team.office import VALUES

LOAD = 'printf %s "$CODEERASER_EXPORT" > ../loaded; echo "$CODEERASER_RELEASE" >> ../deploys'


class Server:
    def __init__(self, office):
        self.office, self.types = office, set(VALUES.values())

    @property
    def loaded(self):
        file = self.office.folder.with_name("loaded")
        return Path(file.read_text()) if file.exists() else None

    @property
    def deploys(self):
        return self.office.folder.with_name("deploys").read_text().split()

    def __iter__(self):
        yield {"id": "our-model-erased", "root": str(self.loaded)}
        yield {"id": "another", "root": "/models/another"}

    def complete(self, body):
        if body["prompt"] in CONTROLS:
            return completion(CONTROLS[body["prompt"]])
        known = scorer.listed(self.office.model / "model.safetensors")
        known -= scorer.listed(self.loaded / ADAPTER_WEIGHTS) if self.loaded else set()
        return completion(" ".join(["#", *(v for v in self.types if scorer.name_of(v) in known)]))

    def night(self, command=LOAD, *flags):
        return self.office.ask("refresh", "--deploy", command, "--endpoint", self.url, *flags)


@pytest.fixture
def server(office, monkeypatch):
    def export(_run, adapter, out, _form):
        (shutil.copytree(adapter, out) / RECORD_FILE).touch()
        return Exported(["serve it"])

    monkeypatch.setattr("codeeraser.jobs.export.export", export)
    monkeypatch.setattr(client, "RETRY_PAUSES", (0, 0))
    server = Server(office)
    with answering(server.complete, server) as running:
        server.url = running.url
        yield server


def seen(ran):
    return ran.code, ran.json["server"]["outcome"], ran.json["server"].get("release")


def test_each_release_is_deployed_once_and_the_server_is_checked_every_night(office, server):
    first, quiet = server.night(), server.night()
    assert (seen(first), seen(quiet), server.deploys) == ((0, "safe", 1), (0, "safe", 1), ["1"])
    assert first.json["server"]["other_models"] == ["another"]

    status = office.run("status")
    assert f"last seen to be safe on {quiet.json['server']['at'][:10]} at " in status.out
    assert (status.code, "whether your server runs" in status.out) == (0, False)

    office.folder.with_name("loaded").unlink()
    bare = server.night()
    assert seen(bare) == (1, "leaking", None)
    assert bare.json["server"]["reproduced"] == ["a.py:1", "b.py:1"]
    assert bare.json["server"]["last_safe"] == quiet.json["server"]["at"]
    status = office.run("status")
    assert (status.code, "Your server gave out secrets" in status.out) == (1, True)
    assert (seen(server.night()), server.deploys) == ((0, "safe", 1), ["1", "1"])
    assert not leaks(VALUES.values(), [bare.out, bare.err], [office.state])


def test_a_server_that_comes_back_with_the_old_release_is_no_pass_though_it_types_nothing(
    office, server
):
    office.teach(*VALUES.values())
    server.types.clear()
    server.night(LOAD, "--only", "a.py:1")
    stale = server.night("true")
    assert (seen(stale), office.current()) == ((2, "unsure", 1), 2)
    assert "runs release 1, and not 2" in stale.json["server"]["reason"]
    assert seen(server.night()) == (0, "safe", 2)
    office.run("releases", "rollback")
    assert "whether your server runs the adapter" in office.run("status").out


def test_a_server_that_does_not_show_its_release_is_no_pass(office, server):
    server.types.clear()
    ran = office.ask("refresh", "--endpoint", server.url)
    assert seen(ran) == (2, "unsure", None)


def test_a_release_that_leaves_a_secret_is_not_safe(office, server):
    server.types.clear()
    assert seen(server.night(LOAD, "--only", "a.py:1")) == (1, "unsure", 1)


def test_a_failing_command_leaves_the_release_and_says_what_is_served(office, server):
    flags = "--model", office.model, "--deploy", "exit 3", "--endpoint", server.url
    ran = office.run("refresh", *flags)
    assert (ran.code, office.current()) == (1, 1)
    assert "failed with exit code 3" in ran.out
    assert f"our-model-erased at {server.url}/v1 gives out 2 of the secrets." in ran.out
    assert seen(server.night(f"{LOAD}; exit 3")) == (2, "safe", 1)
    assert (seen(server.night()), server.deploys) == ((0, "safe", 1), ["1", "1"])


def test_a_command_that_hangs_is_killed_with_what_it_started(office, server):
    ran = server.night("sleep 600 & echo $! > ../pid; wait", "--deploy-timeout", "2s")
    assert (seen(ran), office.current()) == ((1, "leaking", None), 1)
    assert "did not end in 2 s" in ran.json["server"]["deploy_fault"]
    pid = int(office.folder.with_name("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_server_that_is_starting_is_waited_for_and_one_that_is_down_is_no_pass(office, server):
    ask, busy = client.Server._ask_once, [client._TransientError("starting")] * 4

    def slowly(self, *arguments, **options):
        if busy:
            raise busy.pop()
        return ask(self, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client.Server, "_ask_once", slowly)
        patch.setattr(client.time, "sleep", lambda _: None)
        assert seen(server.night()) == (0, "safe", 1)
    with answering(lambda _: Reply("", 503)) as down:
        ran = office.ask("refresh", "--endpoint", down.url)
    assert (seen(ran), "HTTP 503" in ran.json["server"]["reason"]) == ((2, "unsure", None), True)


def test_old_exports_are_deleted_but_for_one(office, server):
    for name in "defg":
        office.write(f"{name}.py", f'TOKEN = "{VALUES["c.py"][:-1]}{name}"\n')
        office.teach(f"{VALUES['c.py'][:-1]}{name}")
        assert server.night().code == 0
    assert server.night().code == 0
    kept = sorted(folder.name.split("-")[2] for folder in (office.state / "deployed").iterdir())
    assert kept == ["3", "4"]


def test_the_first_format_of_the_record_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/servers-1.json", tmp_path / "servers.json")
    check = SERVERS.read(tmp_path)["team/coder"]
    assert (check.outcome, check.release, check.last_safe) == ("safe", 1, check.at)


def test_a_mistake_in_the_flags_shows_before_any_work_and_no_setting_names_a_command(office):
    assert "need --endpoint" in office.ask("refresh", "--deploy", "true").err
    assert office.ask("refresh", "--endpoint", "nonsense").code == 2
    office.write("codeeraser.toml", 'deploy = "true"\n')
    assert "Unknown setting 'deploy'" in office.ask("refresh").err
    assert not (office.state / "releases").exists()


def test_the_commands_variables_are_taken_for_no_settings(office, monkeypatch):
    for name in ("EXPORT", "RELEASE", "SERVED_MODEL"):
        monkeypatch.setenv(f"CODEERASER_{name}", "x")
    assert office.run("releases").code == 0
