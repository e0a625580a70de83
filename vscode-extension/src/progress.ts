import * as vscode from "vscode";
import { Middleware } from "vscode-languageclient/node";
import { State } from "./state";

type Handler = NonNullable<Middleware["handleWorkDoneProgress"]>;

/**
 * VS Code shows no more than three new messages in 800 ms, and puts any further one out of sight.
 * So a bar waits longer than that, and a quick job shows none that could crowd out a question.
 */
const MILLISECONDS_BEFORE_A_BAR = 1000;

/** The client would show a mere spinner in the status bar. A job that was asked for gets a bar. */
export class ProgressBar {
  private bar: vscode.Progress<{ message?: string; increment?: number }> | undefined;
  private finish: (() => void) | undefined;
  private message: string | undefined;
  private percent = 0;
  private shown = 0;

  constructor(private readonly state: State) {}

  readonly handle: Handler = (token, params, next) => {
    if (params.kind === "begin" && !this.state.server.quiet) {
      this.begin(params.title);
    } else if (params.kind === "report" && this.finish) {
      this.message = params.message;
      this.percent = Math.max(this.percent, params.percentage ?? 0);
      this.draw();
    } else {
      this.end();
      next(token, params);
    }
  };

  end(): void {
    this.finish?.();
    this.bar = this.finish = this.message = undefined;
    this.percent = this.shown = 0;
  }

  private begin(title: string): void {
    this.end();
    const timer = setTimeout(() => this.show(title), MILLISECONDS_BEFORE_A_BAR);
    this.finish = () => clearTimeout(timer);
  }

  private show(title: string): void {
    const finished = new Promise<void>((resolve) => (this.finish = resolve));
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    void vscode.window.withProgress(options, (bar, cancellation) => {
      this.bar = bar;
      this.draw();
      const cancel = () => vscode.commands.executeCommand("codeeraser.cancel");
      cancellation.onCancellationRequested(cancel);
      return finished;
    });
  }

  private draw(): void {
    if (this.bar) {
      const increment = this.percent - this.shown;
      this.shown = this.percent;
      this.bar.report({ message: this.message, ...(increment > 0 && { increment }) });
    }
  }
}
