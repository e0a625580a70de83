import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient, State as ClientState, StaticFeature } from "vscode-languageclient/node";
import { findExecutable } from "./executable";
import { ServerStatus, State } from "./state";

const ASK_FOR_STATUS: StaticFeature = {
  fillClientCapabilities(capabilities) {
    capabilities.experimental = { codeeraserStatus: true };
  },
  initialize() {},
  getState: () => ({ kind: "static" }),
  clear() {},
};

/** One `codeeraser lsp` for the whole window; it keeps the folders apart by itself. */
export class Server {
  private client: LanguageClient | undefined;
  private turn: Promise<void> = Promise.resolve();

  constructor(
    private readonly state: State,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  restart(): Promise<void> {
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
    const search = findExecutable();
    if ("problem" in search) {
      this.giveUp(search.problem);
      return;
    }
    this.log.info(`Starting ${search.found}, found through ${search.how}.`);
    this.client = this.newClient(search.found);
    try {
      await this.client.start();
    } catch {
      this.giveUp("The codeeraser program did not start. Run `codeeraser lsp --help` to see why.");
    }
  }

  private newClient(command: string): LanguageClient {
    const settings = vscode.workspace.getConfiguration("codeeraser");
    const client = new LanguageClient(
      "codeeraser",
      "CodeEraser",
      // Not in the workspace: Windows would look there for the `git` that the server runs.
      { command, args: ["lsp"], options: { cwd: homedir() } },
      {
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        outputChannel: this.log,
        // A trace would copy every document, secrets and all, into a log file.
        traceOutputChannel: silenced(this.log),
        initializationOptions: {
          model: settings.get("model") ?? "",
          autoProbe: settings.get("autoProbe"),
          trusted: vscode.workspace.isTrusted,
        },
        middleware: {
          handleDiagnostics: (uri, diagnostics, next) => {
            this.state.setDiagnostics(uri, diagnostics);
            next(uri, diagnostics);
          },
          // The view's button passes the selected row, which the server has no use for.
          executeCommand: (id, args, next) => next(id, id === "codeeraser.cancel" ? [] : args),
        },
      },
    );
    client.registerFeature(ASK_FOR_STATUS);
    client.onNotification("codeeraser/status", (status: ServerStatus) => {
      this.state.setStatus(status);
    });
    client.onDidChangeState(({ newState }) => {
      const running = newState === ClientState.Running;
      this.state.reset(running ? undefined : "The server is not running.");
    });
    return client;
  }

  private giveUp(problem: string): void {
    this.state.reset(problem);
    this.log.error(problem);
    void vscode.window.showErrorMessage(problem, "Open Settings", "Try Again").then((choice) => {
      if (choice === "Open Settings") {
        void vscode.commands.executeCommand("workbench.action.openSettings", "codeeraser.path");
      } else if (choice === "Try Again") {
        void this.restart();
      }
    });
  }
}

function silenced(log: vscode.LogOutputChannel): vscode.LogOutputChannel {
  return Object.create(log, {
    logLevel: { value: vscode.LogLevel.Off },
    trace: { value: () => undefined },
  }) as vscode.LogOutputChannel;
}
