import * as vscode from "vscode";

/** In a text, from 0. In a notebook's file, only the cell counts, from 1. */
export interface Place {
  uri: string;
  line: number;
  character?: number;
  cell?: number | null;
}

/** A secret, or something that was not scanned. With no label, its first place names it. */
export interface Entry {
  id?: string;
  folder: string;
  label: string;
  description: string;
  tooltip: string;
  places: Place[];
  steps?: vscode.Command[];
}

export interface Group {
  name: string;
  count: number;
  /** Only the first of a long list. */
  rows: Entry[];
}

/** Something in the way, and the commands that get past it. */
export interface Obstacle {
  message: string;
  steps: vscode.Command[];
}

export interface Folder {
  uri: string;
  model: string;
  /** The command line would use another. */
  modelUnsaved: boolean;
  onlyServer: boolean;
  obstacle: Obstacle | null;
  release: { number: number; says: string; damaged: boolean; hasParent: boolean } | null;
  /** A page that was made under another is out of date. */
  basis: string;
  /** How many of the memorized secrets erasing can act on. */
  erasable: number;
  notes: string;
}

/** The notification `codeeraser/status`. */
export interface ServerStatus {
  scanning: boolean;
  /** Something has changed that the counts may not show yet. */
  behind: boolean;
  job?: string | null;
  /** Nobody asked for the job. */
  quiet?: boolean;
  faults: string[];
  failures: string[];
  folders: Folder[];
  /** The most worrying first. */
  groups: Group[];
  summary: string;
}

const STARTING: ServerStatus = {
  scanning: true,
  behind: false,
  faults: [],
  failures: [],
  folders: [],
  groups: [],
  summary: "",
};

/** What the server has said last. The view and the status bar item are drawn from it. */
export class State implements vscode.Disposable {
  /** Why no server runs, if none does. */
  stopped: Obstacle | undefined = { message: "Starting.", steps: [] };
  /** Set if the program runs, but is older than the extension. */
  outdated: Obstacle | undefined;
  server = STARTING;
  private readonly emitter = new vscode.EventEmitter<void>();
  private timer: NodeJS.Timeout | undefined;
  readonly onDidChange = this.emitter.event;

  reset(stopped: Obstacle | undefined): void {
    this.stopped = stopped;
    this.server = STARTING;
    this.changed();
  }

  setOutdated(outdated: Obstacle | undefined): void {
    this.outdated = outdated;
    this.changed();
  }

  setStatus(status: Partial<ServerStatus>): void {
    this.server = { ...STARTING, ...status };
    this.changed();
  }

  /** How many secrets have that status. */
  count(name: string): number {
    return this.server.groups.find((group) => group.name === name)?.count ?? 0;
  }

  /** What has gone wrong, for as long as it holds. */
  faults(): string[] {
    return this.stopped ? [this.stopped.message] : [...this.server.faults, ...this.server.failures];
  }

  /** Why nothing can be probed, if no folder can. */
  obstacle(): Obstacle | undefined {
    const { folders } = this.server;
    const blocked = folders.every((folder) => folder.obstacle);
    return this.stopped ?? ((blocked && folders[0]?.obstacle) || undefined);
  }

  /** The one thing to do now. */
  nextStep(): vscode.Command | undefined {
    const { folders, groups, job, scanning } = this.server;
    if (!this.stopped && !vscode.workspace.workspaceFolders?.length) {
      return { title: "Open a Folder", command: "workbench.action.files.openFolder" };
    }
    const program = this.stopped ?? this.outdated;
    if (program) {
      return program.steps[0];
    }
    if (job || scanning) {
      return undefined;
    }
    const obstacle = this.obstacle();
    if (obstacle) {
      return groups.length > 0 ? obstacle.steps[0] : undefined;
    }
    const erasable = folders.filter((folder) => folder.erasable > 0);
    if (erasable.some((folder) => !folder.obstacle && !folder.onlyServer)) {
      return { title: "Erase All", command: "codeeraser.erase" };
    }
    if (erasable[0]) {
      const choose = { command: "codeeraser.chooseModel", arguments: [erasable[0].uri] };
      return erasable[0].obstacle
        ? erasable[0].obstacle.steps[0]
        : { title: "Choose the Model to Erase From", ...choose };
    }
    const unprobed = groups.find((group) => group.name === "unprobed")?.rows ?? [];
    const open = folders.filter(({ uri }) => unprobed.some((row) => row.folder === uri));
    if (open[0]) {
      const probe = { title: "Probe the Workspace", command: "codeeraser.probe" };
      return open.every((folder) => folder.obstacle) ? open[0].obstacle?.steps[0] : probe;
    }
    const served = folders.some(({ release }) => release && !release.damaged);
    return served ? { title: "Serve the Adapter", command: "codeeraser.serve" } : undefined;
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.emitter.dispose();
  }

  /** The server often says several things in a row. */
  private changed(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.emitter.fire();
    }, 100);
  }
}
