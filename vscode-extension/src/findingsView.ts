import * as vscode from "vscode";
import { Entry, Folder, Group, Place, State } from "./state";

type Row = vscode.TreeItem & { children?: Row[] };

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
const ICONS: Record<string, string> = {
  memorized: "error",
  "not-scanned": "warning",
  "not-memorized": "warning",
  erased: "info",
  "not-a-secret": "circle-slash",
};

export function createFindingsView(state: State): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  let drawn = rows(state);
  const view = vscode.window.createTreeView<Row>("codeeraser.findings", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => row,
      getChildren: (row) => (row ? row.children : drawn),
    },
  });
  const listener = state.onDidChange(() => {
    // VS Code drops the rows' commands while it redraws them, and a click is then lost.
    const now = rows(state);
    if (JSON.stringify(now) !== JSON.stringify(drawn)) {
      drawn = now;
      changed.fire();
    }
    const { folders, groups, scanning } = state.server;
    const obstacle = groups.length > 0 ? state.obstacle()?.message : undefined;
    const notes = scanning && !state.stopped ? ["Scanning."] : folders.map((one) => one.notes);
    const said = [...state.faults(), state.outdated?.message, obstacle, ...notes];
    view.message = [...new Set(said)].filter(Boolean).join(" ");
    const value = state.count("memorized");
    view.badge = value ? { value, tooltip: `${value} memorized` } : undefined;
  });
  return vscode.Disposable.from(view, listener, changed);
}

function rows(state: State): Row[] {
  const next = state.nextStep();
  const { folders, groups } = state.server;
  const start = action("Get Started", "book", "codeeraser.getStarted");
  return [
    ...(next ? [step({ ...next, title: `Next: ${next.title}` })] : []),
    ...(folders.some((folder) => folder.model) ? [] : [start]),
    ...folders.flatMap(setUp),
    ...groups.map(group),
  ];
}

function setUp({ uri, model, modelUnsaved, release }: Folder): Row[] {
  const label = named(uri, `Model: ${model || "none chosen"}`);
  const found = [action(label, "hubot", "codeeraser.chooseModel", uri)];
  if (modelUnsaved) {
    found.push({
      ...action("Write It to codeeraser.toml", "save", "codeeraser.saveModel", uri),
      tooltip: "The command line does not know of this model until then.",
    });
  }
  if (release) {
    const whole = [
      action("Serve the Adapter", "server", "codeeraser.serve", uri),
      action("Verify", "verified", "codeeraser.verify", uri),
      action("Open Report", "graph", "codeeraser.report", uri),
    ];
    const back = action("Roll Back", "discard", "codeeraser.rollBack", uri);
    const children = [...(release.damaged ? [] : whole), ...(release.hasParent ? [back] : [])];
    found.push({
      id: `release ${uri}`,
      label: named(uri, `Release ${release.number}`),
      description: release.says,
      iconPath: new vscode.ThemeIcon(release.damaged ? "error" : "package"),
      collapsibleState: children.length > 0 ? Expanded : None,
      children,
    });
  }
  return found;
}

/** With the name of its folder, where there are several. */
function named(uri: string, label: string): string {
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri));
  const several = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  return several && folder ? `${folder.name} · ${label}` : label;
}

function action(label: string, icon: string, command: string, ...args: unknown[]): Row {
  const iconPath = new vscode.ThemeIcon(icon);
  return { label, iconPath, command: { title: label, command, arguments: args } };
}

function step({ title, command, arguments: args = [] }: vscode.Command): Row {
  return action(title, "arrow-right", command, ...args);
}

function group({ name, count, rows }: Group): Row {
  const more = count - rows.length;
  return {
    id: name,
    label: name.replaceAll("-", " "),
    description: String(count),
    iconPath: new vscode.ThemeIcon(ICONS[name] ?? "question"),
    collapsibleState: Expanded,
    children: [...rows.map(entry), ...(more > 0 ? [{ label: `and ${more} more` }] : [])],
  };
}

/** Its other places and its actions lie below it. */
function entry({ id, folder, label, description, tooltip, places, steps = [] }: Entry): Row {
  const [first, ...others] = places.map(place);
  const children = [...others, ...steps.map(step)];
  return {
    ...first,
    ...(id && { id: `${folder} ${id}` }),
    ...(label && { label: named(folder, label) }),
    description: description + (others.length > 0 ? `, and at ${others.length} more` : ""),
    tooltip: tooltip || description,
    collapsibleState: children.length > 0 ? Collapsed : None,
    children,
  };
}

function place({ uri, line, character, cell }: Place): Row {
  const parsed = vscode.Uri.parse(uri);
  const open = vscode.workspace.notebookDocuments
    .flatMap((notebook) => notebook.getCells())
    .find(({ document }) => document.uri.toString() === parsed.toString());
  const number = open ? open.index + 1 : cell;
  const name = vscode.workspace.asRelativePath(open?.notebook.uri ?? parsed);
  return {
    label: number ? `${name}, cell ${number}` : `${name}:${line + 1}`,
    command: { title: "Open", command: "codeeraser.open", arguments: [uri, line, character, cell] },
  };
}

/** Only an address of a document: this can be a link's command. */
export async function openPlace(
  address: string,
  line: number,
  character = 0,
  cell?: number | null,
): Promise<void> {
  const uri = vscode.Uri.parse(address);
  if (!["file", "untitled", "vscode-notebook-cell"].includes(uri.scheme)) {
    return;
  }
  if (cell) {
    const notebook = await vscode.workspace.openNotebookDocument(uri);
    const range = new vscode.NotebookRange(cell - 1, cell);
    const editor = await vscode.window.showNotebookDocument(notebook, { selections: [range] });
    editor.revealRange(range);
  } else {
    const selection = new vscode.Range(line, character, line, character);
    await vscode.commands.executeCommand("vscode.open", uri, { selection });
  }
}
