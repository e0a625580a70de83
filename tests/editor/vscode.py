"""A real VS Code: code-server with the packaged extension, seen through Chromium."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.editor.processes import MARK, marked
from tests.lsp.client import PATIENCE, eventually

SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "editor.hover.above": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "workbench.reduceMotion": "on",
    # The pointer rests where it last clicked. A tooltip there would cover the next row for good.
    "workbench.hover.delay": 10**9,
    "workbench.hover.reducedDelay": 10**9,
    "editor.cursorBlinking": "solid",
    "security.workspace.trust.startupPrompt": "never",
}
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def vscode(tools, vsix, home, file, workspace, *, path, trusted, theme="Dark", **more_variables):
    """The page of a window on `workspace`, with any `file` open. `path` goes in front on PATH."""
    settings = SETTINGS | {"workbench.colorTheme": f"Default {theme} Modern"}
    (home / "user/User").mkdir(parents=True)
    (home / "user/User/settings.json").write_text(json.dumps(settings))
    # The launcher that comes with code-server takes whichever Node is on PATH.
    command = [tools / "bin/node", tools / "share/code-server/out/node/entry.js"]
    command += ["--config", home / "config.yaml", "--user-data-dir", home / "user"]
    command += ["--extensions-dir", home / "extensions"]
    elsewhere = [f for f in os.get_exec_path() if not shutil.which("codeeraser", path=f)]
    variables = os.environ | {
        "PATH": os.pathsep.join([str(path), *elsewhere]),
        "EXTENSIONS_GALLERY": "{}",
        "XDG_DATA_HOME": str(home / "data"),
        # Keeps VS Code from taking PATH from a login shell.
        "VSCODE_CLI": "1",
        MARK: str(home),
        **more_variables,
    }
    subprocess.run([*command, "--install-extension", vsix], env=variables, check=True)

    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry"]
    command += ["--disable-update-check", "--disable-proxy"]
    command += ["--disable-workspace-trust"] if trusted else []
    log = home / "code-server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=variables, stdout=output, stderr=output)

    def listening():
        assert server.poll() is None, log.read_text()
        return re.search(r"listening on http://(127\.0\.0\.1:\d+)/", log.read_text())

    try:
        address = eventually(listening, "code-server")[1]
        payload = json.dumps([["openFile", f"vscode-remote://{address}{file}"]] if file else [])
        with _page(home) as page:
            kind = "folder" if workspace.is_dir() else "workspace"
            page.goto(f"http://{address}/?{urlencode({kind: workspace, 'payload': payload})}")
            yield page
    finally:
        for process in marked(home):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@contextmanager
def _page(home):
    chromium = shutil.which("chromium")
    assert chromium, "Run scripts/editor-tools.sh first."
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1200, "height": 680})
        page.set_default_timeout(1000 * PATIENCE)
        try:
            yield page
        except Exception as error:
            page.screenshot(path=home / "failure.png")
            parts = page.locator(".sidebar, .tabs-container, .notifications-toasts, .statusbar")
            error.add_note(f"The window shows: {parts.all_inner_texts()}")
            raise
        finally:
            browser.close()


def until_visible(locator, act, seconds=5):
    """Repeats `act`, since a redraw or a notification can close what it opened."""

    def attempt():
        act()
        with suppress(AssertionError):
            expect(locator).to_be_visible(timeout=1000 * seconds)
            return True
        return False

    eventually(attempt, locator)


def choose(page, words, until):
    """Clicks the row with those words. A list gives its elements to other rows when it is redrawn,
    so the page finds the row and clicks it in one go. VS Code drops a click during a redraw.
    """
    rows = page.get_by_role("treeitem")
    script = "(rows, words) => rows.find((row) => row.textContent.includes(words))?.click()"

    def click():
        rows.filter(has_text=words).wait_for()
        rows.evaluate_all(script, words)

    until_visible(until, click, seconds=30)


def point_at(page, locator):
    """Squiggles lie under the text, so Playwright's own hover would refuse them."""
    if box := locator.bounding_box():
        page.mouse.move(0, 0)
        page.mouse.move(box["x"] + box["width"] / 3, box["y"] + box["height"] / 2, steps=3)
