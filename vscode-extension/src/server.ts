import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import {
  LanguageClient,
  MessageType,
  State as ClientState,
  StaticFeature,
} from "vscode-languageclient/node";
import { Environment } from "./environment";
import { findExecutable } from "./executable";
import type { LocalModel } from "./modelPicker";
import { offer } from "./offers";
import { showPage } from "./pages";
import { ProgressBar } from "./progress";
import { Obstacle, State } from "./state";

const ASK_FOR_STATUS: StaticFeature = {
  fillClientCapabilities(capabilities) {
    capabilities.experimental = { codeeraserStatus: true };
  },
  initialize() {},
  getState: () => ({ kind: "static" }),
  clear() {},
};
/** The only commands that a link in a hover may run. */
const LINKS = [
  ...["rotated", "erase", "replace", "notASecret", "probe", "completion", "serve"],
  ...["chooseModel", "install", "open"],
]
  .map((name) => `codeeraser.${name}`)
  .concat("workbench.trust.manage");
const INSTALL = { title: "Install CodeEraser", command: "codeeraser.install" };
const RESTART = { title: "Try Again", command: "codeeraser.restart" };
const SETTINGS = {
  title: "Open Settings",
  command: "workbench.action.openSettings",
  arguments: ["codeeraser.path"],
};
const OUTDATED = {
  message: "The codeeraser program is older than this extension, and lacks some of its commands.",
  steps: [INSTALL],
};

/** One `codeeraser lsp` for the whole window. An erasure goes on while it is restarted. */
export class Server {
  private client: LanguageClient | undefined;
  private turn: Promise<void> = Promise.resolve();
  private startedWith = "";
  private storing = 0;
  private readonly bar: ProgressBar;

  constructor(
    private readonly state: State,
    private readonly log: vscode.LogOutputChannel,
    private readonly environment: Environment,
    private readonly terminals: vscode.EnvironmentVariableCollection,
  ) {
    this.bar = new ProgressBar(state);
  }

  /** Resolves once the server has today's settings. */
  follow(): Promise<void> {
    return this.storing > 0 || this.startedWith === settingsNow() ? this.turn : this.restart();
  }

  restart(): Promise<void> {
    this.startedWith = settingsNow();
    this.turn = this.stop().then(() => this.start());
    return this.turn;
  }

  stop(): Promise<void> {
    this.turn = this.turn.then(async () => {
      const client = this.client;
      this.client = undefined;
      await client?.dispose().catch(() => this.log.warn("The server did not stop in time."));
    });
    return this.turn;
  }

  private async start(): Promise<void> {
    const search = findExecutable(this.environment.program);
    this.terminals.clear();
    this.state.setOutdated(undefined);
    if ("problem" in search) {
      const steps = search.inSetting ? [SETTINGS, RESTART] : [INSTALL, SETTINGS, RESTART];
      this.giveUp({ message: search.problem, steps });
      return;
    }
    this.log.info(`Starting ${search.found}, found through ${search.how}.`);
    // So that the commands which a page shows can be pasted.
    this.terminals.append("PATH", `${path.delimiter}${path.dirname(search.found)}`);
    this.client = this.newClient(search.found);
    try {
      await this.client.start();
      const provider = this.client.initializeResult?.capabilities.executeCommandProvider;
      if (!provider?.commands.includes("codeeraser.useModel")) {
        this.state.setOutdated(OUTDATED);
        void offer("warning", OUTDATED.message, OUTDATED.steps);
      }
    } catch {
      const logs = { title: "Show Logs", command: "codeeraser.showLogs" };
      this.giveUp({ message: "The codeeraser program did not start.", steps: [logs, INSTALL] });
    }
  }

  /** Each one's name, and whether Ollama or LM Studio holds it. A stopped server knows none. */
  async localModels(): Promise<LocalModel[]> {
    const asked = this.client?.sendRequest<LocalModel[]>("codeeraser/localModels", {});
    return (await asked?.catch(() => [])) ?? [];
  }

