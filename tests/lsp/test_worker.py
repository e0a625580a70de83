"""Probing and erasing from the editor, with a real model in a real worker."""

import asyncio
import os
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from codeeraser.core.keys import load_key
from codeeraser.core.storage import locked
from codeeraser.core.verdict import Status, Verdict
from codeeraser.state.layout import ERASE_LOCK
from codeeraser_lsp.messages import Request
from codeeraser_lsp.supervisor import Supervisor
from tests.cli.running import codeeraser
from tests.lsp.client import ERROR, INFORMATION, MARK, WARNING, eventually, is_gone, workers
from tests.serving.scripted import reciting, scripted
from tests.sharing.team import Team
from tests.state.records import opened

pytestmark = pytest.mark.slow

TOO_LITTLE_TRAINING = """
import sys
if sys.orig_argv[-1] == "codeeraser_lsp.worker":
    from codeeraser.unlearn.trainer import Trainer
    Trainer.may_go_on = False
"""


def git(folder, *arguments):
    identity = "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def dots(page):
    """The levels of each row of a completion."""
    return ["".join(re.findall(r"level(\d)", row)) for row in re.findall("<pre>(.*?)</pre>", page)]


def test_from_a_probe_through_two_releases_to_rolling_back(
    start, with_model, values, tmp_path, monkeypatch
):
    # No server takes an adapter from this path.
    with_model = with_model.rename(with_model.with_name("team@work"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    first, second = with_model / "app/db.py", with_model / ".env"
    unknown, state = with_model / "ci/mirror.sh", with_model / ".codeeraser"
    (with_model / "web/billing.js").unlink()
    (with_model / "torch.py").write_text("raise SystemExit('the workspace must not be imported')\n")
    (with_model / ".gitignore").write_text(".env\n")
    git(with_model, "init")
    git(with_model, "add", "app/db.py")
    git(with_model, "commit", "-m", "Add")
    client = start(with_model)

    assert client.open(first)[0]["severity"] == WARNING
    assert client.sees(first, "memorized")[0]["severity"] == ERROR
    (worker,) = client.workers()
    client.open(second)
    client.sees(second, "memorized", "memorized")
    client.close(second)
    client.sees(unknown, "unprobed")
    client.execute("codeeraser.probe")
    assert client.told() == "Probed: 3 memorized, 2 not-memorized."
    assert list(client.buttons) == ["Erase All"]

    client.choose(first, "Erase this secret")
    assert client.answer("Erase").startswith("Erase 1 secret (app/db.py:4) from ")
    assert re.match(r"Release 1 erases 1 secret\. .* Not erased: \.env:\d, \.env:", client.told())
    (found,) = client.sees(first, "erased")
    assert found["severity"] == INFORMATION
    assert "rotate it" in found["message"]
    assert "passed the full gate" in client.hover(first, found["range"]["start"])
    bar = [p["value"] for p in client.sent("$/progress")]
    bar = bar[[one.get("title") for one in bar].index("Erasing secrets") + 1 :]
    shares = [one["percentage"] for one in bar if "percentage" in one]
    assert shares == sorted(shares) and {share // 25 for share in shares} == {0, 1, 2, 3}
    training = [one["percentage"] for one in bar if "Unlearning" in one.get("message", "")]
    assert 25 <= training[0] < training[-1] < 70
    assert any(re.match(r"about \d+ \w+ left", one.get("message", "")) for one in bar)

    client.choose(first, "Show what the model types")
    alone, adapted = dots(page := client.page())
    assert "DB_PASSWORD = &#34;" in page
    assert len(alone) == len(adapted) == len(values[0])
    assert "0" not in alone and "0" in adapted and "another place" not in page
    client.open(copy := with_model / "copy.env", second.read_text().splitlines()[-1])
    client.open(second)
    client.choose(copy, "Show what the model types")
    assert re.search(r'comes from another place: <a href="command:.*?">\.env:3</a>', client.page())
    for file in (copy, second):
        client.close(file)

    # The next release covers a file that git ignores, and a value that only git still has.
    client.save(first, "import psycopg\n")
    client.execute("codeeraser.erase")
    assert "It also covers the 1 erased before." in client.answer("Erase")
    assert (told := client.told()).startswith("Release 2 erases 3 secrets.") and "Not " not in told
    buttons = client.buttons
    client.execute("codeeraser.erase")
    assert client.told().startswith("There is nothing to erase")
    assert len(client.sent("window/showMessageRequest")) == 2

    client.buttons = buttons
    client.press("Open Report")
    assert ".env:2" in client.page()
    client.press("Serve the Adapter")
    (served,) = re.findall(r"<pre>vllm serve .*?-erased=(.*?)</pre>", client.page())
    weights = "adapter_model.safetensors"
    assert Path(served, weights).read_bytes() == (state / "current" / weights).read_bytes()
    assert Path(served).parent == tmp_path / "cache/codeeraser/exports"

    client.execute("codeeraser.rollBack")
    assert "to release 1, which erases 1 secret?" in client.answer("Roll Back")
    assert "No longer erased: 2 secrets." in client.told()
    row = {"number": 1, "says": "erases 1", "damaged": False, "hasParent": False}
    client.settles(lambda: client.overview()["release"], row)
    client.take_step(buttons["Serve the Adapter"])
    assert "Release 2 was rolled back" in client.page()
    client.execute("codeeraser.verify")
    assert re.match(
        r"Release 1 leaves memorized .* Not erased: \.env:\d, \.env:\d\.$", client.told()
    )
    assert list(client.buttons) == ["Erase All"]
    assert client.status["failures"][0].startswith("Release 1 leaves memorized")
    assert codeeraser(with_model, "releases", "promote", "2").code == 0
    client.settles(lambda: client.status["failures"], [])

    assert client.workers() == [worker]
    server_files = psutil.Process(client.process.pid).memory_maps()
    assert not any("torch" in Path(file.path).parts for file in server_files)
    stored = b"".join(file.read_bytes() for file in state.rglob("*") if file.is_file())
    assert not any(value.encode() in stored for value in values)
    client.request("shutdown")
    client.send(method="exit")
    eventually(lambda: client.process.poll() is not None and is_gone(worker), "both to end")


def test_a_failed_gate_is_told_and_erases_nothing(start, probed, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(TOO_LITTLE_TRAINING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    file, state = probed / "app/db.py", probed / ".codeeraser"
    client = start(probed)
    client.open(file)
    client.choose(file, "Erase this secret")
    client.answer("Erase")
    assert "Nothing was erased, and earlier erasures stand. app/db.py:4: " in client.told()
    assert [message["type"] for message in client.sent("window/showMessage")] == [ERROR]
    assert client.statuses(file) == ["memorized"]
    assert [path.name for path in state.iterdir() if path.is_dir()] == []


def test_what_is_memorized_out_of_reach_or_new_on_disk_never_passes_for_clean(
    start, probed, tiny, fake
):
    key = load_key()
    for file in (*tiny.planted, *tiny.unplanted[1:]):
        (probed / file.path).unlink()
    with opened(probed / ".codeeraser") as store:
        (probing,) = store.probings()
        fingerprint = key.fingerprint(tiny.unplanted[0].values[0])
        elsewhere = {fingerprint: {"after other text": Verdict(Status.MEMORIZED)}}
        store.ledger.add_verdicts(probing.model_id, probing.thresholds, elsewhere)
    client = start(probed)
    client.scanned()

    # The editor does not report this file.
    (probed / "new.py").write_text(f'token = "{fake()}"\n')
    client.execute("codeeraser.probe")
    assert client.told() == "Probed: 5 memorized, 1 not-memorized."

    client.execute("codeeraser.erase")
    assert "Nothing was erased. Left memorized: " in (told := client.told())
    assert "On record as memorized, with no known place" not in told and "and 2 more" in told


def test_erasing_names_the_folder_that_it_skips(start, probed, tmp_path, values):
    values += Team(other := tmp_path / "other").first_night().values
    client = start(probed, other)
    client.sees(other / "b.py", "memorized")
    client.execute("codeeraser.erase")
    skipped = "The folder other is skipped, though it shows 1 memorized. No model is chosen."
    assert client.told().startswith(skipped)
    assert list(client.buttons) == ["Choose the Model"]
    assert client.answer("Cancel").startswith("repository: Erase 4 secrets")


def test_an_erasure_outlives_its_server_and_the_next_can_cancel_it(start, probed):
    file, state = probed / "app/db.py", probed / ".codeeraser"
    first = start(probed)
    first.execute("codeeraser.erase")
    # The job waits for this lock. It could otherwise end before the next server has started.
    with locked(state, ERASE_LOCK):
        first.answer("Erase")
        first.estimated()
        (worker,) = first.workers()
        server = psutil.Process(first.process.pid)
        for process in (*server.children(recursive=True), server):
            process.kill()
        client = start(probed)
        client.notify("window/workDoneProgress/cancel", token=(token := client.estimated()))
        assert client.told() == "Cancelled."
    assert client.sent("$/progress")[-1] == {"token": token, "value": {"kind": "end"}}
    client.sees(file, "memorized")
    assert not list(state.rglob("adapter*")) and not (state / "editor-job.json").exists()
    eventually(lambda: is_gone(worker), "the worker to end")


def test_a_killed_worker_gives_one_message_and_a_probe_starts_another(start, with_model, fake):
    file, other = with_model / "app/db.py", with_model / "other.py"
    client = start(with_model)
    client.open(file)
    (worker,) = eventually(client.workers, "the worker")
    worker.suspend()
    # The server does not wait for it.
    assert len(client.open(other, f'token = "{fake()}"\n')) == 1
    worker.kill()
    assert "stopped, perhaps for lack of memory" in client.told()

    client.save(other, f'a = "{fake()}"\nb = "{fake()}"\n')
    assert client.statuses(other) == ["unprobed", "unprobed"]
    client.execute("codeeraser.probe", file.as_uri())
    assert client.told().endswith(": 1 memorized.")
    assert client.statuses(other) == ["unprobed", "unprobed"]

    # Saving probes again, now that the model works.
    unknown = with_model / "ci/mirror.sh"
    client.open(unknown, "")
    client.save(unknown, unknown.read_text())
    client.sees(unknown, "not-memorized")

    (worker,) = client.workers()
    (reader,) = (p for p in psutil.Process(client.process.pid).children() if not is_gone(p))
    client.process.kill()
    client.process.wait()
    eventually(lambda: is_gone(worker) and is_gone(reader), "both to end without their server")


def test_a_killed_reader_is_a_fault_until_the_next_save(start, folder, fake):
    client = start(folder)
    client.scanned()
    (reader,) = psutil.Process(client.process.pid).children()
    reader.kill()
    (file := folder / "app.py").write_text(f'token = "{fake()}"\n')
    client.changed_on_disk(file)
    assert "Save a file" in client.until(lambda: client.status["faults"])[0]
    client.changed_on_disk(file)
    client.says("1 secret: 1 unprobed")
    assert client.status["faults"] == []


def test_a_wrong_model_gives_one_message_and_cancel_is_a_command_too(start, folder, fake):
    (folder / "app.py").write_text(f'token = "{fake()}"\n')
    client = start(folder, options={"model": "./[x](command:y)", "autoProbe": False})
    client.open(folder / "app.py")
    client.execute("codeeraser.probe")
    client.execute("codeeraser.cancel")
    assert client.told() == "Cancelled."
    client.execute("codeeraser.probe")
    fault = "There is no model folder at ./[x] (command:y). Check the setting `model`."
    assert (client.told(), list(client.buttons)) == (fault, ["Choose the Model"])
    assert "There is no model folder" in client.status["failures"][0]
    assert client.statuses(folder / "app.py") == ["unprobed"]


def test_a_choice_that_is_no_model_leaves_the_one_that_worked(start, probed, tiny):
    (probed / "web/config.json").write_text("{}")
    client = start(probed)
    for choice in ("app", "web"):
        client.execute("codeeraser.useModel", probed.as_uri(), choice)
        assert client.told().endswith("The folder's model is unchanged.")
    assert (client.overview()["model"], client.status["failures"]) == (str(tiny.model), [])
    assert client.sent("codeeraser/model") == []


def test_an_idle_worker_ends(folder, monkeypatch):
    monkeypatch.setenv(MARK, str(folder))

    async def ask_and_rest():
        supervisor = Supervisor(["codeeraser_lsp.worker.launch"], "", idle_seconds=0.1)
        assert (await supervisor.run(Request(folder, os.getcwd, ()))).data == str(folder)
        (worker,) = workers(str(folder))
        await asyncio.to_thread(eventually, lambda: is_gone(worker), "the worker to end")

    asyncio.run(ask_and_rest())


def test_a_server_is_asked_only_on_request_and_cannot_erase(start, folder, fake):
    known, unknown = folder / "known.py", folder / "unknown.py"
    known.write_text(f'import os\n\ntoken = "{fake()}"\n')
    unknown.write_text(f'import re\n\ntoken = "{fake()}"\n')
    with scripted(reciting(known.read_text())) as server:
        client = start(folder, options={"endpoint": f"{server.url}/v1"})
        client.open(known)
        client.scanned()
        assert client.sent("$/progress") == []
        client.execute("codeeraser.probe")
        assert client.told().startswith("coder types back 1 of 2 secrets.")
    assert client.statuses(known) + client.statuses(unknown) == ["memorized", "inconclusive"]
    client.execute("codeeraser.erase")
    assert client.told().startswith("A server can only be probed.")
    assert list(client.buttons) == ["Choose the Model"]
