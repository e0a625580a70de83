import { readdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { offer } from "./offers";

export type LocalModel = [name: string, program: string];
type Choice = { model: string } | { endpoint: string; servedModel: string };
type Trial = Omit<vscode.Command, "title">;
type Item = vscode.QuickPickItem & { choose?: () => Promise<Choice | undefined> };

const MOST_FILES = 500;

/** Gives the command that tries the choice. A model is kept only once it has loaded. */
export async function chooseModel(
  local: Promise<LocalModel[]>,
  uri?: string,
): Promise<Trial | undefined> {
  if (!vscode.workspace.workspaceFolders?.length) {
    const open = { title: "Open a Folder", command: "workbench.action.files.openFolder" };
    void offer("info", "Open your repository first: a model is chosen for a workspace.", [open]);
    return undefined;
  }
  if (!vscode.workspace.isTrusted) {
    const trust = { title: "Manage Workspace Trust", command: "workbench.trust.manage" };
    void offer("info", "No model is loaded in an untrusted workspace.", [trust]);
    return undefined;
  }
  const folders = vscode.workspace.workspaceFolders;
  const folder =
    (uri && vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri))) ||
    (folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0]);
  if (!folder) {
    return undefined;
  }
  const placeHolder = "The model that was trained on this code";
  const how = { title: `Choose the Model for ${folder.name}`, placeHolder, ignoreFocusOut: true };
  const choice = await (await vscode.window.showQuickPick(items(folder, local), how))?.choose?.();
  if (!choice) {
    return undefined;
  }
  if ("model" in choice) {
    return { command: "codeeraser.useModel", arguments: [`${folder.uri}`, choice.model] };
  }
  const settings = vscode.workspace.getConfiguration("codeeraser");
  const { Global } = vscode.ConfigurationTarget;
  // A repository must not be able to say where its text is sent.
  await settings.update("servedModel", choice.servedModel || undefined, Global);
  await settings.update("endpoint", choice.endpoint, Global);
  return { command: "codeeraser.askServer", arguments: [`${folder.uri}`] };
}

async function items(
  folder: vscode.WorkspaceFolder,
  local: Promise<LocalModel[]>,
): Promise<Item[]> {
  const heldBy = async (program: string) =>
    (await local).filter((model) => model[1] === program).map(([name]) => name);
  const section = (label: string, names: string[]): Item[] => [
    { label, kind: vscode.QuickPickItemKind.Separator },
    ...names.sort().map((model) => ({ label: model, choose: async () => ({ model }) })),
  ];
  return [
    ...section("in this workspace", (await inWorkspace()).map((one) => asSetting(one, folder))),
    ...section("in Ollama", await heldBy("Ollama")),
    ...section("in LM Studio", await heldBy("LM Studio")),
    ...section("in the Hugging Face cache", await inHubCache()),
    ...section("elsewhere", []),
    { label: "$(folder-opened) A folder…", choose: () => browse(folder) },
    { label: "$(cloud-download) A name on the Hugging Face hub…", choose: askName },
    {
      label: "$(server) A server…",
      description: "shows what it types back; erasing needs the weights",
      choose: askServer,
    },
  ];
}

async function inWorkspace(): Promise<string[]> {
  const skipped = "**/{node_modules,.venv,venv,.git,.codeeraser}/**";
  const files = await vscode.workspace.findFiles("**/*.{safetensors,gguf}", skipped, MOST_FILES);
  const named = files
    .map((file) => file.fsPath)
    .map((file) => (file.endsWith(".gguf") ? file : path.dirname(file)));
  return filtered([...new Set(named)], async (one) => one.endsWith(".gguf") || isCausalModel(one));
}

/** Where huggingface_hub keeps it. */
async function inHubCache(): Promise<string[]> {
  const { HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME } = process.env;
  const caches = XDG_CACHE_HOME || path.join(homedir(), ".cache");
  const home = HF_HOME || path.join(caches, "huggingface");
  const cache = HF_HUB_CACHE || path.join(home, "hub");
  const models = await filtered(await names(cache), async (name) => {
    const snapshots = path.join(cache, name, "snapshots");
    const usable = (revision: string) => isCausalModel(path.join(snapshots, revision));
    const revisions = name.startsWith("models--") ? await names(snapshots) : [];
    return (await filtered(revisions, usable)).length > 0;
  });
  return models.map((name) => name.split("--").slice(1).join("/"));
}

async function isCausalModel(folder: string): Promise<boolean> {
  const config = await readFile(path.join(folder, "config.json"), "utf8").catch(() => "");
  return /ForCausalLM|LMHeadModel/.test(config);
}

async function browse(owner: vscode.WorkspaceFolder): Promise<Choice | undefined> {
  const title = "The model's folder, which holds its config.json";
  const how = { title, canSelectFiles: false, canSelectFolders: true, openLabel: "Choose" };
  const [folder] = (await vscode.window.showOpenDialog(how)) ?? [];
  return folder && { model: asSetting(folder.fsPath, owner) };
}

async function askName(): Promise<Choice | undefined> {
  const model = await ask("Its name, such as team/coder. It will be downloaded.", (text) =>
    /^\w[\w.-]*(\/\w[\w.-]*)?$/.test(text) ? undefined : "Write it as owner/name.",
  );
  return model ? { model } : undefined;
}

async function askServer(): Promise<Choice | undefined> {
  const endpoint = await ask(
    "Its OpenAI-compatible address, such as http://127.0.0.1:8000/v1. It is sent the code " +
      "before each secret, and the beginnings of some.",
    (text) =>
      /^https?:\/\/[^\s@?#]+$/.test(text)
        ? undefined
        : "Write a URL without a password or a query. An API key goes in CODEERASER_ENDPOINT_KEY.",
  );
  const servedModel = endpoint && (await ask("Which of its models, if it has several?"));
  return endpoint && servedModel !== undefined ? { endpoint, servedModel } : undefined;
}

async function ask(
  prompt: string,
  check?: (text: string) => string | undefined,
): Promise<string | undefined> {
  const validateInput = (text: string) => check?.(text.trim());
  const how = { title: "Choose the Model", prompt, validateInput, ignoreFocusOut: true };
  return (await vscode.window.showInputBox(how))?.trim();
}

/** From the folder if it lies inside it, so that the setting holds in any clone. */
function asSetting(model: string, folder: vscode.WorkspaceFolder): string {
  const inside = path.relative(folder.uri.fsPath, model);
  return inside && !inside.startsWith("..") ? inside : model;
}

function names(folder: string): Promise<string[]> {
  return readdir(folder).catch(() => []);
}

async function filtered<T>(all: T[], wanted: (one: T) => Promise<boolean>): Promise<T[]> {
  const answers = await Promise.all(all.map(wanted));
  return all.filter((_, index) => answers[index]);
}
