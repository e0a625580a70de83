import * as vscode from "vscode";
import { createFindingsView } from "./findingsView";
import { Server } from "./server";
import { State } from "./state";
import { createStatusBar } from "./statusBar";

const { executeCommand, registerCommand } = vscode.commands;

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("CodeEraser", { log: true });
  const state = new State();
  const server = (running = new Server(state, log));
  context.subscriptions.push(
    log,
    state,
    createStatusBar(state),
    createFindingsView(state),
    state.onDidChange(() => {
      void executeCommand("setContext", "codeeraser.running", state.stopped === undefined);
      void executeCommand("setContext", "codeeraser.busy", Boolean(state.server.job));
    }),
    registerCommand("codeeraser.probeFile", probeFile),
    registerCommand("codeeraser.probeWorkspace", () => executeCommand("codeeraser.probe")),
    registerCommand("codeeraser.eraseAll", () => executeCommand("codeeraser.erase")),
    registerCommand("codeeraser.restart", () => server.restart()),
    registerCommand("codeeraser.showLogs", () => log.show()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("codeeraser")) {
        void server.restart();
      }
    }),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

async function probeFile(): Promise<void> {
  const document = vscode.window.activeTextEditor?.document;
  if (document) {
    await executeCommand("codeeraser.probe", document.uri.toString());
  } else {
    void vscode.window.showInformationMessage("Open a file first, or probe the workspace.");
  }
}
