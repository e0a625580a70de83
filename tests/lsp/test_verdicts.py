"""The server on a ledger that the command line wrote. No test here loads the model again."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import psutil
from msgspec.structs import replace

from codeeraser.core.keys import load_key
from codeeraser.core.records import to_json
from tests.lsp.client import ERROR, WARNING, Uri
from tests.state.records import erasure, opened, serve

WITHOUT_TORCH = (
    "-c",
    "import sys; sys.modules['torch'] = None; from codeeraser_cli.main import main; main()",
)


def test_without_the_ml_extra_a_ledger_that_arrives_is_shown(
    start, with_model, nightly_state, tiny
):
    known, unknown = with_model / "app/db.py", with_model / "ci/mirror.sh"
    client = start(with_model, launcher=WITHOUT_TORCH)
    client.open(known)
    client.sees(unknown, "unprobed")
    shutil.copytree(nightly_state, with_model.parent / "state")
    (with_model.parent / "state").rename(with_model / ".codeeraser")

    (found,) = client.sees(known, "memorized")
    assert found["severity"] == ERROR
    assert client.sees(unknown, "not-memorized")[0]["severity"] == WARNING
    with opened(nightly_state, "read") as store:
        (probing,) = json.loads(to_json(store.probings()))
    hover = client.hover(known, found["range"]["start"])
    assert "(MA): 100%  \n" in hover and "(z): " in hover
    assert f"**Details** of `{tiny.model}` without an adapter, on {probing['at'][:10]}" in hover
    assert "To erase it: [Install CodeEraser](command:codeeraser.install?" in hover
    assert not any("Erase" in title for title in client.actions(known))
    client.execute("codeeraser.probe")
    assert 'pip install ".[ml]"' in client.told()
    assert list(client.buttons) == ["Install CodeEraser"]


def test_a_status_stands_when_the_text_before_a_secret_changes(start, probed):
    known, unknown = probed / "app/db.py", probed / "ci/mirror.sh"
    client = start(probed)
    for file in (known, unknown):
        client.open(file)
        client.change(file, "# new\n" + file.read_text())
    assert client.statuses(known) == ["memorized"]
    assert client.statuses(unknown) == ["not-memorized"]
    assert "Probe this file" in client.actions(unknown)


def test_an_edit_above_an_erased_secret_says_so_and_still_guards_its_only_copy(start, probed, tiny):
    file, key = probed / "app/db.py", load_key()
    fingerprint = key.fingerprint(tiny.planted[0].values[0])
    with opened(probed / ".codeeraser") as store:
        base = store.probings()[0].model_id
        contexts = store.ledger.verdicts(base, fingerprint)
        serve(store, erasure(probed.parent / "adapter", [fingerprint], contexts, base))
    client = start(probed)
    assert client.open(file)[0]["data"]["status"] == "erased"
    (found,) = client.change(file, "# new\n" + file.read_text())
    assert found["data"]["status"] == "erased"
    assert "This place is new" in client.hover(file, found["range"]["start"])
    for name in ("renamed.py", "copy.py"):
        assert (
            client.open(probed.parent / "repository" / name, "\n" + file.read_text())[0]["data"][
                "status"
            ]
            == "erased"
        )
        client.change(probed / name, "")
    client.choose(file, "environment")
    assert "only copy of an erased secret" in client.answer("Cancel")
    client.choose(file, "not a secret")
    assert "has memorized" in client.answer("Cancel")


def test_an_allowed_secret_that_is_memorized_is_still_marked(start, probed):
    file = probed / "app/db.py"
    client = start(probed)
    client.open(file)
    (found,) = client.change(file, file.read_text().rstrip() + "  # codeeraser:allow\n")
    assert found["data"]["status"] == "memorized"


def test_no_model_is_loaded_without_trust_or_outside_the_workspace(start, with_model, folder):
    file = with_model / "app/db.py"
    for client, words in (
        (start(with_model, options={"trusted": False}), "untrusted workspace"),
        (start(folder), "outside the workspace"),
    ):
        assert len(client.open(file)) == 1
        for command in ("codeeraser.probe", "codeeraser.erase"):
            client.execute(command, file.as_uri())
            assert words in client.told()
        assert client.workers() == []
        assert client.sent("$/progress") == []
        assert not any(
            "torch" in Path(m.path).parts for m in psutil.Process(client.process.pid).memory_maps()
        )


def test_replacing_the_only_copy_of_a_memorized_secret_asks_first(start, probed):
    file = probed / "app/db.py"
    client = start(probed)
    client.open(file)
    client.choose(file, "environment variable DB_PASSWORD")
    assert "only copy" in client.answer("Cancel")
    client.choose(file, "environment")
    client.change(file, file.read_text() + "\n")
    client.answer("Replace anyway")
    assert "changed meanwhile" in client.told()
    assert client.sent("workspace/applyEdit") == []

    client.choose(file, "environment")
    client.answer("Replace anyway")
    assert client.applied_edits() == (2, ["import os\n", 'os.environ["DB_PASSWORD"]'])

    client.open(probed / "copy.py", file.read_text())
    client.choose(file, "environment")
    assert client.applied_edits()[0] == 2
    assert len(client.sent("window/showMessageRequest")) == 3


def test_marking_writes_the_baseline_and_asks_first_if_memorized(start, probed, values):
    known, unknown = probed / "app/db.py", probed / "ci/mirror.sh"
    client = start(probed)
    client.open(known)
    client.choose(known, "not a secret")
    assert "has memorized" in client.answer("Cancel")
    client.open(unknown)
    client.choose(unknown, "not a secret")
    assert "Commit it" in client.told()
    assert client.statuses(unknown) == []
    baseline = (probed / ".codeeraser-baseline.json").read_text()
    marks = [(row["path"], row["mark"]) for row in json.loads(baseline)["findings"]]
    assert marks == [("ci/mirror.sh", "not-a-secret")]
    assert not any(value in baseline for value in values)


def test_good_news_lapses_when_the_models_files_change(start, probed, tiny):
    model = shutil.copytree(tiny.model, probed.parent / "model")
    (probed / "codeeraser.toml").write_text('model = "../model"')
    with opened(probed / ".codeeraser") as store:
        (probing,) = store.probings()
        store.ledger.add_probing(
            replace(probing, model_id=replace(probing.model_id, name=str(model)))
        )
    client = start(probed)
    client.sees(probed / "ci/mirror.sh", "not-memorized")
    (model / "model.safetensors").write_bytes(b"other weights")
    (found,) = client.sees(probed / "ci/mirror.sh", "unprobed")
    assert "files changed" in found["message"]
    assert client.statuses(probed / "app/db.py") == ["memorized"]


def test_an_editor_that_cannot_ask_erases_nothing_and_gets_no_links(start, probed):
    client = start(probed, extension=False)
    (found,) = client.open(probed / "app/db.py")
    hover = client.hover(probed / "app/db.py", found["range"]["start"])
    assert "2. Erase it from the model" in hover and "command:" not in hover
    client.execute("codeeraser.erase")
    asked = client.take(lambda m: m.get("method") == "window/showMessageRequest")
    client.send(id=asked["id"], error={"code": -32601, "message": "Method not found"})
    assert "cannot ask for a confirmation, so nothing was done" in client.told()
    assert "Erasing secrets" not in json.dumps(client.sent("$/progress"))


def test_the_hover_leads_with_the_risk_and_its_links_work_in_order(start, probed):
    file = (probed / "app/db.py").rename(probed / "app/100%25 (a).py")
    client = start(probed)
    (found,) = client.open(file)
    hover = client.hover(file, found["range"]["start"])
    assert hover.startswith("**Memorized: the model types it back as is.**")
    assert hover.index("3. ") < hover.index("**Details**") < hover.index("(MA)")
    links = dict(re.findall(r"\(command:codeeraser\.(\w+)\?(\S+) ", hover))
    assert list(links) == ["completion", "rotated", "erase", "replace", "notASecret"]

    target = json.loads(unquote(unquote(links["rotated"])))
    for day, words in (
        ("2024-02-30", "That is no date"),
        ("2999-01-01", "has not come yet"),
        ("2024-02-29", "rotated on 2024-02-29. The model still knows"),
    ):
        client.execute("codeeraser.rotated", *target, day)
        assert words in client.told()
    assert "1. Rotated on 2024-02-29." in client.hover(file, found["range"]["start"])
    client.scanned()
    assert client.rows("memorized")[3]["description"].endswith("rotated on 2024-02-29")
    client.choose(file, "Take back")
    client.told()
    assert client.sees(file, "memorized")[0]["message"] == found["message"]


def test_an_untitled_text_gets_the_quick_fixes(start, probed):
    untitled, client = Uri("untitled:Untitled-1"), start(probed)
    client.open(untitled, (probed / "web/billing.js").read_text(), "javascript")
    titles = "Mark as rotated", "Erase this secret from the model", "Show what the model types here"
    assert set(titles) < set(client.actions(untitled))
    client.scanned()
    client.choose(untitled, "environment")
    assert client.applied_edits() == (1, ["process.env.STRIPE_KEY"])


def test_a_value_that_was_replaced_stays_in_sight_and_erasing_says_that_it_is_left(
    start, probed, tiny
):
    client = start(probed, options={"autoProbe": False})
    client.scanned()
    for file in tiny.planted:
        client.open(probed / file.path)
        client.save(probed / file.path, "\n")
    client.settles(lambda: client.overview()["erasable"], 0)
    assert "Was at app/db.py:4" in [row["label"] for row in client.rows("memorized")]
    assert "To erase 4 secrets, restore the text" in client.overview()["notes"]
    client.execute("codeeraser.erase")
    assert re.match(r"Nothing was erased. Left memorized: .+ and 1 more. .+ Undo", client.told())
    assert client.sent("window/showMessageRequest") == []
    assert "Left memorized" in client.status["failures"][0]
