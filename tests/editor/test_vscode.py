"""The packaged extension in a real VS Code."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import ZipFile

import pytest
from PIL import Image
from playwright.sync_api import expect

from codeeraser.core.storage import locked
from codeeraser.state.layout import ERASE_LOCK
from tests.cli.running import codeeraser
from tests.editor.processes import marked
from tests.editor.vscode import choose, point_at, until_visible, vscode
from tests.lsp.client import eventually, is_gone
from tests.lsp.test_notebooks import notebook
from tests.nightly import scorer
from tests.team.office import Office

pytestmark = pytest.mark.slow

EXTENSION = Path(__file__).parents[2] / "vscode-extension"


@pytest.fixture(scope="module")
def vsix(tools):
    subprocess.run(["npm", "run", "package"], cwd=EXTENSION, check=True)
    return EXTENSION / "codeeraser.vsix"


def ours(home, word):
    return [p for p in marked(home) if (p.info["cmdline"] or [])[-1:] == [word]]


def test_from_the_first_run_to_the_command_that_serves_an_adapter(
    tools, vsix, program, workspace, tiny, tmp_path
):
    """It leaves the pictures of the extension's README in its temporary folder."""
    home, hub = tmp_path / "home", tmp_path / "hub"
    (workspace / ".venv/bin").mkdir(parents=True)
    (workspace / ".venv/bin/codeeraser").symlink_to(program)
    (workspace / "codeeraser.toml").unlink()
    source = (workspace / "web/billing.js").read_text().splitlines()[-1].removeprefix("const ")
    (workspace / "study.ipynb").write_text(notebook("import os", f"\n{source}"))
    shutil.copytree(tiny.model, hub / "models--team--coder/snapshots/1")
    how = {"path": home, "trusted": True, "HF_HUB_CACHE": str(hub)}
    with vscode(tools, vsix, home, None, workspace, **how) as page:
        error, warning = page.locator(".squiggly-error"), page.locator(".squiggly-warning")
        toasts = page.locator(".notifications-toasts")
        status(page, "6 secrets: 6 unprobed · Choose the Model").click()
        choose(page, "Get Started", page.get_by_text("Erase what it has memorized"))
        assert page.get_by_text("Install the program").count() == 0
        page.screenshot(path=tmp_path / "first-run.png")

        choose(page, "Next: Choose the Model", page.get_by_role("option", name="team/coder"))
        page.get_by_role("option", name="models/tiny-coder").click()
        expect(status(page, "6 secrets: 4 memorized, 2 not-memorized")).to_be_visible()
        settings = workspace / ".vscode/settings.json"
        saved = is_saved(settings, {"codeeraser.model": "models/tiny-coder"})
        row(page, "Next: Erase All").wait_for()

        # It has the value of web/billing.js, and the two share a row.
        choose(page, "study.ipynb, cell 2", tab(page, "study.ipynb"))
        expect(page.locator(".notebook-editor .squiggly-error")).to_have_count(1)
        page.screenshot(path=tmp_path / "notebook.png")
        close(page, "study.ipynb")

        choose(page, "app/db.py:4", tab(page, "db.py"))
        for squiggle, name in ((error, "DB_PASSWORD"), (warning, "GITLAB_TOKEN")):
            expect(squiggle).to_have_count(1)
            line = page.locator(".view-line", has_text=re.compile(f"^{name}"))
            eventually(lambda s=squiggle, at=line: on_one_line(s, at), f"a squiggle on {name}")
        said = hover(page, error).text_content()
        page.screenshot(path=tmp_path / "hover.png")
        assert "Memorized: the model types it back as is" in said
        assert not any(value in said for value in tiny.values)
        hover(page, error).get_by_text("mark it as rotated").click()
        page.locator(".quick-input-widget input[type=text]").fill("2024-02-29")
        page.keyboard.press("Enter")
        expect(row(page, "app/db.py:4")).to_contain_text("rotated on 2024-02-29")

        quick_fix(page, "DB_PASSWORD", "Erase this secret")
        # The job waits for this lock. It could otherwise end before its bar has been seen.
        with locked(workspace / ".codeeraser", ERASE_LOCK):
            toasts.get_by_role("button", name="Erase", exact=True).click()
            bar = toasts.locator(".notification-list-item", has_text="Erasing secrets")
            expect(bar).to_contain_text("Another erase or refresh is at work")
            (worker,) = ours(home, "codeeraser_lsp.worker")
            assert page.locator(".statusbar-item", has_text="Erasing").count() == 0
            for disturb in (
                lambda: settings.write_text(json.dumps(saved | {"codeeraser.autoProbe": False})),
                lambda: reload(page),
            ):
                (server,) = ours(home, "lsp")
                disturb()
                eventually(lambda old=server: is_gone(old) and ours(home, "lsp"), "another server")
                expect(bar).to_be_visible()
                assert not is_gone(worker)
        expect(toasts).to_contain_text("Release 1 erases 1 secret")
        expect(toasts.get_by_role("button", name="Serve the Adapter")).to_be_visible()
        page.screenshot(path=tmp_path / "result.png")

        row(page, "Next: Erase All").wait_for()
        choose(page, "Serve the Adapter", tab(page, "Serve Release 1"))
        expect(shown_page(page)).to_contain_text("vllm serve")
        page.screenshot(path=tmp_path / "serve.png")
        close(page, "Serve Release 1")

        row(page, "Next: Erase All").wait_for()
        choose(page, "Open Report", tab(page, "Report of Release 1"))
        expect(shown_page(page)).to_contain_text("Erasure report: release 1")
        expect(shown_page(page)).to_have_css("color-scheme", "dark")
        page.screenshot(path=tmp_path / "report.png")
        close(page, "Report of Release 1")

        choose(page, "app/db.py:4", tab(page, "db.py"))
        quick_fix(page, "DB_PASSWORD", "Show what the model types")
        expect(shown_page(page)).to_contain_text("With release 1")
        page.screenshot(path=tmp_path / "completion.png")
        close(page, "What the Model Types")
        expect(page.locator(".squiggly-info")).to_have_count(1)

        quick_fix(page, "GITLAB_TOKEN", "variable GITLAB_TOKEN")
        expect(page.locator(".view-lines")).to_contain_text('os.environ["GITLAB_TOKEN"]')
        expect(warning).to_have_count(0)

        logs = "".join(log.read_text(errors="replace") for log in home.rglob("*.log"))
        assert "found through the workspace's environment" in logs
        assert not any(value in logs for value in tiny.values)

        assert ours(home, "codeeraser_lsp.worker")
        page.goto("about:blank")
        eventually(
            lambda: not ours(home, "lsp") and not ours(home, "codeeraser_lsp.worker"),
            "the server and its worker to end with the window",
        )