  private newClient(command: string): LanguageClient {
    const client = new LanguageClient(
      "codeeraser",
      "CodeEraser",
      // Not in the workspace: Windows would look there for the `git` that the server runs.
      { command, args: ["lsp"], options: { cwd: homedir() } },
      {
        documentSelector: [
          { scheme: "file" },
          { scheme: "untitled" },
          { notebook: "jupyter-notebook" },
        ],
        outputChannel: this.log,
        // A trace would copy every document, secrets and all, into a log file.
        traceOutputChannel: silenced(this.log),
        markdown: { isTrusted: { enabledCommands: LINKS } },
        initializationOptions: options,
        middleware: {
          handleWorkDoneProgress: this.bar.handle,
          executeCommand: async (id, given, next) => {
            // A hover whose link was clicked would stay, and say what is no longer true.
            void vscode.commands.executeCommand("editor.action.hideHover").then(null, () => {});
            // The view's buttons pass the selected row, which the server has no use for.
            const args = given.filter((one) => typeof one !== "object" && one !== undefined);
            if (id !== "codeeraser.rotated") {
              return next(id, args);
            }
            const day = await askForDay();
            return day && next(id, [...args, day]);
          },
        },
      },
    );
    client.registerFeature(ASK_FOR_STATUS);
    client.onNotification("codeeraser/status", (status) => this.state.setStatus(status));
    client.onNotification("codeeraser/page", showPage);
    client.onNotification("codeeraser/model", (chosen) => void this.storeModel(chosen));
    client.onNotification("codeeraser/message", (said: Obstacle & { type: MessageType }) => {
      void offer(said.type === MessageType.Error ? "error" : "info", said.message, said.steps);
    });
    client.onDidChangeState(({ newState }) => {
      this.bar.end();
      const stopped = { message: "The server is not running.", steps: [RESTART] };
      this.state.reset(newState === ClientState.Running ? undefined : stopped);
    });
    return client;
  }

  /** The server has that model already, so it is not restarted. */
  private async storeModel({ folder, model }: { folder: string; model: string }): Promise<void> {
    const uri = vscode.Uri.parse(folder);
    const settings = () => vscode.workspace.getConfiguration("codeeraser", uri);
    const where = vscode.ConfigurationTarget.WorkspaceFolder;
    this.storing += 1;
    try {
      await settings().update("model", model || undefined, where);
      if (!model && settings().get("model")) {
        // The model of the whole window would otherwise come before the folder's codeeraser.toml.
        await settings().update("model", "", where);
      }
    } catch {
      const lost = "The choice of model holds only until a restart: its setting cannot be written.";
      void offer("warning", lost, []);
    } finally {
      this.storing -= 1;
      this.startedWith = settingsNow();
    }
  }

  private giveUp(obstacle: Obstacle): void {
    this.state.reset(obstacle);
    this.log.error(obstacle.message);
    void offer("warning", obstacle.message, obstacle.steps);
  }
}

function options(): Record<string, unknown> {
  const settings = vscode.workspace.getConfiguration("codeeraser");
  // A program that is older than an option refuses it, even if it is empty.
  const set = ["model", "endpoint", "servedModel"].filter((name) => settings.get(name));
  const models = (vscode.workspace.workspaceFolders ?? [])
    .map(({ uri }) => [`${uri}`, vscode.workspace.getConfiguration("codeeraser", uri).get("model")])
    .filter(([, model]) => model !== settings.get("model"));
  return {
    ...(models.length > 0 && { models: Object.fromEntries(models) }),
    ...Object.fromEntries(set.map((name) => [name, settings.get(name)])),
    autoProbe: settings.get("autoProbe"),
    trusted: vscode.workspace.isTrusted,
  };
}

function settingsNow(): string {
  return JSON.stringify([options(), vscode.workspace.getConfiguration("codeeraser").get("path")]);
}

function askForDay(): Thenable<string | undefined> {
  const now = new Date();
  const local = new Date(now.getTime() - 60_000 * now.getTimezoneOffset());
  return vscode.window.showInputBox({
    title: "Mark as Rotated",
    prompt: "When did this value stop working? CodeEraser takes your word, and never tries it.",
    value: local.toISOString().slice(0, 10),
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^\d{4}-\d\d-\d\d$/.test(text.trim()) ? "" : "Write it as YYYY-MM-DD.",
  });
}

function silenced(log: vscode.LogOutputChannel): vscode.LogOutputChannel {
  return Object.create(log, {
    logLevel: { value: vscode.LogLevel.Off },
    trace: { value: () => undefined },
  }) as vscode.LogOutputChannel;
}
