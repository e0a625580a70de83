import * as vscode from "vscode";
import { State } from "./state";

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const OUTDATED =
  '<p style="padding: .7em; border: 2px solid var(--vscode-errorForeground)"><b>This page is ' +
  "out of date: the model or its current release has changed. Open it again.</b></p>";

interface Page {
  title: string;
  html: string;
  beside: boolean;
  folder: string;
  basis: string;
}

const open = new Map<string, { panel: vscode.WebviewPanel; page: Page }>();

/** The notification `codeeraser/page`. A page runs no script, and fetches nothing. */
export function showPage(page: Page): void {
  const { title, beside } = page;
  const column = beside ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
  let panel = open.get(title)?.panel;
  if (!panel) {
    const enableCommandUris = ["codeeraser.copy", "codeeraser.open"];
    const options = { enableCommandUris, localResourceRoots: [] };
    panel = vscode.window.createWebviewPanel("codeeraser.page", title, column, options);
    panel.onDidDispose(() => open.delete(title));
  }
  open.set(title, { panel, page });
  fill(panel, page.html);
  panel.reveal();
}

export function markOutdatedPages(state: State): void {
  for (const { panel, page } of open.values()) {
    const folder = state.server.folders.find(({ uri }) => uri === page.folder);
    if (folder) {
      const note = folder.basis === page.basis ? "" : OUTDATED;
      fill(panel, page.html.replace("<body>", `$&${note}`));
    }
  }
}

/** VS Code leaves the page alone if its text is the same. */
function fill(panel: vscode.WebviewPanel, html: string): void {
  const policy = `<meta http-equiv="Content-Security-Policy" content="${POLICY}">`;
  panel.webview.html = html.replace(/^(<!doctype html>)?/i, `$&${policy}`);
}

export async function copy(text: string): Promise<void> {
  await vscode.env.clipboard.writeText(text);
  vscode.window.setStatusBarMessage("Copied.", 3000);
}