def test_each_of_two_folders_has_its_own_model_and_rows(
    tools, vsix, program, workspace, tiny, tmp_path, monkeypatch
):
    scorer.install(monkeypatch)
    bank, home = Office(tmp_path / "bank"), tmp_path / "home"
    bank.write("codeeraser.toml", f"model = {json.dumps(str(bank.model))}\n")
    bank.ask("refresh", "--only=a.py:1")
    bank.ask("refresh")
    bank.purge("a.py")
    (workspace / "codeeraser.toml").write_text('exclude = ["models/"]\n')
    both = tmp_path / "both.code-workspace"
    both.write_text(json.dumps({"folders": [{"path": "repository"}, {"path": "bank"}]}))
    with vscode(
        tools, vsix, home, None, both, path=program.parent, trusted=True, theme="Light"
    ) as page:
        page.set_viewport_size({"width": 1300, "height": 900})
        status(page, "9 secrets: 6 unprobed, 1 unverifiable, 1 erased").click()
        option = page.get_by_role("option", name="models/tiny-coder")
        choose(page, "repository · Model: none chosen", option)
        option.click()
        expect(status(page, "9 secrets: 4 memorized, 1 unverifiable, 1 erased")).to_be_visible()
        expect(page.locator(".notifications-toasts")).to_contain_text("repository: Probed: 4 mem")
        settings = workspace / ".vscode/settings.json"
        is_saved(settings, {"codeeraser.model": "models/tiny-coder"})
        row(page, "Next: Erase All").wait_for()
        page.screenshot(path=tmp_path / "two-folders.png")

        reload(page)
        row(page, "Next: Erase All").wait_for()
        unsaved = row(page, "Write It to codeeraser.toml")
        choose(
            page, "Write It to codeeraser.toml", page.get_by_role("tree").filter(has_not=unsaved)
        )
        is_saved(settings, {})
        assert "4 memorized" in codeeraser(workspace, "status").out
        assert 'model = "models/tiny-coder"' in (workspace / "codeeraser.toml").read_text()

        day = page.locator(".quick-input-widget input[type=text]")
        choose(page, "bank · Was at a.py:1", row(page, "Mark as rotated"))
        choose(page, "Mark as rotated", day)
        day.fill("2024-02-29")
        page.keyboard.press("Enter")
        expect(row(page, "Was at a.py:1")).to_contain_text("rotated on 2024-02-29")

        choose(page, "Open Report", tab(page, "Report of Release"))
        expect(shown_page(page)).to_contain_text("1 secret could not be checked")
        bank.run("releases", "rollback")
        expect(shown_page(page)).to_contain_text("This page is out of date")
        (bank.state / "current/adapter_config.json").write_text("{ }")
        expect(row(page, "bank · Release 1")).to_contain_text("damaged")
        page.screenshot(path=tmp_path / "outdated.png")

        choose(page, "repository/app/db.py:4", tab(page, "db.py"))
        hover(page, page.locator(".squiggly-error")).get_by_text("Mark it as not a secret").click()
        page.get_by_role("button", name="Mark anyway").click()
        expect(status(page, "8 secrets")).to_be_visible()
        page.screenshot(path=tmp_path / "not-a-secret.png")
        page.get_by_role("button", name="Count it as a secret again").click()
        expect(status(page, "9 secrets")).to_be_visible()


def is_saved(file, settings):
    """VS Code first writes an empty file, and the settings when it gets to it."""
    eventually(lambda: file.exists() and json.loads(file.read_text() or "0") == settings, settings)
    return settings


