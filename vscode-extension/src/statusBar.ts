import * as vscode from "vscode";
import { State } from "./state";

export function createStatusBar(state: State): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "CodeEraser";
  item.command = "codeeraser.findings.focus";

  function draw(): void {
    const { behind, folders, groups, scanning, summary } = state.server;
    const faults = state.faults();
    const obstacle = state.count("unprobed") ? state.obstacle() : undefined;
    const why = faults.length > 0 ? "see the fault" : obstacle?.steps[0]?.title;
    const idle = groups.length === 0 && folders.length === 0 ? "CodeEraser" : summary;
    const soFar = groups.length > 0 ? `Scanning, so far ${summary}` : "Scanning";
    const words = (scanning ? soFar : idle) + (why ? ` · ${why}` : "");

    const icon = faults.length > 0 ? "warning" : behind ? "sync" : "key";
    item.text = `$(${icon}) ${state.stopped ? "CodeEraser is off" : words}`;
    // A string, unlike a MarkdownString, is shown as it is.
    const lines = new Set([...faults, obstacle?.message, ...folders.map(({ notes }) => notes)]);
    item.tooltip = ["CodeEraser", ...lines].filter(Boolean).join("\n");
    const colour = state.count("memorized") ? "error" : faults.length > 0 ? "warning" : undefined;
    item.backgroundColor = colour && new vscode.ThemeColor(`statusBarItem.${colour}Background`);
  }

  draw();
  item.show();
  return vscode.Disposable.from(item, state.onDidChange(draw));
}
