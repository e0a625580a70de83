import * as vscode from "vscode";
import { Environment } from "./environment";
import { createFindingsView, openPlace } from "./findingsView";
import { chooseModel } from "./modelPicker";
import { offer } from "./offers";
import { copy, markOutdatedPages } from "./pages";
import { Server } from "./server";
import { State } from "./state";
import { createStatusBar } from "./statusBar";

const { executeCommand, getCommands, registerCommand } = vscode.commands;
/** The palette's commands, and the server's that they stand for. Those exist only while it runs. */
const FORWARDED = {
  probeWorkspace: "probe",
  eraseAll: "erase",
  verifyRelease: "verify",
  openReport: "report",
  rollBackRelease: "rollBack",
  serveRelease: "serve",
};

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("CodeEraser", { log: true });
  const state = new State();
  const environment = new Environment(context, log);
  const terminals = context.environmentVariableCollection;
  terminals.persistent = false;
  const server = (running = new Server(state, log, environment, terminals));

  async function send(command: string | undefined, ...args: unknown[]): Promise<void> {
    await server.follow();
    const lacking = state.outdated && !(await getCommands()).includes(command ?? "");
    const obstacle = state.stopped ?? (lacking ? state.outdated : undefined);
    if (command && obstacle) {
      void offer("warning", obstacle.message, obstacle.steps);
    } else if (command) {
      await executeCommand(command, ...args);
    }
  }

  async function probeFile(): Promise<void> {
    const document = vscode.window.activeTextEditor?.document;
    if (document) {
      await send("codeeraser.probe", document.uri.toString());
    } else {
      void vscode.window.showInformationMessage("Open a file first, or probe the workspace.");
    }
  }

  async function install(): Promise<void> {
    if (!(await environment.install(() => server.stop()))) {
      return;
    }
    await server.restart();
    if (vscode.workspace.getConfiguration("codeeraser").get("path")) {
      const settings = { command: "workbench.action.openSettings", arguments: ["codeeraser.path"] };
      const message = "CodeEraser is installed. To use it, clear the setting codeeraser.path.";
      void offer("warning", message, [{ title: "Open Settings", ...settings }]);
    } else {
      const choose = { title: "Choose the Model", command: "codeeraser.chooseModel" };
      void offer("info", "CodeEraser is installed.", [choose]);
    }
  }

  const walkthrough = `${context.extension.id}#start`;
  context.subscriptions.push(
    log,
    state,
    createStatusBar(state),
    createFindingsView(state),
    state.onDidChange(() => {
      setContexts(state);
      markOutdatedPages(state);
      sayWhyUnprobed(state, context.workspaceState);
    }),
    ...Object.entries(FORWARDED).map(([name, theirs]) =>
      registerCommand(`codeeraser.${name}`, () => send(`codeeraser.${theirs}`)),
    ),
    registerCommand("codeeraser.probeFile", probeFile),
    registerCommand("codeeraser.chooseModel", async (uri?: unknown) => {
      const folder = typeof uri === "string" ? uri : undefined;
      const chosen = await chooseModel(server.localModels(), folder);
      await send(chosen?.command, ...(chosen?.arguments ?? []));
    }),
    registerCommand("codeeraser.install", install),
    registerCommand("codeeraser.getStarted", async () => {
      // The first time in a new profile, VS Code shows its own walkthrough instead.
      await executeCommand("workbench.action.openWalkthrough", walkthrough);
      setTimeout(() => void executeCommand("workbench.action.openWalkthrough", walkthrough), 1000);
    }),
    registerCommand("codeeraser.restart", () => server.restart()),
    registerCommand("codeeraser.showLogs", () => log.show()),
    registerCommand("codeeraser.open", openPlace),
    registerCommand("codeeraser.copy", copy),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.follow()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.follow()),
    vscode.workspace.onDidChangeConfiguration(() => server.follow()),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

/** For the menus, and the walkthrough's ticks. */
function setContexts(state: State): void {
  const { folders, job } = state.server;
  const steps = (state.outdated ?? state.obstacle())?.steps ?? [];
  const contexts = {
    busy: Boolean(job),
    needsProgram: steps.some(({ command }) => command === "codeeraser.install"),
    hasModel: folders.some((folder) => folder.model),
    hasRelease: folders.some((folder) => folder.release),
  };
  for (const [name, value] of Object.entries(contexts)) {
    void executeCommand("setContext", `codeeraser.${name}`, value);
  }
}

/** Once for each workspace and cause. The view goes on saying it. */
function sayWhyUnprobed(state: State, memory: vscode.Memento): void {
  const obstacle = state.stopped || state.server.scanning ? undefined : state.obstacle();
  const cause = obstacle?.steps[0]?.command;
  if (obstacle && cause && !memory.get(cause) && state.count("unprobed") > 0) {
    void memory.update(cause, true);
    const steps = [...obstacle.steps, { title: "Get Started", command: "codeeraser.getStarted" }];
    void offer("info", `CodeEraser has found secrets here. ${obstacle.message}`, steps);
  }
}