def reload(page):
    """VS Code saves its layout in the browser when it is idle, so it may restore one from before.
    Here it restores none, and the view is opened again.
    """
    address = page.url
    page.goto("about:blank")
    cleared = {"origin": "http://" + urlsplit(address).netloc, "storageTypes": "indexeddb"}
    page.context.new_cdp_session(page).send("Storage.clearDataForOrigin", cleared)
    page.goto(address)
    status(page, " secrets: ").click()


def close(page, title):
    """By its button: on Linux, a middle click may also paste into the editor below."""
    tab(page, title).get_by_role("button", name="Close").click()
    page.get_by_role("tab", name=title).wait_for(state="detached")


def tab(page, title):
    return page.get_by_role("tab", name=title, selected=True)


def status(page, words):
    return page.locator(".statusbar-item", has_text=words)


def row(page, words):
    return page.get_by_role("treeitem").filter(has_text=words)


def hover(page, squiggle):
    found = page.locator(".monaco-hover", has_text="Rotate it")
    if not found.is_visible():
        until_visible(found, lambda: point_at(page, squiggle))
    return found


def shown_page(page):
    return page.frame_locator("iframe.webview").last.frame_locator("#active-frame").locator("body")


def quick_fix(page, name, words):
    """Through the light bulb, which shows once the actions have come. VS Code drops a request by
    key if the one that follows a move of the cursor comes before the server has answered.

    A bulb from before the click must be gone first: VS Code discards its actions a moment later.
    """
    line = page.locator(".view-line", has_text=re.compile(f"^{name}"))
    page.keyboard.press("Escape")
    bulb = page.locator(".lightBulbWidget:visible, .cgmr[class*=codicon-gutter-lightbulb]")
    page.locator(".view-line", has_text=re.compile("^import")).click(position={"x": 20, "y": 8})
    expect(bulb).to_have_count(0)
    line.click(position={"x": 40, "y": 8})
    eventually(lambda: on_one_line(bulb, line, within=30), f"a light bulb at {name}")
    action = page.locator(".action-widget .monaco-list-row", has_text=words)
    for target in (bulb, action):
        target.wait_for()
        point_at(page, target)
        page.mouse.down()
        page.mouse.up()


def on_one_line(first, second, within=5):
    boxes = first.bounding_box(), second.bounding_box()
    return all(boxes) and abs(boxes[0]["y"] - boxes[1]["y"]) < within


def test_an_untrusted_workspace_starts_nothing_of_its_own_and_the_program_is_installed(
    tools, vsix, workspace, tmp_path
):
    home, on_path, ran = tmp_path / "home", tmp_path / "bin", tmp_path / "ran"
    own = workspace / ".venv/bin/codeeraser"
    for folder in (own.parent, on_path, workspace / ".vscode"):
        folder.mkdir(parents=True)
    own.write_text(f"#!/bin/sh\ntouch '{ran}'\n")
    own.chmod(0o755)
    (on_path / "codeeraser").symlink_to(own)
    (workspace / ".vscode/settings.json").write_text(json.dumps({"codeeraser.path": str(own)}))

    (on_path / "python3").symlink_to(own)
    (on_path / "python").symlink_to(Path(sys.executable).resolve())
    # pip builds and installs the packaged program, and finds its dependencies to be there.
    how = {"PYTHONPATH": sysconfig.get_path("purelib"), "PIP_NO_INDEX": "1"}
    how |= {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_COMPILE": "0"}

    file = workspace / "app/db.py"
    with vscode(tools, vsix, home, file, workspace, path=on_path, trusted=False, **how) as page:
        toasts = page.locator(".notifications-toasts")
        status(page, "CodeEraser is off").click()
        install = page.get_by_role("dialog").get_by_role("button", name="Install", exact=True)
        choose(page, "Next: Install CodeEraser", install)
        install.click()
        expect(page.locator(".squiggly-warning")).to_have_count(2)
        (server,) = ours(home, "lsp")
        assert "globalStorage" in server.cmdline()[0]

        page.get_by_role("button", name="Probe the Workspace").click()
        expect(toasts).to_contain_text("No model is loaded in an untrusted workspace")
        assert not ours(home, "codeeraser_lsp.worker")
        assert not ran.exists()
        assert not (workspace / ".codeeraser").exists()


def test_the_package_has_what_the_marketplace_shows(vsix):
    with ZipFile(vsix) as package:
        manifest = json.loads(package.read("extension/package.json"))
        assert Image.open(package.open(f"extension/{manifest['icon']}")).size == (256, 256)
        (readme,) = re.findall(
            r'Content.Details" Path="(.*?)"', package.read("extension.vsixmanifest").decode()
        )
        assert package.read(readme).count(b"](data:image/png;base64,") == 2
        for step in manifest["contributes"]["walkthroughs"][0]["steps"]:
            assert package.read(f"extension/{step['media']['markdown']}")
    for setting in manifest["contributes"]["configuration"]["properties"].values():
        assert setting.get("description") or setting["markdownDescription"]
