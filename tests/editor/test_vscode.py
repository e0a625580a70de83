"""The packaged extension in a real VS Code."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

import pytest
from PIL import Image
from playwright.sync_api import expect

from codeeraser.core.storage import locked
from codeeraser.state.layout import ERASE_LOCK
from tests.editor.processes import marked
from tests.editor.vscode import point_at, until_visible, vscode
from tests.lsp.client import eventually, is_gone
from tests.lsp.test_notebooks import notebook

pytestmark = pytest.mark.slow

EXTENSION = Path(__file__).parents[2] / "vscode-extension"


@pytest.fixture(scope="module")
def vsix(tools):
    subprocess.run(["npm", "run", "package"], cwd=EXTENSION, check=True)
    return EXTENSION / "codeeraser.vsix"


def ours(home, word):
    return [p for p in marked(home) if word in (p.info["cmdline"] or [])]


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
        status(page, "8 findings, 8 unprobed · Choose the Model").click()
        until_visible(
            page.get_by_text("Erase what it has memorized"), row(page, "Get Started").click
        )
        page.screenshot(path=tmp_path / "first-run.png")

        row(page, "Next: Choose the Model").click()
        expect(page.get_by_role("option", name="team/coder")).to_be_visible()
        page.get_by_role("option", name="models/tiny-coder").click()
        expect(status(page, "8 findings, 5 memorized")).to_be_visible()
        saved = json.loads((settings := workspace / ".vscode/settings.json").read_text())
        assert saved == {"codeeraser.model": "models/tiny-coder"}

        row(page, "study.ipynb, cell 2").click()
        expect(page.locator(".notebook-editor .squiggly-error")).to_have_count(1)
        page.screenshot(path=tmp_path / "notebook.png")
        page.get_by_role("tab", name="study.ipynb").click(button="middle")

        row(page, "app/db.py:4").dblclick()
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
        expect(page.get_by_role("treeitem").nth(7)).to_contain_text("rotated on 2024-02-29")

        quick_fix(page, "app/db.py:4", "Erase this secret")
        # The job waits for this lock. It could otherwise end before its bar has been seen.
        with locked(workspace / ".codeeraser", ERASE_LOCK):
            toasts.get_by_role("button", name="Erase", exact=True).click()
            bar = toasts.locator(".notification-list-item", has_text="Erasing secrets")
            expect(bar).to_contain_text(re.compile(r"about \d+ \w+ left|longer than estimated"))
            (worker,) = ours(home, "codeeraser_lsp.worker")
            assert page.locator(".statusbar-item", has_text="Erasing").count() == 0
            for disturb in (
                lambda: settings.write_text(json.dumps(saved | {"codeeraser.autoProbe": False})),
                page.reload,
            ):
                (server,) = ours(home, "lsp")
                disturb()
                eventually(lambda old=server: is_gone(old) and ours(home, "lsp"), "another server")
                expect(bar).to_be_visible()
                assert not is_gone(worker)
        expect(toasts).to_contain_text("Release 1 erases 1 secret")
        expect(toasts.get_by_role("button", name="Serve the Adapter")).to_be_visible()
        page.screenshot(path=tmp_path / "result.png")

        row(page, "Serve the Adapter").click()
        expect(shown_page(page)).to_contain_text("vllm serve")
        page.screenshot(path=tmp_path / "serve.png")
        page.get_by_role("tab", name="Serve Release 1").click(button="middle")

        quick_fix(page, "app/db.py:4", "Show what the model types")
        expect(shown_page(page)).to_contain_text("With release 1")
        page.screenshot(path=tmp_path / "completion.png")
        page.get_by_role("tab", name="What the Model Types").click(button="middle")
        expect(page.locator(".squiggly-info")).to_have_count(1)

        quick_fix(page, "app/db.py:21", "variable GITLAB_TOKEN")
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


def quick_fix(page, place, words):
    def open_menu():
        page.keyboard.press("Escape")
        row(page, place).dblclick()
        page.keyboard.press("Control+.")

    action = page.locator(".action-widget .monaco-list-row", has_text=words)
    until_visible(action, open_menu)
    point_at(page, action)
    page.mouse.down()
    page.mouse.up()


def on_one_line(first, second):
    boxes = first.bounding_box(), second.bounding_box()
    return all(boxes) and abs(boxes[0]["y"] - boxes[1]["y"]) < 5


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
        row(page, "Next: Install CodeEraser").click()
        page.get_by_role("dialog").get_by_role("button", name="Install", exact=True).click()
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
