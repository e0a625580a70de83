import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const WINDOWS = process.platform === "win32";
const NAME = WINDOWS ? "codeeraser.exe" : "codeeraser";

export type Search = { found: string; how: string } | { problem: string };

/** The setting, else a workspace's virtual environment, else PATH. */
export function findExecutable(): Search {
  const folders = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
  const trusted = vscode.workspace.isTrusted;
  const usable = (file: string) =>
    isProgram(file) && (trusted || !folders.some((folder) => holds(folder, file)));
  const onPath = (name: string) =>
    (process.env.PATH ?? "")
      .split(path.delimiter)
      .filter((folder) => path.isAbsolute(folder))
      .map((folder) => path.join(folder, name));
  const unlessTrusted = trusted ? "" : " Programs inside an untrusted workspace are not run.";

  // In an untrusted workspace, VS Code gives the user's own value and hides the workspace's.
  const setting = vscode.workspace.getConfiguration("codeeraser").get<unknown>("path");
  if (typeof setting === "string" && setting) {
    const named = setting.replace(/^~(?=[\\/])/, homedir);
    const relative = [...folders.map((folder) => path.join(folder, named)), ...onPath(named)];
    const found = (path.isAbsolute(named) ? [named] : relative).find(usable);
    return found
      ? { found, how: "the setting codeeraser.path" }
      : { problem: `The setting codeeraser.path names no program. Correct it.${unlessTrusted}` };
  }
  const inEnvironment = folders
    .flatMap((folder) => [path.join(folder, ".venv"), path.join(folder, "venv")])
    .map((environment) => path.join(environment, WINDOWS ? "Scripts" : "bin", NAME))
    .find(usable);
  const found = inEnvironment ?? onPath(NAME).find(usable);
  if (found) {
    return { found, how: inEnvironment ? "the workspace's environment" : "PATH" };
  }
  return {
    problem:
      'The codeeraser program was not found. In a clone of codeeraser, run pip install ".[ml]", ' +
      `then put it on PATH or name it in the setting codeeraser.path.${unlessTrusted}`,
  };
}

/** As it is spelled, or through links: either may be how PATH leads into a workspace. */
function holds(folder: string, file: string): boolean {
  const inRealFolder = path.join(resolved(path.dirname(file)), path.basename(file));
  return [folder, resolved(folder)].some((outer) =>
    [file, inRealFolder, resolved(file)].some((inner) => {
      const inside = path.relative(outer, inner);
      return !inside.startsWith(`..${path.sep}`) && !path.isAbsolute(inside);
    }),
  );
}

function resolved(file: string): string {
  try {
    return realpathSync(file);
  } catch {
    return file;
  }
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
