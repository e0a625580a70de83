import * as vscode from "vscode";
import { Finding, inWords, State, Verdict, VERDICTS } from "./state";

type Row = Finding | { verdict: Verdict; findings: Finding[] };

export function createFindingsView(state: State): vscode.Disposable {
  const view = vscode.window.createTreeView<Row>("codeeraser.findings", {
    treeDataProvider: {
      onDidChangeTreeData: state.onDidChange,
      getTreeItem: (row) => ("findings" in row ? group(row.verdict, row.findings) : leaf(row)),
      getChildren: (row) => {
        if (row === undefined) {
          return state.byVerdict().map(([verdict, findings]) => ({ verdict, findings }));
        }
        return "findings" in row ? row.findings : [];
      },
    },
  });
  const listener = state.onDidChange(() => {
    const empty = state.byVerdict().length === 0 ? "No findings." : "";
    view.message = state.caveats().join(" ") || empty;
  });
  return vscode.Disposable.from(view, listener);
}

function group(verdict: Verdict, findings: Finding[]): vscode.TreeItem {
  const item = new vscode.TreeItem(inWords(verdict), vscode.TreeItemCollapsibleState.Expanded);
  item.id = verdict;
  item.description = String(findings.length);
  item.iconPath = new vscode.ThemeIcon(VERDICTS[verdict]);
  return item;
}

function leaf({ uri, diagnostic }: Finding): vscode.TreeItem {
  const { start } = diagnostic.range;
  const item = new vscode.TreeItem(`${vscode.workspace.asRelativePath(uri)}:${start.line + 1}`);
  item.description = String(diagnostic.code);
  item.tooltip = diagnostic.message;
  const selection = new vscode.Range(start, start);
  item.command = { title: "Open", command: "vscode.open", arguments: [uri, { selection }] };
  return item;
}
